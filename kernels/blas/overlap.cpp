#include "kernels/blas/checks.hpp"

namespace gantry::detail {
namespace {

/// The host cannot read an array of pointers, so the array stands for what it points to.
operand_memory in_batches(operand_memory one, const batch_steps& steps, std::int64_t count) {
  if (one.address != nullptr && steps.list.exists())
    return {one.field, steps.list.pointers, data_type::f64, {{count, 1}, {1, 0}}};
  one.axes.at(one.rank++) = {count, steps.stride};
  return one;
}

operand_memory stored_elements(const char* field, data_type type, const stored_matrix& a) {
  if (a.growth != 0) return {field, a.data, type, {{a.rows * (a.rows + 1) / 2, 1}}};
  const std::int64_t rows = std::min(a.rows, a.columns + a.below), columns = std::min(a.columns, a.rows + a.above);
  operand_memory band(field, a.data, type, {{rows, 1}, {columns, a.stride}}, a.origin);
  const bool skips_diagonal = a.kind == structure::unit_diagonal;
  band.lowest_diagonal = skips_diagonal && a.below == 0 ? 1 : -a.below;
  band.highest_diagonal = skips_diagonal && a.above == 0 ? -1 : a.above;
  return band;
}

}  // namespace

operand_memory memory_of(const char* field, const coefficient& scalar) {
  return scalar.on_device == nullptr ? operand_memory() : operand_memory(field, scalar.on_device, scalar.type, {});
}

operand_memory memory_of(const char* field, data_type type, const vector_operand& vector, std::int64_t n,
                         std::int64_t batch_count) {
  return in_batches({field, vector.data, type, {{n, vector.steps.stride}}, vector.steps.first}, vector.batches,
                    batch_count);
}

operand_memory memory_of(const char* field, data_type type, const stored_matrix& matrix, std::int64_t batch_count) {
  return in_batches(stored_elements(field, type, matrix), matrix.batches, batch_count);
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
