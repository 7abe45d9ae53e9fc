// One GPU thread's state, and how the lanes of a warp meet.
#pragma once

#include <gantry/platform/hip.hpp>

#include <bit>
#include <cstdint>
#include <span>

#include "platform/host/execution/fiber.hpp"

namespace gantry::detail::host {

enum class thread_state { unstarted, ready, yielded, at_warp, at_block, at_cluster, at_grid, returned };

struct gpu_thread {
  fiber execution;
  std::byte* stack = nullptr;
  dim3 index;
  thread_state state = thread_state::unstarted;

  // What it brings to a barrier, and what it takes away.
  source_line line{};
  std::uint64_t lanes = 0;
  std::uint64_t offered = 0;
  int source_lane = 0;
  warp_exchange received{};
};

constexpr std::uint64_t lane_bit(std::size_t lane) { return std::uint64_t{1} << lane; }

template <class Use>
void for_each_lane(std::uint64_t lanes, Use use) {
  for (; lanes != 0; lanes &= lanes - 1) use(std::countr_zero(lanes));
}

bool is_same_line(source_line a, source_line b);

/// For a warp in which no lane is ready: the lanes of a warp function that can complete, or none.
std::uint64_t find_meeting(std::span<const gpu_thread> warp);

/// Gives each of those lanes its result, and makes it ready.
void complete_meeting(std::span<gpu_thread> warp, std::uint64_t lanes);

}  // namespace gantry::detail::host
