// The one check that an operation's outputs do not overlap its other operands.
//
// It is exact, so operands that interleave without sharing an element pass: the halves of a fused buffer, or two blocks
// of one matrix. Operands that lie apart cost two comparisons.
#pragma once

#include <gantry/core/context.hpp>
#include <gantry/core/tensor.hpp>

#include <array>
#include <cstdint>
#include <initializer_list>

#include "kernels/core/checks.hpp"

namespace gantry::detail {

/// The elements of one operand, and what an operation does with them. With a null address it overlaps nothing.
struct operand_memory {
  struct axis {
    std::int64_t extent, stride;

    friend bool operator==(const axis&, const axis&) = default;
  };

  const char* field = "";
  const void* address = nullptr;
  int bits = 0;            ///< The bits of an element, or 0 for an operand that is absent.
  std::int64_t first = 0;  ///< The offset from the address, counted in elements like the strides.
  int rank = 0;
  std::array<axis, max_rank> axes{};
  /// If the first two axes are rows and columns, the operand has only the elements whose column minus row is in this
  /// range.
  std::int64_t lowest_diagonal = -2 * max_elements, highest_diagonal = 2 * max_elements;
  bool is_written = false, works_in_place = false;

  operand_memory() = default;
  operand_memory(const char* name, const tensor_layout& layout);

  operand_memory(const char* name, const void* data, data_type type, std::initializer_list<axis> its_axes,
                 std::int64_t first_element = 0);

  [[nodiscard]] operand_memory at(const void* data) const { return with(&operand_memory::address, data); }
  [[nodiscard]] operand_memory written(bool is = true) const { return with(&operand_memory::is_written, is); }

  /// An output and an input that both say this may be the very same elements, in the same order.
  [[nodiscard]] operand_memory in_place(bool may = true) const { return with(&operand_memory::works_in_place, may); }

 private:
  template <class T>
  [[nodiscard]] operand_memory with(T operand_memory::* member, T value) const {
    operand_memory changed = *this;
    changed.*member = value;
    return changed;
  }
};

/// The part of the context's workspace that a run writes.
inline operand_memory workspace_memory(const context& on, std::size_t bytes) {
  const auto used = static_cast<std::int64_t>(std::min(bytes, on.workspace().size()));
  return operand_memory("the workspace", on.workspace().data(), data_type::u8, {{used, 1}}).written();
}

/// Returns whether they share an element. It also returns true for strides so entangled that a million steps do not
/// settle it.
bool overlap(const operand_memory& a, const operand_memory& b);

bool are_same_elements(const operand_memory& a, const operand_memory& b);

/// Refuses them if they overlap and either is written, unless one works in place of the other.
void check_apart(const checks& require, const operand_memory& a, const operand_memory& b);

/// Does the same for every pair.
void check_apart(const checks& require, std::initializer_list<operand_memory> operands);

}  // namespace gantry::detail
