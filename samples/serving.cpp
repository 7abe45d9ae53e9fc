// Short requests beside a batch job. A priority or a partition decides how long a request queues for the device, and
// the sync policy whether waiting for it costs a CPU core or a slower wake-up.
#include <gantry/dnn.hpp>
#include <gantry/launch.hpp>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <ctime>
#include <iostream>

namespace {

using gantry::data_type;

constexpr std::int64_t classes = 1024;

/// A softmax over rows in which one score stands out.
class classifier {
 public:
  explicit classifier(std::int64_t rows)
      : layout_(data_type::f32, {rows, classes}),
        plan_({.axis = -1}, layout_, layout_),
        scores_(scores_of(rows)),
        chances_(rows * classes) {}

  void enqueue(const gantry::context& on) const { plan_.run(on, scores_.data(), chances_.data()); }

  [[nodiscard]] bool is_right() const { return std::abs(chances_.to_host().back() - 0.5) < 1e-4; }

 private:
  static std::vector<float> scores_of(std::int64_t rows) {
    std::vector<float> scores(rows * classes);
    for (std::int64_t row = 1; row <= rows; ++row) scores[row * classes - 1] = std::log(classes - 1.0f);
    return scores;
  }

  gantry::tensor_layout layout_;
  gantry::dnn::softmax_plan plan_;
  gantry::buffer<float> scores_, chances_;
};

/// Prints the latency of a request that arrives just after the batch job has started.
void serve(const char* name, const classifier& batch_job, gantry::stream_ref batches, const classifier& request,
           const gantry::context& requests) {
  const int count = gantry::capabilities().is_emulated ? 3 : 500;
  for (const gantry::sync_policy policy : {gantry::sync_policy::spin, gantry::sync_policy::blocking}) {
    const gantry::scoped_sync_policy waits(requests.stream(), policy);
    std::vector<double> latencies(count);
    std::clock_t cpu_time = 0;
    for (double& latency : latencies) {
      batch_job.enqueue(batches);
      const auto start = std::chrono::steady_clock::now();
      cpu_time -= std::clock();
      request.enqueue(requests);
      requests.stream().wait();
      cpu_time += std::clock();
      latency = std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count();
      batches.wait();
    }
    std::ranges::sort(latencies);
    std::cout << name << (policy == gantry::sync_policy::spin ? ", spin:" : ", blocking:") << " p50 "
              << latencies[count / 2] << " us, p99 " << latencies[count * 99 / 100] << " us, CPU "
              << 1e6 * static_cast<double>(cpu_time) / CLOCKS_PER_SEC / count << " us a request\n";
  }
}

}  // namespace

int main() try {
  const gantry::device_capabilities& device = gantry::capabilities();
  const classifier batch_job(device.is_emulated ? 64 : 1 << 18), request(8);
  const gantry::stream batches, requests;
  serve("equal", batch_job, batches, request, requests);

  // Where a launch cannot have a priority, its stream still can.
  const gantry::stream urgent(device.has_launch_priority ? gantry::priority(0) : gantry::priority::highest());
  serve("priority", batch_job, batches, request, {urgent, gantry::config(gantry::priority::highest())});

  // A priority must still wait for a block of the job to end. A partition has room of its own.
  const auto [small, rest] = gantry::split_device(1);
  const gantry::stream reserved(small), remaining(rest);
  std::cout << small.report();
  serve("partition", batch_job, remaining, request, reserved);
  return batch_job.is_right() && request.is_right() ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
