// Makes a program: lowers each node under its knobs, and then shares out the workspace.
#include "bindings/backend/planning/program.hpp"

#include <gantry/launch/device.hpp>

#include <set>

#include "bindings/backend/operations/lowering.hpp"
#include "bindings/backend/planning/workspace_layout.hpp"
#include "kernels/arch/common/loaded_code.hpp"

namespace gantry::detail::backend {
namespace {

/// Gives each operation its knobs, and keeps track of those that were taken.
class knob_setter {
 public:
  knob_setter(const operation_graph& graph, const knob_choices& knobs) : graph_(graph), knobs_(knobs) {}

  [[nodiscard]] kernel_config wish_of(const node& origin) const {
    kernel_config wish;
    for (int type = 0; type < std::ssize(shape_knobs); ++type) {
      if (const auto* knob = find(origin, type)) wish.*shape_knobs.at(type) = static_cast<int>(knob->second);
    }
    return wish;
  }

  void finish(stage& made) {
    if (made.steps.empty()) return;
    for (int type = 0; type < std::ssize(shape_knobs); ++type) {
      const auto* knob = find(made.origin, type);
      if (knob != nullptr && made.chosen.*shape_knobs.at(type) == knob->second) taken_.insert(knob->first);
    }
    if (has_usable_dependent_launch(capabilities())) made.hints = config(dependent_launch());
    if (const auto* knob = find(made.origin, GANTRY_KNOB_TYPE_PRIORITY)) {
      made.hints = made.hints.with(priority(knob->second));
      taken_.insert(knob->first);
    }
    if (const auto* knob = find(made.origin, GANTRY_KNOB_TYPE_WINDOW)) {
      made.window = static_cast<int>(graph_.find(knob->second) - graph_.tensors.data());
      taken_.insert(knob->first);
    }
  }

  [[nodiscard]] std::vector<std::string> unused() const {
    std::vector<std::string> sentences;
    for (const auto& [knob, value] : knobs_) {
      if (taken_.contains(knob)) continue;
      sentences.push_back(concatenate("no kernel ",
                                      knob.operation < 0 ? "" : concatenate("of operation ", knob.operation, ' '),
                                      "takes GANTRY_KNOB_TYPE_", knob_names.at(knob.type), " = ", value));
    }
    return sentences;
  }

 private:
  [[nodiscard]] const knob_choices::value_type* find(const node& origin, int type) const {
    for (const int operation : {origin.index, knob_choice::every_operation}) {
      const auto found = knobs_.find({operation, static_cast<gantryBackendKnobType_t>(type)});
      if (found != knobs_.end()) return &*found;
    }
    return nullptr;
  }

  const operation_graph& graph_;
  const knob_choices& knobs_;
  std::set<knob_choice> taken_;
};

stage lowered(const operation_graph& graph, const node& origin, const engine_style& style, const kernel_config& wish,
              std::vector<graph_tensor>* inferred) {
  stage made{origin};
  const plan_options options{
      .allow_tf32 = style.allows_fast_math, .allow_tensor_cores = style.allows_tensor_cores, .kernel = wish};
  try {
    lowering into(graph, made, options, inferred);
    origin.kind->lower(into);
  } catch (const std::exception&) {
    rethrow_within(origin.label());
  }

  return made;
}

}  // namespace

traits& traits::operator|=(const traits& other) {
  numerical |= other.numerical;
  behavior |= other.behavior;
  layouts |= other.layouts;
  passes_over_nan |= other.passes_over_nan;
  sets_flag |= other.sets_flag;
  waits_for_flag |= other.waits_for_flag;
  return *this;
}

program::program(const operation_graph& graph, std::span<const node> nodes, const engine_style& style,
                 const knob_choices& knobs, std::vector<graph_tensor>* inferred)
    : graph_(&graph) {
  const scoped_device on_device(graph.device);
  knob_setter setter(graph, knobs);
  for (const node& origin : nodes)
    setter.finish(stages_.emplace_back(lowered(graph, origin, style, setter.wish_of(origin), inferred)));
  unused_knobs_ = setter.unused();
  lay_out_memory();
}

program program::inferring(operation_graph& graph) {
  return {graph, graph.nodes, engine_styles[unfused_engine], {}, &graph.tensors};
}

/// A kernel waits for the one before it to end before it touches memory. So what one stage gives back is safe in the
/// next, even under dependent_launch.
void program::lay_out_memory() {
  for (int at = 0; at < std::ssize(stages_); ++at) {
    stage& each = stages_[at];
    has_ |= each.has;
    std::ranges::sort(each.tensors);
    each.tensors.erase(std::ranges::unique(each.tensors).begin(), each.tensors.end());
    for (const int tensor : each.tensors) lifetimes_.try_emplace(tensor, lifetime{at, at}).first->second.last = at;
  }

  const auto bytes_of = [&](int index) {
    const graph_tensor& tensor = graph_->tensors[index];
    return tensor.is_virtual ? static_cast<std::int64_t>(tensor.inferred().layout.size_bytes()) : 0;
  };
  workspace_layout workspace;
  for (int at = 0; at < std::ssize(stages_); ++at) {
    stage& each = stages_[at];
    for (const int tensor : each.tensors) {
      if (lifetime& life = lifetimes_.at(tensor); life.first == at) life.offset = workspace.take(bytes_of(tensor));
    }
    each.own_offset = workspace.take(each.own_bytes());
    workspace.give_back(each.own_offset, each.own_bytes());
    for (const int tensor : each.tensors) {
      if (const lifetime& life = lifetimes_.at(tensor); life.last == at)
        workspace.give_back(life.offset, bytes_of(tensor));
    }
  }
  workspace_bytes_ = workspace.size();
}

}  // namespace gantry::detail::backend
