#include <gantry/dnn/layer_norm.hpp>

#include "kernels/core/long_sum.hpp"
#include "kernels/core/primitives/warp_reduce.hpp"
#include "kernels/dnn/reduction.hpp"
#include "kernels/dnn/rms_norm_rule.hpp"
#include "kernels/dnn/row_plan.hpp"

namespace gantry::detail {

/// Every sum is of differences from one of the values themselves. So a large mean costs no accuracy, and that of a
/// constant row is exact.
struct layer_norm_rule {
  static constexpr float padding = 0;
  static constexpr int affine_operands = 2;

  float epsilon;
  row_operand mean, variance;

  struct summary {
    float count, mean;
    float squares;  ///< Of the differences from that mean.
  };

  __device__ static summary empty() { return {}; }

  template <class Tile>
  __device__ static summary fold(summary before, const Tile& tile) {
    const float origin = before.count > 0 ? before.mean : tile.first();
    float sum = 0, squares = 0;
    const float count = before.count + static_cast<float>(tile.for_each_in_row([&](float x) {
                          sum += x - origin;
                          squares += (x - origin) * (x - origin);
                        }));
    const float shift = count > 0 ? __fdividef(sum, count) : 0;
    return {count, origin + shift, before.squares + squares - shift * sum};
  }

  __device__ static summary across_warp(summary own, auto lanes) {
    const float count = warp_sum(own.count, lanes);
    const float origin = warp_max(own.count > 0 ? own.mean : std::numeric_limits<float>::lowest(), lanes);
    const float sum = warp_sum(own.count > 0 ? own.count * (own.mean - origin) : 0, lanes);
    const float mean = count > 0 ? origin + __fdividef(sum, count) : 0;
    return {count, mean, warp_sum(own.squares + own.count * (own.mean - mean) * (own.mean - mean), lanes)};
  }

  [[nodiscard]] __device__ auto finish(summary whole, std::int64_t row, std::int64_t columns) const {
    if (stores_statistics()) store_statistics(row, whole.mean, whole.squares / static_cast<float>(columns));
    const float scale = fast_rsqrt(padded_mean(whole.squares, columns, epsilon));
    return [centre = whole.mean, scale](float x) { return (x - centre) * scale; };
  }

  [[nodiscard]] __device__ bool is_in_range(summary whole, std::int64_t columns) const {
    return is_safe_square(padded_mean(whole.squares, columns, epsilon));
  }

  __device__ void rewrite_exactly(const auto& row) const {
    const double centre = row.mean_of([](double x) { return x; });
    const double spread = row.mean_of([&](double x) { return (x - centre) * (x - centre); });
    if (stores_statistics()) store_statistics(row.index(), static_cast<float>(centre), static_cast<float>(spread));
    row.store([&, scale = rsqrt(spread + epsilon)](double x) { return (x - centre) * scale; });
  }

  [[nodiscard]] __device__ bool stores_statistics() const {
    return mean.data != nullptr && blockIdx.x == 0 && threadIdx.x == 0;
  }

  __device__ void store_statistics(std::int64_t row, float centre, float spread) const {
    scalar_access{mean.type}.store_element(mean.data, mean.rows.offset(row), centre);
    scalar_access{variance.type}.store_element(variance.data, variance.rows.offset(row), spread);
  }
};

namespace {

constexpr tensor_checks layer_norm_checks{"layer_norm"};

row_plan<layer_norm_rule> plan_layer_norm(const dnn::layer_norm_attributes& given, const dnn::norm_layouts& layouts) {
  const dimensions& shape = layouts.src.shape();
  const int first = layer_norm_checks.axis("begin_norm_axis", given.begin_norm_axis, shape.size());
  layer_norm_checks.epsilon(given.epsilon);
  const auto check = [&](const char* field, const std::optional<tensor_layout>& layout, const char* attribute,
                         bool is_wanted, const dimensions& wanted) {
    layer_norm_checks.presence(field, layout, attribute, is_wanted);
    if (layout) layer_norm_checks.shape(field, *layout, wanted);
  };
  const dimensions outer(std::span(shape.begin(), first)), normalised(std::span(shape.begin() + first, shape.end()));
  check("gamma", layouts.gamma, "use_affine", given.use_affine, normalised);
  check("beta", layouts.beta, "use_affine", given.use_affine, normalised);

  layer_norm_rule rule{given.epsilon};
  for (const auto& [field, layout, operand] :
       {std::tuple{"mean", layouts.mean, &rule.mean}, {"variance", layouts.variance, &rule.variance}}) {
    check(field, layout, "keep_stats", given.keep_stats, outer);
    if (!layout) continue;
    layer_norm_checks.working_type(field, *layout);
    layer_norm_checks.output(field, *layout, outer);
    *operand = {*layout, first, first};
  }
  return {layer_norm_checks,
          rule,
          layouts.src,
          layouts.dst,
          first,
          shape.size(),
          layouts.gamma,
          layouts.beta,
          {operand_memory("mean", layouts.mean).written(), operand_memory("variance", layouts.variance).written()}};
}

class layer_norm_state final : public plan_state {
 public:
  layer_norm_state(const dnn::layer_norm_attributes& given, const dnn::norm_layouts& layouts)
      : rows_(plan_layer_norm(given, layouts)) {
    if (layouts.src.element_count() > 0) return;
    of_empty_rows_.add(layer_norm_checks, dnn::reduce_function::mean, "mean", layouts.mean);
    of_empty_rows_.add(layer_norm_checks, dnn::reduce_function::mean, "variance", layouts.variance);
  }

  void run(const context& on, const dnn::norm_pointers& pointers) const {
    of_empty_rows_.run(on, std::array{pointers.mean, pointers.variance});
    rows_.run(on, pointers.src, pointers.dst, pointers.gamma, pointers.beta, [&](layer_norm_rule& rule) {
      rule.mean.bind(layer_norm_checks, "mean", pointers.mean);
      rule.variance.bind(layer_norm_checks, "variance", pointers.variance);
      return std::array<const void*, 2>{rule.mean.data, rule.variance.data};
    });
  }

  [[nodiscard]] std::vector<launch_report> launches() const override {
    std::vector<launch_report> reports = rows_.launches();
    append(reports, of_empty_rows_.launches());
    return reports;
  }

 private:
  row_plan<layer_norm_rule> rows_;
  empty_statistics of_empty_rows_;
};

}  // namespace
}  // namespace gantry::detail

namespace gantry::dnn {

layer_norm_plan::layer_norm_plan(const layer_norm_attributes& attributes, const norm_layouts& layouts)
    : plan(std::make_shared<detail::layer_norm_state>(attributes, layouts)) {}

void layer_norm_plan::run(const context& on, const norm_pointers& pointers) const {
  state<detail::layer_norm_state>().run(on, pointers);
}

void layer_norm(const context& on, const layer_norm_attributes& attributes, const norm_tensors& tensors) {
  const auto& [src, dst, gamma, beta, mean, variance] = tensors;
  detail::plan_and_run_members<layer_norm_plan>(on, attributes, src, dst, gamma, beta, mean, variance);
}

}  // namespace gantry::dnn
