// The descriptors that Execute takes: the execution plan and the variant pack.
#include <gantry/launch/device.hpp>

#include "bindings/backend/descriptors.hpp"

namespace gantry::detail::backend {

void plan_descriptor::build() {
  if (has(GANTRY_ATTR_EXECUTION_PLAN_ENGINE_CONFIG) == has(GANTRY_ATTR_EXECUTION_PLAN_SAVED))
    bad_param(
        "an execution plan needs either GANTRY_ATTR_EXECUTION_PLAN_ENGINE_CONFIG or GANTRY_ATTR_EXECUTION_PLAN_SAVED");
  device_ = handle(GANTRY_ATTR_EXECUTION_PLAN_HANDLE)->device;
  const descriptor& given = *this;
  config_ = std::static_pointer_cast<config_descriptor>(
      has(GANTRY_ATTR_EXECUTION_PLAN_SAVED)
          ? load(given[GANTRY_ATTR_EXECUTION_PLAN_SAVED].bytes, given[GANTRY_ATTR_EXECUTION_PLAN_HANDLE])
          : given[GANTRY_ATTR_EXECUTION_PLAN_ENGINE_CONFIG].children.at(0));
  if (const int planned_for = config_->engine().graph().graph().device; planned_for != device_)
    refuse_as(GANTRY_STATUS_BAD_PARAM_STREAM_MISMATCH, "the graph is for device ", planned_for,
              ", and the handle is device ", device_, "'s");

  const scoped_device on_device(device_);
  if (const std::int64_t bytes = config_->planned().window_bytes(); bytes > 0) reservation_.emplace(bytes);
}

void plan_descriptor::execute(const handle_state& on, const variant_pack& pack) const {
  if (on.device != device_)
    refuse_as(GANTRY_STATUS_BAD_PARAM_STREAM_MISMATCH, "the plan is for device ", device_,
              ", and the handle is device ", on.device, "'s");
  const scoped_device on_device(device_);
  config_->planned().check(pack);
  run_past_waits(config_->planned(), on.stream.load(), pack);
}

std::string plan_descriptor::description() const {
  const program& planned = config_->planned();
  const engine_descriptor& engine = config_->engine();
  const std::vector<node>& nodes = engine.graph().graph().nodes;
  std::string text = concatenate("engine ", engine.index(), " (", engine_styles.at(engine.index()).name, "), with ",
                                 planned.workspace_bytes(), " bytes of workspace\n");
  for (const std::string& sentence : planned.unused_knobs()) text += "passed over: " + sentence + '\n';
  for (const stage& each : planned.stages()) {
    std::vector<std::string> labels;
    labels.reserve(each.origin.parts.size());
    for (const int part : each.origin.parts) labels.push_back(nodes[part].label());
    text += '\n' + (labels.empty() ? each.origin.label() : join(labels, " + "));
    for (const auto& [knob, value] : knobs_for(0, each.chosen))
      text += concatenate(", ", knob_names.at(knob.type), ' ', value);
    text += each.steps.empty() ? ": a view, with no launch\n" : "\n";
    for (const launch_report& report : planned.launches_of(each)) text += concatenate(report);
  }
  return text;
}

std::optional<attribute_value> plan_descriptor::result(attribute_name name) {
  const program& planned = config_->planned();
  switch (name) {
    case GANTRY_ATTR_EXECUTION_PLAN_ENGINE_CONFIG: return attribute_value{.children = {config_}};
    case GANTRY_ATTR_EXECUTION_PLAN_SAVED: return attribute_value{.bytes = save(*config_)};
    case GANTRY_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE: return one_integer(planned.workspace_bytes());
    case GANTRY_ATTR_EXECUTION_PLAN_DESCRIPTION: return attribute_value{.bytes = description()};
    default: break;
  }
  std::int64_t launches = 0;
  for (const stage& each : planned.stages()) launches += std::ssize(planned.launches_of(each));
  return one_integer(launches);
}

void pack_descriptor::build() {
  const std::vector<std::int64_t>&ids = (*this)[GANTRY_ATTR_VARIANT_PACK_UNIQUE_IDS].integers,
        &addresses = (*this)[GANTRY_ATTR_VARIANT_PACK_DATA_POINTERS].integers;
  if (ids.size() != addresses.size())
    bad_param("a variant pack has ", ids.size(), " ids and ", addresses.size(), " pointers; give one for each");
  std::vector<variant_pack::binding> bindings(ids.size());
  for (std::size_t i = 0; i < ids.size(); ++i) bindings[i] = {ids[i], static_cast<std::uintptr_t>(addresses[i])};
  pack_ = variant_pack(bindings);
  if (const auto twice = std::ranges::adjacent_find(pack_.by_id(), {}, &variant_pack::binding::id);
      twice != pack_.by_id().end())
    bad_param("a variant pack has the id ", twice->id, " twice");
  pack_.workspace = integer(GANTRY_ATTR_VARIANT_PACK_WORKSPACE);
  if (has(GANTRY_ATTR_VARIANT_PACK_WORKSPACE_SIZE))
    pack_.workspace_bytes = integer(GANTRY_ATTR_VARIANT_PACK_WORKSPACE_SIZE);
}

}  // namespace gantry::detail::backend
