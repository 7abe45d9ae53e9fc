// Plans a reduction: which way its threads take the terms, and in how many parts.
#include "kernels/dnn/reduce/reduction.hpp"

#include <numeric>

#include "kernels/dnn/reduce/reduction_kernel.hpp"
#include "kernels/planning/workspace.hpp"

namespace gantry::detail {
namespace {

/// Whether by_packs can take it, given an aligned pointer.
bool can_pack(const reduction_pass& pass) {
  const index_map& outputs = pass.src_of_output;
  const auto is_aligned = [&](std::int64_t count) { return count % pass.src_type.per_pack() == 0; };
  return !pass.is_along_terms && outputs.strides[0] == 1 &&
         (is_aligned(outputs.extents[0]) || (pass.options.has_padded_src && outputs.rank == 1)) &&
         std::all_of(outputs.strides + 1, std::end(outputs.strides), is_aligned) && pass.src_of_term.rank == 1 &&
         is_aligned(pass.src_of_term.strides[0]);
}

/// Whether by_rows suits it. A short row would be mostly edges, unless it is whole packs at an aligned pointer.
bool has_packed_rows(const reduction_pass& pass, bool is_aligned) {
  const auto is_whole = [](std::int64_t count) { return count % run_size == 0; };
  return pass.is_along_terms && pass.src_type.bits == 16 && pass.src_of_term.is_dense() &&
         (pass.terms >= 16 * run_size ||
          (is_aligned && is_whole(pass.terms) && std::ranges::all_of(pass.src_of_output.strides, is_whole)));
}

/// Whether by_columns suits it. Outputs that do not lie side by side are worth interleaving only if they fill the
/// device. They are then either very short rows of terms, or a few ragged channels of many small images.
bool suits_columns(const reduction_pass& pass) {
  const index_map& outputs = pass.src_of_output;
  if (pass.terms == 0 || outputs.rank > 2 || pass.src_of_term.rank > 1) return false;
  const std::int64_t waves = pass.outputs / (reducing_threads * capabilities().multiprocessors);
  if (outputs.is_dense()) return pass.terms < (waves >= 4 && pass.src_type.has_bits(16) ? 16 : 2) * run_size;
  if (outputs.rank == 1) return pass.terms < run_size && waves >= run_size;
  return outputs.strides[0] == 1 && outputs.extents[1] >= 64 * run_size && pass.terms <= 2 * run_size && waves >= 4 &&
         !can_pack(pass);
}

/// A thread of by_columns takes the same place in each eighth of the outputs.
void interleave_outputs(reduction_pass& pass) {
  const index_map& outputs = pass.src_of_output;
  const int outer = outputs.rank - 1;
  const std::int64_t steps = divide_up(outputs.extents[outer], run_size);
  pass.output_spacing = steps * (pass.outputs / outputs.extents[outer]);
  pass.src_spacing = steps * outputs.strides[outer];
}

double factor_of(dnn::reduce_function function, std::int64_t terms) {
  using enum dnn::reduce_function;
  if (function == mean) return terms > 0 ? 1 / static_cast<double>(terms) : 0;
  return function == l2 || function == prod ? 0 : function == min ? -1 : 1;
}

constexpr int part_rounds = 3;  ///< The fewest rounds of loads that are worth a part.

struct block_shape {
  int sharers, beside;
  std::int64_t blocks;  ///< The blocks for each part.
  std::int64_t rounds;  ///< How often each thread waits for its loads, if there is one part.

  template <class Terms>
  block_shape(const reduction_pass& pass, Terms /*kind*/) {
    const auto covering = [](std::int64_t count, int most) {
      return static_cast<int>(std::bit_ceil(static_cast<unsigned>(std::clamp<std::int64_t>(count, 1, most))));
    };
    const std::int64_t outputs =
        pass.output_spacing > 1 ? pass.output_spacing : divide_up(pass.outputs, Terms::outputs);
    const std::int64_t batches =
        divide_up(Terms::count(pass), loads_in_flight / (std::is_same_v<Terms, by_runs> ? 2 : 1));
    const bool are_outputs_many = outputs * (pass.is_along_terms ? std::max<std::int64_t>(batches / 2, 1) : 1) >=
                                  4 * reducing_threads * capabilities().multiprocessors;
    sharers = covering(are_outputs_many ? batches / 2 : batches, reducing_threads / (pass.is_along_terms ? 1 : 32));
    sharers = std::max(sharers, reducing_threads / covering(outputs, reducing_threads));
    if (pass.is_along_terms) sharers = std::max(sharers, covering(pass.runs.runs_in_row() / 2, 8));
    // A second launch takes as long as a few rounds do. Narrower blocks spare it where that leaves only those, and they
    // reach more multiprocessors. A block still reads whole sectors.
    const int most_sharers = pass.is_along_terms ? 0 : reducing_threads / (Terms::outputs > 1 ? 2 : 8);
    for (int more = 2 * sharers; more <= most_sharers; more *= 2) {
      const bool leaves_some_idle = outputs * sharers < reducing_threads * capabilities().multiprocessors;
      if (batches >= (leaves_some_idle ? 2 : 2 * part_rounds) * sharers && batches < 2 * part_rounds * more)
        sharers = more;
    }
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
  const bool has_few_terms = suits_columns(first_);
  if (has_few_terms && !first_.src_of_output.is_dense()) interleave_outputs(first_);
  first_.is_along_terms =
      terms > 1 && !first_.src_of_output.is_dense() && !has_few_terms &&
      (first_.outputs == 1 || std::abs(first_.src_of_term.strides[0]) < std::abs(first_.src_of_output.strides[0]));

  // Make enough parts for the device's resident blocks, as long as each thread keeps a few rounds of loads.
  const auto with_packs = [&](auto use) {
    return with_vectorized_access(from.type(),
                                  [&]<class Access>(std::type_identity<Access>) { return use(by_packs<Access>()); });
  };
  const bool packs = can_pack(first_), has_long_rows = has_packed_rows(first_, false);
  const block_shape shape = packs           ? with_packs([&](auto kind) { return block_shape(first_, kind); })
                            : has_long_rows ? block_shape(first_, by_rows())
                                            : block_shape(first_, by_runs());
  const int resident = resident_reducers(packs ? 2 : 1) * capabilities().multiprocessors;
  const auto parts_that_fit =
      static_cast<std::int64_t>(plan.options.workspace_limit / largest_state_bytes / first_.outputs);
  if (const std::int64_t parts = std::min({resident / shape.blocks, shape.rounds / part_rounds, parts_that_fit});
      parts > 1) {
    second_ = first_;
    first_.parts = second_.terms = parts;
    first_.is_last = second_.is_along_terms = false;
    second_.output_spacing = 1;
    second_.src_of_output = {};
    second_.src_of_output.add_outer(second_.outputs, 1);
    second_kernel_ = plan_pass(second_, by_states());
  }
  if (first_.is_last && !options.adds_to_dst && to.type() != data_type::f64) first_.factor = factor_of(function, terms);
  first_kernels_.general = has_few_terms   ? plan_pass(first_, by_columns())
                           : has_long_rows ? plan_pass(first_, by_rows())
                                           : plan_pass(first_, by_runs());
  if (packs) first_kernels_.tuned = with_packs([&](auto kind) { return plan_pass(first_, kind); });
  if (!has_long_rows && has_packed_rows(first_, true)) first_kernels_.tuned = plan_pass(first_, by_rows());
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
