#pragma once

#include <array>
#include <cstdint>
#include <string>

namespace gantry {

/// The family of instructions with which one warp multiplies small matrices.
enum class matrix_instructions { none, mma_sync, mfma };

/// What a device can do through this build's runtime. Host code chooses routes and kernels from this alone.
struct device_capabilities {
  int ordinal = 0;
  std::string name;
  std::string architecture;  ///< As a compiler spells it: "sm_90", "gfx942".
  bool is_emulated = false;  ///< A CPU plays the device, so its timings are not a GPU's.

  int multiprocessors = 0;
  int chiplets = 1;  ///< Each has an L2 of its own, and a grid's blocks are dealt to them in turn.
  int warp_size = 0;
  std::int64_t memory_bytes = 0;
  std::int64_t l2_bytes = 0;
  double memory_bytes_per_clock = 0;  ///< Each multiprocessor's share of the memory's peak bandwidth.

  int max_threads_per_block = 0;
  std::array<std::int64_t, 3> max_block{};
  std::array<std::int64_t, 3> max_grid{};
  std::int64_t max_threads_per_dimension = 0;  ///< Bounds grid times block; AMD counts it in 32 bits.
  std::int64_t default_shared_bytes = 0;       ///< Static plus dynamic, a block, before the opt-in.
  std::int64_t max_shared_bytes = 0;           ///< The same, after it.

  int max_cluster_size = 1;  ///< In blocks; 1 where there are no clusters.
  bool has_cooperative_launch = false;
  bool capture_keeps_attributes = false;  ///< Whether a captured launch is still cooperative, or clustered, on replay.

  bool has_conditional_nodes = false;   ///< Whether a graph can loop and branch without the host.
  bool captures_stream_values = false;  ///< Whether a graph can hold a stream's wait for a value, or its write of one.

  bool streams_share_queues = false;  ///< A kernel that spins on one stream may then hold up another stream.

  int highest_priority = 0;  ///< Numerically the smallest: lower is more urgent.
  int lowest_priority = 0;
  bool has_launch_priority = false;  ///< Streams have priorities even where launches do not.
  bool has_cluster_scheduling = false;
  bool has_dependent_launch = false;
  bool has_completion_event = false;
  bool has_preferred_cluster = false;
  bool has_shared_carveout = false;
  bool has_sync_policy = false;
  int mem_sync_domains = 1;
  std::int64_t max_window_bytes = 0;  ///< 0 where there are no access windows.
  std::int64_t max_persisting_l2_bytes = 0;

  matrix_instructions matrix = matrix_instructions::none;
  bool has_fast_f64_mma = false;  ///< Its f64 matrix instructions are about as fast as its f32 multiply-adds.

  [[nodiscard]] bool has_clusters() const noexcept { return max_cluster_size > 1; }
};

}  // namespace gantry
