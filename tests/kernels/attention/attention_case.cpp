#include "tests/kernels/attention/attention_case.hpp"

namespace gantry::test {
namespace {

std::int64_t length_of(const std::vector<double>& lengths, std::int64_t batch, std::int64_t extent) {
  return lengths.empty() ? extent : std::clamp<std::int64_t>(std::llround(lengths[batch]), 0, extent);
}

/// One query's softmax. The weights end with the last key that it sees.
struct softmax_row {
  std::int64_t index, first_key;  ///< They count the rows of all heads.
  std::vector<double> weights;
  double log_sum_exp = -infinity;
};

struct case_operands {
  const attention_case& of;
  std::int64_t heads = of.key_heads * of.group;
  double scale = of.given.scale ? *of.given.scale : 1 / std::sqrt(double(of.width));
  guarded_tensor query = random({of.batches, heads, of.queries, of.width}, of.query_lengths, 1),
                 key = random({of.batches, of.key_heads, of.keys, of.width}, of.key_lengths, 2),
                 value = random({of.batches, of.key_heads, of.keys, of.value_width}, of.key_lengths, 3),
                 dst{of.arrange(of.of, {of.batches, heads, of.queries, of.value_width})},
                 log_sum_exp = floats({of.batches, heads, of.queries}),
                 query_lengths{{data_type::s32, {of.batches}}, of.query_lengths},
                 key_lengths{{data_type::s32, {of.batches}}, of.key_lengths};
  std::vector<double> q = query.read(), k = key.read(), v = value.read();

  /// With NaN past the lengths.
  [[nodiscard]] guarded_tensor random(const dimensions& shape, const std::vector<double>& lengths,
                                      unsigned seed) const {
    std::vector<double> values = random_values(tensor_layout(of.of, shape).element_count(), seed, 2);
    for (std::int64_t i = 0; i < std::ssize(values); ++i) {
      if (i / shape[3] % shape[2] >= length_of(lengths, i / shape[3] / shape[2] / shape[1], shape[2])) values[i] = nan;
    }
    return guarded_tensor(of.arrange(of.of, shape), values, of.offset);
  }

  template <class Tensors>
  [[nodiscard]] Tensors with_masks(Tensors tensors) const {
    if (of.mask) tensors.mask = of.mask->view();
    if (!of.query_lengths.empty()) tensors.query_lengths = query_lengths.view();
    if (!of.key_lengths.empty()) tensors.key_lengths = key_lengths.view();
    return tensors;
  }

  void run_forward(bool keeps_sums) const {
    auto tensors = with_masks<dnn::attention_op::tensors>({query.view(), key.view(), value.view(), dst.view()});
    if (keeps_sums) tensors.log_sum_exp = log_sum_exp.view();
    dnn::attention({}, of.given, tensors);
  }

  [[nodiscard]] double addend(const indices& at) const {
    if (!of.mask) return 0;
    const double stored = (*of.mask)[at];
    return of.mask->layout().type() != data_type::u8 ? stored : stored != 0 ? 0 : -infinity;
  }

  [[nodiscard]] softmax_row row_of(const indices& at) const {
    using dnn::causal_mask;
    const std::int64_t queries = length_of(of.query_lengths, at[0], of.queries),
                       keys = length_of(of.key_lengths, at[0], of.keys);
    const std::int64_t last = of.given.causal == causal_mask::none
                                  ? keys
                                  : at[2] + (of.given.causal == causal_mask::bottom_right ? keys - queries : 0);
    softmax_row row{(at[0] * heads + at[1]) * of.queries + at[2], (at[0] * of.key_heads + at[1] / of.group) * of.keys};
    for (std::int64_t j = 0; j < keys && j <= last && at[2] < queries; ++j) {
      double score = 0;
      for (std::int64_t i = 0; i < of.width; ++i)
        score += q[row.index * of.width + i] * k[(row.first_key + j) * of.width + i];
      row.weights.push_back(score * scale + addend({at[0], at[1], at[2], j}));
    }
    const double top = row.weights.empty() ? -infinity : std::ranges::max(row.weights);
    if (top == -infinity) return {row.index, row.first_key};
    double total = 0;
    for (double& weight : row.weights) total += weight = std::exp(weight - top);
    for (double& weight : row.weights) weight /= total;
    row.log_sum_exp = top + std::log(total);
    return row;
  }

  void for_each_row(const std::function<void(const softmax_row&)>& visit) const {
    for_each_index({of.batches, heads, of.queries}, [&](const indices& at) { visit(row_of(at)); });
  }

  /// The weights are rounded to the type before they are multiplied.
  [[nodiscard]] double weight_error() const { return unit_roundoff(of.of) + 2e-5; }
};

/// Adds a multiple of one row to the sums of another. The multiple may be off by `error`.
void add_row(expectation* sums, const double* row, std::int64_t width, double multiple, double error) {
  for (std::int64_t i = 0; i < width; ++i)
    sums[i] = {sums[i].value + multiple * row[i], sums[i].slack + error * std::abs(row[i])};
}

}  // namespace

void attention_case::expect_right() const {
  const case_operands made{*this};
  made.run_forward(false);
  std::vector<expectation> expected(made.dst.layout().element_count(), {0});
  made.for_each_row([&](const softmax_row& row) {
    for (std::int64_t j = 0; j < std::ssize(row.weights); ++j) {
      add_row(&expected[row.index * value_width], &made.v[(row.first_key + j) * value_width], value_width,
              row.weights[j], row.weights[j] * made.weight_error());
    }
  });
  EXPECT_TRUE(made.dst.matches(expected));
}

void attention_case::expect_right_gradients() const {
  const case_operands made{*this};
  made.run_forward(true);
  const guarded_tensor diff_dst = made.random(made.dst.layout().shape(), query_lengths, 4),
                       diff_query(made.query.layout()), diff_key(made.key.layout()), diff_value(made.value.layout());
  dnn::attention_backward(
      {}, given,
      made.with_masks<dnn::attention_backward_op::tensors>({made.query.view(), made.key.view(), made.value.view(),
                                                            made.dst.view(), made.log_sum_exp.view(), diff_dst.view(),
                                                            diff_query.view(), diff_key.view(), diff_value.view()}));

  const std::vector<double> diffs = diff_dst.read();
  std::vector<expectation> sums, of_query(made.q.size(), {0}), of_key(made.k.size(), {0}), of_value(made.v.size(), {0});
  made.for_each_row([&](const softmax_row& row) {
    sums.push_back({row.log_sum_exp, row.weights.empty() ? 0 : made.weight_error() + 1e-6 * std::abs(row.log_sum_exp)});
    const double* diff = &diffs[row.index * value_width];
    std::vector<double> of_weights(row.weights.size());
    double mean = 0, magnitude = 0;  // The mean is taken from dst, which is rounded too.
    for (std::int64_t j = 0; j < std::ssize(row.weights); ++j) {
      for (std::int64_t i = 0; i < value_width; ++i) {
        const double term = diff[i] * made.v[(row.first_key + j) * value_width + i];
        of_weights[j] += term;
        magnitude += row.weights[j] * term * term;
      }
      mean += row.weights[j] * of_weights[j];
    }
    for (std::int64_t j = 0; j < std::ssize(row.weights); ++j) {
      // f16 holds a weight below 2^-14 to no better than 2^-25.
      const double weight = row.weights[j], floor = of == data_type::f16 && weight > 0 ? 0x1p-25 : 0;
      const double of_score = weight * (of_weights[j] - mean);
      const double error =
          ((2 * std::abs(of_score) + 3 * weight * std::sqrt(magnitude)) * made.weight_error() + floor) *
          std::abs(made.scale);
      const std::int64_t key = row.first_key + j;
      add_row(&of_value[key * value_width], diff, value_width, weight, 2 * weight * made.weight_error() + floor);
      add_row(&of_query[row.index * width], &made.k[key * width], width, made.scale * of_score, error);
      add_row(&of_key[key * width], &made.q[row.index * width], width, made.scale * of_score, error);
    }
  });
  EXPECT_TRUE(made.log_sum_exp.matches(sums));
  EXPECT_TRUE(diff_query.matches(of_query));
  EXPECT_TRUE(diff_key.matches(of_key));
  EXPECT_TRUE(diff_value.matches(of_value));
}

}  // namespace gantry::test
