// dot, asum, nrm2, iamax and iamin. The grid's x shares one vector, and its y and z count the batches.
#include <gantry/blas/dot.hpp>
#include <gantry/blas/magnitudes.hpp>
#include <gantry/launch/occupancy.hpp>

#include "kernels/blas/checks.hpp"
#include "kernels/blas/level1/partial_reduction.hpp"
#include "kernels/core/dependent_launch.hpp"
#include "kernels/core/team.hpp"
#include "kernels/planning/planner.hpp"
#include "kernels/planning/workspace.hpp"

namespace gantry::detail {

constexpr int reduction_threads = 512;

struct reduction_problem {
  data_type type;
  std::int64_t n, batch_count;
  vector_operand x, y;
  bool rule_option;
  void* result;
  data_type result_type;                          ///< For an index, any type but s32 means 64 bits.
  void* partials;                                 ///< Each block has one.
  bool sums_blocks = true, sums_partials = true;  ///< Both are true, unless the launch cannot be cooperative.
};

/// Reads floats, for sums in f64.
struct widening_access : native_access<double> {
  using native_access::native_access;

  [[nodiscard]] __device__ static double load_element(const void* base, std::int64_t offset) {
    return static_cast<const float*>(base)[offset];
  }

  [[nodiscard]] __device__ static raw load(const void* base, std::int64_t offset) {
    return {load_element(base, offset)};
  }
};

template <class T>
__device__ void store_result(const reduction_problem& problem, std::int64_t batch, T value) {
  if constexpr (std::is_same_v<T, float>) {
    scalar_access{problem.result_type}.store_element(problem.result, batch, value);
  } else if constexpr (std::is_integral_v<T>) {
    if (problem.result_type == data_type::s32)
      static_cast<std::int32_t*>(problem.result)[batch] = static_cast<int>(value);
    if (problem.result_type != data_type::s32) static_cast<T*>(problem.result)[batch] = value;
  } else {
    static_cast<T*>(problem.result)[batch] = value;
  }
}

// There are no atomics, and each thread has a fixed share, so the result repeats bit for bit.
template <class Rule, class Access>
__global__ void __launch_bounds__(reduction_threads) reduce_vector(const reduction_problem problem) {
  using state = typename Rule::state;
  const auto across_block = [](state value) {
    return block_reduce(value, state{},
                        [](state own) { return warp_reduce(own, [](state a, state b) { return Rule::merge(a, b); }); });
  };
  const std::int64_t batch = index_along_yz();
  if (batch >= problem.batch_count) return;
  wait_and_allow_next_launch();

  if (problem.sums_blocks) {
    const state of_block = across_block(partial_reduction<Rule::is_sum>(
        Access{problem.type}, Rule{problem.rule_option}, problem.x.in_batch(batch, problem.type),
        problem.y.in_batch(batch, problem.type), problem.n, blockIdx.x, gridDim.x));
    if (gridDim.x == 1) {
      if (threadIdx.x == 0) store_result(problem, batch, Rule::result(of_block));
      return;
    }
    if (threadIdx.x == 0) static_cast<state*>(problem.partials)[batch * gridDim.x + blockIdx.x] = of_block;
  }
  if (problem.sums_blocks && problem.sums_partials) this_grid().sync();
  if (problem.sums_partials && blockIdx.x == 0) {
    const state* const partials = static_cast<state*>(problem.partials) + batch * gridDim.x;
    state total{};
    for (unsigned i = threadIdx.x; i < gridDim.x; i += blockDim.x) total = Rule::merge(total, partials[i]);
    total = across_block(total);
    if (threadIdx.x == 0) store_result(problem, batch, Rule::result(total));
  }
}

namespace {

class reduction_launch {
 public:
  template <template <class> class Rule, class Access>
  static reduction_launch of(std::type_identity<Access> /*access*/, const reduction_problem& problem) {
    using rule = Rule<typename Access::value_type>;
    const auto kernel = reduce_vector<rule, Access>;
    const std::int64_t per_thread = reduction_steps * Access::width, lanes = capabilities().warp_size;
    const block threads(
        std::clamp<std::int64_t>(round_up(divide_up(problem.n, per_thread), lanes), lanes, reduction_threads));
    const std::int64_t chunks = divide_up(problem.n, reduction_threads * per_thread);
    const std::int64_t resident = max_cooperative_grid(config(threads), kernel) / problem.batch_count;
    return {kernel, threads, std::max<std::int64_t>(std::min(chunks, resident), 1), problem.batch_count,
            sizeof(typename rule::state)};
  }

  void operator()(const context& on, reduction_problem problem) const {
    if (workspace_bytes_ == 0) return halves_(on, problem);  // One block does it all.
    if (whole_ && can_cooperate(on.stream())) return (*whole_)(on, problem);

    // The end of a launch is a grid barrier too, and gives the same bits.
    problem.sums_partials = false;
    halves_(on, problem);
    std::swap(problem.sums_blocks, problem.sums_partials);
    halves_(on, problem);
  }

  [[nodiscard]] std::size_t workspace_bytes() const { return workspace_bytes_; }
  [[nodiscard]] launch_report report() const { return whole_ ? whole_->report() : halves_.report(); }

 private:
  reduction_launch(void (*kernel)(reduction_problem), block threads, std::int64_t blocks, std::int64_t batches,
                   std::size_t state_bytes)
      : workspace_bytes_(blocks > 1 ? blocks * batches * state_bytes : 0),
        halves_({grid_along_yz(batches, blocks), threads}, kernel) {
    if (blocks > 1 && capabilities().has_cooperative_launch)
      whole_.emplace(config(grid_along_yz(batches, blocks), threads, cooperative()), kernel);
  }

  std::size_t workspace_bytes_;
  planned_launch<reduction_problem> halves_;
  std::optional<planned_launch<reduction_problem>> whole_;
};

class planned_vector_reduction {
 public:
  explicit planned_vector_reduction(const blas::dot_attributes& given)
      : require_{given.conjugate_x ? "dotc" : "dot"}, reads_y_(true), result_type_(given.type) {
    check(given.type, given.n, given.incx, given.batches);
    problem_.y.steps = require_.steps("incy", given.incy, given.n);
    problem_.rule_option = given.conjugate_x;
    if (!given.widens) {
      plan_with<dot_rule>();
      return;
    }
    if (given.type != data_type::f32) require_.refuse("widens is for f32 alone, and type = ", name_of(given.type));
    result_type_ = data_type::f64;
    if (problem_.batch_count > 0)
      kernels_.general = reduction_launch::of<dot_rule>(std::type_identity<widening_access>(), problem_);
  }

  explicit planned_vector_reduction(const blas::magnitude_attributes& given) : require_{"magnitude"} {
    using enum blas::measure;
    const std::initializer_list<const char*> names{"asum", "nrm2", "iamax", "iamin"};
    require_.choice("measure", given.measure, names);
    require_ = {std::data(names)[static_cast<int>(given.measure)]};
    check(given.type, given.n, given.incx, given.batches);
    if (given.incx <= 0 && given.measure != nrm2) problem_.n = 0;
    if (given.measure == iamax || given.measure == iamin) {
      problem_.rule_option = given.measure == iamin;
      plan_with<extreme_rule>();
    } else {
      result_type_ = real_type_of(given.type);
      given.measure == asum ? plan_with<asum_rule>() : plan_with<nrm2_rule>();
    }
  }

  void run(const context& on, batched_pointer x, batched_pointer y, input_pointer result) const {
    if (!kernels_.has_work()) return;
    if (result_type_ == data_type::undef) require_.refuse("result is an index; call find");
    const data_type type = bits_of(result_type_) == 16 && result.type == data_type::f32 ? result.type : result_type_;
    launch(on, x, y, require_.data("result", result, type), type);
  }

  void find(const context& on, batched_pointer x, input_pointer result) const {
    if (!kernels_.has_work()) return;
    if (result_type_ != data_type::undef) require_.refuse("result is no index; call run");
    if (result.type == data_type::s32 && problem_.n > std::numeric_limits<std::int32_t>::max()) {
      require_.refuse("result has 32 bits, which n = ", problem_.n, " may not fit; give it 64");
    }
    launch(on, x, nullptr, require_.data("result", result, result.type), result.type);
  }

  [[nodiscard]] std::size_t workspace_bytes() const noexcept { return kernels_.workspace_bytes(); }

  [[nodiscard]] std::vector<launch_report> launches() const { return kernels_.launches(); }

 private:
  void check(data_type type, std::int64_t n, std::int64_t incx, const blas::batches& batches) {
    require_.type("type", type, vector_types);
    require_.size("n", n);
    const auto [of_x, of_y, unused] = planned_steps(batches);
    problem_ = {.type = type,
                .n = n,
                .batch_count = batches.count,
                .x = {nullptr, require_.steps("incx", incx, n), of_x},
                .y = {.batches = of_y}};
    static_cast<void>(require_.has_batches(batches, {"stride_x", "stride_y"}, false));
  }

  template <template <class> class Rule>
  void plan_with() {
    if (problem_.batch_count == 0) return;
    const auto make = [&](auto access) { return reduction_launch::of<Rule>(access, problem_); };
    const auto is_dense = [&](const vector_operand& of) {
      return of.steps.stride == 1 && of.batches.keep_packs_aligned(problem_.type);
    };
    kernels_.general = with_general_access(problem_.type, make);
    if (is_dense(problem_.x) && is_dense(problem_.y)) kernels_.tuned = with_widest_access(problem_.type, make);
  }

  void launch(const context& on, batched_pointer x, batched_pointer y, void* result, data_type result_type) const {
    reduction_problem problem = problem_;
    if (problem.n > 0) require_.bind("x", x, problem.type, problem.x);
    if (problem.n > 0 && reads_y_) require_.bind("y", y, problem.type, problem.y);
    problem.result = result;
    problem.result_type = result_type;
    // A single result is written after all is read, and so may lie in a vector.
    const std::int64_t count = problem.batch_count;
    check_apart(require_,
                {workspace_memory(on, workspace_bytes()), memory_of("x", problem.type, problem.x, problem.n, count),
                 memory_of("y", problem.type, problem.y, problem.n, count),
                 memory_of("result", result_type, vector_operand{count > 1 ? result : nullptr}, count).written()});
    const run_workspace partials(require_, on, workspace_bytes());
    problem.partials = partials.as<void>();
    kernels_.pick(are_pack_aligned(x.address, y.address))(on, problem);
  }

  blas_checks require_;
  bool reads_y_ = false;
  data_type result_type_ = data_type::undef;  ///< It is undef if the result is an index.
  reduction_problem problem_{};
  kernel_choice<reduction_launch> kernels_;
};

void run_dot(const blas::batch& on, blas::dot_attributes shape, blas::input x, blas::input y, output_pointer result) {
  shape.type = first_type_among(x, y, result);
  shape.widens = shape.type == data_type::f32 && result.type == data_type::f64;
  shape.batches = batches_of(on, x, y);
  blas::dot_plan(on, shape).run_batched(on, x, y, result);
}

}  // namespace

template <>
auto builder<blas::dot_op>::build(planner& /*plan*/, const attributes& given, const layouts& /*none*/)
    -> implementation {
  return planned_vector_reduction(given);
}

template <>
auto builder<blas::magnitude_op>::build(planner& /*plan*/, const attributes& given, const layouts& /*none*/)
    -> implementation {
  return {planned_vector_reduction(given), [](const auto& planned, const context& on, const addresses& at) {
            at.index.type == data_type::undef ? planned.run(on, at.x, nullptr, at.result)
                                              : planned.find(on, at.x, at.index);
          }};
}

}  // namespace gantry::detail

namespace gantry::blas {

using detail::first_type_among;

void dot(const batch& on, std::int64_t n, input x, std::int64_t incx, input y, std::int64_t incy,
         output_pointer result) {
  detail::run_dot(on, {.n = n, .incx = incx, .incy = incy}, x, y, result);
}

void dotc(const batch& on, std::int64_t n, input x, std::int64_t incx, input y, std::int64_t incy,
          output_pointer result) {
  detail::run_dot(on, {.n = n, .incx = incx, .incy = incy, .conjugate_x = true}, x, y, result);
}

void asum(const batch& on, std::int64_t n, input x, std::int64_t incx, output_pointer result) {
  magnitude_plan(on, {first_type_among(x, result), measure::asum, n, incx, detail::batches_of(on, x)})
      .run_batched(on, x, result, nullptr);
}

void nrm2(const batch& on, std::int64_t n, input x, std::int64_t incx, output_pointer result) {
  magnitude_plan(on, {first_type_among(x, result), measure::nrm2, n, incx, detail::batches_of(on, x)})
      .run_batched(on, x, result, nullptr);
}

void iamax(const batch& on, std::int64_t n, input x, std::int64_t incx, index_pointer result) {
  magnitude_plan(on, {first_type_among(x), measure::iamax, n, incx, detail::batches_of(on, x)}).find(on, x, result);
}

void iamin(const batch& on, std::int64_t n, input x, std::int64_t incx, index_pointer result) {
  magnitude_plan(on, {first_type_among(x), measure::iamin, n, incx, detail::batches_of(on, x)}).find(on, x, result);
}

}  // namespace gantry::blas
