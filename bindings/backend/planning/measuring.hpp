#pragma once

#include <gantry/launch/buffer.hpp>

#include "bindings/backend/planning/program.hpp"

namespace gantry::detail::backend {

/// Times a graph's programs, on zeroed memory of its own. Signals are left out, since nobody would answer them.
class test_bench {
 public:
  test_bench(const operation_graph& graph, stream_ref stream);

  double microseconds(std::span<const node> nodes, const engine_style& style, const knob_choices& knobs = {});

  /// For each stage, times the cost model's first few configs. Returns knobs where the fastest is not the model's
  /// choice.
  knob_choices fastest_knobs(const program& modelled, const engine_style& style);

 private:
  double microseconds(const program& timed);

  const operation_graph& graph_;
  stream_ref stream_;
  std::vector<buffer<std::byte>> tensors_;
  buffer<std::byte> workspace_;
  variant_pack pack_;
};

}  // namespace gantry::detail::backend
