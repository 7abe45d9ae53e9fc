// A graph as one engine runs it, with its knobs set.
#pragma once

#include <unordered_map>

#include "bindings/backend/planning/knobs.hpp"
#include "bindings/backend/planning/stage.hpp"
#include "bindings/backend/planning/variant_pack.hpp"

namespace gantry::detail::backend {

struct engine_style {
  const char* name;
  bool fuses, allows_tensor_cores, allows_fast_math;
};

/// They are ordered by their global index.
inline constexpr std::array<engine_style, 4> engine_styles{{{"fused", true, true, false},
                                                            {"unfused", false, true, false},
                                                            {"without matrix cores", true, false, false},
                                                            {"fast math", true, true, true}}};
inline constexpr int fused_engine = 0, unfused_engine = 1, plain_engine = 2, fast_engine = 3;

class program {
 public:
  /// The nodes may be fused or not, and must be in an order in which they can run. The graph must outlive the program.
  program(const operation_graph& graph, std::span<const node> nodes, const engine_style& style,
          const knob_choices& knobs = {})
      : program(graph, nodes, style, knobs, nullptr) {}

  /// Makes the graph's first program, which infers its shapes.
  static program inferring(operation_graph& graph);

  [[nodiscard]] const std::vector<stage>& stages() const noexcept { return stages_; }
  [[nodiscard]] const traits& has() const noexcept { return has_; }
  [[nodiscard]] std::int64_t workspace_bytes() const noexcept { return workspace_bytes_; }

  /// Returns a sentence for each knob that no kernel took.
  [[nodiscard]] const std::vector<std::string>& unused_knobs() const noexcept { return unused_knobs_; }

  /// The total size of the tensors that are to stay in L2.
  [[nodiscard]] std::int64_t window_bytes() const;

  [[nodiscard]] std::vector<launch_report> launches_of(const stage& one) const;

  /// Checks that nothing in the pack can make a run fail halfway, or overwrite its own inputs.
  void check(const variant_pack& pack) const;

  void run(stream_ref stream, const variant_pack& pack) const;

 private:
  class memory;

  /// The first and the last stage that use a tensor.
  struct lifetime {
    int first, last;
    std::int64_t offset = 0;  ///< Where a virtual tensor lies in the workspace.
  };

  program(const operation_graph& graph, std::span<const node> nodes, const engine_style& style,
          const knob_choices& knobs, std::vector<graph_tensor>* inferred);

  void lay_out_memory();
  void check_overlaps(const variant_pack& pack) const;
  [[nodiscard]] bool can_replace(const graph_tensor& output, const graph_tensor& input) const;
  [[nodiscard]] access_window window_on(int tensor, const void* address) const;

  const operation_graph* graph_;
  std::vector<stage> stages_;
  std::unordered_map<int, lifetime> lifetimes_;  ///< The key is the tensor's index.
  traits has_;
  std::int64_t workspace_bytes_ = 0;
  std::vector<std::string> unused_knobs_;
};

/// Runs a program after the stream's work so far, and before its later work, so that no pending WAIT holds it up.
void run_past_waits(const program& planned, stream_ref stream, const variant_pack& pack);

}  // namespace gantry::detail::backend
