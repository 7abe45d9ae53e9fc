#include "bench/kernel_row.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "kernels/core/types.hpp"
#include "launch/message.hpp"

namespace gantry::bench {
namespace {

/// A code of all ones, in a type where that is a NaN.
bool has_poison(const host_array& output) {
  if (!std::isnan(host_array{output.type, std::vector(8, std::byte{0xFF})}[0])) return false;
  const auto bytes = std::max(bits_of(output.type) / 8, 1);
  const std::byte* const first = output.bytes.data();
  const std::byte* const end = first + output.bytes.size();
  for (const std::byte* at = first; (at = std::find(at, end, std::byte{0xFF})) != end; ++at) {
    if (std::isnan(output[(at - first) / bytes])) return true;
  }
  return false;
}

/// The root mean square of the samples' errors, over that of their scales. NaN where any output at all is unwritten.
double error_of(const work& enqueue, const operation& task, stream_ref stream) {
  check(hipMemsetAsync(task.output.data(), 0xFF, task.output.bytes().size(), stream.get()), "poisoning the output");
  enqueue();
  const host_array output = task.output.to_host();
  if (has_poison(output)) return std::numeric_limits<double>::quiet_NaN();

  const double smallest_normal = output.type == data_type::f16 ? 0x1p-14 : 0x1p-126;
  double errors = 0, scales = 0;
  for (const auto& [index, value, scale] : task.expected) {
    errors += std::pow(output[index] - value, 2);
    scales += std::pow(std::max({scale, std::abs(value), smallest_normal}), 2);
  }
  return std::sqrt(errors / scales);
}

/// One rounding to the output's type, and a random walk of roundings in f32.
double allowed_error(const operation& task) {
  const data_type type = task.output.type();
  if (task.terms == 0 || detail::is_integer(type)) return 0;
  const double rounding = type == data_type::bf16 ? 0x1p-8 : type == data_type::f16 ? 0x1p-11 : 0x1p-24;
  return rounding + 0x1p-24 * (16 + std::sqrt(static_cast<double>(task.terms)));
}

const peer& fastest(const std::vector<peer>& candidates, stopwatch& clock) {
  std::vector<trial> trials(candidates.size());
  std::ranges::transform(candidates, trials.begin(), [&](const peer& each) { return clock.cold(each.run); });
  contest rounds(trials);
  rounds.play_the_least();
  std::size_t best = 0;
  for (std::size_t i = 1; i < candidates.size(); ++i) {
    if (median(rounds.times(i)) < median(rounds.times(best))) best = i;
  }
  return candidates[best];
}

}  // namespace

row make_kernel_row(const operation& task, stopwatch& clock) {
  row made{.ours = clock.cold(task.ours), .label = capabilities().is_emulated ? "" : "cold L2; "};

  const double error = made.counters["error"] = error_of(task.ours, task, clock.stream());
  if (std::isnan(error) || error > allowed_error(task)) {
    throw std::runtime_error(
        detail::concatenate("wrong result: the error is ", error, ", and may be ", allowed_error(task)));
  }
  if (task.peers.candidates.empty()) {
    made.label += "no peer: " + task.peers.why_none;
    return made;
  }

  const peer& best = fastest(task.peers.candidates, clock);
  const double peer_error = error_of(best.run, task, clock.stream());
  if (std::isnan(peer_error)) throw std::runtime_error("the peer, " + best.name + ", left outputs unwritten");
  if (bits_of(task.output.type()) == 16 && error > 2 * peer_error) {
    throw std::runtime_error(
        detail::concatenate("wrong result: the error is ", error, ", over twice the peer's ", peer_error));
  }
  made.counters["peer_error"] = peer_error;
  made.rivals.push_back({"vs_peer", clock.cold(best.run)});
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
