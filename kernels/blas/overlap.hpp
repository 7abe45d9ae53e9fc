// Describes BLAS's operands to the check for overlaps. The last axis of each counts its batches.
#pragma once

#include "kernels/blas/operands.hpp"
#include "kernels/blas/stored_matrix.hpp"
#include "kernels/planning/overlap.hpp"

namespace gantry::detail {

/// The host cannot read an array of pointers, so the array stands for what it points to.
struct batch_memory {
  batch_steps steps;
  std::int64_t count = 1;
};

operand_memory memory_of(const char* field, const coefficient& scalar);
operand_memory memory_of(const char* field, data_type type, const vector_operand& vector, std::int64_t n,
                         const batch_memory& batches = {});
operand_memory memory_of(const char* field, data_type type, const stored_matrix& matrix,
                         const batch_memory& batches = {});

/// Checks as `check_apart` does, and also refuses an output whose batches overlap one another.
void check_operands_apart(const checks& require, std::initializer_list<operand_memory> operands);

}  // namespace gantry::detail
