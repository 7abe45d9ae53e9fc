// Prepares a GEMM for its main loop. It may be transposed, and passes may repack its operands into the workspace.
#pragma once

#include <array>
#include <span>

#include "kernels/gemm/heuristics/config.hpp"

namespace gantry::detail {

/// The dequantising wgmma loop takes its activations in another order within each chunk of this many.
inline constexpr int interleaved_depth = 32;

/// One pass over an operand. It visits each of the operand's matrices once, however often that is broadcast.
struct operand_pass {
  enum class task { repack, interleave, sum_rows };

  task does;
  bool reads_left;
  gemm_description problem;  ///< The GEMM as it stood before the pass.
  batch_shape batches;       ///< It has 1 on each axis along which the operand repeats.
  matrix_view result;
  std::int64_t bytes;  ///< The size of the result.

  [[nodiscard]] constexpr const gemm_operand& operand() const { return reads_left ? problem.left : problem.right; }

  [[nodiscard]] constexpr bool copies() const { return does != task::sum_rows; }

  /// Returns whether it can take eight weights at a time. Any other conversion goes element by element.
  [[nodiscard]] bool dequantises_by_words() const;
};

/// Whether the offsets of the weights' scales and zero points fit an int, as factor_prefetch needs.
bool has_near_factors(const gemm_description& shape);

class prepared_gemm {
 public:
  /// With a null workspace, this gives only the shapes.
  prepared_gemm(const gemm_description& given, const gemm_config& config, std::byte* workspace = nullptr);

  [[nodiscard]] std::span<const operand_pass> passes() const { return {passes_.data(), pass_count_}; }

  gemm_description problem;  ///< The GEMM as the main loop sees it.
  std::int64_t workspace_bytes = 0;

 private:
  /// There is room for both tasks on both operands. A run makes these, and must not allocate.
  std::array<operand_pass, 4> passes_{};
  std::size_t pass_count_ = 0;
};

/// Marks the operands that L2 could not keep until the next run, and that this run is soon done with.
void mark_streamed(gemm_description& problem, const device_capabilities& device);

/// Returns the size of an operand's values, counting each once.
std::int64_t bytes_of(const gemm_description& shape, const gemm_operand& operand);

/// Returns the size of both operands and the output.
std::int64_t bytes_of(const gemm_description& shape);

}  // namespace gantry::detail
