// HIP's cooperative groups: the grid, a block, or some lanes of one warp.
#pragma once

#include <gantry/platform/hip/device_functions.hpp>
#include <gantry/platform/intrinsics.hpp>

#include <cstdint>

// NOLINTBEGIN(readability-convert-member-functions-to-static): HIP's are members
namespace cooperative_groups {

class thread_group {
 public:
  [[nodiscard]] bool is_valid() const { return true; }
  [[nodiscard]] unsigned num_threads() const { return size(); }

  [[nodiscard]] unsigned size() const {
    if (scope_ == scope::lanes) return __popcll(lanes_);
    return block_size() * (scope_ == scope::grid ? gridDim.x * gridDim.y * gridDim.z : 1);
  }

  [[nodiscard]] unsigned thread_rank() const {
    if (scope_ == scope::lanes) return __popcll(lanes_ & ((std::uint64_t{1} << gantry::detail::host::lane()) - 1));
    const unsigned in_block = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
    return scope_ == scope::grid ? block_ordinal() * block_size() + in_block : in_block;
  }

  void sync(GANTRY_CALLER) const {
    if (scope_ == scope::lanes) __syncwarp(lanes_, line);
    if (scope_ == scope::block) __syncthreads(line);
    if (scope_ == scope::grid) gantry::detail::platform::grid_sync();
  }

 protected:
  enum class scope { lanes, block, grid };

  explicit thread_group(scope extent, std::uint64_t lanes = 0) : scope_(extent), lanes_(lanes) {}

  static unsigned block_size() { return blockDim.x * blockDim.y * blockDim.z; }
  static unsigned block_ordinal() { return (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x; }

  scope scope_;
  std::uint64_t lanes_;

  friend class coalesced_group;
};

class grid_group : public thread_group {
 public:
  grid_group() : thread_group(scope::grid) {}

  [[nodiscard]] dim3 group_dim() const { return gridDim; }
  [[nodiscard]] unsigned block_rank() const { return block_ordinal(); }
};

class thread_block : public thread_group {
 public:
  thread_block() : thread_group(scope::block) {}

  static dim3 group_index() { return blockIdx; }
  static dim3 thread_index() { return threadIdx; }
  static dim3 group_dim() { return blockDim; }
  static dim3 dim_threads() { return blockDim; }
};

/// Ranks, and the bits of a vote, count the group's own lanes.
class coalesced_group : public thread_group {
 public:
  explicit coalesced_group(std::uint64_t lanes) : thread_group(scope::lanes, lanes) {}

  /// The caller's tile, when the parent is cut into runs of that size.
  coalesced_group(const thread_group& parent, unsigned tile_size)
      : thread_group(scope::lanes),
        tile_(parent.thread_rank() / tile_size),
        tiles_((parent.size() + tile_size - 1) / tile_size) {
    if (tile_size > static_cast<unsigned>(warpSize)) gantry::detail::platform::trap();
    const coalesced_group whole(parent.scope_ == scope::lanes ? parent.lanes_ : gantry::detail::host::all_lanes);
    const unsigned first = whole.thread_rank() / tile_size * tile_size;
    for (unsigned rank = first; rank < min(first + tile_size, whole.size()); ++rank)
      lanes_ |= std::uint64_t{1} << whole.lane_of(rank);
  }

  [[nodiscard]] unsigned meta_group_rank() const { return tile_; }
  [[nodiscard]] unsigned meta_group_size() const { return tiles_; }

  template <class T>
  T shfl(T value, int source, GANTRY_CALLER) const {
    return read(value, source % size(), line);
  }
  template <class T>
  T shfl_up(T value, unsigned delta, GANTRY_CALLER) const {
    return read(value, thread_rank() - delta, line);
  }
  template <class T>
  T shfl_down(T value, unsigned delta, GANTRY_CALLER) const {
    return read(value, thread_rank() + delta, line);
  }
  template <class T>
  T shfl_xor(T value, unsigned flip, GANTRY_CALLER) const {
    return read(value, thread_rank() ^ flip, line);
  }

  int any(int predicate, GANTRY_CALLER) const { return __any_sync(lanes_, predicate, line); }
  int all(int predicate, GANTRY_CALLER) const { return __all_sync(lanes_, predicate, line); }
  unsigned long long ballot(int predicate, GANTRY_CALLER) const {
    return by_rank(__ballot_sync(lanes_, predicate, line));
  }

  template <class T>
  unsigned long long match_any(T value, GANTRY_CALLER) const {
    return by_rank(__match_any_sync(lanes_, value, line));
  }
  template <class T>
  unsigned long long match_all(T value, int& are_alike, GANTRY_CALLER) const {
    return by_rank(__match_all_sync(lanes_, value, &are_alike, line));
  }

 private:
  [[nodiscard]] int lane_of(unsigned rank) const {
    const std::uint64_t shifted = lanes_ >> __builtin_ctzll(lanes_);
    if ((shifted & (shifted + 1)) == 0) return __builtin_ctzll(lanes_) + static_cast<int>(rank);  // They have no gap.
    std::uint64_t left = lanes_;
    for (; rank > 0; --rank) left &= left - 1;
    return __builtin_ctzll(left);
  }

  [[nodiscard]] unsigned long long by_rank(std::uint64_t lanes) const {
    unsigned long long ranks = 0;
    for (unsigned rank = 0; rank < size(); ++rank) ranks |= (lanes >> lane_of(rank) & 1) << rank;
    return ranks;
  }

  template <class T>
  T read(T value, unsigned rank, gantry::detail::host::source_line line) const {
    return __shfl_sync(lanes_, value, lane_of(rank < size() ? rank : thread_rank()), warpSize, line);
  }

  unsigned tile_ = 0, tiles_ = 1;
};

template <unsigned Size, class Parent = void>
class thread_block_tile : public coalesced_group {
  static_assert(Size > 0 && Size <= 64 && (Size & (Size - 1)) == 0, "a tile is a power of two, and at most a warp");

 public:
  explicit thread_block_tile(const thread_group& parent) : coalesced_group(parent, Size) {}

  template <class Other>
  thread_block_tile(const thread_block_tile<Size, Other>& same) : coalesced_group(same) {}

  static constexpr unsigned size() { return Size; }
  static constexpr unsigned num_threads() { return Size; }
};

inline grid_group this_grid() { return {}; }
inline thread_block this_thread_block() { return {}; }
inline coalesced_group coalesced_threads(GANTRY_CALLER) { return coalesced_group(__activemask(line)); }

inline coalesced_group tiled_partition(const thread_group& parent, unsigned size) { return {parent, size}; }

template <unsigned Size, class Parent>
thread_block_tile<Size, Parent> tiled_partition(const Parent& parent) {
  return thread_block_tile<Size, Parent>(parent);
}

inline unsigned group_size(const thread_group& group) { return group.size(); }
inline unsigned thread_rank(const thread_group& group) { return group.thread_rank(); }
inline bool is_valid(const thread_group& group) { return group.is_valid(); }
inline void sync(const thread_group& group, GANTRY_CALLER) { group.sync(line); }

}  // namespace cooperative_groups
// NOLINTEND(readability-convert-member-functions-to-static)
