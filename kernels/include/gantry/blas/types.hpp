#pragma once

#include <gantry/core/context.hpp>
#include <gantry/core/plan.hpp>
#include <gantry/core/pointer.hpp>

#include <complex>
#include <cstdint>

namespace gantry {

template <>
inline constexpr data_type data_type_of<std::complex<float>> = data_type::c32;
template <>
inline constexpr data_type data_type_of<std::complex<double>> = data_type::c64;

namespace blas {

// The values of these four are hipBLAS's.

/// What is done to a matrix before it is used.
enum class op { none = 111, transpose, conjugate_transpose };

/// The triangle of a square matrix that is stored. The other is never read or written.
enum class fill { upper = 121, lower };

/// A unit diagonal counts as ones, whatever is stored there.
enum class diagonal { non_unit = 131, unit };

/// Where the symmetric, triangular or diagonal matrix stands in a product.
enum class side { left = 141, right };

/// Netlib's three storages. `banded` keeps each diagonal in a row, and `packed` keeps a triangle's columns with no gap
/// between them.
enum class storage { full, banded, packed };

/// An alpha or a beta: a number, or the device address from which the kernel reads one when it runs.
class scalar {
 public:
  constexpr scalar(double value) noexcept : value_(value) {}

  template <class Real>
  constexpr scalar(std::complex<Real> value) noexcept : value_(value) {}

  /// The address points to the routine's type, or to its real type. For 16-bit floats it may point to a float, which is
  /// also what a `void*` is taken for.
  static constexpr scalar on_device(input_pointer address) noexcept { return {address, true}; }

  [[nodiscard]] constexpr bool is_on_device() const noexcept { return is_on_device_; }
  [[nodiscard]] constexpr double value() const noexcept { return value_.real(); }
  [[nodiscard]] constexpr double imaginary_part() const noexcept { return value_.imag(); }
  [[nodiscard]] constexpr input_pointer address() const noexcept { return address_; }

 private:
  constexpr scalar(input_pointer address, bool on_device) noexcept : address_(address), is_on_device_(on_device) {}

  std::complex<double> value_;
  input_pointer address_;
  bool is_on_device_ = false;
};

/// Many problems of one shape. Each operand's batches lie a stride apart, counted in elements. With
/// `are_pointer_arrays`, `run_batched` takes an array of pointers for each operand instead.
struct batches {
  std::int64_t count = 1;
  std::int64_t stride_a = 0, stride_b = 0, stride_c = 0;  ///< These follow the operands' order: for gemv, A, x and y.
  bool are_pointer_arrays = false;
};

/// A context, and how many problems a one-line call solves in it. A context or a stream converts to one problem.
class batch : public context {
 public:
  using context::context;
  batch(const context& on) : context(on) {}

  [[nodiscard]] std::int64_t count() const noexcept { return count_; }

 private:
  friend batch in_batches(const context& on, std::int64_t count);

  std::int64_t count_ = 1;
};

/// Give this to any routine in place of its context, and it solves `count` problems. Its operands are then all arrays
/// of pointers in device memory, or else each is strided() or one pointer that every problem reads. The results of dot
/// and its kin, and a solver's `info`, lie side by side.
inline batch in_batches(const context& on, std::int64_t count) {
  batch many = on;
  many.count_ = count;
  return many;
}

}  // namespace blas

namespace detail {

/// What a routine receives for an operand: one pointer, or an array of them.
struct batched_pointer : input_pointer {
  bool is_array = false;  ///< If so, the address is the array's own, and the type is that of the operand's elements.

  std::int64_t stride = 0;

  batched_pointer(std::nullptr_t /*none*/) {}
  template <class Void>
  batched_pointer(typed_pointer<Void> one) : input_pointer(as_input(one)) {}
  template <class Void>
  batched_pointer(typed_pointers<Void> array)
      : input_pointer(typed<const void>(array.addresses, array.type)), is_array(true) {}
};

/// A batched_pointer that keeps an input from being passed as an output.
template <class Void>
struct batched_operand : batched_pointer {
  batched_operand(std::nullptr_t none = nullptr) : batched_pointer(none) {}

  template <class Pointer>
    requires std::is_convertible_v<Pointer, typed_pointer<Void>> && (!std::is_base_of_v<batched_pointer, Pointer>)
  batched_operand(Pointer one) : batched_pointer(typed_pointer<Void>(one)) {}

  template <class Pointer>
    requires std::is_convertible_v<Pointer, typed_pointers<Void>>
  batched_operand(Pointer array) : batched_pointer(typed_pointers<Void>(array)) {}

  template <class Other>
    requires std::is_convertible_v<Other*, Void*>
  batched_operand(const batched_operand<Other>& same) : batched_pointer(same) {}
};

struct as_batched_pointers {
  using input = batched_pointer;
  using output = batched_pointer;
  using optional_output = batched_pointer;
};

template <class Op, class Indices = operand_indices<Op>>
class routine_plan;
template <class Op, std::size_t... I>
class routine_plan<Op, std::index_sequence<I...>> : public stacked_forms<run_form, basic_plan<Op>, Op>::type {
  using forms = typename stacked_forms<run_form, basic_plan<Op>, Op>::type;
  template <class Pointer>
  using array_of =
      std::conditional_t<std::is_same_v<Pointer, input_pointer>, batched_operand<const void>,
                         std::conditional_t<std::is_same_v<Pointer, output_pointer>, batched_operand<void>, Pointer>>;

 public:
  using forms::forms;

  /// Like `run`, but it also takes arrays of pointers, which `batches.are_pointer_arrays` asks for.
  void run_batched(const context& on, const array_of<field_type<typename Op::pointers, I>>&... given) const {
    const typename Op::addresses addresses{given...};
    this->check_and_run(on, {}, &addresses);
  }
};

}  // namespace detail

namespace blas {

/// An operand of a one-line call: a pointer, an array of pointers, or what strided() returns.
using input = detail::batched_operand<const void>;
using output = detail::batched_operand<void>;

/// An operand whose batches start `stride` elements apart.
template <class Pointer>
auto strided(Pointer first, std::int64_t stride) {
  std::conditional_t<std::is_convertible_v<Pointer, output_pointer>, output, input> operand = first;
  operand.stride = stride;
  return operand;
}

/// The base of a BLAS routine, as gantry::tensor_operation is the base of an operation on tensors.
template <class Attributes, template <class> class Operands>
struct routine {
  using attributes = Attributes;
  struct layouts {};                       ///< A routine has no layouts, because its shapes are among its attributes.
  using pointers = Operands<as_pointers>;  ///< The operands as `run` takes them.

  /// \cond
  template <class As>
  using operands = Operands<As>;
  using addresses = Operands<detail::as_batched_pointers>;
  /// \endcond
};

/// The operands of C = alpha A B + beta C.
template <class As>
struct matrix_operands {
  scalar alpha;
  typename As::input a, b;
  scalar beta;
  typename As::output c;
  static constexpr std::array names{"alpha", "a", "b", "beta", "c"};
};

/// The operands of y = alpha A x + beta y.
template <class As>
struct matrix_vector_operands {
  scalar alpha;
  typename As::input a, x;
  scalar beta;
  typename As::output y;
  static constexpr std::array names{"alpha", "a", "x", "beta", "y"};
};

}  // namespace blas

/// A BLAS routine's plan is made from its attributes alone. It also has `run_batched`.
template <class Op>
  requires std::is_empty_v<typename Op::layouts>
class plan<Op> : public detail::routine_plan<Op> {
 public:
  using detail::routine_plan<Op>::routine_plan;
};

}  // namespace gantry
