// The tools with which an operation's `lower` function turns one node of the graph into steps.
#pragma once

#include <gantry/core/plan.hpp>

#include "bindings/backend/planning/stage.hpp"

namespace gantry::detail::backend {

using optional_operand = std::optional<operand>;

/// Views the same elements in that shape, if the two shapes differ only in axes of extent 1, as [C] and [1, C, 1, 1]
/// do. Otherwise it returns the operand unchanged, and a plan will refuse it.
operand fitted(const operand& given, const dimensions& shape);
optional_operand fitted(const optional_operand& given, const dimensions& shape);

/// The extent of axis 1.
std::int64_t channels_of(const operand& image);

/// Returns the dense strides in which axis 1 is the fastest.
dimensions channels_last_strides(const dimensions& shape);

class lowering {
 public:
  /// Outputs that have no place yet are given one in `inferred`.
  lowering(const operation_graph& graph, stage& made, const plan_options& options, std::vector<graph_tensor>* inferred)
      : given(*made.origin.given),
        allows_fast_math(options.allow_tf32),
        options_(options),
        graph_(graph),
        made_(made),
        inferred_(inferred) {}

  const descriptor& given;
  const bool allows_fast_math;

  [[nodiscard]] dnn::activation_function activation() const { return made_.origin.activation; }
  [[nodiscard]] traits& notes() const { return made_.has; }

  // Settings.

  [[nodiscard]] dimensions list(attribute_name name) const { return given[name].integers; }
  [[nodiscard]] bool propagates_nan() const;

  /// Reads a text that must be one of `names`, in any letter case. If it was not set, this returns the first.
  template <class Enum>
  [[nodiscard]] Enum choice(attribute_name name, std::initializer_list<const char*> names) const {
    return static_cast<Enum>(index_among(name, names));
  }

  // Operands. One that is updated counts as an input.

  [[nodiscard]] bool has(attribute_name name) const { return made_.origin.tensor(name) != graph_tensor::none; }
  [[nodiscard]] operand input(attribute_name name) const { return tensor_at(name).inferred(); }
  [[nodiscard]] optional_operand optional_input(attribute_name name) const;
  [[nodiscard]] std::vector<operand> inputs(attribute_name name) const;

  /// Returns the shape that the caller gave an output. It must have been given one.
  [[nodiscard]] dimensions stated_shape(attribute_name name) const;
  [[nodiscard]] bool states_shape(attribute_name name) const { return tensor_at(name).layout.has_value(); }

  /// A virtual output that has no strides of its own gets its axes in the same order as `like`.
  operand output(attribute_name name, const dimensions& shape, const dimensions& like = {});
  operand output_like(attribute_name name, const operand& model) {
    return output(name, model.shape(), model.layout.strides());
  }

  /// This is for statistics and similar outputs, which go through `fitted`. One that has no shape gets `inferred_as`,
  /// or else `shape`.
  operand fitted_output(attribute_name name, const dimensions& shape, const dimensions& inferred_as = {});
  optional_operand optional_output(attribute_name name, const dimensions& shape, const dimensions& inferred_as = {}) {
    return has(name) ? optional_operand(fitted_output(name, shape, inferred_as)) : std::nullopt;
  }

  /// Turns the output into that view, so that it needs no launch. Returns false if the output is not free to be one.
  bool try_as_view(attribute_name name, const operand& view);

  operand temporary(data_type type, const dimensions& shape);

  /// Adds a step that runs one operation. The operands come in the order of its struct.
  template <class Plan, class... Operands>
  void add(const typename Plan::attributes& attributes, const Operands&... operands) {
    const typename Plan::layouts layouts{layout_of(operands)...};
    plan_options options = options_;  // A knob is only a wish. The program reports those that no kernel took.
    if (options.kernel != kernel_config() && !Plan::supports(attributes, layouts, options)) options.kernel = {};
    const Plan planned(attributes, layouts, options);
    note(planned.notes());
    const auto run = [planned, ... at = use(operands)](const context& on, const run_memory& memory) {
      planned.run(on, typename Plan::pointers{memory[at]...});
    };
    made_.workspace_bytes = std::max<std::int64_t>(made_.workspace_bytes, planned.workspace_bytes());
    made_.steps.push_back({run, [planned] { return planned.launches(); }});
  }

 private:
  void note(const plan_notes& found);
  static const tensor_layout& layout_of(const operand& of) { return of.layout; }
  static std::optional<tensor_layout> layout_of(const optional_operand& of) {
    return of ? std::optional(of->layout) : std::nullopt;
  }

  [[nodiscard]] const graph_tensor& tensor_at(attribute_name name) const {
    return graph_.tensors.at(made_.origin.tensor(name));
  }
  [[nodiscard]] int index_among(attribute_name name, std::initializer_list<const char*> names) const;
  void require_shape(attribute_name name, const dimensions& found, const dimensions& wanted) const;
  operand placed_output(attribute_name name, const dimensions& shape, const dimensions& like);
  std::optional<place> use(const optional_operand& used);

  plan_options options_;
  const operation_graph& graph_;
  stage& made_;
  std::vector<graph_tensor>* inferred_;
};

}  // namespace gantry::detail::backend
