#include <gantry/dnn/layer_norm.hpp>

#include "kernels/arch/common/warp_reduce.hpp"
#include "kernels/core/long_sum.hpp"
#include "kernels/dnn/norm/rms_norm_rule.hpp"
#include "kernels/dnn/reduce/reduction.hpp"
#include "kernels/dnn/rows/row_plan.hpp"

namespace gantry::detail {

/// Every sum is of differences from one of the values themselves. So a large mean costs no accuracy, and that of a
/// constant row is exact.
struct layer_norm_rule {
  static constexpr float padding = 0;
  static constexpr int affine_operands = 2;

  float epsilon;
  bool keeps_inverse_deviation;
  row_operand mean, variance;

  void bind(const dnn::layer_norm_op::addresses& at) {
    mean.data = at.mean;
    variance.data = at.variance;
  }

  struct summary {
    float count, mean;
    float squares;  ///< The sum of the squared differences from that mean.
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
    const float scale = fast_rsqrt(padded_mean(whole.squares, columns, epsilon));
    if (stores_statistics())
      store_statistics(row, whole.mean, keeps_inverse_deviation ? scale : whole.squares / static_cast<float>(columns));
    return [centre = whole.mean, scale](float x) { return (x - centre) * scale; };
  }

  [[nodiscard]] __device__ bool is_in_range(summary whole, std::int64_t columns) const {
    return is_safe_square(padded_mean(whole.squares, columns, epsilon));
  }

  __device__ void rewrite_exactly(const auto& row) const {
    const double centre = row.mean_of([](double x) { return x; });
    const double spread = row.mean_of([&](double x) { return (x - centre) * (x - centre); });
    const double scale = rsqrt(spread + epsilon), kept = keeps_inverse_deviation ? scale : spread;
    if (stores_statistics()) store_statistics(row.index(), static_cast<float>(centre), static_cast<float>(kept));
    row.store([&](double x) { return (x - centre) * scale; });
  }

  [[nodiscard]] __device__ bool stores_statistics() const {
    return mean.data != nullptr && blockIdx.x == 0 && threadIdx.x == 0;
  }

  __device__ void store_statistics(std::int64_t row, float centre, float spread) const {
    scalar_access{mean.type}.store_element(mean.data, mean.rows.offset(row), centre);
    scalar_access{variance.type}.store_element(variance.data, variance.rows.offset(row), spread);
  }
};

template <>
auto builder<dnn::layer_norm_op>::build(planner& plan, const attributes& given, const layouts& of) -> implementation {
  const dimensions& shape = of.src.shape();
  const int first = plan.axis("begin_norm_axis", given.begin_norm_axis, shape.size());
  plan.epsilon(given.epsilon);
  const auto check = [&](const char* field, const std::optional<tensor_layout>& layout, const char* attribute,
                         bool is_wanted, const dimensions& wanted) {
    plan.presence(field, layout, attribute, is_wanted);
    if (layout) plan.shape(field, *layout, wanted);
  };
  const dimensions outer(std::span(shape.begin(), first)), normalised(std::span(shape.begin() + first, shape.end()));
  check("gamma", of.gamma, "use_affine", given.use_affine, normalised);
  check("beta", of.beta, "use_affine", given.use_affine, normalised);

  layer_norm_rule rule{given.epsilon, given.variance_as_inverse_deviation};
  empty_statistics of_empty_rows;
  for (const auto& [field, layout, operand] :
       {std::tuple{"mean", of.mean, &rule.mean}, {"variance", of.variance, &rule.variance}}) {
    check(field, layout, "keep_stats", given.keep_stats, outer);
    if (!layout) continue;
    plan.working_type(field, *layout);
    plan.output(field, *layout, outer);
    *operand = {*layout, first, first};
    if (of.src.element_count() == 0) of_empty_rows.add(plan, dnn::reduce_function::mean, field, layout);
  }
  row_plan rows(plan, rule, of, first, shape.size());
  if (of.src.element_count() > 0) return rows;
  return {std::move(of_empty_rows), [](const auto& planned, const context& on, const addresses& at) {
            planned.run(on, std::array{at.mean, at.variance});
          }};
}

}  // namespace gantry::detail
