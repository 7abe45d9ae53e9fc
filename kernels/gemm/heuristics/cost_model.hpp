// Estimates a GEMM's time in clocks, well enough to rank its kernel configs. A launch takes about as long as the slower
// of two things: the work of its busiest multiprocessor, and moving each operand once.
#pragma once

#include "kernels/arch/common/traits.hpp"
#include "kernels/gemm/loaders/preparation.hpp"

namespace gantry::detail {

class cost_model {
 public:
  cost_model(const device_capabilities& for_device, const gemm_costs& table) : device(for_device), costs(table) {}

  /// The time of the main loop, on a prepared GEMM.
  [[nodiscard]] double estimated_clocks(const gemm_description& shape, const gemm_config& config) const;
  [[nodiscard]] double estimated_clocks(const operand_pass& pass) const;
  [[nodiscard]] double memory_clocks(std::int64_t bytes) const;
  /// The time of the launch that adds the sums of K's parts.
  [[nodiscard]] double merging_clocks(std::int64_t sums_bytes) const;

  const device_capabilities& device;
  const gemm_costs& costs;

 private:
  [[nodiscard]] double memory_clocks(const gemm_description& shape, const gemm_config& config) const;
  [[nodiscard]] double scatter_clocks(const gemm_description& shape, std::int64_t rows, std::int64_t columns) const;
  [[nodiscard]] std::int64_t blocks_each(const gemm_description& shape, const gemm_config& config) const;
  [[nodiscard]] double split_clocks(const gemm_description& shape, const gemm_config& config, loop_cost cost,
                                    std::int64_t steps, std::int64_t resident_blocks) const;
  [[nodiscard]] double wgmma_epilogue_clocks(const gemm_description& shape, int columns) const;
  [[nodiscard]] double least_split_step(const gemm_description& shape, const gemm_config& config) const;
  [[nodiscard]] double wgmma_clocks(const gemm_description& shape, const gemm_config& config) const;
  [[nodiscard]] double mma_clocks(const gemm_description& shape, const gemm_config& config) const;
  [[nodiscard]] double gathering_clocks(const gemm_description& shape, const gemm_config& config) const;
  [[nodiscard]] double mfma_clocks(const gemm_description& shape, const gemm_config& config) const;
  [[nodiscard]] double f64_mma_clocks(const gemm_description& shape, const gemm_config& config) const;
  [[nodiscard]] double busiest_clocks(const gemm_description& shape, const gemm_config& config) const;
};

}  // namespace gantry::detail
