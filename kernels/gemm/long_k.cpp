#include "kernels/gemm/long_k.hpp"
#include "kernels/gemm/heuristics/config.hpp"
#include "kernels/gemm/heuristics/cost_model.hpp"
#include "kernels/gemm/loaders/preparation.hpp"
#include "kernels/planning/planner.hpp"

#include <bit>
#include <limits>
#include <numeric>

namespace gantry::detail {
namespace {

std::int64_t largest_magnitude(factor_types of) {
  const auto [lowest, highest] = range_of(of.values);
  if (of.zero_points.bits == 0) return std::max(-lowest, highest);
  const auto [lowest_zero, highest_zero] = range_of(of.zero_points == data_type::s32 ? of.values : of.zero_points);
  return std::max(highest - lowest_zero, highest_zero - lowest);
}

factor_types types_of(const gemm_description& shape, const gemm_operand& operand) {
  return {operand.values.type, shape.quantization_of(operand).zero_points.type};
}

bool may_add_in_place(const gemm_description& shape) {
  const matrix_view &bias = shape.fusion.bias, &output = shape.output;
  return bias.type == output.type && (shape.m() == 1 || bias.row_stride == output.row_stride) &&
         (shape.n() == 1 || bias.column_stride == output.column_stride);
}

bool has_triangular_factor(const gemm_description& shape) {
  return shape.triangles.left != triangle::both || shape.triangles.right != triangle::both;
}

/// Whether the parts of K can be one more axis of batches.
bool has_spare_axis(const gemm_description& shape) {
  return shape.batches.rank < max_batch_rank && !shape.left.values.list.exists() && !shape.right.values.list.exists();
}

/// A part is whole steps of any main loop, and whole blocks of scales.
std::int64_t unit_of(const gemm_description& shape) {
  return std::lcm<std::int64_t>(shape.output.type.bits > 32 ? 16 : 128,
                                shape.right.is_dequantised ? shape.quantization.right.block_size : 1);
}

/// Whether one GEMM can take all the parts, the last of which may be short. Zero points and blocks of scales would need
/// to know their own part of K.
bool takes_ragged_parts(const gemm_description& shape) {
  return has_spare_axis(shape) && !shape.sums_integers() && !shape.right.is_dequantised && shape.k <= 1 << 30;
}

/// Otherwise, what is left of K takes a launch of its own, on few blocks. So of the depths a little above `least`, this
/// takes the one that leaves the least.
std::int64_t evenest_depth(std::int64_t k, std::int64_t least, std::int64_t unit) {
  std::int64_t best = round_up(least, unit);
  for (std::int64_t depth = best, tries = 0; depth <= least + least / 4 && tries < 64; depth += unit, ++tries) {
    if (k % depth < k % best) best = depth;
  }
  return best;
}

}  // namespace

std::int64_t most_depth(factor_types left, factor_types right, data_type output) {
  if (is_integer(left.values))
    return std::numeric_limits<std::int32_t>::max() / (largest_magnitude(left) * largest_magnitude(right));
  if (real_type_of(output) == data_type::f64) return max_elements;
  return bits_of(output) >= 32 ? 1 << 16 : 1 << 18;
}

void check_sums_fit_s32(const checks& require, const char* what, std::int64_t depth, factor_types left,
                        factor_types right) {
  if (const std::int64_t most = most_depth(left, right, data_type::s32); depth > most) {
    require.refuse(what, " = ", depth, " products of ", name_of(left.values), " and ", name_of(right.values),
                   " can sum to more than s32 holds; keep to ", most, ", or use a matmul or a convolution into f32");
  }
}

void check_sums_fit_s32(const checks& require, const char* what, const gemm_description& shape) {
  check_sums_fit_s32(require, what, shape.k, types_of(shape, shape.left), types_of(shape, shape.right));
}

std::optional<k_parts> k_parts::of(const planner& plan, const gemm_description& shape) {
  if (shape.block_scales.exist()) return std::nullopt;  // Its running sum has only a term for each block.
  std::optional<k_parts> best = for_accuracy(shape);
  const std::int64_t unit = unit_of(shape);
  const std::int64_t least_depth = 256, longest = best && !best->is_only_in_place() ? best->depth_ : shape.k;
  const std::int64_t tiles = shape.batches.count() * divide_up(shape.m(), 128) * divide_up(shape.n(), 128);
  const std::int64_t multiprocessors = capabilities().multiprocessors;
  if (tiles >= multiprocessors || shape.k < 2 * least_depth || !has_spare_axis(shape) || has_triangular_factor(shape) ||
      shape.has_windows() || shape.part_depth != 0 || plan.options.kernel != kernel_config{})
    return best;

  // The model knows the split less well than it knows one launch, so it must promise a clear gain over clusters.
  double bar = (capabilities().has_clusters() ? 0.8 : 0.9) *
               (best && longest < shape.k ? best->estimated_clocks(plan, shape) : least_clocks(plan, shape));
  for (std::int64_t blocks = 8 * multiprocessors; blocks >= 2 * tiles; blocks /= 2) {
    const std::int64_t least = std::max(divide_up(shape.k, blocks / tiles), least_depth);
    const k_parts parts(shape, takes_ragged_parts(shape) ? round_up(least, unit) : evenest_depth(shape.k, least, unit));
    const bool fits = std::cmp_less_equal(parts.sums_bytes(), plan.options.workspace_limit);
    if (parts.depth_ >= longest || !fits) continue;
    if (const double clocks = parts.estimated_clocks(plan, shape); clocks < bar)
      std::tie(best, bar) = std::pair(parts, clocks);
  }
  return best;
}

double merging_clocks(const planner& plan, std::int64_t sums_bytes) {
  return cost_model(capabilities(), *plan.arch().costs).merging_clocks(sums_bytes);
}

double k_parts::estimated_clocks(const planner& plan, const gemm_description& whole) const {
  return static_cast<double>(runs()) * least_clocks(plan, run_of(whole, 0, nullptr)) +
         (has_rest() ? least_clocks(plan, run_of(whole, runs(), nullptr)) : 0) + merging_clocks(plan, sums_bytes());
}

std::optional<k_parts> k_parts::for_accuracy(const gemm_description& shape) {
  const std::int64_t most = most_depth(types_of(shape, shape.left), types_of(shape, shape.right), shape.output.type);
  const auto even = static_cast<std::int64_t>(std::bit_floor<std::uint64_t>(most / (shape.sums_integers() ? 1 : 4)));
  if (shape.k > std::max(most, shape.quantization.right.block_size) && !has_triangular_factor(shape))
    return k_parts(shape, round_up(even, shape.quantization.right.block_size));
  if (may_lose_scales(shape) && may_add_in_place(shape)) return k_parts(shape, shape.k);
  return std::nullopt;
}

k_parts::k_parts(const gemm_description& shape, std::int64_t depth)
    : sum_type_(shape.sums_integers()         ? data_type::s32
                : shape.output.type.bits > 32 ? data_type{shape.output.type}
                                              : data_type::f32),
      outputs_(shape.batches.count() * shape.m() * shape.n()),
      depth_(depth),
      count_(divide_up(shape.k, depth)),
      is_ragged_(takes_ragged_parts(shape) && depth % unit_of(shape) == 0 && count_ > 1 &&
                 count_ <= max_tiles / outputs_),
      whole_parts_(is_ragged_ ? count_ : shape.k / depth) {
  parts_in_run_ = has_spare_axis(shape) && whole_parts_ <= max_tiles / outputs_ ? whole_parts_ : 1;
}

std::int64_t k_parts::sums_bytes() const { return round_up(bytes_of(sum_type_, count_ * outputs_), 16); }

gemm_description k_parts::run_of(const gemm_description& whole, std::int64_t run, std::byte* sums) const {
  const std::int64_t first_part = run * parts_in_run_, parts = run < runs() ? parts_in_run_ : 1;
  gemm_description part{{.batches = whole.batches,
                         .k = std::min(depth_, whole.k - first_part * depth_),
                         .left = whole.left,
                         .right = whole.right,
                         .output = {sums, sum_type_, whole.n(), 1},
                         .allows_tf32 = whole.allows_tf32,
                         .accumulates_fast = whole.accumulates_fast}};
  part.quantization = whole.quantization;
  part.triangles.written = whole.triangles.written;
  std::int64_t stride = whole.m() * whole.n();
  for (int axis = 0; axis < whole.batches.rank; ++axis)
    part.output.batch_strides[axis] = std::exchange(stride, stride * whole.batches.extents[axis]);
  if (is_ragged_) {
    part.k = whole.k;
    part.part_depth = depth_;
    part.quantization = {};
    const auto put_first = [&](auto& axes, auto value) {
      std::shift_right(std::begin(axes), std::end(axes), 1);
      axes[0] = value;
    };
    put_first(part.batches.extents, static_cast<std::uint32_t>(count_));
    put_first(part.output.batch_strides, outputs_);
    for (gemm_operand* operand : {&part.left, &part.right}) put_first(operand->values.batch_strides, 0);
    ++part.batches.rank;
    return part;
  }

  const auto step_by = [&](matrix_view& view, std::int64_t elements) {
    if (parts > 1) view.batch_strides[whole.batches.rank] = elements;
    view.skip(first_part * elements);
  };
  step_by(part.output, outputs_);
  for (gemm_operand* operand : {&part.left, &part.right}) {
    operand_quantization& factors = part.quantization_of(*operand);
    step_by(operand->values, depth_ * operand->values.column_stride);
    if (!operand->is_dequantised) factors.scales = {};
    for (matrix_view* view : {&factors.scales, &factors.zero_points})
      step_by(*view, operand->is_dequantised ? depth_ / factors.block_size * view->column_stride : 0);
  }
  if (parts > 1) part.batches.extents[part.batches.rank++] = static_cast<std::uint32_t>(parts);
  return part;
}

}  // namespace gantry::detail
