/// \file
/// Every operation of the suite is declared by gantry::tensor_operation, and gets its plan and its one-line call from
/// the two templates here.
#pragma once

#include <gantry/core/detail/call_forms.hpp>

namespace gantry {
namespace detail {

/// Each operation's source file specialises `build`, which checks the arguments and plans the launches.
template <class Op>
struct builder {
  using attributes = typename Op::attributes;
  using layouts = typename Op::layouts;
  using addresses = typename Op::addresses;
  using implementation = detail::implementation<addresses>;

  static implementation build(planner& plan, const attributes& given, const layouts& of);
};

/// What a plan and its one-line call do with the operands in their struct. call_forms.hpp adds the other forms.
template <class Op>
class basic_plan : public plan_base {
 public:
  using attributes = typename Op::attributes;
  using layouts = typename Op::layouts;
  using pointers = typename Op::pointers;

  /// Checks the attributes, shapes and types, and chooses kernels for the current device or partition.
  basic_plan(const attributes& given, const layouts& operands, const plan_options& options = {})
      : plan_base(
            Op::name, described(operands, operand_indices<Op>()), options,
            [&](planner& planning) -> plan_body { return builder<Op>::build(planning, given, operands); },
            [given, operands, options]() -> plan_base { return basic_plan(given, operands, options); }) {}
  /// A BLAS routine has its shapes among its attributes.
  explicit basic_plan(const attributes& given, const plan_options& options = {})
    requires std::is_empty_v<layouts>
      : basic_plan(given, layouts(), options) {}

  /// Checks the pointers, and enqueues the launches.
  void run(const context& on, const pointers& given) const {
    if constexpr (std::is_empty_v<layouts>) {
      const auto addresses = map_fields<typename Op::addresses>(given, std::identity());
      check_and_run(on, {}, &addresses);
    } else {
      const auto addresses = map_fields<typename Op::addresses>(given, to_address());
      using listed = std::array<input_pointer, operand_indices<Op>::size()>;
      check_and_run(on, map_fields<listed>(given, [](const auto& each) { return checked_part(each); }), &addresses);
    }
  }

  /// Says whether such a plan can be made on the current device, and if not, why. Invalid arguments still throw.
  [[nodiscard]] static support supports(const attributes& given, const layouts& operands,
                                        const plan_options& options = {}) {
    return try_to_plan([&]() -> plan_base { return basic_plan(given, operands, options); });
  }
  [[nodiscard]] static support supports(const attributes& given, const plan_options& options = {})
    requires std::is_empty_v<layouts>
  {
    return supports(given, layouts(), options);
  }

  /// Takes the plan for the context's device from the plan cache, as every one-line call does.
  basic_plan(const context& on, const attributes& given, const layouts& operands = {}, const plan_options& options = {})
      : plan_base(find_or_make(on.stream(), plan_key(Op::name, given, operands, options),
                               [&]() -> plan_base { return basic_plan(given, operands, options); })) {}

 private:
  template <std::size_t... I>
  static auto described(const layouts& operands, std::index_sequence<I...> /*each*/) {
    if constexpr (std::is_empty_v<layouts>) {
      return std::array<planned_operand, 0>();
    } else {
      return std::array{planned_operand{pointers::names[I], layout_in(std::get<I>(fields_of(operands))),
                                        std::is_same_v<field_type<pointers, I>, output_pointer>}...};
    }
  }

  // An operation that takes a list of tensors checks them itself.
  static const tensor_layout* layout_in(const tensor_layout& layout) { return &layout; }
  static const tensor_layout* layout_in(const std::optional<tensor_layout>& layout) {
    return layout ? &*layout : nullptr;
  }
  static const tensor_layout* layout_in(const std::vector<tensor_layout>& /*list*/) { return nullptr; }
  template <class Void>
  static input_pointer checked_part(typed_pointer<Void> pointer) {
    return as_input(pointer);
  }
  template <class Pointer>
  static input_pointer checked_part(const std::vector<Pointer>& /*list*/) {
    return {};
  }
};

template <class Op>
struct basic_call {
  void operator()(const context& on, const typename Op::attributes& attributes, const typename Op::tensors& tensors,
                  const plan_options& options = {}) const {
    basic_plan<Op>(on, attributes, map_fields<typename Op::layouts>(tensors, to_layout()), options)
        .run(on, map_fields<typename Op::pointers>(tensors, to_pointer()));
  }
};

}  // namespace detail

/// The base of an operation on tensors, which has a struct of attributes and a struct of operands. The derived struct
/// adds a `name`, which messages and reports use.
template <class Attributes, template <class> class Operands>
struct tensor_operation {
  using attributes = Attributes;
  using layouts = Operands<as_layouts>;    ///< The operands as a plan's constructor takes them.
  using pointers = Operands<as_pointers>;  ///< The operands as `run` takes them.
  using tensors = Operands<as_tensors>;    ///< The operands as the one-line call takes them.

  /// \cond
  template <class As>
  using operands = Operands<As>;
  using addresses = Operands<detail::as_addresses>;
  /// \endcond
};

/// An operation whose shapes and types have been checked, and whose kernels have been chosen for one device.
///
/// The constructor and `run` take the operands in their struct, or one by one in the struct's order. `run` only
/// launches. It never waits, it can be captured in a graph, and several threads may call it at once.
///
/// Its first run on a stream of another partition chooses kernels for that one, and the plan keeps them too.
/// \extends detail::basic_plan
template <class Op>
class plan : public detail::stacked_forms<detail::plan_form, detail::basic_plan<Op>, Op>::type {
  using forms = typename detail::stacked_forms<detail::plan_form, detail::basic_plan<Op>, Op>::type;

 public:
  using forms::forms;
};

/// The type of an operation's one-line call, which takes a context, the attributes and the tensors. It finds the plan
/// in the plan cache, or makes it, and runs it. After tensors in their struct, it also takes gantry::plan_options.
/// \extends detail::basic_call
template <class Op>
struct one_line_call : detail::stacked_forms<detail::call_form, detail::basic_call<Op>, Op>::type {};

}  // namespace gantry
