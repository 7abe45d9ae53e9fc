/// \file
/// Divides a device's multiprocessors, so that work on one part never waits for room that the other part's work holds.
#pragma once

#include <gantry/launch/device.hpp>
#include <gantry/launch/report.hpp>

#include <utility>

namespace gantry {

namespace detail {
struct partition_record;
}

/// Some of one device's multiprocessors. A gantry::stream that is made from it runs only there. Memory and L2 are
/// still shared. It is a plain value, and its streams and graphs may outlive it.
class partition {
 public:
  [[nodiscard]] int multiprocessor_count() const noexcept { return capabilities().multiprocessors; }
  [[nodiscard]] int device() const noexcept { return capabilities().ordinal; }

  /// The device's capabilities, with this part's multiprocessors and its largest cluster.
  [[nodiscard]] const device_capabilities& capabilities() const noexcept;

  /// What became of the request to split_device.
  [[nodiscard]] launch_report report() const;

 private:
  friend std::pair<partition, partition> split_device(std::int64_t multiprocessors);
  friend class scoped_partition;
  friend class stream;

  partition(const detail::partition_record& record, std::int64_t requested) noexcept
      : record_(&record), requested_(requested) {}

  const detail::partition_record* record_;
  std::int64_t requested_;
};

/// Returns at least that many of the current device's multiprocessors, rounded up as the card needs, and the rest.
/// Splits of the same size give the same parts, and those of different sizes overlap.
[[nodiscard]] std::pair<partition, partition> split_device(std::int64_t multiprocessors);

/// Makes a partition's device this thread's current one. While it lives, `capabilities()`, the occupancy functions and
/// new plans see only that part of the device. It does not move any work: a launch runs where its stream does.
class scoped_partition {
 public:
  explicit scoped_partition(const partition& part);

  /// For a stream that has no partition, they see its whole device.
  explicit scoped_partition(stream_ref stream);

  scoped_partition(const scoped_partition&) = delete;
  scoped_partition& operator=(const scoped_partition&) = delete;
  ~scoped_partition();

 private:
  scoped_device on_device_;
  const detail::partition_record* previous_;
};

}  // namespace gantry
