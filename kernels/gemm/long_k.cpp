#include "kernels/gemm/long_k.hpp"

#include <bit>
#include <limits>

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

std::optional<k_parts> k_parts::of(const gemm_description& shape) {
  const bool is_triangular = shape.triangles.left != triangle::both || shape.triangles.right != triangle::both;
  const std::int64_t most = most_depth(types_of(shape, shape.left), types_of(shape, shape.right), shape.output.type);
  const auto even = static_cast<std::int64_t>(std::bit_floor<std::uint64_t>(most / (shape.sums_integers() ? 1 : 4)));
  if (shape.k > std::max(most, shape.quantization.right.block_size) && !is_triangular)
    return k_parts(shape, round_up(even, shape.quantization.right.block_size));
  if (may_lose_scales(shape) && may_add_in_place(shape)) return k_parts(shape, shape.k);
  return std::nullopt;
}

k_parts::k_parts(const gemm_description& shape, std::int64_t depth)
    : sum_type_(shape.sums_integers()                 ? data_type::s32
                : shape.output.type == data_type::c32 ? data_type::c32
                                                      : data_type::f32),
      outputs_(shape.batches.count() * shape.m() * shape.n()),
      depth_(depth),
      count_(divide_up(shape.k, depth)),
      whole_parts_(shape.k / depth) {
  const bool has_spare_axis = shape.batches.rank < max_batch_rank && !shape.left.values.list.exists();
  parts_in_run_ = has_spare_axis && whole_parts_ <= max_tiles / outputs_ ? whole_parts_ : 1;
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

  const auto step_by = [&](matrix_view& view, std::int64_t elements) {
    if (parts > 1) view.batch_strides[whole.batches.rank] = elements;
    view.skip(first_part * elements);
  };
  step_by(part.output, outputs_);
  for (gemm_operand* operand : {&part.left, &part.right}) {
    operand_quantization& factors = part.quantization_of(*operand);
    step_by(operand->values, depth_ * operand->values.column_stride);
    if (!operand->is_sub_byte()) factors.scales = {};
    for (matrix_view* view : {&factors.scales, &factors.zero_points})
      step_by(*view, operand->is_sub_byte() ? depth_ / factors.block_size * view->column_stride : 0);
  }
  if (parts > 1) part.batches.extents[part.batches.rank++] = static_cast<std::uint32_t>(parts);
  return part;
}

}  // namespace gantry::detail
