// What the wrapper costs the host, against the raw call with the same attributes.
#include <gantry/dnn/matmul.hpp>

#include <algorithm>
#include <chrono>

#include "bench/cases.hpp"
#include "platform/attributes.hpp"

namespace gantry::bench {
namespace {

constexpr int batch = 256, counting_blocks = 2, counting_threads = 32;

__global__ void count_launches(unsigned* count, unsigned step) {
  if (this_grid().thread_rank() == 0) *count += step;
}

template <class Enqueue>
trial host_time_of_batch(stream_ref stream, Enqueue enqueue) {
  return [stream, enqueue = std::move(enqueue)]() mutable {
    stream.wait();
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < batch; ++i) enqueue();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  };
}

/// Built once, and only those that the device takes, since AMD's runtime would fail the launch.
std::vector<hipLaunchAttribute> raw_attributes(const device_capabilities& device, const buffer<unsigned>& window) {
  using namespace detail::platform;
  std::vector<hipLaunchAttribute> attributes;
  if (device.has_clusters()) attributes.push_back(cluster_attribute(dim3(counting_blocks)));
  if (device.has_cluster_scheduling)
    attributes.push_back(cluster_scheduling_attribute(int(cluster_scheduling::spread)));
  if (device.has_launch_priority) attributes.push_back(priority_attribute(device.highest_priority));
  if (device.mem_sync_domains > 1) attributes.push_back(domain_attribute(int(mem_sync_domain::remote)));
  if (device.max_window_bytes > 0) {
    attributes.push_back(window_attribute(window.data(), window.size_bytes(), 1, hipAccessPropertyPersisting,
                                          hipAccessPropertyStreaming));
  }
  return attributes;
}

/// A one-line call builds its layouts and finds its plan in the cache. Its peer only runs that plan.
row make_one_line_row(stream_ref stream) {
  static constexpr std::int64_t side = 16;
  const auto ones = std::make_shared<buffer<bf16>>(std::vector<bf16>(side * side, bf16(1)));
  const auto sums = std::make_shared<buffer<bf16>>(std::vector<bf16>(side * side));
  const tensor_layout square(data_type::bf16, {side, side});

  row made{.operations_per_trial = batch};
  made.label = "host time an enqueue; peer: the same matmul's plan";
  made.ours = host_time_of_batch(stream, [=] {
    dnn::matmul(stream, {}, {ones->data(), {side, side}}, {ones->data(), {side, side}}, {sums->data(), {side, side}});
  });
  made.rivals.push_back(
      {"vs_peer", host_time_of_batch(stream, [=, plan = dnn::matmul_plan({}, square, square, square)] {
         plan.run(stream, ones->data(), ones->data(), sums->data());
       })});

  made.ours();
  if (!std::ranges::all_of(sums->to_host(), [](bf16 sum) { return float(sum) == side; }))
    throw std::runtime_error("wrong result: a sum of ones is not their count");
  return made;
}

}  // namespace

row make_launch_row(const bench_case& spec, stopwatch& clock) {
  const stream_ref stream = clock.stream();
  if (spec.variant == "one_line") return make_one_line_row(stream);
  const auto memory = std::make_shared<buffer<unsigned>>(std::vector<unsigned>(1024));
  unsigned* count = memory->data();
  const config options(grid(counting_blocks), block(counting_threads),
                       cluster(capabilities().has_clusters() ? counting_blocks : 1), cluster_scheduling::spread,
                       priority::highest(), mem_sync_domain::remote, access_window(memory->span()));

  row made{.operations_per_trial = batch};
  if (spec.variant == "prepared") {
    made.ours = host_time_of_batch(stream, [=, step = prepare(options, count_launches)] { step(stream, count, 1); });
  } else {
    made.ours = host_time_of_batch(stream, [=] { launch(stream, options, count_launches, count, 1); });
  }

  auto attributes = raw_attributes(capabilities(), *memory);
  made.label = "host time an enqueue; peer: the raw call with " + std::to_string(attributes.size()) + " attributes";
  made.rivals.push_back({"vs_peer", host_time_of_batch(stream, [memory, stream, count, attributes]() mutable {
                           const hipLaunchConfig_t raw{
                               dim3(counting_blocks), dim3(counting_threads), 0,
                               stream.get(),          attributes.data(),      static_cast<unsigned>(attributes.size())};
                           unsigned step = 1;
                           void* arguments[] = {static_cast<void*>(&count), &step};
                           check(hipLaunchKernelExC(&raw, reinterpret_cast<const void*>(count_launches), arguments),
                                 "the raw call");
                         })});

  made.ours();
  made.rivals[0].run();
  if (memory->to_host()[0] != 2 * batch) throw std::runtime_error("wrong result: not every launch ran once");
  return made;
}

}  // namespace gantry::bench
