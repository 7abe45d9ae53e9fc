#include "tests/kernels/dnn/matmul_case.hpp"

#include <map>
#include <numbers>

#include "kernels/dnn/matmul/matmul.hpp"
#include "kernels/gemm/plan.hpp"
#include "tests/support/reference_formats.hpp"

namespace gantry::test {
namespace {

/// Integers and 4-bit floats over their whole range.
guarded_tensor random_input(const tensor_layout& layout, unsigned seed, int offset = 0) {
  const bool is_narrow = detail::is_integer(layout.type()) || bits_of(layout.type()) == 4;
  const double low = is_narrow ? rounded(layout.type(), -1e9) : -1, high = is_narrow ? rounded(layout.type(), 1e9) : 1;
  return guarded_tensor::random(layout, low, high, seed, offset);
}

std::optional<guarded_tensor> random_if(const std::optional<tensor_layout>& layout, double low, double high,
                                        unsigned seed) {
  return layout ? std::optional(guarded_tensor::random(*layout, low, high, seed)) : std::nullopt;
}

std::optional<guarded_tensor> random_zps(const std::optional<tensor_layout>& layout, data_type of, unsigned seed) {
  return random_if(layout, rounded(of, -1e9), rounded(of, 1e9), seed);
}

double activated(dnn::activation_function function, double x) {
  switch (function) {
    case dnn::activation_function::relu: return std::max(x, 0.0);
    case dnn::activation_function::gelu_erf: return x / 2 * std::erfc(-x / std::numbers::sqrt2);
    case dnn::activation_function::gelu_tanh:
      return x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
    case dnn::activation_function::swish: return x / (1 + std::exp(-x));
    default: return x;
  }
}

void* data_of(const std::optional<guarded_tensor>& tensor) { return tensor ? tensor->data() : nullptr; }

std::optional<const_tensor_view> view_of(const std::optional<guarded_tensor>& tensor) {
  return tensor ? std::optional<const_tensor_view>(tensor->view()) : std::nullopt;
}

}  // namespace

matmul_case::matmul_case(const dnn::matmul_attributes& attributes, const dnn::matmul_layouts& layouts, int offset)
    : attributes_(attributes),
      layouts_(layouts),
      offset_(offset),
      src_(random_input(layouts.src, 1, offset)),
      weights_(random_input(layouts.weights, 2, offset)),
      bias_(random_if(layouts.bias, -2, 2, 3)),
      src_scales_(random_if(layouts.src_scales, 0.1, 2, 4)),
      src_zps_(random_zps(layouts.src_zps, layouts.src.type(), 5)),
      weight_scales_(random_if(layouts.weight_scales, 0.01, 0.5, 6)),
      weight_zps_(random_zps(layouts.weight_zps, layouts.weights.type(), 7)),
      k_(layouts.src.shape()[layouts.src.rank() - (layouts.src.rank() > 1 && attributes.transpose_a ? 2 : 1)]) {
  const bool has_rows = layouts.src.rank() > 1, has_columns = layouts.weights.rank() > 1;
  std::optional<indices> batch;
  std::vector<double> rows, columns;
  for_each_index(layouts.dst.shape(), [&](const indices& at) {
    const indices next(at.begin(), at.end() - (has_rows ? 1 : 0) - (has_columns ? 1 : 0));
    if (batch != next) {
      batch = next;
      rows = lines_of(true, next);
      columns = lines_of(false, next);
    }
    const std::int64_t row = has_rows ? at[next.size()] : 0, column = has_columns ? at.back() : 0;
    double sum = 0, magnitude = 0;
    for (std::int64_t i = 0; i < k_; ++i) {
      sum += rows[row * k_ + i] * columns[column * k_ + i];
      magnitude += std::abs(rows[row * k_ + i] * columns[column * k_ + i]);
    }
    expected_.push_back(finished(sum, magnitude, at));
  });
}

std::vector<double> matmul_case::lines_of(bool is_src, const indices& batch) const {
  const guarded_tensor& values = is_src ? src_ : weights_;
  const int rank = values.layout().rank();
  const bool is_k_last = rank == 1 || (is_src ? !attributes_.transpose_a : attributes_.transpose_b);
  const std::int64_t lines = rank == 1 ? 1 : values.layout().shape()[rank - (is_k_last ? 2 : 1)];
  const std::int64_t block = is_src || attributes_.block_size == 0 ? k_ : attributes_.block_size;
  indices at = batch;
  at.resize(at.size() + 2);
  std::int64_t &line = at[at.size() - (is_k_last ? 2 : 1)], &depth = at[at.size() - (is_k_last ? 1 : 2)];

  std::vector<double> numbers;
  for (line = 0; line < lines; ++line) {
    for (std::int64_t i = 0; i < k_; ++i) {
      depth = i / block;
      const auto beside = [&](const optional_tensor& tensor, double otherwise) {
        return !tensor ? otherwise : tensor->layout().rank() == 1 && rank > 1 ? (*tensor)[{line}] : (*tensor)[at];
      };
      const double scale = beside(is_src ? src_scales_ : weight_scales_, 1),
                   zp = beside(is_src ? src_zps_ : weight_zps_, 0);
      depth = i;
      const data_type wide = layouts_.src.type();
      const bool is_dequantised = bits_of(values.layout().type()) < bits_of(wide);
      numbers.push_back(is_dequantised ? rounded(wide, (values[at] - zp) * rounded(wide, scale))
                                       : (values[at] - zp) * scale);
    }
  }
  return numbers;
}

expectation matmul_case::finished(double sum, double magnitude, const indices& at) const {
  const data_type src = layouts_.src.type(), dst = layouts_.dst.type();
  const double bias = bias_ ? (*bias_)[at] : 0;
  const double value = activated(attributes_.activation, attributes_.scale * sum + bias) / attributes_.dst_scale +
                       static_cast<double>(attributes_.dst_zp);
  if (detail::is_integer(src) && dst == data_type::s32 && !src_scales_ && !weight_scales_ && value == sum) return {sum};

  // Sums in f32 whose errors add up at random. tf32 cuts off both inputs, and Hopper's sums of 8-bit floats keep 14
  // bits.
  double error = 0x1p-24 * (8 + std::sqrt(k_));
  if (attributes_.allow_tf32) error += 0x1p-9;
  if (detail::is_ocp_f8(src) && capabilities().architecture == "sm_90") {
    error += 0x1p-13 * (attributes_.fast_accumulation ? 1 + static_cast<double>(k_) / 128 : 1);
  }
  const double slack =
      1.2 * error * (std::abs(attributes_.scale) * magnitude + std::abs(bias) + 1) / attributes_.dst_scale;
  return {std::clamp(value, rounded(dst, -1e30), rounded(dst, 1e30)), slack + 0x1p-23 * std::abs(value)};
}

std::string matmul_case::name() const {
  const auto describe = [](const tensor_layout& layout) {
    return detail::concatenate(name_of(layout.type()), layout.shape(), " by ", layout.strides());
  };
  return detail::concatenate(describe(layouts_.src), " times ", describe(layouts_.weights), " to ",
                             describe(layouts_.dst), ", offset ", offset_);
}

void matmul_case::expect_right() const {
  const guarded_tensor dst(layouts_.dst, {}, offset_);
  dnn::matmul({}, attributes_,
              {src_.view(), weights_.view(), dst.view(), view_of(bias_), view_of(src_scales_), view_of(src_zps_),
               view_of(weight_scales_), view_of(weight_zps_)});
  EXPECT_TRUE(dst.matches(expected_)) << name();
}

void matmul_case::expect_right_by_every_config(std::string_view name_start, int splits) const {
  const detail::gemm_description shape = detail::checked_gemm(attributes_, layouts_);
  std::map<std::string, std::vector<detail::gemm_config>> kinds;
  detail::planner planner("matmul");
  for (const detail::gemm_config& config : detail::gemm_configs_for(planner, shape, detail::max_elements)) {
    if (splits != 0 && config.splits != splits) continue;
    detail::gemm_config kind = config;
    kind.stages = std::min(kind.stages, 1);
    kind.splits = 1;
    if (const std::string text = detail::concatenate(kind); text.starts_with(name_start)) kinds[text].push_back(config);
  }
  EXPECT_FALSE(kinds.empty());

  std::size_t turn = expected_.size() + k_;
  for (const auto& [kind, configs] : kinds) {
    const detail::gemm_config& config = configs[(turn += 7) % configs.size()];
    const detail::planned_gemm plan(planner, shape, config);
    const guarded_tensor dst(layouts_.dst, {}, offset_);
    const auto workspace_bytes = static_cast<std::int64_t>(plan.workspace_bytes());
    const guarded_array workspace = guarded_array::poisoned(data_type::f32, workspace_bytes / 4);
    plan.run(
        {},
        detail::with_addresses(shape, {src_.data(), weights_.data(), dst.data(), data_of(bias_), data_of(src_scales_),
                                       data_of(src_zps_), data_of(weight_scales_), data_of(weight_zps_)}),
        static_cast<std::byte*>(workspace.data()));
    EXPECT_TRUE(dst.matches(expected_)) << name() << ", by " << config;
    static_cast<void>(workspace.read());  // Which checks its guards.
  }
}

}  // namespace gantry::test
