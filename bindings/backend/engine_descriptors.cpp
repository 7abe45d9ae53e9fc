// The descriptors that say how to compute a graph: the engine, its knobs, and the config that sets them.
#include <gantry/launch/device.hpp>

#include "bindings/backend/descriptors.hpp"

namespace gantry::detail::backend {
namespace {

attribute_value members_of(const std::bitset<16>& set) {
  attribute_value members;
  for (int bit = 0; bit < static_cast<int>(set.size()); ++bit) {
    if (set[bit]) members.integers.push_back(bit);
  }
  return members;
}

bool can_have_window(const graph_tensor& tensor) {
  return !tensor.is_virtual && tensor.inferred().layout.size_bytes() > 0;
}

descriptor_list offered_knobs(const operation_graph& graph, const program& planned) {
  descriptor_list knobs;
  for (const stage& each : planned.stages()) {
    for (const auto& [knob, value] : knobs_for(each.origin.index, each.chosen)) {
      std::vector<std::int64_t> choices;
      for (const kernel_config& shape : each.offered) {
        if (const int choice = shape.*shape_knobs.at(knob.type); std::ranges::count(choices, choice) == 0)
          choices.push_back(choice);
      }
      knobs.push_back(knob_descriptor::make(knob, value, choices));
    }
  }

  const device_capabilities& device = capabilities(graph.device);
  std::vector<std::int64_t> levels, ids;
  for (int level = device.lowest_priority; level >= device.highest_priority; --level) levels.push_back(level);
  for (const graph_tensor& tensor : graph.tensors) {
    if (can_have_window(tensor)) ids.push_back(tensor.id);
  }
  if (device.has_launch_priority)
    knobs.push_back(knob_descriptor::make({knob_choice::every_operation, GANTRY_KNOB_TYPE_PRIORITY}, 0, levels));
  if (device.max_window_bytes > 0 && !ids.empty())
    knobs.push_back(knob_descriptor::make({knob_choice::every_operation, GANTRY_KNOB_TYPE_WINDOW}, ids.front(), ids));
  return knobs;
}

}  // namespace

traits notes_of(const program& planned) {
  traits notes = planned.has();
  notes.numerical[GANTRY_NUMERICAL_NOTE_STRICT_NAN_PROP] = !notes.passes_over_nan;
  notes.behavior[GANTRY_BEHAVIOR_NOTE_SUPPORTS_GRAPH_CAPTURE] = true;
  notes.behavior[GANTRY_BEHAVIOR_NOTE_SUPPORTS_EXECUTION_PLAN_SERIALIZATION] = can_save;
  if (notes.layouts.none()) notes.layouts.set(GANTRY_LAYOUT_TYPE_PREFERRED_NCHW);
  return notes;
}

void engine_descriptor::build() {
  if (const std::int64_t given = integer(GANTRY_ATTR_ENGINE_GLOBAL_INDEX);
      given < 0 || given >= std::ssize(engine_styles)) {
    refuse_as(GANTRY_STATUS_BAD_PARAM_OUT_OF_BOUND, "GANTRY_ATTR_ENGINE_GLOBAL_INDEX = ", given,
              " is no engine; use 0 to ", engine_styles.size() - 1);
  }
}

std::optional<attribute_value> engine_descriptor::result(attribute_name name) {
  const std::shared_ptr<const program> planned = graph().program_of(index());
  if (name == GANTRY_ATTR_ENGINE_KNOB_INFO)
    return attribute_value{.children = offered_knobs(graph().graph(), *planned)};
  const traits notes = notes_of(*planned);
  return members_of(name == GANTRY_ATTR_ENGINE_NUMERICAL_NOTE  ? notes.numerical
                    : name == GANTRY_ATTR_ENGINE_BEHAVIOR_NOTE ? notes.behavior
                                                               : notes.layouts);
}

std::shared_ptr<descriptor> knob_descriptor::make(const knob_choice& knob, std::int64_t value,
                                                  const std::vector<std::int64_t>& choices) {
  attribute_map attributes{{GANTRY_ATTR_KNOB_TYPE, one_integer(knob.type)},
                           {GANTRY_ATTR_KNOB_VALUE, one_integer(value)}};
  if (knob.operation != knob_choice::every_operation)
    attributes[GANTRY_ATTR_KNOB_OPERATION] = one_integer(knob.operation);
  return finalized<knob_descriptor>(attributes, choices);
}

knob_choice knob_descriptor::choice() const {
  return {static_cast<int>(integer(GANTRY_ATTR_KNOB_OPERATION, knob_choice::every_operation)),
          static_cast<gantryBackendKnobType_t>(integer(GANTRY_ATTR_KNOB_TYPE))};
}

void knob_descriptor::build() {
  constexpr std::int64_t most = 1 << 20;
  const std::int64_t operation = integer(GANTRY_ATTR_KNOB_OPERATION), value = integer(GANTRY_ATTR_KNOB_VALUE);
  if (operation < 0 || operation > most)
    refuse_as(GANTRY_STATUS_BAD_PARAM_OUT_OF_BOUND, "GANTRY_ATTR_KNOB_OPERATION = ", operation,
              " is no index of an operation");
  if (choice().type < std::ssize(shape_knobs) && (value < 1 || value > most))
    refuse_as(GANTRY_STATUS_BAD_PARAM_OUT_OF_BOUND, "GANTRY_KNOB_TYPE_", knob_names.at(choice().type), " = ", value,
              " is outside 1 to 2^20");
}

std::optional<attribute_value> knob_descriptor::result(attribute_name name) {
  return name == GANTRY_ATTR_KNOB_CHOICES ? std::optional(attribute_value{choices_}) : std::nullopt;
}

void config_descriptor::build() {
  graph_descriptor& of = engine().graph();
  const operation_graph& graph = of.graph();
  knob_choices knobs;
  for (const auto& each : (*this)[GANTRY_ATTR_ENGINECFG_KNOB_CHOICES].children) {
    const knob_choice knob = static_cast<const knob_descriptor&>(*each).choice();
    const std::int64_t value = each->integer(GANTRY_ATTR_KNOB_VALUE);
    if (knob.operation >= std::ssize(graph.nodes))
      refuse_as(GANTRY_STATUS_BAD_PARAM_OUT_OF_BOUND, "a knob is for operation ", knob.operation,
                ", and the graph has ", graph.nodes.size());
    if (knob.type == GANTRY_KNOB_TYPE_WINDOW && (graph.find(value) == nullptr || !can_have_window(*graph.find(value))))
      bad_param("GANTRY_KNOB_TYPE_WINDOW = ", value, " must be the id of a tensor that is neither virtual nor empty");
    if (!knobs.emplace(knob, value).second) bad_param("GANTRY_KNOB_TYPE_", knob_names.at(knob.type), " is given twice");
  }

  const int index = engine().index();
  program_ = knobs.empty() ? of.program_of(index)
                           : std::make_shared<const program>(graph, of.nodes_of(index), engine_styles.at(index), knobs);
  if (!origin_.was_saved && !program_->unused_knobs().empty())
    refuse_as(GANTRY_STATUS_NOT_SUPPORTED, program_->unused_knobs().front(),
              " beside the other knobs; GANTRY_ATTR_ENGINE_KNOB_INFO lists the choices");
}

std::optional<attribute_value> config_descriptor::result(attribute_name name) {
  if (name == GANTRY_ATTR_ENGINECFG_WORKSPACE_SIZE) return one_integer(program_->workspace_bytes());
  if (name == GANTRY_ATTR_ENGINECFG_MICROSECONDS && origin_.microseconds)
    return attribute_value{.reals = {*origin_.microseconds}};
  return std::nullopt;
}

}  // namespace gantry::detail::backend
