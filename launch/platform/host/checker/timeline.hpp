// Which launches, copies and stretches of the host's code come before which. All host threads count as one.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>

#include "platform/host/execution/kernel_call.hpp"
#include "platform/host/observer.hpp"

namespace gantry::detail::host {

struct operation {
  const char* what;  ///< Such as "a copy". A launch has its kernel instead.
  const void* kernel = nullptr;
  launch_shape shape{};
  std::uint64_t first = 0, end = 0;  ///< These bound its serials, of which it has one for each block.
  std::size_t chain = 0;
};

/// Tells whether an access belongs to an operation that a clock includes.
class known_past {
 public:
  known_past() = default;
  explicit known_past(vector_clock clock);

  /// It includes every serial below this.
  [[nodiscard]] std::uint64_t floor() const { return floor_; }

  bool includes(std::uint64_t serial) {
    if (serial < floor_) return true;
    return serial - latest_first_ < latest_count_ ? includes_latest_ : look_for(serial);
  }

 private:
  bool look_for(std::uint64_t serial);

  vector_clock clock_;
  std::uint64_t floor_ = 0;
  std::uint64_t latest_first_ = 0, latest_count_ = 0;  ///< Of the operation that was last asked about.
  bool includes_latest_ = false;
};

namespace timeline {

/// Numbers the operation, and adds it to `past`.
operation start(operation added, history& past);

/// An operation is forgotten once all work has ended, and the host has waited for it.
std::optional<operation> find(std::uint64_t serial);

/// Whether `clock` includes every operation so far.
bool is_all_in(const vector_clock& clock);
vector_clock everything();

std::shared_ptr<history> submit();
void retire();

vector_clock host_clock();
void tell_host(const vector_clock& known);

/// The serial of the host's present stretch of code, which ends when it next submits work.
std::uint64_t host_serial();

/// Work that runs at the same time can meet through a fence and a flag. One side publishes, and the other acquires all
/// that has been published.
void publish(const vector_clock& clock);
vector_clock published();

/// Waits a moment for the work that has been submitted.
void let_work_end();

/// While it is false, the host has waited for everything, and cannot race.
inline constinit std::atomic<bool> is_busy = false;

/// It grows whenever the host's clock or serial changes.
inline constinit std::atomic<std::uint64_t> host_version = 1;

}  // namespace timeline
}  // namespace gantry::detail::host
