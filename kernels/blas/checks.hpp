// Checks BLAS's arguments, and turns them into operands. Routines check their arguments in the order of Netlib's lists,
// and each refusal starts with the argument's name.
#pragma once

#include <gantry/blas/types.hpp>

#include "kernels/blas/operands.hpp"
#include "kernels/blas/stored_matrix.hpp"
#include "kernels/core/checks.hpp"
#include "kernels/planning/overlap.hpp"

namespace gantry::detail {

// Describes BLAS's operands to the check for overlaps. The last axis of each counts its batches.

operand_memory memory_of(const char* field, const coefficient& scalar);
operand_memory memory_of(const char* field, data_type type, const vector_operand& vector, std::int64_t n,
                         std::int64_t batch_count = 1);
operand_memory memory_of(const char* field, data_type type, const stored_matrix& matrix, std::int64_t batch_count = 1);

/// Checks as `check_apart` does, and also refuses an output whose batches overlap one another.
void check_operands_apart(const checks& require, std::initializer_list<operand_memory> operands);

struct blas_checks : checks {
  /// This applies to a matrix with no rows. As in hipBLAS, level 3 lets it be 0.
  std::int64_t least_leading_dimension;

  constexpr blas_checks(const char* routine, std::int64_t least = 1)
      : checks{routine}, least_leading_dimension(least) {}
  static constexpr blas_checks of_level_3(const char* routine) { return {routine, 0}; }
  /// `type` is the routine's, or its real type where the scalar must be real.
  [[nodiscard]] coefficient scalar(const char* field, blas::scalar given, data_type type) const;

  [[nodiscard]] vector_steps steps(const char* field, std::int64_t increment, std::int64_t n) const;
  [[nodiscard]] vector_steps nonzero_steps(const char* field, std::int64_t increment, std::int64_t n) const;

  [[nodiscard]] bool transposes(const char* field, blas::op given) const;
  [[nodiscard]] bool is_upper(blas::fill given) const;
  [[nodiscard]] bool is_unit(blas::diagonal given) const;
  [[nodiscard]] bool is_left(blas::side given) const;

  void leading_dimension(const char* field, std::int64_t value, std::int64_t rows, std::int64_t columns) const;

  // Each of these checks the leading dimension. The last two first check the count of diagonals.

  [[nodiscard]] stored_matrix full(const char* field, std::int64_t rows, std::int64_t columns, std::int64_t ld) const;
  [[nodiscard]] stored_matrix band(std::int64_t rows, std::int64_t columns, std::int64_t kl, std::int64_t ku,
                                   std::int64_t lda) const;
  [[nodiscard]] stored_matrix one_triangle(blas::storage storage, bool is_upper, std::int64_t n, std::int64_t k,
                                           std::int64_t lda) const;

  /// Checks the count, and the strides that `fields` name, of which the last is the output's. Returns whether there is
  /// anything to do.
  [[nodiscard]] bool has_batches(const blas::batches& given, std::initializer_list<const char*> fields,
                                 bool each_has_outputs) const;

  /// For a routine that has no plan: checks the count of batches, and returns the operand's own steps.
  [[nodiscard]] batch_steps steps_of(const char* field, batched_pointer given, std::int64_t count) const;

  /// Checks a pointer as `pointer` does, and returns it in the form that kernels keep operands in. For an array of
  /// pointers, it fills in the planned list and returns the list's base.
  [[nodiscard]] void* data(const char* field, batched_pointer given, data_type type, batch_steps& planned) const;
  [[nodiscard]] void* data(const char* field, batched_pointer given, data_type type) const;

  /// Gives a vector or a matrix its data.
  template <class Operand>
  void bind(const char* field, batched_pointer given, data_type type, Operand& operand) const {
    operand.data = data(field, given, type, operand.batches);
  }
};

inline const char* name_by_storage(blas::storage storage, const char* full, const char* banded, const char* packed) {
  return storage == blas::storage::banded ? banded : storage == blas::storage::packed ? packed : full;
}

inline std::array<batch_steps, 3> planned_steps(const blas::batches& given) {
  const pointer_list list = given.are_pointer_arrays ? pointer_list::placeholder() : pointer_list();
  return {{{given.stride_a, list}, {given.stride_b, list}, {given.stride_c, list}}};
}

/// What a one-line call asks of its plan.
inline blas::batches batches_of(const blas::batch& on, batched_pointer a, batched_pointer b = nullptr,
                                batched_pointer c = nullptr) {
  return {on.count(), a.stride, b.stride, c.stride, a.is_array || b.is_array || c.is_array};
}

/// A one-line call has the type of its first typed pointer. If all its pointers are null, any type will do.
template <class... Pointers>
data_type first_type_among(const Pointers&... pointers) {
  for (const data_type type : std::array{pointers.type...}) {
    if (type != data_type::undef) return type;
  }
  return (pointers.address || ...) ? data_type::undef : data_type::f32;
}

/// Whether the host can tell that `output = alpha product + beta output` changes nothing.
inline bool changes_nothing(const coefficient& alpha, const coefficient& beta) {
  return alpha.is_known_to_be(0) && beta.is_known_to_be(1);
}

}  // namespace gantry::detail
