#include "bench/runner.hpp"

#include <algorithm>

namespace gantry::bench {
namespace {

constexpr std::size_t least_rounds = 30;

}  // namespace

void runner::run(benchmark::State& state, const bench_case& spec) try {
  if (built_for_ != &spec || !built_) {
    built_.reset();  // First, so that two rows' memory is never needed at once.
    built_ = spec.make(spec, clock_);
    built_for_ = &spec;
  }
  measure(state, *built_);
} catch (const std::exception& failure) {
  const auto* ours = dynamic_cast<const error*>(&failure);
  const bool is_skip = ours != nullptr && (ours->code() == errc::out_of_memory || ours->code() == errc::unsupported);
  has_failed_ |= !is_skip;
  state.SkipWithError(((is_skip ? "skipped: " : "") + std::string(failure.what())).c_str());
}

void runner::measure(benchmark::State& state, const row& timed) {
  const double copy_rate = timed.bytes > 0 ? clock_.copy_bytes_per_second() : 0;

  // In a round everyone runs once. Who goes first rotates, so that nobody always inherits another's heat.
  const std::size_t contenders = 1 + timed.rivals.size();
  std::vector<std::vector<double>> times(contenders);
  const auto play_round = [&] {
    for (std::size_t turn = 0, first = times[0].size(); turn < contenders; ++turn) {
      const std::size_t who = (first + turn) % contenders;
      times[who].push_back(who == 0 ? timed.ours() : timed.rivals[who - 1].run());
    }
    return times[0].back();
  };
  while (state.KeepRunningBatch(timed.operations_per_trial)) state.SetIterationTime(play_round());
  while (times[0].size() < least_rounds) play_round();

  const double seconds = median(times[0]);
  state.counters.insert(timed.counters.begin(), timed.counters.end());
  state.counters["rounds"] = static_cast<double>(times[0].size());
  if (timed.flops > 0) state.counters["TFLOP/s"] = timed.flops / seconds / 1e12;
  if (timed.bytes > 0) {
    state.counters["GB/s"] = timed.bytes / seconds / 1e9;
    state.counters["of_copy"] = timed.bytes / seconds / copy_rate;
  }
  for (std::size_t who = 1; who < contenders; ++who) {
    std::vector<double> ratios(times[0].size());
    std::ranges::transform(times[who], times[0], ratios.begin(), std::divides());
    state.counters[timed.rivals[who - 1].counter] = median(ratios);
  }
  state.SetLabel((capabilities().is_emulated ? "a CPU's time, not a GPU's; " : "") + timed.label);
}

}  // namespace gantry::bench
