#pragma once

#include <gantry/core/tensor.hpp>

#include "kernels/core/checks.hpp"
#include "kernels/core/run_walk.hpp"
#include "kernels/planning/planned_launch.hpp"

namespace gantry::detail {

struct pack_copy_problem {
  const void* src;
  void* dst;
  run_walk<2> walk;  ///< It counts elements of 16 bits, whatever the type, so that a run is a pack.
  bool runs_beside_previous = false;
};

/// A copy between layouts whose rows are contiguous, and are whole packs or else long.
class pack_copy_launch {
 public:
  /// The layouts have one shape, which is not empty, and one type of 8 bits or more.
  static std::optional<pack_copy_launch> between(const tensor_layout& src, const tensor_layout& dst);

  /// Rows that are whole packs need aligned pointers.
  [[nodiscard]] bool takes(const void* src, const void* dst) const { return is_ragged_ || are_pack_aligned(src, dst); }

  void run(const context& on, const void* src, void* dst) const { launch_(on, {src, dst, walk_}); }
  [[nodiscard]] std::vector<launch_report> launches() const { return launch_.launches(); }

 private:
  pack_copy_launch(const run_walk<2>& walk, bool is_ragged);

  run_walk<2> walk_;
  bool is_ragged_;
  planned_launch<pack_copy_problem> launch_;
};

}  // namespace gantry::detail
