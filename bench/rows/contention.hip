// The attributes that matter when something else wants the device, or the host's CPU.
#include <algorithm>
#include <chrono>
#include <ctime>
#include <thread>

#include "bench/rows/attributes.hpp"

namespace gantry::bench {
namespace {

__global__ void keep_busy(long long cycles, unsigned* finished) {
  for (const long long start = clock64(); clock64() - start < cycles;) {
  }
  if (threadIdx.x == 0) atomicAdd(finished, 1u);
}

__global__ void write_far(volatile int* far, int rounds) {
  for (int round = 1; round <= rounds; ++round) far[this_grid().thread_rank()] = round;
}

__global__ void count_with_fences(volatile unsigned* count, int fences) {
  for (int i = 0; i < fences; ++i) {
    *count = *count + 1;
    __threadfence();
  }
}

/// Two streams, a counter, and the rate of the device's clock.
struct stage {
  stream foreground, background;
  buffer<unsigned> count{std::vector{0u}};
  const config one_thread{grid(1), block(1)};
  double cycles_per_second = 1;

  stage() {
    constexpr long long cycles = 20'000'000;
    const auto spin = [&] { launch(foreground, one_thread, keep_busy, cycles, count.data()); };
    spin();
    cycles_per_second = cycles / (time_milliseconds(foreground, spin) / 1e3);
  }

  [[nodiscard]] long long cycles_in(double seconds) const {
    return static_cast<long long>(seconds * cycles_per_second);
  }

  /// Runs it once, and checks by how much the counter went up.
  [[nodiscard]] trial checked(std::int64_t counted, trial run) const {
    count.copy_from(std::vector{0u});
    run();
    require_right(count.to_host()[0] == counted, "not all of the work ran");
    return run;
  }
};

}  // namespace

row make_priority_row(stopwatch& /*clock*/) {
  skip_unless(capabilities().has_launch_priority, "priority on a launch");
  const auto on = std::make_shared<stage>();
  const auto urgent_stream = std::make_shared<stream>(priority::highest());
  const config full_block(block(capabilities().is_emulated ? 1 : 256));
  const std::int64_t job_blocks = (capabilities().is_emulated ? 1 : 400) * max_cooperative_grid(full_block, keep_busy);

  const auto latency = [&](stream_ref stream, std::optional<priority> level) {
    return on->checked(job_blocks + 32, [=, keep = urgent_stream] {
      launch(on->background, full_block.with(grid(job_blocks)), keep_busy, on->cycles_in(10e-6), on->count.data());
      for (double waited = 0; waited < 100e-6;) waited += wall_seconds(std::this_thread::yield);  // Until the job runs.
      const double seconds = wall_seconds(
          [&] { launch(stream, full_block.with(grid(32), level), keep_busy, 0, on->count.data()).wait(); });
      on->background.wait();
      return seconds;
    });
  };
  return {.ours = latency(on->foreground, priority::highest()),
          .rivals = {{"gain", latency(on->foreground, {})}, {"vs_priority_stream", latency(*urgent_stream, {})}},
          .reports_tail = true,
          .label = "launch to completion of 32 blocks beside a 4 ms job, against equal priority"};
}

row make_partition_row(stopwatch& /*clock*/) {
  const auto on = std::make_shared<stage>();
  const bool is_emulated = capabilities().is_emulated;
  const auto [small, rest] = split_device(is_emulated ? 1 : 8);
  const auto streams =
      std::make_shared<std::array<stream, 3>>(std::array{stream(small), stream(rest), stream(priority::highest())});
  const auto& [reserved, remaining, urgent] = *streams;
  const config full_block(block(is_emulated ? 1 : 256));
  const std::int64_t resident = max_cooperative_grid(full_block, keep_busy);

  const auto latency = [&](stream_ref job, stream_ref request) {
    return on->checked(2 * resident + 32, [=, keep = streams] {
      launch(job, full_block.with(grid(2 * resident)), keep_busy, on->cycles_in(is_emulated ? 0 : 2e-3),
             on->count.data());
      for (double waited = 0; waited < 100e-6;) waited += wall_seconds(std::this_thread::yield);  // Until the job runs.
      const double seconds =
          wall_seconds([&] { launch(request, full_block.with(grid(32)), keep_busy, 0, on->count.data()).wait(); });
      job.wait();
      return seconds;
    });
  };
  // It has many waves, so that the last one, which is not full, does not count as a loss.
  const auto job_alone = [&](stream_ref job) -> trial {
    return [=] {
      const config many(grid((is_emulated ? 1 : 100) * resident));
      return time_milliseconds(
          job, [&] { launch(job, full_block.with(many), keep_busy, on->cycles_in(10e-6), on->count.data()); });
    };
  };
  return {.ours = latency(remaining, reserved),
          .rivals = {{"gain", latency(on->background, urgent)}},
          .reports_tail = true,
          .counters = {{"job_slowdown", median_ratio(job_alone(remaining), job_alone(on->background))}},
          .label = "launch to completion of 32 blocks beside blocks of 2 ms, against the highest priority"};
}

row make_sync_policy_row(stopwatch& /*clock*/) {
  skip_unless(capabilities().has_sync_policy, "sync policy");
  const auto on = std::make_shared<stage>();
  const auto start = [on](double seconds, sync_policy policy) {
    return launch(on->foreground, on->one_thread.with(policy), keep_busy, on->cycles_in(seconds), on->count.data());
  };
  const auto cpu_time = [&](const std::function<void(double)>& run_and_wait) {
    return on->checked(1, [=] {
      const std::clock_t before = std::clock();
      run_and_wait(capabilities().is_emulated ? 2e-3 : 100e-3);
      return std::max(1e-3, static_cast<double>(std::clock() - before) / CLOCKS_PER_SEC);
    });
  };
  const auto poll = [=](double seconds) {
    start(seconds, sync_policy::automatic);
    while (!on->foreground.is_idle()) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  };

  std::vector<double> added(101);
  for (double& seconds : added) {
    seconds = wall_seconds([&] { start(50e-6, sync_policy::blocking).wait(); }) -
              wall_seconds([&] { start(50e-6, sync_policy::automatic).wait(); });
  }
  return {.ours = cpu_time([=](double seconds) { start(seconds, sync_policy::blocking).wait(); }),
          .rivals = {{"gain", cpu_time([=](double seconds) { start(seconds, sync_policy::automatic).wait(); })},
                     {"vs_polling", cpu_time(poll)}},
          .counters = {{"added_latency_us", 1e6 * median(added)}},
          .label = "process CPU time over a 100 ms blocking wait, floored at 1 ms, against automatic"};
}

row make_mem_sync_domain_row(stopwatch& /*clock*/) {
  skip_unless(capabilities().mem_sync_domains > 1, "memory-sync domains");
  constexpr int fences = 500, writing_blocks = 32, writing_threads = 256;
  const auto on = std::make_shared<stage>();
  int* pinned = nullptr;
  check(hipHostMalloc(&pinned, sizeof(int) * writing_blocks * writing_threads), "pinning host memory");
  const std::shared_ptr<int> far(pinned, [](int* memory) { static_cast<void>(hipHostFree(memory)); });

  const auto fences_beside = [&](std::optional<mem_sync_domain> writer) {
    return on->checked(fences, [=] {
      const int rounds = capabilities().is_emulated ? 1 : 8000;  // Enough to outlast the fences.
      if (writer)
        launch(on->background, {grid(writing_blocks), block(writing_threads), writer}, write_far, far.get(), rounds);
      const float time = time_milliseconds(
          on->foreground, [&] { launch(on->foreground, on->one_thread, count_with_fences, on->count.data(), fences); });
      on->background.wait();
      return time / 1e3;
    });
  };
  return {.ours = fences_beside(mem_sync_domain::remote),
          .rivals = {{"gain", fences_beside(mem_sync_domain::standard)}, {"vs_alone", fences_beside({})}},
          .label = "500 fences beside writes to pinned host memory in the remote domain, against the same domain"};
}

}  // namespace gantry::bench
