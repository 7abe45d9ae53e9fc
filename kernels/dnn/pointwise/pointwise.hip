#include "kernels/dnn/pointwise/pointwise.hpp"

#include "kernels/core/dependent_launch.hpp"
#include "kernels/core/run_place.hpp"
#include "kernels/core/team.hpp"
#include "kernels/dnn/pointwise/functions.hpp"

namespace gantry::detail {

constexpr int pointwise_threads = 256, resident_pointwise_blocks = 4;

/// A thread has about four loads under way, which keeps memory busy.
constexpr int runs_at_once(int inputs) { return 4 / inputs; }

/// Each operand moves 16 bytes at a time where its own strides and alignment allow that, whatever the others' do.
template <int Inputs>
__global__ void __launch_bounds__(pointwise_threads, resident_pointwise_blocks)
    map_elements(const GANTRY_GRID_CONSTANT pointwise_problem given) {
  const pointwise_problem& problem = in_place(&given);
  constexpr int runs = runs_at_once(Inputs);
  const auto place_of = [&](int operand, std::int64_t start, unsigned present) {
    const auto& [data, type] = problem.operands[operand];
    return run_place<true>(data, type, start, problem.walk.stride(operand), present);
  };
  const launch_order order(problem.runs_beside_previous);

  struct {
    std::int64_t dst_start;
    unsigned present;
    loaded_run inputs[Inputs];
  } held[runs];
  const std::int64_t first = index_along_yz() * problem.thread_runs * pointwise_threads + threadIdx.x;
  const std::int64_t end = min(first + problem.thread_runs * pointwise_threads, problem.walk.count());
#pragma unroll
  for (int r = 0; r < runs; ++r) {
    const auto [starts, present] = problem.walk.at(first + r * pointwise_threads, end, problem.operands[0].data);
    held[r].dst_start = starts[0];
    held[r].present = present;
#pragma unroll
    for (int i = 0; i < Inputs; ++i) held[r].inputs[i] = place_of(i + 1, starts[i + 1], present).load();
  }

  // The loop stays rolled, since it holds every function. The runs move up, which keeps them in registers.
#pragma unroll 1
  for (int done = 0; done < problem.thread_runs; ++done) {
    const run_place dst = place_of(0, held[0].dst_start, held[0].present);
    loaded_run result = held[0].inputs[0];
    if (Inputs > 1 || problem.function.kind != pointwise_kind::copy) {
      const auto inputs = run_of<run_values, Inputs>(
          [&](int i) { return values_of<true>(problem.operands[i + 1].type, held[0].inputs[i]); });
      result = rounded_run<true>(problem.operands[0].type, evaluate<false>(problem.function, inputs));
    }
    dst.store(result);
#pragma unroll
    for (int r = 1; r < runs; ++r) held[r - 1] = held[r];
  }
}

constexpr int dense_threads = 128, dense_values = 16;  ///< A thread's elements.

/// This is for the functions that most models use, on tensors of one type that are dense in one order, of which dst is
/// aligned. An activation of 16 bits has only about 30 instructions for each element, and finding runs would take half
/// of those.
template <class Access, int Inputs>
__global__ void __launch_bounds__(dense_threads, 8) map_dense(const GANTRY_GRID_CONSTANT pointwise_problem given) {
  const pointwise_problem& problem = in_place(&given);
  constexpr int width = Access::width, packs = dense_values / width, step = dense_threads * width;
  const Access access(problem.operands[0].type);
  const std::int64_t first = index_along_yz() * dense_threads * dense_values + threadIdx.x * width;
  const std::int64_t left = problem.dense_count - first;
  const bool is_whole = left >= (packs - 1) * step + width;
  wait_and_allow_next_launch();

  using element = std::conditional_t<width == 4, std::uint32_t, std::uint16_t>;
  const auto loaded = run_of<std::array<pack, packs>, Inputs>([&](int input) {
    const void* const from = problem.operands[1 + input].data;
    if (is_whole && reinterpret_cast<std::uintptr_t>(from) % sizeof(pack) == 0) [[likely]]
      return run_of<pack, packs>([&](int i) { return access.load(from, first + i * step); });
    if (is_whole)
      return load_misaligned_packs<packs>(static_cast<const element*>(from) + first, step, [](int) { return true; });
    return run_of<pack, packs>([&](int i) {
      return Access::narrow(run_of<float, width>(
          [&](int e) { return i * step + e < left ? access.load_element(from, first + i * step + e) : 0; }));
    });
  });
  const auto results = evaluate<true>(
      problem.function, run_of<fragment<dense_values>, Inputs>([&](int input) {
        return run_of<float, dense_values>([&](int i) { return Access::widen(loaded[input][i / width])[i % width]; });
      }));

#pragma unroll
  for (int i = 0; i < packs; ++i) {
    const auto values = run_of<float, width>([&](int e) { return results[i * width + e]; });
    if (is_whole || left >= i * step + width) {
      access.store(problem.operands[0].data, first + i * step, values);
      continue;
    }
#pragma unroll
    for (int e = 0; e < width - 1; ++e) {
      if (i * step + e < left) access.store_element(problem.operands[0].data, first + i * step + e, values[e]);
    }
  }
}

planned_pointwise::planned_pointwise(const checks& require, const pointwise_function& function,
                                     const named_layouts& inputs, const named_layout& dst, const dimensions& shape) {
  problem_.function = function;
  const auto count = static_cast<int>(inputs.size());
  std::array<walked_tensor, 4> tensors;
  for (int i = 0; i <= count; ++i) {
    const auto& [field, layout] = i == 0 ? dst : inputs[i - 1];
    constexpr data_type truth[] = {data_type::u8};
    if (function.kind != pointwise_kind::copy) {
      require.type_of(field, layout.type(),
                      function.holds_truths(i) ? std::span<const data_type>(truth) : working_types);
    }
    if (i == 0) require.output(field, layout, shape);
    tensors.at(i) = require.broadcast(field, layout, shape);
    problem_.operands[i].type = layout.type();
  }
  if (dst.layout.element_count() == 0) return;

  problem_.walk = {shape, tensors, dst.layout.type(), 0, 8 * run_size};
  const std::int64_t blocks = divide_up(problem_.walk.count(), pointwise_threads);
  const std::int64_t waves = divide_up(blocks, resident_pointwise_blocks * capabilities().multiprocessors);
  problem_.thread_runs = static_cast<int>(std::min<std::int64_t>(waves, runs_at_once(count)));
  kernels_.general.emplace(blocks_along_yz(divide_up(blocks, problem_.thread_runs), block(pointwise_threads)),
                           std::array{map_elements<1>, map_elements<2>, map_elements<3>}.at(count - 1));

  bool is_dense = function.is_common() && problem_.walk.has_one_row();
  for (int i = 0; i <= count; ++i)
    is_dense &=
        problem_.walk.stride(i) == 1 && problem_.operands[i].type == dst.layout.type() && !function.holds_truths(i);
  if (!is_dense) return;
  problem_.dense_count = dst.layout.element_count();
  kernels_.tuned.emplace(
      blocks_along_yz(divide_up(problem_.dense_count, dense_threads * dense_values), block(dense_threads)),
      with_vectorized_access(dst.layout.type(), [&]<class Access>(std::type_identity<Access>) {
        return count == 1 ? map_dense<Access, 1> : map_dense<Access, 2>;
      }));
}

}  // namespace gantry::detail
