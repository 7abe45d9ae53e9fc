// Sets of multiprocessors, and streams that run only on one set. Each platform's partitions.cpp defines these.
#pragma once

#include <gantry/platform/hip.hpp>

#include <array>

namespace gantry::detail::platform {

struct multiprocessor_set {
  int first = 0;  ///< Where its bits start in a CU mask. CUDA chooses the multiprocessors by itself.
  int count = 0;
  int max_cluster_size = 1;
  void* green_context = nullptr;
};

/// The first set of a split has a multiple of this many multiprocessors.
hipError_t partition_granularity(int& multiprocessors);

/// Divides the current device into about `count` multiprocessors, never fewer, and the rest. Where nothing would be
/// left, the second set is empty. The sets last as long as the device's context.
hipError_t split_multiprocessors(int count, std::array<multiprocessor_set, 2>& sets);

/// AMD's runtime gives such a stream no priority.
hipError_t create_stream_on(const multiprocessor_set& set, int priority, hipStream_t& stream);

}  // namespace gantry::detail::platform
