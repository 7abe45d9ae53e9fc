// What the means of arranging launches buy: a loop on the device, and a task graph.
#include <gantry/blas.hpp>

#include <array>

#include "bench/kernel_row.hpp"
#include "bench/rows/attributes.hpp"

namespace gantry::bench {
namespace {

/// counters[0] is the flag, which counts down, and counters[1] counts the passes.
__global__ void count_down(int* counters) {
  --counters[0];
  ++counters[1];
}

/// Independent chains of GEMMs. Each multiplies by a matrix that moves every column one place on, which is exact.
class gemm_chains {
 public:
  static constexpr int chains = 8;
  const int steps = capabilities().is_emulated ? 1 : 25, side = capabilities().is_emulated ? 8 : 256;

  gemm_chains() {
    std::vector shift(side * side, bf16(0.0f));
    for (int column = 0; column < side; ++column) shift[column * side + (column + 1) % side] = bf16(1.0f);
    shift_ = buffer(shift);
    for (auto& pair : matrices_) pair = {buffer<bf16>(side * side), buffer<bf16>(side * side)};
  }

  /// Calls `add(from, to, enqueue)` for each GEMM, a chain at a time.
  template <class Add>
  void for_each_step(Add add) const {
    for (const auto& pair : matrices_) {
      for (int step = 0; step < steps; ++step) {
        const buffer_view<bf16> from = pair.at(step % 2), to = pair.at(1 - step % 2);
        add(from, to, [=, this](const context& on) {
          blas::gemm(on, blas::op::none, blas::op::none, side, side, side, 1, from.data(), side, shift_.data(), side, 0,
                     to.data(), side);
        });
      }
    }
  }

  void check_result_of(const work& enqueue) const {
    const auto value_at = [&](int chain, int i) { return static_cast<float>((7 * chain + i % (side * side)) % 251); };
    for (int chain = 0; chain < chains; ++chain) {
      std::vector<bf16> start(side * side);
      for (int i = 0; i < side * side; ++i) start[i] = bf16(value_at(chain, i));
      matrices_.at(chain)[0].copy_from(start);
      matrices_.at(chain)[1].copy_from(std::vector(side * side, bf16(NAN)));
    }
    enqueue();
    for (int chain = 0; chain < chains; ++chain) {
      const std::vector<bf16> found = matrices_.at(chain).at(steps % 2).to_host();
      for (int i = 0; i < side * side; ++i)
        require_right(float(found[i]) == value_at(chain, i + steps * side), "a chain of GEMMs");
    }
  }

 private:
  buffer<bf16> shift_;
  std::array<std::array<buffer<bf16>, 2>, chains> matrices_;
};

}  // namespace

row make_device_loop_row(stopwatch& clock) {
  skip_unless(capabilities().has_conditional_nodes, "conditional nodes");
  const stream_ref stream = clock.stream();
  const int passes = capabilities().is_emulated ? 5 : 200;
  const auto counters = std::make_shared<buffer<int>>(2);
  const auto pass = [=, kernel = prepare({grid(1), block(1)}, count_down)](stream_ref body) {
    kernel(body, counters->data());
  };
  const auto checked = [=](const work& run) -> trial {
    return [=] {
      counters->copy_from(std::vector{passes, 0});
      const double seconds = wall_seconds([&] { run(), stream.wait(); });
      require_right(counters->to_host() == std::vector{0, passes}, "the count of passes");
      return seconds;
    };
  };

  const work on_device = [=] { repeat_while(stream, counters->data(), pass); };
  const work from_host = [=, flag = std::make_shared<pinned_buffer<int>>(1)] {
    for (;; pass(stream)) {
      copy_async(stream, counters->span().first(1), *flag);
      stream.wait();
      if ((*flag)[0] == 0) return;
    }
  };
  return {.ours = checked(
              [=, captured = std::make_shared<graph>(capture(stream, on_device))] { captured->launch(stream); }),
          .rivals = {{"gain", checked(from_host)}, {"vs_uncaptured", checked(on_device)}},
          .label = "200 passes of a short kernel in a captured repeat_while, against reading the flag on the host"};
}

row make_task_graph_row(stopwatch& clock) {
  const stream_ref stream = clock.stream();
  const auto gemms = std::make_shared<const gemm_chains>();
  const auto tasks = std::make_shared<task_graph>();
  gemms->for_each_step([&](auto from, auto to, auto enqueue) { tasks->add("gemm", reads(from), writes(to), enqueue); });

  const auto in_one_stream = [=](const context& on) {
    return as_graph(stream, [=] { gemms->for_each_step([&](auto, auto, auto enqueue) { enqueue(on); }); });
  };
  const auto checked = [=](const work& enqueue) -> trial {
    gemms->check_result_of(enqueue);
    return [=, held = gemms] { return time_milliseconds(stream, enqueue) / 1e3; };
  };
  return {.ours = checked([=] { tasks->launch(stream); }),
          .rivals = {{"gain", checked(in_one_stream(stream))},
                     {"vs_dependent_stream", checked(in_one_stream({stream, config(dependent_launch())}))}},
          .label = "eight chains of 25 bf16 GEMMs of 256x256x256, against one stream in a graph; warm L2"};
}

}  // namespace gantry::bench
