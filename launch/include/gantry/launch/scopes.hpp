/// \file
/// Scopes that change the state behind the attributes, and put it back.
///
/// They nest, and scopes of different threads may overlap and end in any order: when the last one ends, the state is
/// what it was before the first. Where a device lacks a setting, its scope does nothing. No destructor throws.
#pragma once

#include <gantry/launch/config.hpp>
#include <gantry/launch/report.hpp>
#include <gantry/launch/stream.hpp>

#include <array>
#include <cstdint>
#include <optional>

namespace gantry {

namespace detail {

/// One attribute of one stream, overridden. Of those that are alive, the latest counts.
class stream_override {
 public:
  stream_override(stream_ref stream, const hipLaunchAttribute& attribute);
  stream_override(const stream_override&) = delete;
  stream_override& operator=(const stream_override&) = delete;
  ~stream_override();

  /// For a stream that is about to be destroyed. Its overrides then restore nothing, since the runtime may give its
  /// handle to another stream.
  static void forget(hipStream_t stream) noexcept;

 private:
  [[nodiscard]] const stream_override* latest_alike() const;

  hipStream_t stream_;
  int device_;
  bool is_stream_alive_ = true;
  hipLaunchAttribute wanted_, original_;
  stream_override* older_ = nullptr;  // All that are alive form a list, so that none allocates.
};

}  // namespace detail

/// Sets how waits for a stream spend the host thread's time.
class scoped_sync_policy {
 public:
  scoped_sync_policy(stream_ref stream, sync_policy policy);

 private:
  std::optional<detail::stream_override> override_;
};

/// Gives a stream attributes that every kernel on it inherits, other libraries' too.
class scoped_stream_defaults {
 public:
  /// Any of priority, access_window, mem_sync_domain, mem_sync_domain_map, sync_policy and strict.
  scoped_stream_defaults(stream_ref stream, const config& hints);

  /// What became of each.
  [[nodiscard]] launch_report report() const;

 private:
  config hints_;
  int device_;
  std::array<std::optional<detail::stream_override>, 5> overrides_;
};

/// Sets aside part of the current device's L2 for data that an access window marks as persisting.
///
/// The share is the device's, so overlapping reservations add up, to its limit. The last to end returns the old share,
/// and makes every persisting line normal again.
class scoped_l2_reservation {
 public:
  explicit scoped_l2_reservation(std::int64_t bytes);

  /// As much as the window wants to persist.
  explicit scoped_l2_reservation(const access_window& window);

  scoped_l2_reservation(const scoped_l2_reservation&) = delete;
  scoped_l2_reservation& operator=(const scoped_l2_reservation&) = delete;
  ~scoped_l2_reservation();

  /// What was asked for, or the device's limit if that is less; 0 where it has no such share.
  [[nodiscard]] std::int64_t bytes() const noexcept { return bytes_; }

  /// The window, with its hit ratio lowered to what fits. More would make persisting lines evict one another.
  [[nodiscard]] access_window fit(access_window window) const noexcept;

 private:
  int device_;
  std::int64_t bytes_;
};

}  // namespace gantry
