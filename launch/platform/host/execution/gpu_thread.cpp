#include "platform/host/execution/gpu_thread.hpp"

#include <cstring>
#include <utility>

namespace gantry::detail::host {

bool is_same_line(source_line a, source_line b) {
  return a.number == b.number && (a.file == b.file || std::strcmp(a.file, b.file) == 0);
}

// Lanes that have diverged on a GPU run one branch at a time, and meet again after it. A CPU does not know which call
// lies inside the branch. So the calls with no mask go last, and of those the first is one that reads no lane outside
// itself, on the earliest line.
std::uint64_t find_meeting(std::span<const gpu_thread> warp) {
  std::uint64_t waiting = 0, live = 0;
  bool has_yielded = false;
  for (std::size_t lane = 0; lane < warp.size(); ++lane) {
    if (warp[lane].state != thread_state::returned) live |= lane_bit(lane);
    if (warp[lane].state == thread_state::at_warp) waiting |= lane_bit(lane);
    has_yielded |= warp[lane].state == thread_state::yielded;
  }

  std::uint64_t best = 0;
  std::pair<bool, int> best_rank;
  while (waiting != 0) {
    const gpu_thread& leader = warp[std::countr_zero(waiting)];
    std::uint64_t lanes = 0, sources = 0;
    for_each_lane(waiting, [&](int lane) {
      const gpu_thread& other = warp[lane];
      const bool is_with_leader = leader.lanes == active_lanes
                                      ? other.lanes == active_lanes && is_same_line(other.line, leader.line)
                                      : other.lanes != active_lanes && ((other.lanes ^ leader.lanes) & live) == 0;
      if (!is_with_leader) return;
      lanes |= lane_bit(lane);
      sources |= lane_bit(other.source_lane);
    });
    waiting &= ~lanes;

    if (leader.lanes != active_lanes) {
      if ((leader.lanes & live & ~lanes) == 0) return lanes;
    } else if (const std::pair rank((sources & live & ~lanes) != 0, leader.line.number);
               best == 0 || rank < best_rank) {
      best = lanes;
      best_rank = rank;
    }
  }
  return has_yielded ? 0 : best;
}

void complete_meeting(std::span<gpu_thread> warp, std::uint64_t lanes) {
  std::uint64_t nonzero = 0;
  for_each_lane(lanes, [&](int lane) { nonzero |= warp[lane].offered != 0 ? lane_bit(lane) : 0; });
  for_each_lane(lanes, [&](int lane) {
    gpu_thread& thread = warp[lane];
    // From a lane that takes no part, AMD gives 0, and NVIDIA, whose functions have masks, gives garbage.
    const std::uint64_t absent = thread.lanes == active_lanes ? 0 : all_lanes;
    const std::uint64_t members = thread.lanes == active_lanes ? lanes : lanes & thread.lanes;
    const bool has_source = (members & lane_bit(thread.source_lane)) != 0;
    thread.received = {has_source ? warp[thread.source_lane].offered : absent, members & nonzero};
    thread.state = thread_state::ready;
  });
}

}  // namespace gantry::detail::host
