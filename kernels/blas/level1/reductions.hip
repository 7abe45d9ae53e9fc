// dot, asum, nrm2, iamax and iamin, each of which is one cooperative launch.
#include <gantry/blas/dot.hpp>
#include <gantry/blas/magnitudes.hpp>
#include <gantry/launch/occupancy.hpp>

#include "kernels/arch/common/warp_reduce.hpp"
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
  std::int64_t n;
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
__device__ void store_result(const reduction_problem& problem, T value) {
  if constexpr (std::is_same_v<T, float>) {
    scalar_access{problem.result_type}.store_element(problem.result, 0, value);
  } else if constexpr (std::is_integral_v<T>) {
    if (problem.result_type == data_type::s32) *static_cast<std::int32_t*>(problem.result) = static_cast<int>(value);
    if (problem.result_type != data_type::s32) *static_cast<T*>(problem.result) = value;
  } else {
    *static_cast<T*>(problem.result) = value;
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
  auto* const partials = static_cast<state*>(problem.partials);
  wait_and_allow_next_launch();

  if (problem.sums_blocks) {
    const state of_block = across_block(partial_reduction<Rule::is_sum>(
        Access{problem.type}, Rule{problem.rule_option}, problem.x, problem.y, problem.n, blockIdx.x, gridDim.x));
    if (threadIdx.x == 0) partials[blockIdx.x] = of_block;
  }
  if (problem.sums_blocks && problem.sums_partials) this_grid().sync();
  if (problem.sums_partials && blockIdx.x == 0) {
    state total{};
    for (unsigned i = threadIdx.x; i < gridDim.x; i += blockDim.x) total = Rule::merge(total, partials[i]);
    total = across_block(total);
    if (threadIdx.x == 0) store_result(problem, Rule::result(total));
  }
}

namespace {

class reduction_launch {
 public:
  template <template <class> class Rule, class Access>
  static reduction_launch of(std::type_identity<Access> /*access*/, std::int64_t n) {
    using rule = Rule<typename Access::value_type>;
    const auto kernel = reduce_vector<rule, Access>;
    const std::int64_t chunks = divide_up(n, std::int64_t{reduction_threads} * reduction_steps * Access::width);
    const std::int64_t resident = max_cooperative_grid(config(block(reduction_threads)), kernel);
    return {kernel, std::clamp<std::int64_t>(chunks, 1, resident), sizeof(typename rule::state)};
  }

  void operator()(const context& on, reduction_problem problem) const {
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
  reduction_launch(void (*kernel)(reduction_problem), std::int64_t blocks, std::size_t state_bytes)
      : workspace_bytes_(blocks * state_bytes), halves_({grid(blocks), block(reduction_threads)}, kernel) {
    if (capabilities().has_cooperative_launch)
      whole_.emplace(config(grid(blocks), block(reduction_threads), cooperative()), kernel);
  }

  std::size_t workspace_bytes_;
  planned_launch<reduction_problem> halves_;
  std::optional<planned_launch<reduction_problem>> whole_;
};

class planned_vector_reduction {
 public:
  explicit planned_vector_reduction(const blas::dot_attributes& given)
      : require_{given.conjugate_x ? "dotc" : "dot"}, reads_y_(true), result_type_(given.type) {
    check(given.type, given.n, given.incx);
    problem_.y.steps = require_.steps("incy", given.incy, given.n);
    problem_.rule_option = given.conjugate_x;
    if (!given.widens) {
      plan_with<dot_rule>();
      return;
    }
    if (given.type != data_type::f32) require_.refuse("widens is for f32 alone, and type = ", name_of(given.type));
    result_type_ = data_type::f64;
    kernels_.general = reduction_launch::of<dot_rule>(std::type_identity<widening_access>(), given.n);
  }

  explicit planned_vector_reduction(const blas::magnitude_attributes& given) : require_{"magnitude"} {
    using enum blas::measure;
    const std::initializer_list<const char*> names{"asum", "nrm2", "iamax", "iamin"};
    require_.choice("measure", given.measure, names);
    require_ = {std::data(names)[static_cast<int>(given.measure)]};
    check(given.type, given.n, given.incx);
    if (given.incx <= 0 && given.measure != nrm2) problem_.n = 0;
    if (given.measure == iamax || given.measure == iamin) {
      problem_.rule_option = given.measure == iamin;
      plan_with<extreme_rule>();
    } else {
      result_type_ = real_type_of(given.type);
      given.measure == asum ? plan_with<asum_rule>() : plan_with<nrm2_rule>();
    }
  }

  void run(const context& on, input_pointer x, input_pointer y, input_pointer result) const {
    if (result_type_ == data_type::undef) require_.refuse("result is an index; call find");
    const data_type type = bits_of(result_type_) == 16 && result.type == data_type::f32 ? result.type : result_type_;
    launch(on, x, y, require_.data("result", result, type), type);
  }

  void find(const context& on, input_pointer x, input_pointer result) const {
    if (result_type_ != data_type::undef) require_.refuse("result is no index; call run");
    if (result.type == data_type::s32 && problem_.n > std::numeric_limits<std::int32_t>::max()) {
      require_.refuse("result has 32 bits, which n = ", problem_.n, " may not fit; give it 64");
    }
    launch(on, x, nullptr, require_.data("result", result, result.type), result.type);
  }

  [[nodiscard]] std::size_t workspace_bytes() const noexcept { return kernels_.workspace_bytes(); }

  [[nodiscard]] std::vector<launch_report> launches() const { return kernels_.launches(); }

 private:
  void check(data_type type, std::int64_t n, std::int64_t incx) {
    require_.type("type", type, vector_types);
    require_.size("n", n);
    problem_ = {.type = type, .n = n, .x = {nullptr, require_.steps("incx", incx, n)}};
  }

  template <template <class> class Rule>
  void plan_with() {
    const auto make = [&](auto access) { return reduction_launch::of<Rule>(access, problem_.n); };
    kernels_.general = with_general_access(problem_.type, make);
    if (problem_.x.steps.stride == 1 && problem_.y.steps.stride == 1)
      kernels_.tuned = with_widest_access(problem_.type, make);
  }

  void launch(const context& on, input_pointer x, input_pointer y, void* result, data_type result_type) const {
    reduction_problem problem = problem_;
    if (problem.n > 0) problem.x.data = require_.data("x", x, problem.type);
    if (problem.n > 0 && reads_y_) problem.y.data = require_.data("y", y, problem.type);
    problem.result = result;
    problem.result_type = result_type;
    // The result is written after all is read, and so may lie in a vector.
    check_apart(require_, {workspace_memory(on, workspace_bytes()), memory_of("x", problem.type, problem.x, problem.n),
                           memory_of("y", problem.type, problem.y, problem.n)});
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

void run_dot(const context& on, blas::dot_attributes shape, input_pointer x, input_pointer y, output_pointer result) {
  shape.type = first_type_among(x, y, result);
  shape.widens = shape.type == data_type::f32 && result.type == data_type::f64;
  blas::dot_plan(on, shape).run(on, x, y, result);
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

void dot(const context& on, std::int64_t n, input_pointer x, std::int64_t incx, input_pointer y, std::int64_t incy,
         output_pointer result) {
  detail::run_dot(on, {.n = n, .incx = incx, .incy = incy}, x, y, result);
}

void dotc(const context& on, std::int64_t n, input_pointer x, std::int64_t incx, input_pointer y, std::int64_t incy,
          output_pointer result) {
  detail::run_dot(on, {.n = n, .incx = incx, .incy = incy, .conjugate_x = true}, x, y, result);
}

void asum(const context& on, std::int64_t n, input_pointer x, std::int64_t incx, output_pointer result) {
  magnitude_plan(on, {first_type_among(x, result), measure::asum, n, incx}).run(on, x, result);
}

void nrm2(const context& on, std::int64_t n, input_pointer x, std::int64_t incx, output_pointer result) {
  magnitude_plan(on, {first_type_among(x, result), measure::nrm2, n, incx}).run(on, x, result);
}

void iamax(const context& on, std::int64_t n, input_pointer x, std::int64_t incx, index_pointer result) {
  magnitude_plan(on, {first_type_among(x), measure::iamax, n, incx}).find(on, x, result);
}

void iamin(const context& on, std::int64_t n, input_pointer x, std::int64_t incx, index_pointer result) {
  magnitude_plan(on, {first_type_among(x), measure::iamin, n, incx}).find(on, x, result);
}

}  // namespace gantry::blas
