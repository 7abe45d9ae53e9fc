#include "bench/kernel_row.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "kernels/core/types.hpp"
#include "launch/core/message.hpp"

namespace gantry::bench {
namespace {

/// Codes of all ones, in a type where that is a NaN.
std::int64_t poison_in(const host_array& output) {
  if (!std::isnan(host_array{output.type, std::vector(8, std::byte{0xFF})}[0])) return 0;
  const auto bytes = std::max(bits_of(output.type) / 8, 1);
  const std::byte* const first = output.bytes.data();
  const std::byte* const end = first + output.bytes.size();
  std::int64_t count = 0;
  for (const std::byte* at = first; (at = std::find(at, end, std::byte{0xFF})) != end;) {
    const std::int64_t index = (at - first) / bytes;
    count += std::isnan(output[index]) ? 1 : 0;
    at = first + (index + 1) * bytes;
  }
  return count;
}

void restore_output(const operation& task, stream_ref stream) {
  if (!task.first_output) return;
  check(hipMemcpyAsync(task.output.data(), task.first_output->data(), task.output.bytes().size(),
                       hipMemcpyDeviceToDevice, stream.get()),
        "restoring the output");
}

/// It keeps the operation's arrays alive.
trial cold_trial(const work& enqueue, const operation& task, stopwatch& clock) {
  const operation arrays{.output = task.output, .held = task.held, .first_output = task.first_output};
  return [=, &clock] {
    restore_output(arrays, clock.stream());
    return clock.cold_seconds(enqueue);
  };
}

/// The root mean square of the samples' errors, over that of their scales. NaN where any output at all is unwritten.
double error_of(const work& enqueue, const operation& task, stream_ref stream) {
  check(hipMemsetAsync(task.output.data(), 0xFF, task.output.bytes().size(), stream.get()), "poisoning the output");
  restore_output(task, stream);
  enqueue();
  const host_array output = task.output.to_host();
  if (poison_in(output) != task.unwritten) return std::numeric_limits<double>::quiet_NaN();

  const double smallest_normal = output.type == data_type::f16 ? 0x1p-14 : 0x1p-126;
  double errors = 0, scales = 0;
  for (const auto& [index, value, scale] : task.expected) {
    errors += std::pow(output[index] - value, 2);
    scales += std::pow(std::max({scale, std::abs(value), smallest_normal}), 2);
  }
  return std::sqrt(errors / scales);
}

/// One rounding to the output's type, and a random walk of roundings in the type of the sums.
double allowed_error(const operation& task) {
  const data_type type = task.output.type();
  if (task.terms == 0 || detail::is_integer(type)) return 0;
  const double of_sums = type == data_type::f64 ? 0x1p-53 : 0x1p-24;
  const double rounding = type == data_type::bf16 ? 0x1p-8 : type == data_type::f16 ? 0x1p-11 : of_sums;
  return rounding + of_sums * (16 + std::sqrt(static_cast<double>(task.terms)));
}

}  // namespace

work as_graph(stream_ref stream, const work& enqueue) {
  enqueue();
  return [stream, enqueue, captured = std::make_shared<graph>(capture(stream, enqueue))] { captured->launch(stream); };
}

// Two rounds thin the field first, since some candidates are far slower than the best.
peer fastest(const operation& task, stopwatch& clock) {
  std::vector<const peer*> finalists;
  std::vector<trial> trials;
  std::vector<double> best_times;
  for (const peer& each : task.peers.candidates) {
    const trial cold = cold_trial(each.run, task, clock);
    best_times.push_back(std::min(cold(), cold()));
  }
  for (std::size_t i = 0; i < best_times.size(); ++i) {
    if (best_times[i] > 2 * std::ranges::min(best_times)) continue;
    finalists.push_back(&task.peers.candidates[i]);
    trials.push_back(cold_trial(finalists.back()->run, task, clock));
  }
  if (finalists.size() == 1) return *finalists[0];
  contest rounds(trials);
  rounds.play_the_least();
  std::size_t best = 0;
  for (std::size_t i = 1; i < finalists.size(); ++i) {
    if (median(rounds.times(i)) < median(rounds.times(best))) best = i;
  }
  return *finalists[best];
}

row make_kernel_row(const operation& task, stopwatch& clock) {
  row made{.ours = cold_trial(task.ours, task, clock), .label = capabilities().is_emulated ? "" : "cold L2; "};

  const double error = made.counters["error"] = error_of(task.ours, task, clock.stream());
  if (std::isnan(error) || error > allowed_error(task)) {
    throw std::runtime_error(
        detail::concatenate("wrong result: the error is ", error, ", and may be ", allowed_error(task)));
  }
  if (task.peers.candidates.empty()) {
    made.label += "no peer: " + task.peers.why_none;
    return made;
  }

  const peer best = fastest(task, clock);
  const double peer_error = error_of(best.run, task, clock.stream());
  if (std::isnan(peer_error)) throw std::runtime_error("the peer, " + best.name + ", left outputs unwritten");
  if (bits_of(task.output.type()) == 16 && error > 2 * peer_error) {
    throw std::runtime_error(
        detail::concatenate("wrong result: the error is ", error, ", over twice the peer's ", peer_error));
  }
  made.counters["peer_error"] = peer_error;
  made.rivals.push_back({"vs_peer", cold_trial(best.run, task, clock)});
  made.label += "peer: " + best.name;
  return made;
}

std::vector<std::int64_t> sample_indices(std::int64_t size, std::int64_t count) {
  std::vector<std::int64_t> indices(std::min(size, count));
  std::iota(indices.begin(), indices.end(), 0);
  if (size <= count) return indices;
  std::mt19937_64 generator(size);
  std::generate(indices.begin() + 1, indices.end(), [&] { return static_cast<std::int64_t>(generator() % size); });
  indices.back() = size - 1;
  return indices;
}

}  // namespace gantry::bench
