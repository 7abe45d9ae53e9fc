/// \file
/// What a caller may tell the planner, and what the planner reports back.
#pragma once

#include <cstddef>
#include <limits>
#include <string>
#include <vector>

namespace gantry {

/// One way to run an operation. A field is 0 where the operation has no such choice, or where the choice is left open.
struct kernel_config {
  int tile_rows = 0;     ///< The rows of the output that one block of a GEMM computes.
  int tile_columns = 0;  ///< The columns that it computes.
  int splits = 0;        ///< The blocks that share one sum, as in split-K.
  int cluster_size = 0;  ///< The blocks that share one row of a softmax or a norm.

  friend bool operator==(const kernel_config&, const kernel_config&) = default;
};

/// Permissions and limits for one plan. The defaults give exact types and results that repeat bit for bit.
struct plan_options {
  /// Permits kernels that add floats with atomics, whose results may differ from run to run. Only attention's backward
  /// has one.
  bool allow_atomics = false;
  /// Permits GEMMs to round f32 inputs to tf32, which keeps 10 bits of the mantissa.
  bool allow_tf32 = false;
  /// Permits the tensor cores, which AMD calls matrix cores.
  bool allow_tensor_cores = true;
  /// The most workspace, in bytes, that the plan may ask for. If no kernel fits, the plan is `errc::unsupported`.
  std::size_t workspace_limit = std::numeric_limits<std::size_t>::max();
  /// Forces one of the configs in plan_notes::offered. Any other is `errc::unsupported`, except that a field in which
  /// the operation has no choice is ignored.
  kernel_config kernel{};
};

/// What a plan chose, and what that means for its results.
struct plan_notes {
  std::vector<kernel_config> offered;  ///< The configs that could be forced, from the one estimated to be fastest.
  kernel_config chosen;
  bool uses_tensor_cores = false;
  bool copies_operands = false;       ///< An operand is repacked into the workspace first.
  bool rounds_inputs = false;         ///< f32 inputs are rounded to tf32.
  bool accumulates_coarsely = false;  ///< Sums keep fewer bits than f32 has.
  bool uses_atomics = false;          ///< Results may differ from run to run.
  /// For each faster way that was ruled out, a sentence with the reason and the remedy.
  std::vector<std::string> ruled_out;
};

/// The answer of plan::supports. It converts to true where a plan can be made.
struct support {
  std::string reason;  ///< Why it cannot, or empty.

  explicit operator bool() const noexcept { return reason.empty(); }
};

}  // namespace gantry
