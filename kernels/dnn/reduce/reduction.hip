// Reductions over any axes.
//
// The threads' x follows memory: along the terms where those lie together, and else along the outputs. Where there are
// too few outputs to fill the device, each one's terms are cut into parts, and a second pass merges those in order.
#include "kernels/dnn/reduce/reduction.hpp"

#include <numeric>

#include "kernels/arch/common/instructions.hpp"
#include "kernels/core/access.hpp"
#include "kernels/core/dependent_launch.hpp"
#include "kernels/core/team.hpp"
#include "kernels/dnn/reduce/reduction_rules.hpp"
#include "kernels/planning/workspace.hpp"

namespace gantry::detail {

constexpr int reducing_threads = 256, loads_in_flight = 8;

/// The resident blocks on a multiprocessor. A thread that keeps the states of several outputs needs more registers than
/// 4 blocks would leave it.
constexpr int resident_reducers(int own_outputs) { return own_outputs > 1 ? 3 : 4; }

/// The second pass uses this in place of an access. Its terms are the states that the first pass has left.
template <class Rule>
struct state_access {
  static constexpr int width = 1;
  using raw = typename Rule::state;
  static_assert(sizeof(raw) <= largest_state_bytes);

  data_type unused;

  __device__ static raw load(const void* base, std::int64_t offset) { return static_cast<const raw*>(base)[offset]; }
};

/// Merges N loads into the states of a thread's outputs. A thread has one output, or one for each element of a load.
template <class Rule, class Access, std::size_t Outputs, std::size_t N>
__device__ __forceinline__ void merge_loads(const reduction_pass& pass,
                                            std::array<typename Rule::state, Outputs>& states,
                                            const std::array<typename Access::raw, N>& loads) {
  if constexpr (std::is_same_v<Access, state_access<Rule>>) {
#pragma unroll
    for (const auto& each : loads) states[0] = Rule::merge(states[0], each);
  } else if constexpr (Outputs < Access::width) {
#pragma unroll
    for (const auto& each : loads) states[0] = Rule::merge(states[0], Rule::of(pass, Access::widen(each)));
  } else {
#pragma unroll
    for (std::size_t e = 0; e < Outputs; ++e) {
      const auto terms = run_of<float, N>([&](int i) { return Access::widen(loads[i])[e]; });
      states[e] = Rule::merge(states[e], Rule::of(pass, terms));
    }
  }
}

/// What stands for a load past the last term.
template <class Rule, class Access>
__device__ __forceinline__ typename Access::raw neutral_load(const reduction_pass& pass) {
  if constexpr (std::is_same_v<Access, state_access<Rule>>) {
    return Rule::identity();
  } else {
    return Access::narrow(run_of<float, Access::width>([&](int) { return Rule::neutral(pass); }));
  }
}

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

template <class Rule, class Access, bool IsAlongTerms>
__global__ void __launch_bounds__(reducing_threads, resident_reducers(IsAlongTerms ? 1 : Access::width))
    reduce_axes(const GANTRY_GRID_CONSTANT reduction_pass given) {
  const reduction_pass& pass = in_place(&given);
  constexpr int width = Access::width, own_outputs = IsAlongTerms ? 1 : width;
  const unsigned sharers = IsAlongTerms ? blockDim.x : blockDim.y, share = IsAlongTerms ? threadIdx.x : threadIdx.y;
  const unsigned beside = reducing_threads / sharers, place = IsAlongTerms ? threadIdx.y : threadIdx.x;
  const std::int64_t output = (index_along_yz() * beside + place) * own_outputs, part = blockIdx.x;
  const std::int64_t stride = sharers * (IsAlongTerms ? width : 1);
  const std::int64_t end = output < pass.outputs ? min((part + 1) * pass.terms_per_part, pass.terms) : 0;
  const std::int64_t start = pass.src_of_output.offset(output);
  const Access access{pass.src_type};
  wait_and_allow_next_launch();

  // 1. Each thread merges its own terms.
  using state = typename Rule::state;
  auto merged = run_of<state, own_outputs>([](int) { return Rule::identity(); });
  const auto add = [&](const auto& loads) GANTRY_INLINE_LAMBDA { merge_loads<Rule, Access>(pass, merged, loads); };

  std::int64_t term = part * pass.terms_per_part + share * (IsAlongTerms ? width : 1);
#pragma unroll 1
  while (term < end) {
    // Within the fastest of the reduced axes, the offset needs no division.
    const index_map& map = pass.src_of_term;
    const std::int64_t run_end = map.rank == 1 ? end : min(end, (term / map.extents[0] + 1) * map.extents[0]);
    const std::int64_t step = stride * map.strides[0];
    std::int64_t offset = start + map.offset(term);
#pragma unroll 1
    for (; term + (loads_in_flight - 1) * stride < run_end;
         term += loads_in_flight * stride, offset += loads_in_flight * step) {
      add(run_of<typename Access::raw, loads_in_flight>(
          [&](int s) { return access.load(pass.src, offset + s * step); }));
    }
#pragma unroll 1
    for (; term < run_end; offset += loads_in_flight / 2 * step) {
      std::array<typename Access::raw, loads_in_flight / 2> loads;
#pragma unroll
      for (int s = 0; s < loads_in_flight / 2; ++s) {
        loads[s] = term < run_end ? access.load(pass.src, offset + s * step) : neutral_load<Rule, Access>(pass);
        term += term < run_end ? stride : 0;
      }
      add(loads);
    }
  }

  // 2. The threads that share an output merge their states in a tree.
  __shared__ state held[own_outputs][reducing_threads];
  const unsigned thread = threadIdx.y * blockDim.x + threadIdx.x;
#pragma unroll 1
  for (unsigned half = sharers / 2; half > 0; half /= 2) {
#pragma unroll
    for (int e = 0; e < own_outputs; ++e) {
      if (share >= half && share < 2 * half) held[e][thread] = merged[e];
    }
    block_sync();
#pragma unroll
    for (int e = 0; e < own_outputs; ++e) {
      if (share < half) merged[e] = Rule::merge(merged[e], held[e][thread + half * (IsAlongTerms ? 1 : beside)]);
    }
  }
  if (share > 0 || output >= pass.outputs) return;
#pragma unroll
  for (int e = 0; e < own_outputs; ++e) {
    if (pass.is_last) {
      store_output<Rule>(pass, output + e, merged[e]);
    } else {
      static_cast<state*>(pass.dst)[part * pass.outputs + output + e] = merged[e];
    }
  }
}

namespace {

bool is_along_terms(const reduction_pass& pass) {
  return pass.terms > 1 &&
         (pass.outputs == 1 || std::abs(pass.src_of_term.strides[0]) < std::abs(pass.src_of_output.strides[0]));
}

/// Whether the axis that the threads follow is whole packs, given an aligned pointer.
bool can_pack(const reduction_pass& pass) {
  const int per_pack = element_type(pass.src_type).per_pack();
  const index_map& fast = is_along_terms(pass) ? pass.src_of_term : pass.src_of_output;
  const index_map& slow = is_along_terms(pass) ? pass.src_of_output : pass.src_of_term;
  const auto is_aligned = [&](std::int64_t stride) { return stride % per_pack == 0; };
  return fast.strides[0] == 1 && is_aligned(fast.extents[0]) &&
         std::all_of(fast.strides + 1, std::end(fast.strides), is_aligned) &&
         std::ranges::all_of(slow.strides, is_aligned);
}

struct block_shape {
  int sharers, beside;
  std::int64_t blocks;  ///< The blocks for each part.

  block_shape(const reduction_pass& pass, int width) {
    const auto covering = [](std::int64_t count, int most) {
      return static_cast<int>(std::bit_ceil(static_cast<unsigned>(std::clamp<std::int64_t>(count, 1, most))));
    };
    const std::int64_t outputs = is_along_terms(pass) ? pass.outputs : pass.outputs / width;
    sharers = is_along_terms(pass) ? covering(pass.src_of_term.extents[0] / width / loads_in_flight, reducing_threads)
                                   : covering(pass.terms / loads_in_flight, reducing_threads / 32);
    sharers = std::max(sharers, reducing_threads / covering(outputs, reducing_threads));
    if (is_along_terms(pass)) sharers = std::max(sharers, covering(pass.src_of_term.extents[0] / width, 8));
    beside = reducing_threads / sharers;
    blocks = divide_up(outputs, beside);
  }
};

/// An Access of `void` stands for the rule's state_access.
template <class Access>
planned_launch<reduction_pass> plan_pass(const reduction_pass& pass, std::type_identity<Access> /*access*/) {
  using enum dnn::reduce_function;
  const bool is_along = is_along_terms(pass);
  int width = 1;
  const auto kernel_by = [&]<class Rule>(Rule) {
    using access = std::conditional_t<std::is_void_v<Access>, state_access<Rule>, Access>;
    width = access::width;
    return is_along ? reduce_axes<Rule, access, true> : reduce_axes<Rule, access, false>;
  };
  const auto kernel = pass.function == prod                          ? kernel_by(product_rule())
                      : pass.function == max || pass.function == min ? kernel_by(max_rule())
                                                                     : kernel_by(sum_rule());
  const block_shape shape(pass, width);
  const std::int64_t depth = divide_up(shape.blocks, 65535);
  return {{grid(pass.parts, divide_up(shape.blocks, depth), depth),
           is_along ? block(shape.sharers, shape.beside) : block(shape.beside, shape.sharers)},
          kernel};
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
            .terms_per_part = terms,
            .all_terms = static_cast<double>(terms)};

  std::vector<int> order(from.rank());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](int axis) { return std::pair(std::abs(from.strides()[axis]), -axis); });
  for (const int axis : order) {
    const std::int64_t extent = from.shape()[axis];
    if (extent == 0) continue;
    (extent == to.shape()[axis] ? first_.src_of_output : first_.src_of_term).add_outer(extent, from.strides()[axis]);
    if (extent == to.shape()[axis]) first_.dst_of_output.add_outer(extent, to.strides()[axis]);
  }

  // Make enough parts for the device's resident blocks, as long as each thread keeps a few rounds of loads.
  const int width = can_pack(first_) ? element_type(from.type()).per_pack() : 1;
  const block_shape shape(first_, width);
  const std::int64_t round = std::int64_t{shape.sharers} * loads_in_flight * (is_along_terms(first_) ? width : 1);
  const int resident = resident_reducers(is_along_terms(first_) ? 1 : width) * capabilities().multiprocessors;
  const auto parts_that_fit =
      static_cast<std::int64_t>(plan.options.workspace_limit / largest_state_bytes / first_.outputs);
  if (const std::int64_t parts = std::min({resident / shape.blocks, terms / round / 4, parts_that_fit}); parts > 1) {
    first_.terms_per_part = round_up(divide_up(terms, parts), round);
    first_.parts = divide_up(terms, first_.terms_per_part);
    second_ = first_;
    first_.is_last = false;
    second_.terms = second_.terms_per_part = std::exchange(second_.parts, 1);
    second_.src_of_output = second_.src_of_term = {};
    second_.src_of_output.add_outer(second_.outputs, 1);
    second_.src_of_term.add_outer(second_.terms, second_.outputs);
    second_kernel_ = plan_pass(second_, std::type_identity<void>());
  }
  first_kernels_.general = plan_pass(first_, std::type_identity<scalar_access>());
  if (width > 1)
    first_kernels_.tuned = with_vectorized_access(from.type(), [&](auto access) { return plan_pass(first_, access); });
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
