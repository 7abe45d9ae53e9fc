// Reductions over any axes.
//
// The threads' x follows memory: along the terms where those lie together, and else along the outputs. Where there are
// too few outputs to fill the device, each one's terms are cut into parts, and a second pass merges those in order.
#pragma once

#include "kernels/arch/common/shuffle.hpp"
#include "kernels/core/dependent_launch.hpp"
#include "kernels/core/run_place.hpp"
#include "kernels/core/team.hpp"
#include "kernels/dnn/reduce/reduction.hpp"
#include "kernels/dnn/reduce/reduction_rules.hpp"

namespace gantry::detail {

constexpr int reducing_threads = 256, loads_in_flight = 8;

/// The resident blocks on a multiprocessor. A thread that keeps the states of several outputs needs more registers than
/// 4 blocks would leave it.
constexpr int resident_reducers(int own_outputs) { return own_outputs > 1 ? 3 : 4; }

/// A thread's share of the terms, or of the runs, of its output: every `step`-th, from `first` up to `end`.
struct term_share {
  std::int64_t start;  ///< The output's offset in src.
  std::int64_t first, end;
  unsigned step;
  unsigned present;  ///< It has a bit for each of the thread's outputs that exists.
};

// Each of these says how a thread merges its own terms, for `outputs` outputs.

/// This takes any layout. A thread has one output, and its terms come in runs.
struct by_runs {
  static constexpr int outputs = 1;
  __host__ __device__ static std::int64_t count(const reduction_pass& pass) { return pass.runs.count(); }

  template <class Rule>
  __device__ __forceinline__ static void merge(const reduction_pass& pass, const term_share& own, auto& states) {
    constexpr int at_once = loads_in_flight / 2;
#pragma unroll 1
    for (std::int64_t first = own.first; first < own.end; first += at_once * own.step) {
      unsigned present[at_once];
      const auto loaded = run_of<loaded_run, at_once>([&](int i) {
        const auto run = pass.runs.at(first + i * own.step, own.end, pass.src, {own.start});
        present[i] = run.present;
        return run_place(pass.src, pass.src_type, run.starts[0], pass.runs.stride(0), run.present).load();
      });
#pragma unroll
      for (int i = 0; i < at_once; ++i) {
        if (present[i] == 0) continue;
        const run_values terms = padded(values_of(pass.src_type, loaded[i]), present[i], Rule::neutral(pass));
        states[0] = Rule::merge(states[0], Rule::of(pass, terms));
      }
    }
  }
};

/// This is for 16-bit terms that lie together, where finding a run's place would cost more than adding it. The few
/// before and after the whole packs are taken one by one.
struct by_rows {
  static constexpr int outputs = 1;
  __host__ __device__ static std::int64_t count(const reduction_pass& pass) { return pass.terms / run_size; }

  template <class Rule>
  __device__ __forceinline__ static void merge(const reduction_pass& pass, const term_share& own, auto& states) {
    const std::uint16_t* const elements = static_cast<const std::uint16_t*>(pass.src) + own.start;
    const int head = -head_before(elements, data_type::f16, 0) & (run_size - 1);
    const std::int64_t packs = (pass.terms - head) / run_size;
    // The edges go first, since the loop over the packs has no registers to spare for them.
#pragma unroll 1
    for (std::int64_t edge = own.first; edge < pass.terms - packs * run_size; edge += own.step) {
      const std::uint32_t code = elements[edge < head ? edge : edge + packs * run_size];
      states[0] = Rule::merge(states[0], Rule::of(pass, widen_working<1>(pass.src_type, {code})));
    }
    const unsigned round = loads_in_flight * own.step;
    const auto* next = reinterpret_cast<const pack*>(elements + head) + own.first;
#pragma unroll 1
    for (std::int64_t left = packs - own.first; left > 0; left -= round, next += round) {
      const auto exists = [&, end = static_cast<unsigned>(min(left, std::int64_t{round}))](int i) {
        return i * own.step < end;
      };
      const auto loaded = run_of<pack, loads_in_flight>([&](int i) { return load_if(exists(i), next + i * own.step); });
#pragma unroll
      for (int i = 0; i < loads_in_flight; ++i) {
        if (!exists(i)) break;
        const run_values terms = pass.src_type == data_type::bf16 ? vectorized_access<bf16>::widen(loaded[i])
                                                                  : vectorized_access<f16>::widen(loaded[i]);
        states[0] = Rule::merge(states[0], Rule::of(pass, terms));
      }
    }
  }
};

/// This is for outputs that lie side by side in whole packs, and terms that are evenly spaced.
template <class Access>
struct by_packs {
  static constexpr int outputs = Access::width;
  __host__ __device__ static std::int64_t count(const reduction_pass& pass) { return pass.terms; }

  template <class Rule>
  __device__ __forceinline__ static void merge(const reduction_pass& pass, const term_share& own, auto& states) {
    const pack neutral = Access::narrow(run_of<float, outputs>([&](int) { return Rule::neutral(pass); }));
    const std::int64_t stride = pass.src_of_term.strides[0];
#pragma unroll 1
    for (std::int64_t first = own.first; first < own.end; first += loads_in_flight * own.step) {
      const auto loaded = run_of<pack, loads_in_flight>([&](int i) {
        const std::int64_t term = first + i * own.step;
        return term < own.end ? Access(pass.src_type).load(pass.src, own.start + term * stride) : neutral;
      });
#pragma unroll
      for (int e = 0; e < outputs; ++e) {
        const auto terms = run_of<float, loads_in_flight>([&](int i) { return Access::widen(loaded[i])[e]; });
        states[e] = Rule::merge(states[e], Rule::of(pass, terms));
      }
    }
  }
};

/// This is for a few terms of many outputs, at any alignment. Unless those outputs lie side by side, the
/// threads interleave, so that a warp's loads stay together.
struct by_columns {
  static constexpr int outputs = run_size;
  __host__ __device__ static std::int64_t count(const reduction_pass& pass) { return pass.terms; }

  template <class Rule>
  __device__ __forceinline__ static void merge(const reduction_pass& pass, const term_share& own, auto& states) {
    constexpr int at_once = loads_in_flight / 2;
#pragma unroll 1
    for (std::int64_t first = own.first; first < own.end; first += at_once * own.step) {
      const auto exists = [&](int i) { return first + i * own.step < own.end; };
      const auto start_of = [&](int i) {
        return own.start + (exists(i) ? first + i * own.step : first) * pass.src_of_term.strides[0];
      };
      std::array<loaded_run, at_once> loaded;
      if (pass.src_spacing == 1 && own.present == whole_run && pass.src_type.has_bits(16)) {
        loaded = run_of<loaded_run, at_once>([&](int i) {
          const auto* const elements = static_cast<const std::uint16_t*>(pass.src) + start_of(i);
          return std::bit_cast<loaded_run>(
              std::array{load_misaligned_packs<1>(elements, 0, [](int) { return true; })[0], pack{}});
        });
      } else {
        loaded = run_of<loaded_run, at_once>([&](int i) {
          return run_place(pass.src, pass.src_type, start_of(i), pass.src_spacing, exists(i) ? own.present : 0).load();
        });
      }
      const auto values = run_of<run_values, at_once>([&](int i) { return values_of(pass.src_type, loaded[i]); });
#pragma unroll
      for (int e = 0; e < outputs; ++e) {
        const auto terms =
            run_of<float, at_once>([&](int i) { return exists(i) ? values[i][e] : Rule::neutral(pass); });
        states[e] = Rule::merge(states[e], Rule::of(pass, terms));
      }
    }
  }
};

/// This is the second pass, whose terms are the states that the first has left.
struct by_states {
  static constexpr int outputs = 1;
  __host__ __device__ static std::int64_t count(const reduction_pass& pass) { return pass.terms; }

  template <class Rule>
  __device__ __forceinline__ static void merge(const reduction_pass& pass, const term_share& own, auto& states) {
    static_assert(sizeof(typename Rule::state) <= largest_state_bytes);
    const auto* const terms = static_cast<const typename Rule::state*>(pass.src) + own.start;
#pragma unroll 8
    for (std::int64_t term = own.first; term < own.end; term += own.step)
      states[0] = Rule::merge(states[0], terms[term * pass.outputs]);
  }
};

/// A small reduction spends much of its time fetching code, so a thread's outputs share one copy of this.
template <class Rule>
GANTRY_SLOW_PATH void store_output(const reduction_pass& pass, std::int64_t output, typename Rule::state merged) {
  double value = Rule::result(pass, merged);
  const std::int64_t offset = pass.dst_of_output.offset(output);
  if (pass.dst_type == data_type::f64) {
    double& place = static_cast<double*>(pass.dst)[offset];
    place = pass.options.adds_to_dst ? place + value : value;
    return;
  }
  const scalar_access access{pass.dst_type};
  if (pass.options.adds_to_dst) value += access.load(pass.dst, offset);
  access.store_element(pass.dst, offset,
                       pass.dst_type == data_type::f32 ? static_cast<float>(value) : round_to_odd(value));
}

template <class Rule, class Terms>
__global__ void __launch_bounds__(reducing_threads, resident_reducers(Terms::outputs))
    reduce_axes(const GANTRY_GRID_CONSTANT reduction_pass given) {
  const reduction_pass& pass = in_place(&given);
  constexpr int own_outputs = Terms::outputs;
  const bool is_along = own_outputs == 1 && pass.is_along_terms;
  const unsigned sharers = is_along ? blockDim.x : blockDim.y, share = is_along ? threadIdx.x : threadIdx.y;
  const unsigned beside = is_along ? blockDim.y : blockDim.x, place = is_along ? threadIdx.y : threadIdx.x;
  const std::int64_t spacing = std::is_same_v<Terms, by_columns> ? pass.output_spacing : 1;
  const bool interleaves = spacing > 1;
  const std::int64_t output = (index_along_yz() * beside + place) * (interleaves ? 1 : own_outputs), part = blockIdx.x;
  const std::int64_t end = interleaves ? spacing : pass.outputs;
  const auto present = [&] {
    unsigned bits = 0;
#pragma unroll
    for (int e = 0; e < own_outputs; ++e) bits |= output + e * spacing < pass.outputs ? 1u << e : 0;
    return bits;
  };
  const launch_order order(pass.runs_beside_previous);

  // 1. Each thread merges its own terms. The parts interleave, so that the blocks sweep through memory together.
  using state = typename Rule::state;
  auto merged = run_of<state, own_outputs>([](int) { return Rule::identity(); });
  if (output < end) {
    Terms::template merge<Rule>(
        pass,
        {pass.src_of_output.offset(output), part * sharers + share, Terms::count(pass), gridDim.x * sharers, present()},
        merged);
  }

  // 2. The threads that share an output merge their states in a tree.
  __shared__ state held[own_outputs][reducing_threads];
  const unsigned thread = threadIdx.y * blockDim.x + threadIdx.x;
#pragma unroll 1
  for (unsigned half = sharers / 2; half > 0; half /= 2) {
    if (is_along && half < static_cast<unsigned>(warp_size())) {
      merged[0] = Rule::merge(merged[0], exchange(merged[0], static_cast<int>(half)));
      continue;
    }
#pragma unroll
    for (int e = 0; e < own_outputs; ++e) {
      if (share >= half && share < 2 * half) held[e][thread] = merged[e];
    }
    block_sync();
#pragma unroll
    for (int e = 0; e < own_outputs; ++e) {
      if (share < half) merged[e] = Rule::merge(merged[e], held[e][thread + half * (is_along ? 1 : beside)]);
    }
  }

  if (share > 0 || output >= end) return;
  if (const index_map& map = pass.dst_of_output;
      pass.factor != 0 && (map.rank == 1 || (!interleaves && map.extents[0] % own_outputs == 0))) {
    if constexpr (!std::is_same_v<Rule, product_rule>) {
      const run_values results = run_of<float, run_size>([&](int e) {
        const state result = merged[e % own_outputs] * static_cast<state>(pass.factor);
        if constexpr (std::is_same_v<state, double>) {
          if (pass.dst_type.bits < 32) return round_to_odd(result);
        }
        return static_cast<float>(result);
      });
      return run_place(pass.dst, pass.dst_type, map.offset(output), spacing * map.strides[0], present()).store(results);
    }
  }
#pragma unroll
  for (int e = 0; e < own_outputs; ++e) {
    const std::int64_t own = output + e * spacing;
    if (own >= pass.outputs) break;
    if (pass.is_last) {
      store_output<Rule>(pass, own, merged[e]);
    } else {
      static_cast<state*>(pass.dst)[part * pass.outputs + own] = merged[e];
    }
  }
}

}  // namespace gantry::detail
