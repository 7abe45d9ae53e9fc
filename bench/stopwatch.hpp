#pragma once

#include <gantry/launch.hpp>

#include <functional>
#include <optional>
#include <vector>

#include "bench/contest.hpp"

namespace gantry::bench {

/// Something that puts work on the stopwatch's stream.
using work = std::function<void()>;

double median(std::vector<double> values);

/// The stream that every row runs on, and the device's clock.
class stopwatch {
 public:
  stopwatch();

  [[nodiscard]] stream_ref stream() const { return stream_; }

  /// The device's time for the work, with none of its data in L2.
  double cold_seconds(const work& enqueue);

  /// The same, for later.
  trial cold(const work& enqueue) {
    return [this, enqueue] { return cold_seconds(enqueue); };
  }

  /// Of a large device-to-device copy, counting what is read and what is written. Measured once.
  double copy_bytes_per_second();

 private:
  gantry::stream stream_;
  event start_, stop_;
  buffer<std::byte> evictor_;
  std::optional<double> copy_rate_;
};

}  // namespace gantry::bench
