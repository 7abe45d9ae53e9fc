/// \file
/// The options that make up a config. They only hold values: a launch checks them, against its device and kernel.
#pragma once

#include <gantry/platform/hip.hpp>

#include <cstddef>
#include <cstdint>
#include <span>

namespace gantry {

class event_ref;

namespace detail {

/// Wide and signed, so that -1 or 2^32 + 1 is refused as given rather than narrowed.
struct extent {
  std::int64_t x, y, z;

  constexpr explicit extent(std::int64_t width, std::int64_t height = 1, std::int64_t depth = 1) noexcept
      : x(width), y(height), z(depth) {}
  constexpr explicit extent(dim3 size) noexcept : extent(size.x, size.y, size.z) {}
};

struct flag {
  bool is_on;

  constexpr explicit flag(bool on = true) noexcept : is_on(on) {}
};

/// It borrows its event.
struct launch_event {
  hipEvent_t handle;
  int device;  ///< It is -1 for a raw handle.
  bool is_timed;

  explicit launch_event(const event_ref& event) noexcept;
};

}  // namespace detail

// What the kernel means. A device that lacks one of these refuses the launch.

/// In blocks.
struct grid : detail::extent {
  using extent::extent;
};

/// In threads.
struct block : detail::extent {
  using extent::extent;
};

/// Blocks that run at the same time and reach one another's shared memory. Each dimension divides the grid's.
struct cluster : detail::extent {
  using extent::extent;
};

/// All blocks run at the same time, so that `this_grid().sync()` can complete.
struct cooperative : detail::flag {
  using flag::flag;
};

/// What `shared_memory<T>()` points to, a block.
struct dynamic_shared {
  std::int64_t bytes;

  constexpr explicit dynamic_shared(std::int64_t size) noexcept : bytes(size) {}
};

// Hints. A device that lacks one of these drops it, and the report says so. An invalid one is refused everywhere.

/// Lower is more urgent, and 0 is the default. A level outside the device's range is clamped.
class priority {
 public:
  constexpr explicit priority(std::int64_t level) noexcept : level_(level) {}

  static constexpr priority highest() noexcept { return priority(INT64_MIN); }
  static constexpr priority lowest() noexcept { return priority(INT64_MAX); }

  [[nodiscard]] constexpr std::int64_t level() const noexcept { return level_; }

 private:
  std::int64_t level_;
};

/// Where a cluster's blocks go: over as many multiprocessors as possible, or wherever there is room.
enum class cluster_scheduling { spread = 1, load_balancing };

/// A fence waits only for the writes of its own domain. Kernels that write to other GPUs belong in `remote`.
enum class mem_sync_domain { standard, remote };

/// Which of the device's physical domains each of the two stands for.
struct mem_sync_domain_map {
  std::int64_t standard, remote;

  constexpr mem_sync_domain_map(std::int64_t standard_index, std::int64_t remote_index) noexcept
      : standard(standard_index), remote(remote_index) {}
};

enum class access_property { normal, streaming, persisting };

/// Asks L2 to treat a fraction `hit_ratio` of a range of device memory as `hit`, and the rest of it as `miss`.
struct access_window {
  const void* base;
  std::int64_t bytes;
  float hit_ratio;
  access_property hit, miss;

  constexpr access_window(const void* pointer, std::int64_t size, float ratio = 1,
                          access_property on_hit = access_property::persisting,
                          access_property on_miss = access_property::streaming) noexcept
      : base(pointer), bytes(size), hit_ratio(ratio), hit(on_hit), miss(on_miss) {}

  template <class T, std::size_t Extent>
  constexpr explicit access_window(std::span<T, Extent> range, float ratio = 1,
                                   access_property on_hit = access_property::persisting,
                                   access_property on_miss = access_property::streaming) noexcept
      : access_window(range.data(), static_cast<std::int64_t>(range.size_bytes()), ratio, on_hit, on_miss) {}
};

/// The kernel may start before the previous one on the stream has ended (programmatic stream serialization).
struct dependent_launch : detail::flag {
  using flag::flag;
};

/// How much of the memory that L1 and shared memory divide between them should be shared memory.
struct shared_carveout {
  std::int64_t percent;

  constexpr explicit shared_carveout(std::int64_t share) noexcept : percent(share) {}
};

/// A larger cluster, which the device forms in place of several of the launch's own where it has room. Each dimension
/// is a multiple of the cluster's and divides the grid's. The kernel must work with either size.
struct preferred_cluster : detail::extent {
  using extent::extent;
};

/// Records the event once every block has **started**, which CUDA calls launch completion. It says nothing of the
/// kernel's results. Where this hint is dropped, the event is recorded after the kernel.
struct completion_event : detail::launch_event {
  using launch_event::launch_event;
};

/// Records the event once every block has called `allow_next_launch()` or returned. A kernel that follows the event on
/// another stream must call `wait_for_previous_launch()` before it reads the results. Where this hint is dropped, the
/// event is recorded after the kernel.
struct programmatic_event : detail::launch_event {
  using launch_event::launch_event;
};

/// How `wait()` on this launch spends the host thread's time.
enum class sync_policy { automatic = 1, spin, yield, blocking };

/// Turns every drop into a refusal.
struct strict : detail::flag {
  using flag::flag;
};

}  // namespace gantry
