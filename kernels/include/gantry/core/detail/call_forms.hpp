// Lets callers list an operation's operands one by one, in place of the struct that holds them.
//
// Form K takes the required operands and the first K optional ones, in the struct's order. Each form is a class that
// adds its overloads to those of form K - 1. They cannot be function templates, since callers write braced arguments.
#pragma once

#include <gantry/core/detail/plan_base.hpp>

namespace gantry::detail {

template <class T>
inline constexpr bool is_optional = false;
template <class T>
inline constexpr bool is_optional<std::optional<T>> = true;

/// The kind in which just the optional operands are bools.
struct as_optionality {
  using input = int;
  using output = int;
  using inputs = int;
  using outputs = int;
  using optional_input = bool;
  using optional_output = bool;
  using optional_outputs = bool;
};

template <class Op>
using operand_indices = std::make_index_sequence<field_count<typename Op::pointers>()>;
template <class Op, std::size_t I>
inline constexpr int optional_at =
    std::is_same_v<field_type<typename Op::template operands<as_optionality>, I>, bool> ? 1 : 0;

template <class Op, std::size_t... I>
constexpr int count_optional(std::index_sequence<I...> /*operands*/) {
  return (0 + ... + optional_at<Op, I>);
}
template <class Op>
inline constexpr int optional_count = count_optional<Op>(operand_indices<Op>());

/// Returns the indices of form K's operands. Those before `Next` have been looked at, and `I` were taken.
template <class Op, int K, std::size_t Next = 0, std::size_t... I>
constexpr auto operands_of_form() {
  if constexpr (Next == operand_indices<Op>::size()) {
    return std::index_sequence<I...>();
  } else if constexpr (optional_at<Op, Next> != 0 && K <= 0) {
    return operands_of_form<Op, K, Next + 1, I...>();
  } else {
    return operands_of_form<Op, K - optional_at<Op, Next>, Next + 1, I..., Next>();
  }
}

/// `Form` applied to `Base` for each K from 0 up to this one.
template <template <class, class, class> class Form, class Base, class Op, int K = optional_count<Op>>
struct stacked_forms {
  using type = Form<typename stacked_forms<Form, Base, Op, K - 1>::type, Op, decltype(operands_of_form<Op, K>())>;
};
template <template <class, class, class> class Form, class Base, class Op>
struct stacked_forms<Form, Base, Op, -1> {
  using type = Base;
};

template <class Base, class Op, class Indices>
class run_form;
template <class Base, class Op, std::size_t... I>
class run_form<Base, Op, std::index_sequence<I...>> : public Base {
 public:
  using Base::Base;
  using Base::run;
  void run(const context& on, const field_type<typename Op::pointers, I>&... given) const {
    run(on, with_fields<typename Op::pointers, I...>(given...));
  }
};

template <class Base, class Op, class Indices>
class plan_form;
template <class Base, class Op, std::size_t... I>
class plan_form<Base, Op, std::index_sequence<I...>> : public run_form<Base, Op, std::index_sequence<I...>> {
 public:
  using run_form<Base, Op, std::index_sequence<I...>>::run_form;
  plan_form(const typename Op::attributes& settings, const field_type<typename Op::layouts, I>&... given)
      : plan_form(settings, with_fields<typename Op::layouts, I...>(given...)) {}
};

template <class Base, class Op, class Indices>
struct call_form;
template <class Base, class Op, std::size_t... I>
struct call_form<Base, Op, std::index_sequence<I...>> : Base {
  using Base::operator();
  void operator()(const context& on, const typename Op::attributes& attributes,
                  const typename tensor_parameter<field_type<typename Op::tensors, I>>::type&... given) const {
    (*this)(on, attributes,
            with_fields<typename Op::tensors, I...>(static_cast<const field_type<typename Op::tensors, I>&>(given)...));
  }
};

}  // namespace gantry::detail
