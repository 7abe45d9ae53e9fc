// HIP's warp functions. Those named _sync wait for the lanes of their mask. The others take the lanes that are active,
// which are those that have come to the same call.
#pragma once

#include <gantry/platform/host/builtins.hpp>

#include <cstdint>
#include <cstring>
#include <type_traits>

namespace gantry::detail::host {

inline constexpr std::uint64_t all_lanes = ~std::uint64_t{0};
inline constexpr std::uint64_t active_lanes = 0;  ///< No valid mask is empty.

struct warp_exchange {
  std::uint64_t value;    ///< The source lane's.
  std::uint64_t nonzero;  ///< A bit for each lane that offered a value other than 0.
};

warp_exchange warp_barrier(std::uint64_t lanes, std::uint64_t value, int source_lane, source_line line);
int lane();

/// `pick` maps this lane's index within its group of `width` to the index that it reads; outside, it reads itself.
template <class T, class Pick>
T shuffle(std::uint64_t lanes, T value, int width, source_line line, Pick pick) {
  const int own = lane(), index = own % width, picked = pick(index);
  const int source = picked >= 0 && picked < width ? own - index + picked : own;
  std::uint64_t words[(sizeof(T) + 7) / 8]{};
  std::memcpy(words, &value, sizeof(T));
  for (std::uint64_t& word : words) word = warp_barrier(lanes, word, source, line).value;
  std::memcpy(static_cast<void*>(&value), words, sizeof(T));
  return value;
}

inline unsigned long long ballot(std::uint64_t lanes, bool vote, source_line line) {
  return warp_barrier(lanes, vote ? 1 : 0, lane(), line).nonzero;
}

[[noreturn]] void report_lost_lanes(source_line line);

/// A mask on its way into an integer, which may be too narrow for it.
struct watched_mask {
  unsigned long long lanes;
  source_line line;

  template <class T, class = std::enable_if_t<std::is_arithmetic_v<T>>>
  operator T() const {
    if (sizeof(T) == 4 && lanes >> 32 != 0) report_lost_lanes(line);
    return static_cast<T>(lanes);
  }
};

template <class Mask, bool IsChecked = is_checked>
auto watch_narrowing(Mask lanes, GANTRY_CALLER) {
  if constexpr (IsChecked) {
    return watched_mask{lanes, line};
  } else {
    return lanes;
  }
}

}  // namespace gantry::detail::host

inline void __syncwarp(std::uint64_t lanes = gantry::detail::host::all_lanes, GANTRY_CALLER) {
  gantry::detail::host::ballot(lanes, false, line);
}

#define GANTRY_DEFINE_VOTE(name, Result, result)                                 \
  inline Result name##_sync(std::uint64_t lanes, int predicate, GANTRY_CALLER) { \
    using gantry::detail::host::ballot;                                          \
    return result;                                                               \
  }                                                                              \
  inline Result name(int predicate, GANTRY_CALLER) {                             \
    return name##_sync(gantry::detail::host::active_lanes, predicate, line);     \
  }

GANTRY_DEFINE_VOTE(__ballot, unsigned long long, ballot(lanes, predicate != 0, line))
GANTRY_DEFINE_VOTE(__any, int, ballot(lanes, predicate != 0, line) != 0)
GANTRY_DEFINE_VOTE(__all, int, ballot(lanes, predicate == 0, line) == 0)

#undef GANTRY_DEFINE_VOTE

inline unsigned long long __activemask(GANTRY_CALLER) { return __ballot(1, line); }

#define GANTRY_DEFINE_SHUFFLE(name, source)                                                       \
  template <class T>                                                                              \
  T name##_sync(std::uint64_t lanes, T value, int operand, int width = warpSize, GANTRY_CALLER) { \
    const auto pick = [=]([[maybe_unused]] int own) { return source; };                           \
    return gantry::detail::host::shuffle(lanes, value, width, line, pick);                        \
  }                                                                                               \
  template <class T>                                                                              \
  T name(T value, int operand, int width = warpSize, GANTRY_CALLER) {                             \
    return name##_sync(gantry::detail::host::active_lanes, value, operand, width, line);          \
  }

GANTRY_DEFINE_SHUFFLE(__shfl, (operand & (width - 1)))
GANTRY_DEFINE_SHUFFLE(__shfl_up, own - operand)
GANTRY_DEFINE_SHUFFLE(__shfl_down, own + operand)
GANTRY_DEFINE_SHUFFLE(__shfl_xor, own ^ operand)

#undef GANTRY_DEFINE_SHUFFLE
