// What an operation's row uses to turn one node into steps.
#pragma once

#include "kernels/backend/planning/stage.hpp"

namespace gantry::detail::backend {

using optional_operand = std::optional<operand>;

/// The same elements in that shape, where the two differ only in axes of extent 1, as [C] and [1, C, 1, 1] do.
/// Otherwise it stays as it is, for a plan to refuse.
operand fitted(const operand& given, const dimensions& shape);
optional_operand fitted(const optional_operand& given, const dimensions& shape);

/// The extent of axis 1.
std::int64_t channels_of(const operand& image);

/// Those that put axis 1 fastest.
dimensions channels_last_strides(const dimensions& shape);

class lowering {
 public:
  /// Outputs that have no place yet are given one in `inferred`.
  lowering(const operation_graph& graph, stage& made, bool fast_math, std::vector<graph_tensor>* inferred)
      : given(*made.origin.given), allows_fast_math(fast_math), graph_(graph), made_(made), inferred_(inferred) {}

  const descriptor& given;
  const bool allows_fast_math;

  [[nodiscard]] dnn::activation_function activation() const { return made_.origin.activation; }
  [[nodiscard]] traits& notes() const { return made_.has; }

  // Settings.

  [[nodiscard]] dimensions list(attribute_name name) const { return given[name].integers; }
  [[nodiscard]] bool propagates_nan() const;

  /// Text that is one of `names`, in any letter case. Without any, the first.
  template <class Enum>
  [[nodiscard]] Enum choice(attribute_name name, std::initializer_list<const char*> names) const {
    return static_cast<Enum>(index_among(name, names));
  }

  // Operands. One that is updated counts as an input.

  [[nodiscard]] bool has(attribute_name name) const { return made_.origin.tensor(name) != graph_tensor::none; }
  [[nodiscard]] operand input(attribute_name name) const { return tensor_at(name).inferred(); }
  [[nodiscard]] optional_operand optional_input(attribute_name name) const;
  [[nodiscard]] std::vector<operand> inputs(attribute_name name) const;

  /// Of an output whose shape the operation cannot infer, or can be told.
  [[nodiscard]] dimensions stated_shape(attribute_name name) const;
  [[nodiscard]] bool states_shape(attribute_name name) const { return tensor_at(name).layout.has_value(); }

  /// One that is virtual, and has no strides of its own, lays its axes out in the order of `like`.
  operand output(attribute_name name, const dimensions& shape, const dimensions& like = {});
  operand output_like(attribute_name name, const operand& model) {
    return output(name, model.shape(), model.layout.strides());
  }

  /// For statistics and the like, which are `fitted`. One without a shape gets `inferred_as`, or else `shape`.
  operand fitted_output(attribute_name name, const dimensions& shape, const dimensions& inferred_as = {});
  optional_operand optional_output(attribute_name name, const dimensions& shape, const dimensions& inferred_as = {}) {
    return has(name) ? optional_operand(fitted_output(name, shape, inferred_as)) : std::nullopt;
  }

  /// Makes the output that view, with no launch, if it is free to be.
  bool try_as_view(attribute_name name, const operand& view);

  operand temporary(data_type type, const dimensions& shape);

  /// A step that runs `Plan(attributes, layouts...)`.
  template <class Plan, class Attributes, class... Operands>
  void add(const Attributes& attributes, const Operands&... operands) {
    const Plan planned(attributes, layout_of(operands)...);
    add_step(planned, [planned, ... at = use(operands)](const context& on, const run_memory& memory) {
      planned.run(on, memory[at]...);
    });
  }

  /// The same for a plan that takes its operands in a struct.
  template <class Plan, class Attributes, class... Operands>
  void add_members(const Attributes& attributes, const Operands&... operands) {
    const Plan planned(attributes, {layout_of(operands)...});
    add_step(planned, [planned, ... at = use(operands)](const context& on, const run_memory& memory) {
      planned.run(on, {memory[at]...});
    });
  }

 private:
  static const tensor_layout& layout_of(const operand& of) { return of.layout; }
  static std::optional<tensor_layout> layout_of(const optional_operand& of) {
    return of ? std::optional(of->layout) : std::nullopt;
  }

  template <class Plan>
  void add_step(const Plan& planned, std::function<void(const context&, const run_memory&)> run) {
    made_.scratch_bytes = std::max<std::int64_t>(made_.scratch_bytes, planned.workspace_bytes());
    made_.steps.push_back({std::move(run), [planned] { return planned.launches(); }});
  }

  [[nodiscard]] const graph_tensor& tensor_at(attribute_name name) const {
    return graph_.tensors.at(made_.origin.tensor(name));
  }
  [[nodiscard]] int index_among(attribute_name name, std::initializer_list<const char*> names) const;
  void require_shape(attribute_name name, const dimensions& found, const dimensions& wanted) const;
  operand placed_output(attribute_name name, const dimensions& shape, const dimensions& like);
  std::optional<place> use(const optional_operand& used);

  const operation_graph& graph_;
  stage& made_;
  std::vector<graph_tensor>* inferred_;
};

}  // namespace gantry::detail::backend
