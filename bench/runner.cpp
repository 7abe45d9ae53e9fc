#include "bench/runner.hpp"

#include <algorithm>

namespace gantry::bench {
namespace {

double percentile_99(std::vector<double> values) {
  std::ranges::sort(values);
  return values[(values.size() * 99 + 99) / 100 - 1];
}

}  // namespace

void runner::run(benchmark::State& state, const bench_case& spec) try {
  if (built_for_ != &spec || !built_) {
    built_.reset();  // First, so that two rows' memory is never needed at once.
    built_ = spec.make(spec, clock_);
    built_for_ = &spec;
  }
  measure(state, *built_);
  if (state.counters.contains("vs_peer")) ratios_[spec.name] = state.counters["vs_peer"];
} catch (const std::exception& failure) {
  const auto* ours = dynamic_cast<const error*>(&failure);
  const bool is_skip = ours != nullptr && (ours->code() == errc::out_of_memory || ours->code() == errc::unsupported);
  has_failed_ |= !is_skip;
  state.SkipWithError(((is_skip ? "skipped: " : "") + std::string(failure.what())).c_str());
}

void runner::measure(benchmark::State& state, const row& timed) {
  const double copy_rate = timed.bytes > 0 ? clock_.copy_bytes_per_second() : 0;

  std::vector<trial> contenders{timed.ours};
  for (const row::rival& rival : timed.rivals) contenders.push_back(rival.run);
  contest rounds(contenders);
  while (state.KeepRunningBatch(timed.operations_per_trial)) state.SetIterationTime(rounds.play_round());
  rounds.play_the_least();

  const double seconds = median(rounds.times(0));
  state.counters.insert(timed.counters.begin(), timed.counters.end());
  state.counters["rounds"] = static_cast<double>(rounds.times(0).size());
  if (timed.flops > 0) state.counters["TFLOP/s"] = timed.flops / seconds / 1e12;
  if (timed.bytes > 0) {
    state.counters["GB/s"] = timed.bytes / seconds / 1e9;
    state.counters["of_copy"] = timed.bytes / seconds / copy_rate;
  }
  for (std::size_t i = 0; i < timed.rivals.size(); ++i)
    state.counters[timed.rivals[i].counter] = rounds.over_the_first(i + 1);
  if (timed.reports_tail) {
    state.counters["p99_us"] = 1e6 * percentile_99(rounds.times(0));
    state.counters["p99_off_us"] = 1e6 * percentile_99(rounds.times(1));
  }
  state.SetLabel((capabilities().is_emulated ? "a CPU's time, not a GPU's; " : "") + timed.label);
}

}  // namespace gantry::bench
