#include "kernels/blas/blas_overlap.hpp"

namespace gantry::detail {
namespace {

operand_memory in_batches(operand_memory one, const batch_memory& batches) {
  if (one.address != nullptr && batches.steps.list.exists())
    return {one.field, batches.steps.list.pointers, data_type::f64, {{batches.count, 1}, {1, 0}}};
  one.axes.at(one.rank++) = {batches.count, batches.steps.stride};
  return one;
}

operand_memory stored_elements(const char* field, data_type type, const stored_matrix& a) {
  if (a.growth != 0) return {field, a.data, type, {{a.rows * (a.rows + 1) / 2, 1}}};
  const bool fills_below = a.below >= a.rows - 1, fills_above = a.above >= a.columns - 1;
  const bool is_lower = fills_below && a.above == 0, is_upper = fills_above && a.below == 0;
  if (a.rows == a.columns && (is_lower || is_upper)) {
    const std::int64_t unread = a.kind == structure::unit_diagonal ? 1 : 0, side = a.rows - unread;
    operand_memory half(field, a.data, type, {{side, 1}, {side, a.stride}},
                        a.origin + unread * (is_lower ? 1 : a.stride));
    half.part = is_lower ? triangle::lower : triangle::upper;
    return half;
  }
  if (fills_below && fills_above) return {field, a.data, type, {{a.rows, 1}, {a.columns, a.stride}}, a.origin};
  return {field, a.data, type, {{a.below + a.above + 1, 1}, {a.columns, a.stride + 1}}};
}

}  // namespace

operand_memory memory_of(const char* field, const coefficient& scalar) {
  return scalar.on_device == nullptr ? operand_memory() : operand_memory(field, scalar.on_device, scalar.type, {});
}

operand_memory memory_of(const char* field, data_type type, const vector_operand& vector, std::int64_t n,
                         const batch_memory& batches) {
  return in_batches({field, vector.data, type, {{n, vector.steps.stride}}, vector.steps.first}, batches);
}

operand_memory memory_of(const char* field, data_type type, const stored_matrix& matrix, const batch_memory& batches) {
  return in_batches(stored_elements(field, type, matrix), batches);
}

void check_operands_apart(const checks& require, std::initializer_list<operand_memory> operands) {
  check_apart(require, operands);
  for (const operand_memory& output : operands) {
    if (!output.is_written || output.rank < 2 || output.axes.at(output.rank - 1).extent < 2) continue;
    const auto [count, stride] = output.axes.at(output.rank - 1);
    operand_memory first = output, others = output;
    first.axes.at(output.rank - 1).extent = 1;
    others.axes.at(output.rank - 1).extent = count - 1;
    others.first += stride;
    if (overlap(first, others))
      require.refuse("stride_", output.field, " = ", stride, " makes the batches of ", output.field, " overlap");
  }
}

}  // namespace gantry::detail
