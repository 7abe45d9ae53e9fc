// A chain of 200 small steps, each of which needs all of the last one: the ways to order them.
#include <algorithm>
#include <numeric>

#include "bench/rows/attributes.hpp"

namespace gantry::bench {
namespace {

constexpr int chain_threads = 256;

/// A three-point stencil on a ring, back and forth between the two halves of `cells`.
__global__ void relax(unsigned* cells, unsigned first_step, int steps) {
  allow_next_launch();
  const unsigned n = gridDim.x * chain_threads, i = blockIdx.x * chain_threads + threadIdx.x;
  const unsigned left = i > 0 ? i - 1 : n - 1, right = i + 1 < n ? i + 1 : 0;
  unsigned *from = cells + first_step % 2 * n, *to = cells + (first_step + 1) % 2 * n;
  wait_for_previous_launch();
#pragma unroll 1
  for (;; std::swap(from, to)) {
    to[i] = from[left] + 3 * from[i] + from[right];
    if (--steps == 0) return;
    this_grid().sync();
  }
}

class chain {
 public:
  explicit chain(stream_ref stream) : stream_(stream), start_(2 * capabilities().multiprocessors * chain_threads) {
    std::iota(start_.begin(), start_.end(), 0);
    cells_ = std::make_shared<buffer<unsigned>>(start_);
    const std::size_t n = start_.size() / 2;
    expected_.assign(start_.begin(), start_.begin() + static_cast<std::ptrdiff_t>(n));
    for (int step = 0; step < steps_; ++step) {
      const std::vector<unsigned> from = expected_;
      for (std::size_t i = 0; i < n; ++i) expected_[i] = from[(i + n - 1) % n] + 3 * from[i] + from[(i + 1) % n];
    }
  }

  [[nodiscard]] work launch_a_step(const config& extra = {}) const {
    return [stream = stream_, cells = cells_, steps = steps_, step = prepare(shape_.with(extra), relax)] {
      for (int i = 0; i < steps; ++i) step(stream, cells->data(), i, 1);
    };
  }

  [[nodiscard]] work one_cooperative_launch() const {
    return [stream = stream_, cells = cells_, steps = steps_, all = prepare(shape_.with(cooperative()), relax)] {
      all(stream, cells->data(), 0, steps);
    };
  }

  [[nodiscard]] work as_graph(const work& enqueue) const {
    return [stream = stream_, cells = cells_, replay = std::make_shared<graph>(capture(stream_, enqueue))] {
      replay->launch(stream);
    };
  }

  [[nodiscard]] trial checked(const work& enqueue) const {
    cells_->copy_from(start_);
    enqueue();
    require_right(std::equal(expected_.begin(), expected_.end(), cells_->to_host().begin()), "the stencil");
    return [stream = stream_, enqueue] { return time_milliseconds(stream, enqueue) / 1e3; };
  }

 private:
  stream_ref stream_;
  int steps_ = capabilities().is_emulated ? 10 : 200;
  config shape_{grid(capabilities().multiprocessors), block(chain_threads)};
  std::vector<unsigned> start_, expected_;
  std::shared_ptr<buffer<unsigned>> cells_;
};

}  // namespace

row make_cooperative_row(stopwatch& clock) {
  const chain steps(clock.stream());
  return {.ours = steps.checked(steps.one_cooperative_launch()),
          .rivals = {{"gain", steps.checked(steps.launch_a_step())},
                     {"vs_graph", steps.checked(steps.as_graph(steps.launch_a_step()))}},
          .label = "stencil steps in one launch, against a launch a step; warm L2"};
}

row make_dependent_launch_row(stopwatch& clock) {
  skip_unless(capabilities().has_dependent_launch, "dependent launch");
  const chain steps(clock.stream());
  return {.ours = steps.checked(steps.as_graph(steps.launch_a_step(config(dependent_launch())))),
          .rivals = {{"gain", steps.checked(steps.as_graph(steps.launch_a_step()))},
                     {"vs_cooperative", steps.checked(steps.one_cooperative_launch())}},
          .label = "a graph of stencil steps, against one of plain launches; warm L2"};
}

}  // namespace gantry::bench
