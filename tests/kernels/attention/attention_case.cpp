#include "tests/kernels/attention/attention_case.hpp"

#include <numeric>
#include <random>

#include "tests/support/reference_formats.hpp"

namespace gantry::test {
namespace {

guarded_tensor integers_of(const std::vector<double>& values) { return integers({std::ssize(values)}, values); }

/// Turns [1, heads, tokens] and any further axis into [tokens, heads].
tensor_view as_tokens(const guarded_tensor& of) {
  const auto reordered = [](const dimensions& by_axis) {
    return by_axis.size() == 4 ? dimensions{by_axis[2], by_axis[1], by_axis[3]} : dimensions{by_axis[2], by_axis[1]};
  };
  return {of.data(), {of.layout().type(), reordered(of.layout().shape()), reordered(of.layout().strides())}};
}

std::int64_t length_of(const std::vector<double>& lengths, std::int64_t batch, std::int64_t extent) {
  return lengths.empty() ? extent : std::clamp<std::int64_t>(std::llround(lengths[batch]), 0, extent);
}

/// One query's softmax, over the keys of its sequence.
struct softmax_row {
  std::int64_t head = 0, index = 0, first_key = 0;  ///< The last two count the rows of all heads.
  std::vector<double> weights{};
  std::vector<double> dropout{};  ///< What multiplies each weight.
  std::vector<double> slopes{};   ///< The soft cap's derivatives.
  double log_sum_exp = -infinity, sink_weight = 0;
};

struct case_operands {
  const attention_case& of;
  data_type cache = of.of;  ///< It can hold the keys and the values.
  bool is_packed = !of.query_offsets.empty();
  std::int64_t sequences = is_packed ? std::ssize(of.query_offsets) - 1 : of.batches;
  std::int64_t heads = of.key_heads * of.group;
  double scale = of.given.scale ? *of.given.scale : 1 / std::sqrt(double(of.width));
  guarded_tensor query = random({of.batches, heads, of.queries, of.width}, of.query_lengths, 1),
                 key = random({of.batches, of.key_heads, of.keys, of.width}, of.key_lengths, 2),
                 value = random({of.batches, of.key_heads, of.keys, of.value_width}, of.key_lengths, 3),
                 dst{of.arrange(of.of, {of.batches, heads, of.queries, of.value_width})},
                 log_sum_exp = floats({of.batches, heads, of.queries}), query_lengths = integers_of(of.query_lengths),
                 key_lengths = integers_of(of.key_lengths), query_offsets = integers_of(of.query_offsets),
                 key_offsets = integers_of(of.key_offsets),
                 slopes = guarded_tensor::random({data_type::f32, {sequences, heads}}, 0, 0.1, 5),
                 sinks = guarded_tensor::random({data_type::f32, {heads}}, -1, 5, 6);
  std::vector<double> q = query.read(), k = key.read(), v = value.read();
  std::vector<double> kept = of.given.dropout > 0 ? of.kept() : std::vector<double>();

  /// With NaN past the lengths.
  [[nodiscard]] guarded_tensor random(const dimensions& shape, const std::vector<double>& lengths,
                                      unsigned seed) const {
    std::vector<double> values = random_values(tensor_layout(of.of, shape).element_count(), seed, 2);
    for (std::int64_t i = 0; i < std::ssize(values); ++i) {
      if (cache != of.of) values[i] = rounded(cache, values[i]);
      if (i / shape[3] % shape[2] >= length_of(lengths, i / shape[3] / shape[2] / shape[1], shape[2])) values[i] = nan;
    }
    return guarded_tensor(of.arrange(of.of, shape), values, of.offset);
  }

  template <class Tensors>
  [[nodiscard]] Tensors with_masks(Tensors tensors) const {
    if (of.mask) tensors.mask = of.mask->view();
    if (!of.query_lengths.empty()) tensors.query_lengths = query_lengths.view();
    if (!of.key_lengths.empty()) tensors.key_lengths = key_lengths.view();
    if (is_packed) tensors.query_offsets = query_offsets.view(), tensors.key_offsets = key_offsets.view();
    return with_variant(tensors);
  }

  template <class Tensors>
  [[nodiscard]] Tensors with_variant(Tensors tensors) const {
    if (of.has_slopes) tensors.alibi_slopes = slopes.view();
    if (of.has_sinks) tensors.sinks = sinks.view();
    return tensors;
  }

  [[nodiscard]] tensor_view view(const guarded_tensor& tensor) const {
    return is_packed ? as_tokens(tensor) : tensor.view();
  }

  void run_forward(bool keeps_sums) const {
    auto tensors = with_masks<dnn::attention_op::tensors>({view(query), view(key), view(value), view(dst)});
    if (keeps_sums) tensors.log_sum_exp = view(log_sum_exp);
    dnn::attention({}, of.given, tensors, of.options);
  }

  [[nodiscard]] double addend(const indices& at) const {
    if (!of.mask) return 0;
    const double stored = (*of.mask)[at];
    return of.mask->layout().type() != data_type::u8 ? stored : stored != 0 ? 0 : -infinity;
  }

  /// `distance` is from the key to the query's diagonal.
  [[nodiscard]] bool is_seen(std::int64_t distance) const {
    const std::int64_t left = of.given.window_left,
                       right = of.given.causal == dnn::causal_mask::none ? of.given.window_right : 0;
    return (left < 0 || distance <= left) && (right < 0 || -distance <= right);
  }

  [[nodiscard]] softmax_row row_of(const indices& at) const {
    std::int64_t sequence = at[0], first_query = 0, first_key = 0;
    std::int64_t queries = length_of(of.query_lengths, at[0], of.queries),
                 keys = length_of(of.key_lengths, at[0], of.keys);
    softmax_row row{at[1], (at[0] * heads + at[1]) * of.queries + at[2]};
    const double sink = row.log_sum_exp = of.has_sinks ? sinks[{at[1]}] : -infinity;
    if (is_packed) {
      sequence = std::ranges::upper_bound(of.query_offsets, double(at[2])) - of.query_offsets.begin() - 1;
      if (sequence < 0 || sequence >= sequences) return row;
      first_query = length_of(of.query_offsets, sequence, of.queries);
      first_key = length_of(of.key_offsets, sequence, of.keys);
      queries = length_of(of.query_offsets, sequence + 1, of.queries) - first_query;
      keys = length_of(of.key_offsets, sequence + 1, of.keys) - first_key;
    }
    if (at[2] - first_query >= queries) return row;
    row.first_key = (at[0] * of.key_heads + at[1] / of.group) * of.keys + first_key;
    const std::int64_t diagonal =
        at[2] - first_query + (of.given.causal == dnn::causal_mask::top_left ? 0 : keys - queries);
    const double cap = of.given.soft_cap, slope = of.has_slopes ? slopes[{sequence, at[1]}] : 0;
    double top = sink;
    for (std::int64_t j = 0; j < keys; ++j) {
      double score = 0;
      for (std::int64_t i = 0; i < of.width && is_seen(diagonal - j); ++i)
        score += scale * q[row.index * of.width + i] * k[(row.first_key + j) * of.width + i];
      if (cap > 0) score = cap * std::tanh(score / cap);
      row.slopes.push_back(cap > 0 ? 1 - score * score / (cap * cap) : 1);
      row.dropout.push_back(kept.empty() ? 1 : kept[row.index * of.keys + first_key + j] / (1 - of.given.dropout));
      score += addend({at[0], at[1], at[2], j}) - slope * std::abs(double(diagonal - j));
      top = std::max(top, row.weights.emplace_back(is_seen(diagonal - j) ? score : -infinity));
    }
    if (top == -infinity) return {row.head, row.index};
    double total = std::exp(sink - top);
    for (double& weight : row.weights) total += weight = std::exp(weight - top);
    for (double& weight : row.weights) weight /= total;
    row.log_sum_exp = top + std::log(total);
    row.sink_weight = std::exp(sink - row.log_sum_exp);
    return row;
  }

  void for_each_row(const std::function<void(const softmax_row&)>& visit) const {
    for_each_index({of.batches, heads, of.queries}, [&](const indices& at) { visit(row_of(at)); });
  }

  /// The weights are rounded to the type before they are multiplied.
  [[nodiscard]] double weight_error() const { return unit_roundoff(of.of) + 2e-5; }

  [[nodiscard]] expectation expected_sum(const softmax_row& row) const {
    return {row.log_sum_exp, row.log_sum_exp == -infinity ? 0 : weight_error() + 1e-6 * std::abs(row.log_sum_exp)};
  }

  void expect_right_results(bool has_sums) const;
};

/// Adds a multiple of one row to the sums of another. The multiple may be off by `error`.
void add_row(expectation* sums, const double* row, std::int64_t width, double multiple, double error) {
  for (std::int64_t i = 0; i < width; ++i)
    sums[i] = {sums[i].value + multiple * row[i], sums[i].slack + error * std::abs(row[i])};
}

void case_operands::expect_right_results(bool has_sums) const {
  const std::int64_t width = of.value_width;
  std::vector<expectation> expected(dst.layout().element_count(), {0}), sums;
  for_each_row([&](const softmax_row& row) {
    sums.push_back(expected_sum(row));
    for (std::int64_t j = 0; j < std::ssize(row.weights); ++j) {
      const double weight = row.weights[j] * row.dropout[j];
      add_row(&expected[row.index * width], &v[(row.first_key + j) * width], width, weight, weight * weight_error());
    }
  });
  EXPECT_TRUE(dst.matches(expected));
  EXPECT_TRUE(!has_sums || log_sum_exp.matches(sums)) << log_sum_exp.matches(sums).message();
}

}  // namespace

void attention_case::expect_right() const {
  const case_operands made{*this};
  made.run_forward(false);
  made.expect_right_results(false);
}

// With equal scores and a value for each key that is 1 in its own column, dst shows each weight.
std::vector<double> attention_case::kept() const {
  attention_case probe{data_type::f32, batches, key_heads, group, queries, keys, 1, keys};
  probe.given = {.scale = 0, .dropout = given.dropout, .seed = given.seed};
  probe.query_offsets = query_offsets, probe.key_offsets = key_offsets;
  case_operands made{.of = probe, .kept = {}};
  std::vector<double> identities;
  for_each_index(made.value.layout().shape(), [&](const indices& at) { identities.push_back(at[2] == at[3] ? 1 : 0); });
  made.value = guarded_tensor(made.value.layout(), identities);
  made.run_forward(false);
  std::vector<double> weights = made.dst.read();
  for (double& each : weights) each = each > 0 ? 1 : 0;
  return weights;
}

void attention_case::expect_right_from_pages(std::int64_t page_size, data_type cache) const {
  case_operands made{*this, cache};
  const bool is_latent = value_width < width;
  for (std::size_t i = 0; is_latent && i < made.v.size(); ++i)
    made.v[i] = made.k[i / value_width * width + i % value_width];
  std::vector<double> lengths(key_offsets.size());
  std::adjacent_difference(key_offsets.begin(), key_offsets.end(), lengths.begin());
  lengths.erase(lengths.begin());
  const std::int64_t sequences = made.sequences, pages = keys / page_size + sequences + 1,
                     slots = std::llround(std::ranges::max(lengths)) / page_size + 2;

  // All that no sequence owns is NaN, or no page.
  const float key_scale = cache == of ? 1 : 0.5f, value_scale = cache == of ? 1 : is_latent ? key_scale : 0.25f;
  std::vector<double> unused(pages), table(sequences * slots, -7),
      keys_paged(pages * page_size * key_heads * width, nan),
      values_paged(pages * page_size * key_heads * value_width, nan);
  std::iota(unused.begin(), unused.end(), 0);
  std::shuffle(unused.begin(), unused.end(), std::mt19937(page_size));
  for (std::int64_t sequence = 0; sequence < sequences; ++sequence) {
    for_each_index({std::llround(lengths[sequence]), key_heads}, [&](const indices& at) {
      double& page = table[sequence * slots + at[0] / page_size];
      if (page < 0) page = unused.back(), unused.pop_back();
      const std::int64_t from = at[1] * keys + std::llround(key_offsets[sequence]) + at[0],
                         to = (std::llround(page) * page_size + at[0] % page_size) * key_heads + at[1];
      for (std::int64_t i = 0; i < width; ++i) keys_paged[to * width + i] = made.k[from * width + i] / key_scale;
      for (std::int64_t i = 0; i < value_width; ++i)
        values_paged[to * value_width + i] = made.v[from * value_width + i] / value_scale;
    });
  }
  const guarded_tensor key_pages({cache, {pages, page_size, key_heads, width}}, keys_paged, offset),
      value_pages({cache, {pages, page_size, key_heads, value_width}}, values_paged),
      page_table = integers({sequences, slots}, table), all_lengths = integers_of(lengths);
  auto tensors =
      made.with_variant<dnn::paged_attention_op::tensors>({made.view(made.query), key_pages.view(), value_pages.view(),
                                                           page_table.view(), all_lengths.view(), made.view(made.dst)});
  if (is_latent)
    tensors.value_pages = {key_pages.data(), {cache, value_pages.layout().shape(), key_pages.layout().strides()}};
  const bool has_one_query_each =
      queries == sequences && std::ranges::adjacent_find(query_offsets) == query_offsets.end();
  if (!has_one_query_each) tensors.query_offsets = made.query_offsets.view();
  tensors.log_sum_exp = made.view(made.log_sum_exp);
  dnn::paged_attention(
      {},
      {given.scale, given.causal != dnn::causal_mask::none, given.window_left, given.soft_cap, key_scale, value_scale},
      tensors, options);
  made.expect_right_results(true);
}

void attention_case::expect_right_gradients() const {
  const case_operands made{*this};
  made.run_forward(true);
  const guarded_tensor diff_dst = made.random(made.dst.layout().shape(), query_lengths, 4),
                       diff_query(made.query.layout()), diff_key(made.key.layout()), diff_value(made.value.layout()),
                       diff_sinks(made.sinks.layout());
  auto tensors = made.with_masks<dnn::attention_backward_op::tensors>(
      {made.view(made.query), made.view(made.key), made.view(made.value), made.view(made.dst),
       made.view(made.log_sum_exp), made.view(diff_dst), made.view(diff_query), made.view(diff_key),
       made.view(diff_value)});
  if (has_sinks) tensors.diff_sinks = diff_sinks.view();
  dnn::attention_backward({}, given, tensors, options);

  const std::vector<double> diffs = diff_dst.read();
  std::vector<expectation> sums, of_query(made.q.size(), {0}), of_key(made.k.size(), {0}), of_value(made.v.size(), {0}),
      of_sinks(made.heads, {0});
  made.for_each_row([&](const softmax_row& row) {
    sums.push_back(made.expected_sum(row));
    const double* diff = &diffs[row.index * value_width];
    std::vector<double> of_weights(row.weights.size());
    double mean = 0, magnitude = 0;  // The mean is taken from dst, which is rounded too.
    for (std::int64_t j = 0; j < std::ssize(row.weights); ++j) {
      for (std::int64_t i = 0; i < value_width; ++i) {
        const double term = row.dropout[j] * diff[i] * made.v[(row.first_key + j) * value_width + i];
        of_weights[j] += term;
        magnitude += row.weights[j] * term * term;
      }
      mean += row.weights[j] * of_weights[j];
    }
    const double error_of_mean = 3 * std::sqrt(magnitude) * made.weight_error();
    add_row(&of_sinks[row.head], &row.sink_weight, 1, -mean, error_of_mean + 2 * std::abs(mean) * made.weight_error());
    for (std::int64_t j = 0; j < std::ssize(row.weights); ++j) {
      // f16 holds a weight below 2^-14 to no better than 2^-25.
      const double weight = row.weights[j], floor = of == data_type::f16 && weight > 0 ? 0x1p-25 : 0;
      const double of_capped = weight * (of_weights[j] - mean), of_score = of_capped * row.slopes[j];
      const double error =
          (2 * std::abs(of_capped) * made.weight_error() + weight * error_of_mean + floor) * std::abs(made.scale);
      const std::int64_t key = row.first_key + j;
      add_row(&of_value[key * value_width], diff, value_width, weight * row.dropout[j],
              (2 * weight * made.weight_error() + floor) * row.dropout[j]);
      add_row(&of_query[row.index * width], &made.k[key * width], width, made.scale * of_score, error);
      add_row(&of_key[key * width], &made.q[row.index * width], width, made.scale * of_score, error);
    }
  });
  EXPECT_TRUE(made.log_sum_exp.matches(sums));
  EXPECT_TRUE(diff_query.matches(of_query));
  EXPECT_TRUE(diff_key.matches(of_key));
  EXPECT_TRUE(diff_value.matches(of_value));
  EXPECT_TRUE(!has_sinks || diff_sinks.matches(of_sinks)) << diff_sinks.matches(of_sinks).message();
}

}  // namespace gantry::test
