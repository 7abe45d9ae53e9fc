// HIP's vectors have element-wise operators, with another vector or with a scalar. They are templates, so that a
// program's own take precedence.
#pragma once

#include <gantry/platform/hip.hpp>

#include <type_traits>

namespace gantry::detail {

template <class T>
inline constexpr int vector_size = 0;

#define GANTRY_DEFINE_SIZES(name)                \
  template <>                                    \
  inline constexpr int vector_size<name##1> = 1; \
  template <>                                    \
  inline constexpr int vector_size<name##2> = 2; \
  template <>                                    \
  inline constexpr int vector_size<name##3> = 3; \
  template <>                                    \
  inline constexpr int vector_size<name##4> = 4;

GANTRY_DEFINE_SIZES(char)
GANTRY_DEFINE_SIZES(uchar)
GANTRY_DEFINE_SIZES(short)
GANTRY_DEFINE_SIZES(ushort)
GANTRY_DEFINE_SIZES(int)
GANTRY_DEFINE_SIZES(uint)
GANTRY_DEFINE_SIZES(long)
GANTRY_DEFINE_SIZES(ulong)
GANTRY_DEFINE_SIZES(longlong)
GANTRY_DEFINE_SIZES(ulonglong)
GANTRY_DEFINE_SIZES(float)
GANTRY_DEFINE_SIZES(double)

#undef GANTRY_DEFINE_SIZES

/// The type of an operation's result, which is that of its first vector.
template <class A, class B>
using vector_of =
    std::enable_if_t<(vector_size<A> > 0 && (vector_size<B> == vector_size<A> || std::is_arithmetic_v<B>)) ||
                         (vector_size<B> > 0 && std::is_arithmetic_v<A>),
                     std::conditional_t<std::is_arithmetic_v<A>, B, A>>;

/// A scalar stands for each element.
template <int Index, class Element, class T>
__host__ __device__ constexpr Element element(const T& operand) {
  if constexpr (std::is_arithmetic_v<T>) {
    return static_cast<Element>(operand);
  } else if constexpr (Index < 2) {
    if constexpr (Index == 0)
      return static_cast<Element>(operand.x);
    else
      return static_cast<Element>(operand.y);
  } else {
    if constexpr (Index == 2)
      return static_cast<Element>(operand.z);
    else
      return static_cast<Element>(operand.w);
  }
}

template <class Operation, class A, class B>
__host__ __device__ constexpr vector_of<A, B> element_wise(const A& a, const B& b) {
  vector_of<A, B> result{};
  using T = decltype(result.x);
  constexpr int size = vector_size<vector_of<A, B>>;
  result.x = Operation::of(element<0, T>(a), element<0, T>(b));
  if constexpr (size > 1) result.y = Operation::of(element<1, T>(a), element<1, T>(b));
  if constexpr (size > 2) result.z = Operation::of(element<2, T>(a), element<2, T>(b));
  if constexpr (size > 3) result.w = Operation::of(element<3, T>(a), element<3, T>(b));
  return result;
}

}  // namespace gantry::detail

// NOLINTBEGIN(bugprone-macro-parentheses)
#define GANTRY_DEFINE_OPERATION(name, op)                 \
  namespace gantry::detail {                              \
  struct name##_of_elements {                             \
    template <class T>                                    \
    __host__ __device__ static constexpr T of(T a, T b) { \
      return static_cast<T>(a op b);                      \
    }                                                     \
  };                                                      \
  }

#define GANTRY_DEFINE_OPERATOR(name, op)                                                                \
  GANTRY_DEFINE_OPERATION(name, op)                                                                     \
  template <class A, class B>                                                                           \
  __host__ __device__ constexpr gantry::detail::vector_of<A, B> operator op(const A & a, const B & b) { \
    return gantry::detail::element_wise<gantry::detail::name##_of_elements>(a, b);                      \
  }                                                                                                     \
  template <class A, class B>                                                                           \
  __host__ __device__ constexpr gantry::detail::vector_of<A, B>& operator op##=(A & a, const B & b) {   \
    return a = gantry::detail::element_wise<gantry::detail::name##_of_elements>(a, b);                  \
  }
// NOLINTEND(bugprone-macro-parentheses)

GANTRY_DEFINE_OPERATOR(sum, +)
GANTRY_DEFINE_OPERATOR(difference, -)
GANTRY_DEFINE_OPERATOR(product, *)
GANTRY_DEFINE_OPERATOR(quotient, /)
GANTRY_DEFINE_OPERATOR(remainder, %)
GANTRY_DEFINE_OPERATOR(conjunction, &)
GANTRY_DEFINE_OPERATOR(disjunction, |)
GANTRY_DEFINE_OPERATOR(parity, ^)
GANTRY_DEFINE_OPERATOR(left_shift, <<)
GANTRY_DEFINE_OPERATOR(right_shift, >>)
GANTRY_DEFINE_OPERATION(inequality, !=)

#undef GANTRY_DEFINE_OPERATOR
#undef GANTRY_DEFINE_OPERATION

template <class A>
__host__ __device__ constexpr gantry::detail::vector_of<A, int> operator-(const A& a) {
  return gantry::detail::element_wise<gantry::detail::product_of_elements>(a, -1);
}

template <class A>
__host__ __device__ constexpr gantry::detail::vector_of<A, int> operator~(const A& a) {
  return a ^ -1;
}

/// Vectors are equal if all their elements are.
template <class A, class B, class Vector = gantry::detail::vector_of<A, B>>
__host__ __device__ constexpr bool operator==(const A& a, const B& b) {
  using namespace gantry::detail;
  const Vector differs = element_wise<inequality_of_elements>(a, b);
  constexpr int last = vector_size<Vector> - 1;
  return !element<0, bool>(differs) && !element<last / 2, bool>(differs) && !element<(last + 1) / 2, bool>(differs) &&
         !element<last, bool>(differs);
}

template <class A, class B, class = gantry::detail::vector_of<A, B>>
__host__ __device__ constexpr bool operator!=(const A& a, const B& b) {
  return !(a == b);
}
