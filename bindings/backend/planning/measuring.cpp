#include "bindings/backend/planning/measuring.hpp"

#include <limits>

#include "launch/tuning/timing.hpp"

namespace gantry::detail::backend {
namespace {

constexpr std::size_t shapes_tried = 8;

buffer<std::byte> zeros(std::size_t bytes, stream_ref stream) {
  buffer<std::byte> made(bytes);
  if (bytes > 0) check(hipMemsetAsync(made.data(), 0, bytes, stream.get()), "clearing memory to measure on");
  return made;
}

}  // namespace

test_bench::test_bench(const operation_graph& graph, stream_ref stream) : graph_(graph), stream_(stream) {
  if (stream.is_capturing())
    refuse_as(GANTRY_STATUS_NOT_SUPPORTED, "GANTRY_HEUR_MODE_B waits, which a stream that is being captured cannot");
  std::vector<variant_pack::binding> bindings;
  for (const graph_tensor& tensor : graph.tensors) {
    if (tensor.is_virtual) continue;
    tensors_.push_back(zeros(tensor.inferred().layout.size_bytes(), stream));
    bindings.push_back({tensor.id, std::bit_cast<std::uintptr_t>(tensors_.back().data())});
  }
  pack_ = variant_pack(bindings);
}

double test_bench::microseconds(const program& timed) {
  if (std::cmp_greater(timed.workspace_bytes(), workspace_.size()))
    workspace_ = zeros(timed.workspace_bytes(), stream_);
  pack_.workspace = std::bit_cast<std::uintptr_t>(workspace_.data());
  return median_microseconds(stream_, {.repeats = 7}, {},
                             [&](const config& /*candidate*/) { timed.run(stream_, pack_); });
}

double test_bench::microseconds(std::span<const node> nodes, const engine_style& style, const knob_choices& knobs) {
  std::vector<node> kept;
  std::ranges::copy_if(nodes, std::back_inserter(kept),
                       [](const node& each) { return each.kind->type != GANTRY_OPERATION_SIGNAL; });
  return microseconds(program(graph_, kept, style, knobs));
}

knob_choices test_bench::fastest_knobs(const program& modelled, const engine_style& style) {
  knob_choices knobs;
  for (const stage& each : modelled.stages()) {
    if (each.offered.size() < 2) continue;
    kernel_config best = each.chosen;
    double best_time = std::numeric_limits<double>::infinity();
    for (const kernel_config& shape : std::span(each.offered).first(std::min(each.offered.size(), shapes_tried))) {
      const program alone(graph_, {&each.origin, 1}, style, knobs_for(each.origin.index, shape));
      if (alone.has().numerical != each.has.numerical || alone.has().behavior != each.has.behavior)
        continue;  // The engine's notes must stay true.
      if (const double time = microseconds(alone); time < best_time) std::tie(best, best_time) = std::pair(shape, time);
    }
    if (best != each.chosen) knobs.merge(knobs_for(each.origin.index, best));
  }
  return knobs;
}

}  // namespace gantry::detail::backend
