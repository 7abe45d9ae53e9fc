// Which accesses of its own launch a block's threads are sure to follow, by its barriers and warp functions.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

#include "platform/host/checker/launch_checker.hpp"

namespace gantry::detail::host {

/// What a thread has done, or has heard of at a barrier.
enum thread_flag : unsigned { has_read_a_flag = 1, has_waited_for_launch = 2 };

class block_order {
 public:
  block_order(int threads, int lanes) : lanes_(lanes), flags_(threads) {}

  void begin_block() {
    now_ = block_met_ = 0;
    warp_met_ = warp_touched_ = {};
    if (any_flags_ != 0) std::ranges::fill(flags_, 0);
    any_flags_ = block_flags_ = 0;
    lanes_met_.clear();
    seats_met_.clear();
    barriers_passed_ = {};
  }

  [[nodiscard]] std::uint32_t now() const { return now_; }
  [[nodiscard]] bool has(int thread, thread_flag flag) const { return ((flags_[thread] | block_flags_) & flag) != 0; }

  void set(int thread, unsigned flags) {
    flags_[thread] |= flags;
    any_flags_ |= flags;
  }

  /// For an access of the same block.
  [[nodiscard, gnu::always_inline]] bool follows(int thread, const access& earlier) const {
    if (earlier.time < block_met_ || earlier.thread() == thread) return true;
    if ((earlier.thread() ^ thread) >= lanes_ || earlier.time == now_) return false;
    if (earlier.time < warp_met_[thread >> (lanes_ == 32 ? 5 : 6)]) return true;
    return !lanes_met_.empty() && earlier.time < lanes_met_[thread][earlier.thread() & (lanes_ - 1)];
  }

  [[nodiscard]] bool has_met_other_blocks() const { return !seats_met_.empty(); }
  [[nodiscard]] bool follows_seat(int seat, const access& earlier) const { return earlier.time < seats_met_[seat]; }

  covered_times fence(int thread) { return {++now_, warp_touched_[thread / lanes_], block_met_}; }

  /// `is_whole` says that the lanes are all that have not returned.
  void meet_in_warp(int first_thread, std::uint64_t lanes, bool is_whole) {
    warp_touched_[first_thread / lanes_] = ++now_;
    if (any_flags_ != block_flags_) {
      unsigned flags = 0;
      for_each_lane(lanes, [&](int lane) { flags |= flags_[first_thread + lane]; });
      for_each_lane(lanes, [&](int lane) { flags_[first_thread + lane] = flags; });
    }
    if (is_whole) {
      warp_met_[first_thread / lanes_] = now_;
      return;
    }
    lanes_met_.resize(flags_.size());
    lane_times known{};
    for_each_lane(lanes, [&](int lane) {
      std::ranges::transform(known, lanes_met_[first_thread + lane], known.begin(), std::ranges::max);
      known[lane] = now_;
    });
    for_each_lane(lanes, [&](int lane) { lanes_met_[first_thread + lane] = known; });
  }

  void meet_in_block() {
    block_met_ = ++now_;
    block_flags_ = any_flags_;
  }

  /// Before a cluster's or the grid's barrier, and at the block's end, which counts as arriving at all that follow.
  void arrive(launch_checker::seat& own, bool is_grid) const {
    own.arrivals[is_grid ? 1 : 0][barriers_passed_[is_grid ? 1 : 0] % 2] = {now_, any_flags_};
  }

  void depart(const launch_checker& launch, int first_seat, int seats, bool is_grid) {
    const unsigned turn = barriers_passed_[is_grid ? 1 : 0]++ % 2;
    seats_met_.resize(launch.seats.size());
    for (int seat = first_seat; seat < first_seat + seats; ++seat) {
      const launch_checker::arrival other = launch.seats[seat].arrivals[is_grid ? 1 : 0][turn];
      seats_met_[seat] = std::max(seats_met_[seat], other.time);
      block_flags_ = any_flags_ |= other.flags;
    }
  }

 private:
  using lane_times = std::array<std::uint32_t, 64>;

  int lanes_;
  std::uint32_t now_ = 0, block_met_ = 0;
  std::array<std::uint32_t, 32> warp_met_{};      ///< When each warp last met as a whole,
  std::array<std::uint32_t, 32> warp_touched_{};  ///< and when any of its lanes did.
  std::vector<lane_times> lanes_met_;             ///< Each thread's vector clock, once a part of a warp has met.
  std::vector<std::uint32_t> seats_met_;          ///< Each other block's time at the last barrier with it.
  std::array<unsigned, 2> barriers_passed_{};
  std::vector<std::uint8_t> flags_;
  unsigned any_flags_ = 0, block_flags_ = 0;  ///< Those of some thread, and those that all have heard of.
};

}  // namespace gantry::detail::host
