// Lists the engines that differ and pass the filters, best first.
#include <gantry/launch/device.hpp>

#include "bindings/backend/descriptors.hpp"
#include "bindings/backend/planning/measuring.hpp"

namespace gantry::detail::backend {
namespace {

struct candidate {
  int engine;
  knob_choices knobs;
  std::optional<double> microseconds;
};

bool passes_filters(const descriptor& given, const traits& notes) {
  const auto all_are = [&](attribute_name filter, const std::bitset<16>& set, bool wanted) {
    return std::ranges::all_of(given[filter].integers, [&](std::int64_t note) { return set[note] == wanted; });
  };
  return all_are(GANTRY_ATTR_ENGINEHEUR_REQUIRED_NUMERICAL_NOTES, notes.numerical, true) &&
         all_are(GANTRY_ATTR_ENGINEHEUR_EXCLUDED_NUMERICAL_NOTES, notes.numerical, false) &&
         all_are(GANTRY_ATTR_ENGINEHEUR_REQUIRED_BEHAVIOR_NOTES, notes.behavior, true) &&
         all_are(GANTRY_ATTR_ENGINEHEUR_EXCLUDED_BEHAVIOR_NOTES, notes.behavior, false);
}

/// Fast math stays last whatever its time, so that nobody loses precision without having asked to.
void measure(graph_descriptor& graph, std::vector<candidate>& candidates) {
  const scoped_device on_device(graph.graph().device);
  test_bench bench(graph.graph(), graph.handle(GANTRY_ATTR_OPERATIONGRAPH_HANDLE)->stream.load());
  const auto time = [&](candidate& each) {
    each.microseconds = bench.microseconds(graph.nodes_of(each.engine), engine_styles.at(each.engine), each.knobs);
  };
  std::ranges::for_each(candidates, time);
  std::ranges::sort(candidates, {},
                    [](const candidate& each) { return std::pair(each.engine == fast_engine, each.microseconds); });
  candidate tuned = candidates.front();
  tuned.knobs = bench.fastest_knobs(*graph.program_of(tuned.engine), engine_styles.at(tuned.engine));
  if (tuned.knobs.empty()) return;
  time(tuned);
  if (tuned.microseconds < candidates.front().microseconds) candidates.front() = tuned;
}

}  // namespace

void heuristic_descriptor::build() {
  auto& graph = child<graph_descriptor>(GANTRY_ATTR_ENGINEHEUR_OPERATION_GRAPH);
  std::vector<candidate> candidates;
  for (int engine = 0; engine < std::ssize(engine_styles); ++engine) {
    const std::shared_ptr<const program> planned = graph.program_of(engine);
    const auto is_the_same = [&](const candidate& other) { return graph.program_of(other.engine) == planned; };
    if (passes_filters(*this, notes_of(*planned)) && std::ranges::none_of(candidates, is_the_same))
      candidates.push_back({engine});
  }
  if (integer(GANTRY_ATTR_ENGINEHEUR_MODE) == GANTRY_HEUR_MODE_B && !candidates.empty()) measure(graph, candidates);

  results_.clear();
  for (const candidate& each : candidates) {
    const auto engine = finalized<engine_descriptor>(
        {{GANTRY_ATTR_ENGINE_OPERATION_GRAPH, (*this)[GANTRY_ATTR_ENGINEHEUR_OPERATION_GRAPH]},
         {GANTRY_ATTR_ENGINE_GLOBAL_INDEX, one_integer(each.engine)}});
    attribute_value knobs;
    for (const auto& [knob, value] : each.knobs) knobs.children.push_back(knob_descriptor::make(knob, value));
    results_.push_back(finalized<config_descriptor>(
        {{GANTRY_ATTR_ENGINECFG_ENGINE, {.children = {engine}}}, {GANTRY_ATTR_ENGINECFG_KNOB_CHOICES, knobs}},
        config_descriptor::origin{each.microseconds, false}));
  }
}

std::optional<attribute_value> heuristic_descriptor::result(attribute_name name) {
  if (name == GANTRY_ATTR_ENGINEHEUR_MODE) return one_integer(GANTRY_HEUR_MODE_FALLBACK);
  return name == GANTRY_ATTR_ENGINEHEUR_RESULTS ? std::optional(attribute_value{.children = results_}) : std::nullopt;
}

}  // namespace gantry::detail::backend
