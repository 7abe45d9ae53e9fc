#include "kernels/product/preparation.hpp"

#include <cstdlib>
#include <utility>

#include "kernels/core/arithmetic.hpp"

namespace gantry::detail {
namespace {

batch_shape distinct_batches(const product& shape, const product_operand& operand) {
  batch_shape batches = shape.batches;
  for (int axis = 0; axis < batches.rank; ++axis) {
    const auto varies = [&](const matrix_view& view) { return view.batch_strides[axis] != 0 || view.list.exists(); };
    const bool is_dequantised_anew = operand.is_packed() && (varies(operand.scales) || varies(operand.zero_points));
    if (!varies(operand.values) && !is_dequantised_anew) batches.extents[axis] = 1;
  }
  return batches;
}

}  // namespace

bool has_near_factors(const product& shape) {
  const product_operand& weights = shape.right;
  const auto fits = [&](const matrix_view& view) {
    std::int64_t reach = std::abs(view.row_stride) * weights.lines +
                         std::abs(view.column_stride) * divide_up(shape.k, weights.block_size);
    for (int axis = 0; axis < shape.batches.rank; ++axis)
      reach += std::abs(view.batch_strides[axis]) * shape.batches.extents[axis];
    return reach < std::int64_t{1} << 31;
  };
  return fits(weights.scales) && fits(weights.zero_points);
}

bool operand_pass::dequantises_by_words() const {
  return operand().is_packed() && arrangement_of(operand()) == arrangement::along_k && problem.k % 8 == 0 &&
         has_near_factors(problem);
}

prepared_product::prepared_product(const product& given, const product_method& method, std::byte* workspace)
    : problem(given) {
  if (method.transposes) {
    std::swap(problem.left, problem.right);
    for (matrix_view* view : {&problem.output, &problem.bias}) std::swap(view->row_stride, view->column_stride);
  }

  // Gives the pass a dense result, with `line_length` elements for each of the operand's lines.
  const auto add_pass = [&](operand_pass::task does, const product_operand& operand, data_type type,
                            std::int64_t line_length) {
    const batch_shape batches = distinct_batches(problem, operand);
    matrix_view result{workspace == nullptr ? nullptr : workspace + workspace_bytes, type, line_length, 1};
    std::int64_t elements = operand.lines * line_length;
    for (int axis = 0; axis < batches.rank; ++axis) {
      if (batches.extents[axis] > 1)
        result.batch_strides[axis] = std::exchange(elements, elements * batches.extents[axis]);
    }
    passes_.at(pass_count_++) = {does, &operand == &problem.left, problem, batches, result, bytes_of(type, elements)};
    workspace_bytes += round_up(bytes_of(type, elements), 16);
    return result;
  };

  for (const auto& [operand, repacks] :
       {std::pair{&problem.left, method.repacks_left}, {&problem.right, method.repacks_right}}) {
    if (!repacks) continue;
    // Lines that start on 128 bytes are read in fewer pieces, which is worth padding that is small beside the output.
    const data_type type = multiplied_type(problem, *operand, method.loop);
    const bool is_large = bytes_of(type, problem.k) >= 2048 && std::min(problem.left.lines, problem.right.lines) >= 256;
    const std::int64_t line_bytes = round_up(bytes_of(type, problem.k), is_large ? 128 : 16);
    const matrix_view copy =
        add_pass(operand_pass::task::repack, *operand, type, line_bytes / std::max(bits_of(type) / 8, 1));
    if (operand->is_packed()) operand->scales = operand->zero_points = {};
    operand->values = copy;
  }

  // Matrix cores multiply integers as they are stored, which leaves the zero points to the epilogue.
  if (!problem.sums_integers() || method.loop == main_loop::general_fma) return;
  for (const auto& [operand, other] : {std::pair{&problem.left, &problem.right}, {&problem.right, &problem.left}}) {
    if (other->zero_points.exists())
      operand->line_sums = add_pass(operand_pass::task::sum_lines, *operand, data_type::s32, 1);
  }
}

void mark_streamed(product& problem, const device_capabilities& device) {
  constexpr std::int64_t most_other_lines = 512;  // The few tiles that then read the same bytes run at the same time.
  const auto room = static_cast<std::int64_t>(device.l2_bytes / 2);  // Each half of an H100's keeps its own copy.
  for (const auto& [operand, other] : {std::pair{&problem.left, &problem.right}, {&problem.right, &problem.left}}) {
    operand->is_streamed = !operand->is_windowed && other->lines <= most_other_lines &&
                           bytes_of(problem, *operand) > room &&
                           distinct_batches(problem, *operand).count() == problem.batches.count();
  }
}

std::int64_t bytes_of(const product& shape, const product_operand& operand) {
  const window_view& windows = shape.windows;
  const std::int64_t pixels =
      std::int64_t{windows.images} * windows.extents[0] * windows.extents[1] * windows.extents[2];
  const std::int64_t each = operand.is_windowed ? pixels * windows.channels : operand.lines * shape.k;
  return bytes_of(operand.values.type, distinct_batches(shape, operand).count() * each);
}

std::int64_t bytes_of(const product& shape) {
  const std::int64_t outputs = shape.batches.count() * shape.left.lines * shape.right.lines;
  return bytes_of(shape, shape.left) + bytes_of(shape, shape.right) + bytes_of(shape.output.type, outputs);
}

}  // namespace gantry::detail
