#include "kernels/gemm/loaders/preparation.hpp"

#include <cstdlib>
#include <utility>

#include "kernels/arch/common/arithmetic.hpp"

namespace gantry::detail {
namespace {

batch_shape distinct_batches(const gemm_description& shape, const gemm_operand& operand) {
  batch_shape batches = shape.batches;
  for (int axis = 0; axis < batches.rank; ++axis) {
    const auto varies = [&](const matrix_view& view) { return view.batch_strides[axis] != 0 || view.list.exists(); };
    const bool is_dequantised_anew = operand.is_dequantised && (varies(shape.quantization_of(operand).scales) ||
                                                                varies(shape.quantization_of(operand).zero_points));
    if (!varies(operand.values) && !is_dequantised_anew) batches.extents[axis] = 1;
  }
  return batches;
}

}  // namespace

bool has_near_factors(const gemm_description& shape) {
  const gemm_operand& weights = shape.right;
  const auto fits = [&](const matrix_view& view) {
    std::int64_t reach = std::abs(view.row_stride) * weights.rows +
                         std::abs(view.column_stride) * divide_up(shape.k, shape.quantization.right.block_size);
    for (int axis = 0; axis < shape.batches.rank; ++axis)
      reach += std::abs(view.batch_strides[axis]) * shape.batches.extents[axis];
    return reach < std::int64_t{1} << 31;
  };
  return fits(shape.quantization.right.scales) && fits(shape.quantization.right.zero_points);
}

bool operand_pass::dequantises_by_words() const {
  return operand().is_dequantised && arrangement_of(operand()) == arrangement::along_k && problem.k % 8 == 0 &&
         has_near_factors(problem);
}

prepared_gemm::prepared_gemm(const gemm_description& given, const gemm_config& config, std::byte* workspace)
    : problem(given) {
  if (config.transposes) problem.transpose();

  // Gives the pass a dense result, with `row_length` elements for each of the operand's rows.
  const auto add_pass = [&](operand_pass::task does, const gemm_operand& operand, data_type type,
                            std::int64_t row_length) {
    const batch_shape batches = distinct_batches(problem, operand);
    matrix_view result{workspace == nullptr ? nullptr : workspace + workspace_bytes, type, row_length, 1};
    std::int64_t elements = operand.rows * row_length;
    for (int axis = 0; axis < batches.rank; ++axis) {
      if (batches.extents[axis] > 1)
        result.batch_strides[axis] = std::exchange(elements, elements * batches.extents[axis]);
    }
    passes_.at(pass_count_++) = {does, &operand == &problem.left, problem, batches, result, bytes_of(type, elements)};
    workspace_bytes += round_up(bytes_of(type, elements), 16);
    return result;
  };

  for (const auto& [operand, repacks] :
       {std::pair{&problem.left, config.repacks_left}, {&problem.right, config.repacks_right}}) {
    if (!repacks) continue;
    // Rows that start on 128 bytes are read in fewer pieces. That is worth some padding, if it is small beside the
    // output.
    const data_type type = multiplied_type(problem, *operand, config.loop);
    const bool is_large = bytes_of(type, problem.k) >= 2048 && std::min(problem.m(), problem.n()) >= 256;
    const bool interleaves = config.loop == main_loop::wgmma_dequantising;
    const std::int64_t box_row_bytes = round_up(bytes_of(type, problem.k), is_large || interleaves ? 128 : 16);
    const matrix_view copy = add_pass(interleaves ? operand_pass::task::interleave : operand_pass::task::repack,
                                      *operand, type, box_row_bytes / std::max(bits_of(type) / 8, 1));
    if (std::exchange(operand->is_dequantised, false))
      problem.quantization_of(*operand).scales = problem.quantization_of(*operand).zero_points = {};
    operand->values = copy;
  }

  // Matrix cores multiply integers as they are stored, which leaves the zero points to the epilogue.
  if (!problem.sums_integers() || config.loop == main_loop::general_fma) return;
  for (const auto& [operand, other] : {std::pair{&problem.left, &problem.right}, {&problem.right, &problem.left}}) {
    if (problem.quantization_of(*other).zero_points.exists())
      problem.quantization_of(*operand).row_sums = add_pass(operand_pass::task::sum_rows, *operand, data_type::s32, 1);
  }
}

void mark_streamed(gemm_description& problem, const device_capabilities& device) {
  // With so few, all tiles that read the same bytes run at the same time.
  constexpr std::int64_t most_other_rows = 512;
  const std::int64_t parts = problem.part_depth > 0 ? problem.batches.extents[0] : 1;
  const auto room = static_cast<std::int64_t>(device.l2_bytes / 2);  // Each half of an H100's L2 keeps its own copy.
  for (const auto& [operand, other] : {std::pair{&problem.left, &problem.right}, {&problem.right, &problem.left}}) {
    operand->is_streamed = !problem.is_windowed(*operand) && other->rows <= most_other_rows &&
                           bytes_of(problem, *operand) > room &&
                           distinct_batches(problem, *operand).count() * parts == problem.batches.count();
  }
}

std::int64_t bytes_of(const gemm_description& shape, const gemm_operand& operand) {
  const im2col_view& windows = shape.im2col;
  const std::int64_t pixels =
      std::int64_t{windows.images} * windows.extents[0] * windows.extents[1] * windows.extents[2];
  const std::int64_t each = shape.is_windowed(operand) ? pixels * windows.channels : operand.rows * shape.k;
  return bytes_of(operand.values.type, distinct_batches(shape, operand).count() * each);
}

std::int64_t bytes_of(const gemm_description& shape) {
  const std::int64_t outputs = shape.batches.count() * shape.m() * shape.n();
  return bytes_of(shape, shape.left) + bytes_of(shape, shape.right) + bytes_of(shape.output.type, outputs);
}

}  // namespace gantry::detail
