// A table that is looked up between passes over far more data than L2 holds.
#include <algorithm>
#include <numeric>
#include <random>

#include "bench/rows/attributes.hpp"

namespace gantry::bench {
namespace {

constexpr int look_ups = 64;

// A multiprocessor. Many threads soon bring the table in for one another, and so gain less from a window.
constexpr int few_threads = 32, many_threads = 256;

__global__ void follow(const unsigned* next, unsigned first, unsigned* ends) {
  auto at = static_cast<unsigned>(first + this_grid().thread_rank());
  for (int step = 0; step < look_ups; ++step) at = next[at];
  ends[this_grid().thread_rank()] = at;
}

/// Reads all of `data`, and with `writes` changes it.
__global__ void sweep(uint4* data, std::int64_t size, bool writes) {
  for (std::int64_t i = this_grid().thread_rank(); i < size; i += this_grid().thread_count()) {
    const uint4 value = data[i];
    if (writes || (value.x & value.y & value.z & value.w) == ~0u) data[i] = {value.y, value.z, value.w, value.x};
  }
}

class table_between_streams {
 public:
  explicit table_between_streams(stream_ref stream)
      : stream_(stream), next_(capabilities().is_emulated ? 1 << 14 : 1 << 21) {
    std::iota(next_.begin(), next_.end(), 0);
    std::ranges::shuffle(next_, std::mt19937(1));
    table_ = buffer(next_);
  }

  enum class help { none, window, prefetch };

  struct times {
    double look_ups, stream;
  };

  /// Enough look-ups to bring the table into use, a pass over the other data, and new look-ups, which are timed.
  [[nodiscard]] times run(help with, int threads = few_threads) const {
    std::optional<access_window> window;
    std::optional<scoped_l2_reservation> reservation;
    if (with == help::window)
      window = reservation.emplace(access_window(table_.span())).fit(access_window(table_.span()));

    const config wide(grid(8 * capabilities().multiprocessors), block(256));
    const config looking_up(grid(capabilities().multiprocessors), block(threads), window);
    launch(stream_, looking_up.with(block(many_threads)), follow, table_.data(), ends_.size(), ends_.data());
    marks_[0].record(stream_);
    launch(stream_, wide, sweep, streamed_.data(), streamed_.size(), true);
    marks_[1].record(stream_);
    if (with == help::prefetch)
      launch(stream_, wide, sweep, reinterpret_cast<uint4*>(table_.data()), table_.size() / 4, false);
    launch(stream_, looking_up, follow, table_.data(), 0, ends_.data());
    marks_[2].record(stream_);
    return {elapsed_milliseconds(marks_[1], marks_[2]) / 1e3, elapsed_milliseconds(marks_[0], marks_[1]) / 1e3};
  }

  void check_results(help with) const {
    std::vector<unsigned> expected(ends_.size());
    ends_.copy_from(expected);
    std::ignore = run(with, many_threads);
    std::iota(expected.begin(), expected.end(), 0);
    for (int step = 0; step < look_ups; ++step) {
      for (unsigned& at : expected) at = next_[at];
    }
    require_right(ends_.to_host() == expected, "the look-ups");
  }

 private:
  stream_ref stream_;
  std::vector<unsigned> next_;  // 8 MiB
  buffer<unsigned> table_, ends_{many_threads * capabilities().multiprocessors};
  buffer<uint4> streamed_{capabilities().is_emulated ? 1 << 12 : 1 << 24};  // 256 MiB
  std::array<event, 3> marks_;
};

}  // namespace

row make_access_window_row(stopwatch& clock) {
  skip_unless(capabilities().max_window_bytes > 0, "access windows");
  using help = table_between_streams::help;
  const auto workload = std::make_shared<table_between_streams>(clock.stream());
  const auto looking_up = [&](help with) -> trial {
    workload->check_results(with);
    return [=] { return workload->run(with).look_ups; };
  };
  const auto crowded = [&](help with) -> trial { return [=] { return workload->run(with, many_threads).look_ups; }; };
  const auto streaming = [&](help with) -> trial { return [=] { return workload->run(with).stream; }; };
  return {.ours = looking_up(help::window),
          .rivals = {{"gain", looking_up(help::none)}, {"vs_prefetch", looking_up(help::prefetch)}},
          .counters = {{"gain_of_streams", median_ratio(streaming(help::none), streaming(help::window))},
                       {"gain_many_threads", median_ratio(crowded(help::none), crowded(help::window))}},
          .label = "64 dependent look-ups a thread, a warp a multiprocessor, in 8 MiB after a pass over 256 MiB"};
}

}  // namespace gantry::bench
