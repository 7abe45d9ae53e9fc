#include "bench/stopwatch.hpp"

#include <algorithm>

#include "bench/random_array.hpp"
#include "platform/attributes.hpp"

namespace gantry::bench {
namespace {

void copy_half_over_half(buffer_view<std::byte> memory, stream_ref stream) {
  const std::size_t half = memory.size() / 2;
  check(hipMemcpyAsync(memory.data() + half, memory.data(), half, hipMemcpyDeviceToDevice, stream.get()), "copying");
}

}  // namespace

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

stopwatch::stopwatch() : evictor_(capabilities().is_emulated ? 0 : 4 * capabilities().l2_bytes) {}

// A copy leaves L2 partly dirty, as a streaming kernel would. After a flush by writes alone, the timed work would pay
// for more write-backs than it causes; after reads alone, for fewer. The copy also keeps the device busy while the
// host enqueues, which keeps the launch's latency out of the time.
double stopwatch::cold_seconds(const work& enqueue) {
  check(detail::platform::reset_persisting_l2(), "resetting the persisting lines of L2");
  copy_half_over_half(evictor_, stream_);
  start_.record(stream_);
  enqueue();
  stop_.record(stream_);
  return elapsed_milliseconds(start_, stop_) / 1e3;
}

double stopwatch::copy_bytes_per_second() {
  if (!copy_rate_) {
    const random_array memory(stream_, data_type::f32, capabilities().is_emulated ? 1 << 22 : 1 << 29, 0);
    std::vector<double> times(31);
    for (double& time : times) time = cold_seconds([&] { copy_half_over_half(memory.bytes(), stream_); });
    copy_rate_ = static_cast<double>(memory.bytes().size()) / median(times);
  }
  return *copy_rate_;
}

}  // namespace gantry::bench
