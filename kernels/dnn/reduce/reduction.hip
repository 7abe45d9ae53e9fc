// Reductions over any axes.
//
// The threads' x follows memory: along the terms where those lie together, and else along the outputs. Where there are
// too few outputs to fill the device, each one's terms are cut into parts, and a second pass merges those in order.
#include "kernels/dnn/reduce/reduction.hpp"

#include <numeric>

#include "kernels/core/dependent_launch.hpp"
#include "kernels/core/run_place.hpp"
#include "kernels/core/team.hpp"
#include "kernels/dnn/reduce/reduction_rules.hpp"
#include "kernels/planning/workspace.hpp"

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
};

// Each of these says how a thread merges its own terms, for `outputs` neighbouring outputs.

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

/// This is for 16-bit terms that lie together in whole packs. Finding a run's place would cost more than adding it.
struct by_rows {
  static constexpr int outputs = 1;
  __host__ __device__ static std::int64_t count(const reduction_pass& pass) { return pass.terms / run_size; }

  template <class Rule>
  __device__ __forceinline__ static void merge(const reduction_pass& pass, const term_share& own, auto& states) {
    const auto* const row = reinterpret_cast<const pack*>(static_cast<const std::uint16_t*>(pass.src) + own.start);
#pragma unroll 1
    for (std::int64_t first = own.first; first < own.end; first += loads_in_flight * own.step) {
      const auto exists = [&](int i) { return first + i * own.step < own.end; };
      const auto loaded =
          run_of<pack, loads_in_flight>([&](int i) { return load_if(exists(i), row + first + i * own.step); });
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

/// This is for a few terms of many outputs that lie in one row, at any alignment.
struct by_columns {
  static constexpr int outputs = run_size;
  __host__ __device__ static std::int64_t count(const reduction_pass& pass) { return pass.terms; }

  template <class Rule>
  __device__ __forceinline__ static void merge(const reduction_pass& pass, const term_share& own, auto& states) {
    constexpr int at_once = loads_in_flight / 2;
#pragma unroll 1
    for (std::int64_t first = own.first; first < own.end; first += at_once * own.step) {
      const auto exists = [&](int i) { return first + i * own.step < own.end; };
      const auto loaded = run_of<loaded_run, at_once>([&](int i) {
        const std::int64_t start = own.start + (first + i * own.step) * pass.src_of_term.strides[0];
        return run_place(pass.src, pass.src_type, start, 1, exists(i) ? present_from(own.start, pass.outputs) : 0)
            .load();
      });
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
  const std::int64_t output = (index_along_yz() * beside + place) * own_outputs, part = blockIdx.x;
  wait_and_allow_next_launch();

  // 1. Each thread merges its own terms. The parts interleave, so that the blocks sweep through memory together.
  using state = typename Rule::state;
  auto merged = run_of<state, own_outputs>([](int) { return Rule::identity(); });
  if (output < pass.outputs) {
    Terms::template merge<Rule>(
        pass, {pass.src_of_output.offset(output), part * sharers + share, Terms::count(pass), gridDim.x * sharers},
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

  if (share > 0 || output >= pass.outputs) return;
  if (const index_map& map = pass.dst_of_output;
      own_outputs > 1 && pass.is_plain_sum && (map.rank == 1 || map.extents[0] % own_outputs == 0)) {
    if constexpr (std::is_same_v<Rule, sum_rule>) {
      const bool rounds_twice = pass.dst_type.bits < 32;
      const run_values sums = run_of<float, run_size>([&](int e) {
        return e >= own_outputs ? 0
               : rounds_twice   ? round_to_odd(merged[e % own_outputs])
                                : static_cast<float>(merged[e % own_outputs]);
      });
      return run_place(pass.dst, pass.dst_type, map.offset(output), map.strides[0],
                       present_from(output, min(output + own_outputs, pass.outputs)))
          .store(sums);
    }
  }
#pragma unroll
  for (int e = 0; e < own_outputs; ++e) {
    if (output + e >= pass.outputs) break;
    if (pass.is_last) {
      store_output<Rule>(pass, output + e, merged[e]);
    } else {
      static_cast<state*>(pass.dst)[part * pass.outputs + output + e] = merged[e];
    }
  }
}

namespace {

/// Whether by_packs can take it, given an aligned pointer.
bool can_pack(const reduction_pass& pass) {
  const index_map& outputs = pass.src_of_output;
  const auto is_aligned = [&](std::int64_t count) { return count % pass.src_type.per_pack() == 0; };
  return !pass.is_along_terms && outputs.strides[0] == 1 && is_aligned(outputs.extents[0]) &&
         std::all_of(outputs.strides + 1, std::end(outputs.strides), is_aligned) && pass.src_of_term.rank == 1 &&
         is_aligned(pass.src_of_term.strides[0]);
}

/// Whether by_rows can take it, given an aligned pointer.
bool has_packed_rows(const reduction_pass& pass) {
  return pass.is_along_terms && pass.src_type.bits == 16 && pass.src_of_term.is_dense() && pass.terms % run_size == 0 &&
         std::ranges::all_of(pass.src_of_output.strides, [](std::int64_t stride) { return stride % run_size == 0; });
}

struct block_shape {
  int sharers, beside;
  std::int64_t blocks;  ///< The blocks for each part.
  std::int64_t rounds;  ///< How often each thread waits for its loads, if there is one part.

  template <class Terms>
  block_shape(const reduction_pass& pass, Terms /*kind*/) {
    const auto covering = [](std::int64_t count, int most) {
      return static_cast<int>(std::bit_ceil(static_cast<unsigned>(std::clamp<std::int64_t>(count, 1, most))));
    };
    const std::int64_t outputs = divide_up(pass.outputs, Terms::outputs);
    const std::int64_t batches =
        divide_up(Terms::count(pass), loads_in_flight / (std::is_same_v<Terms, by_runs> ? 2 : 1));
    const bool are_outputs_many = outputs * (std::is_same_v<Terms, by_rows> ? batches / 2 : 1) >=
                                  4 * reducing_threads * capabilities().multiprocessors;
    sharers = covering(are_outputs_many ? batches / 2 : batches, reducing_threads / (pass.is_along_terms ? 1 : 32));
    sharers = std::max(sharers, reducing_threads / covering(outputs, reducing_threads));
    if (pass.is_along_terms) sharers = std::max(sharers, covering(pass.runs.runs_in_row() / 2, 8));
    beside = reducing_threads / sharers;
    blocks = divide_up(outputs, beside);
    rounds = batches / sharers;
  }
};

template <class Terms>
planned_launch<reduction_pass> plan_pass(const reduction_pass& pass, Terms kind) {
  using enum dnn::reduce_function;
  const block_shape shape(pass, kind);
  return {blocks_along_yz(shape.blocks,
                          pass.is_along_terms ? block(shape.sharers, shape.beside) : block(shape.beside, shape.sharers),
                          pass.parts),
          pass.function == prod                          ? reduce_axes<product_rule, Terms>
          : pass.function == max || pass.function == min ? reduce_axes<max_rule, Terms>
                                                         : reduce_axes<sum_rule, Terms>};
}

}  // namespace

planned_reduction::planned_reduction(const planner& plan, dnn::reduce_function function, const named_layout& src,
                                     const named_layout& dst, const reduction_options& options)
    : require_(plan) {
  const tensor_layout &from = src.layout, &to = dst.layout;
  plan.working_type(src.field, from);
  if (!options.gives_moments || to.type() != data_type::f64) plan.working_type(dst.field, to);
  if (to.element_count() == 0) return;

  const std::int64_t terms = from.element_count() / to.element_count();
  first_ = {.function = function,
            .options = options,
            .is_last = true,
            .src_type = from.type(),
            .dst_type = to.type(),
            .outputs = to.element_count(),
            .terms = terms,
            .parts = 1,
            .all_terms = static_cast<double>(terms)};

  std::vector<int> order(from.rank());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](int axis) { return std::pair(std::abs(from.strides()[axis]), -axis); });
  std::vector<std::int64_t> reduced(from.rank(), 1);
  std::int64_t output_steps = 0;
  for (const int axis : order) {
    const std::int64_t extent = from.shape()[axis], stride = from.strides()[axis];
    if (extent <= 1) continue;
    const bool is_kept = extent == to.shape()[axis];
    (is_kept ? first_.src_of_output : first_.src_of_term).add_outer(extent, stride);
    if (!is_kept) {
      reduced[axis] = extent;
      continue;
    }
    first_.dst_of_output.add_outer(extent, to.strides()[axis]);
    output_steps |= stride;
  }
  if (terms > 0) first_.runs = {reduced, {from}, from.type(), output_steps};
  first_.is_along_terms =
      terms > 1 && !first_.src_of_output.is_dense() &&
      (first_.outputs == 1 || std::abs(first_.src_of_term.strides[0]) < std::abs(first_.src_of_output.strides[0]));

  // Make enough parts for the device's resident blocks, as long as each thread keeps a few rounds of loads.
  const auto with_packs = [&](auto use) {
    return with_vectorized_access(from.type(),
                                  [&]<class Access>(std::type_identity<Access>) { return use(by_packs<Access>()); });
  };
  const bool packs = can_pack(first_);
  const block_shape shape =
      packs ? with_packs([&](auto kind) { return block_shape(first_, kind); }) : block_shape(first_, by_runs());
  const int resident = resident_reducers(packs ? 2 : 1) * capabilities().multiprocessors;
  const auto parts_that_fit =
      static_cast<std::int64_t>(plan.options.workspace_limit / largest_state_bytes / first_.outputs);
  if (const std::int64_t parts = std::min({resident / shape.blocks, shape.rounds / 3, parts_that_fit}); parts > 1) {
    second_ = first_;
    first_.parts = second_.terms = parts;
    first_.is_last = second_.is_along_terms = false;
    second_.src_of_output = {};
    second_.src_of_output.add_outer(second_.outputs, 1);
    second_kernel_ = plan_pass(second_, by_states());
  }
  first_.is_plain_sum =
      first_.is_last && function == dnn::reduce_function::sum && !options.adds_to_dst && to.type() != data_type::f64;
  const bool has_few_terms =
      terms > 0 && terms < 2 * run_size && first_.src_of_output.is_dense() && first_.src_of_term.rank == 1;
  first_kernels_.general = has_few_terms ? plan_pass(first_, by_columns()) : plan_pass(first_, by_runs());
  if (packs) first_kernels_.tuned = with_packs([&](auto kind) { return plan_pass(first_, kind); });
  if (has_packed_rows(first_)) first_kernels_.tuned = plan_pass(first_, by_rows());
}

void planned_reduction::run(const context& on, const void* src, void* dst, void* workspace) const {
  if (!first_kernels_.has_work()) return;
  reduction_pass bound = first_, second = second_;
  bound.src = src;
  bound.dst = dst;
  if (second_kernel_) {
    second.src = workspace;
    second.dst = std::exchange(bound.dst, workspace);
  }
  first_kernels_.pick(are_pack_aligned(bound.src))(on, bound);
  if (second_kernel_) (*second_kernel_)(chained(on), second);
}

void planned_reduction::run(const context& on, const void* src, void* dst) const {
  run(on, src, dst, run_workspace(require_, on, workspace_bytes()).as<void>());
}

std::size_t planned_reduction::workspace_bytes() const noexcept {
  return second_kernel_ ? first_.parts * first_.outputs * largest_state_bytes : 0;
}

std::vector<launch_report> planned_reduction::launches() const { return reports_of(first_kernels_, second_kernel_); }

void empty_statistics::add(const planner& plan, dnn::reduce_function function, const char* field,
                           const std::optional<tensor_layout>& layout) {
  std::optional<planned_reduction>& added = reductions_.emplace_back();
  if (!layout) return;
  const tensor_layout outputs = widened(*layout, layout->rank() + 1, 0);
  std::vector<std::int64_t> shape(outputs.shape().begin(), outputs.shape().end());
  shape[0] = 0;
  added.emplace(plan, function, named_layout{"src", {data_type::f32, shape}}, named_layout{field, outputs});
}

void empty_statistics::run(const context& on, std::span<void* const> outputs) const {
  for (std::size_t i = 0; i < reductions_.size(); ++i) {
    if (const auto& reduction = reductions_[i]) reduction->run(on, nullptr, outputs[i], nullptr);
  }
}

}  // namespace gantry::detail
