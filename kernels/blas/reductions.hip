// dot, asum, nrm2, iamax and iamin: one cooperative launch each.
#include <gantry/blas/dot.hpp>
#include <gantry/blas/magnitudes.hpp>
#include <gantry/launch/occupancy.hpp>

#include "kernels/blas/blas_checks.hpp"
#include "kernels/blas/partial_reduction.hpp"
#include "kernels/core/plan_cache.hpp"
#include "kernels/core/primitives/warp_reduce.hpp"
#include "kernels/core/scratch.hpp"
#include "kernels/core/take_turn.hpp"
#include "kernels/core/team.hpp"

namespace gantry::detail {

constexpr int reduction_threads = 512;

struct reduction_problem {
  data_type type;
  std::int64_t n;
  vector_operand x, y;
  bool rule_option;
  void* result;
  data_type result_type;                          ///< For an index, s32 or else 64 bits.
  void* partials;                                 ///< One a block.
  bool sums_blocks = true, sums_partials = true;  ///< Both, unless the launch cannot be cooperative.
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

// No atomics, and a fixed share for each thread: the result repeats bit for bit.
template <class Rule, class Access>
__global__ void __launch_bounds__(reduction_threads) reduce_vector(const reduction_problem problem) {
  using state = typename Rule::state;
  const auto across_block = [](state value) {
    return block_reduce(value, state{},
                        [](state own) { return warp_reduce(own, [](state a, state b) { return Rule::merge(a, b); }); });
  };
  auto* const partials = static_cast<state*>(problem.partials);
  take_turn();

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

class reduction_state final : public plan_state {
 public:
  explicit reduction_state(const blas::dot_attributes& given)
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

  explicit reduction_state(const blas::magnitude_attributes& given) : require_{"magnitude"} {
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

  void run(const context& on, input_pointer x, input_pointer y, output_pointer result) const {
    if (result_type_ == data_type::undef) require_.refuse("result is an index; call find");
    const data_type type = bits_of(result_type_) == 16 && result.type == data_type::f32 ? result.type : result_type_;
    launch(on, x, y, require_.pointer("result", result, type), type);
  }

  void find(const context& on, input_pointer x, blas::index_pointer result) const {
    if (result_type_ != data_type::undef) require_.refuse("result is no index; call run");
    if (!result.has_64_bits && problem_.n > std::numeric_limits<std::int32_t>::max()) {
      require_.refuse("result has 32 bits, which n = ", problem_.n, " may not fit; give it 64");
    }
    const data_type as_wide = result.has_64_bits ? data_type::f64 : data_type::s32;
    launch(on, x, nullptr, require_.pointer("result", output_pointer(result.address), as_wide), as_wide);
  }

  [[nodiscard]] std::size_t workspace_bytes() const noexcept override {
    return std::max(kernels_.pick(false).workspace_bytes(), kernels_.pick(true).workspace_bytes());
  }

  [[nodiscard]] std::vector<launch_report> launches() const override { return kernels_.launches(); }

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
    const scratch partials(require_, on, workspace_bytes());
    problem.partials = partials.as<void>();
    kernels_.pick(are_pack_aligned(x.address, y.address))(on, problem);
  }

  blas_checks require_;
  bool reads_y_ = false;
  data_type result_type_ = data_type::undef;  ///< None for an index.
  reduction_problem problem_{};
  kernel_choice<reduction_launch> kernels_;
};

void run_dot(const context& on, blas::dot_attributes shape, input_pointer x, input_pointer y, output_pointer result) {
  shape.type = first_type_among(x, y, result);
  shape.widens = shape.type == data_type::f32 && result.type == data_type::f64;
  plan_for<blas::dot_plan>(on, shape).run(on, x, y, result);
}

blas::magnitude_plan plan_of(const context& on, data_type type, blas::measure measure, std::int64_t n,
                             std::int64_t incx) {
  return plan_for<blas::magnitude_plan>(on, {type, measure, n, incx});
}

}  // namespace
}  // namespace gantry::detail

namespace gantry::blas {

using detail::first_type_among, detail::plan_of, detail::reduction_state;

dot_plan::dot_plan(const dot_attributes& attributes) : plan(std::make_shared<reduction_state>(attributes)) {}

void dot_plan::run(const context& on, input_pointer x, input_pointer y, output_pointer result) const {
  state<reduction_state>().run(on, x, y, result);
}

void dot(const context& on, std::int64_t n, input_pointer x, std::int64_t incx, input_pointer y, std::int64_t incy,
         output_pointer result) {
  detail::run_dot(on, {.n = n, .incx = incx, .incy = incy}, x, y, result);
}

void dotc(const context& on, std::int64_t n, input_pointer x, std::int64_t incx, input_pointer y, std::int64_t incy,
          output_pointer result) {
  detail::run_dot(on, {.n = n, .incx = incx, .incy = incy, .conjugate_x = true}, x, y, result);
}

magnitude_plan::magnitude_plan(const magnitude_attributes& attributes)
    : plan(std::make_shared<reduction_state>(attributes)) {}

void magnitude_plan::run(const context& on, input_pointer x, output_pointer result) const {
  state<reduction_state>().run(on, x, nullptr, result);
}

void magnitude_plan::find(const context& on, input_pointer x, index_pointer result) const {
  state<reduction_state>().find(on, x, result);
}

void asum(const context& on, std::int64_t n, input_pointer x, std::int64_t incx, output_pointer result) {
  plan_of(on, first_type_among(x, result), measure::asum, n, incx).run(on, x, result);
}

void nrm2(const context& on, std::int64_t n, input_pointer x, std::int64_t incx, output_pointer result) {
  plan_of(on, first_type_among(x, result), measure::nrm2, n, incx).run(on, x, result);
}

void iamax(const context& on, std::int64_t n, input_pointer x, std::int64_t incx, index_pointer result) {
  plan_of(on, first_type_among(x), measure::iamax, n, incx).find(on, x, result);
}

void iamin(const context& on, std::int64_t n, input_pointer x, std::int64_t incx, index_pointer result) {
  plan_of(on, first_type_among(x), measure::iamin, n, incx).find(on, x, result);
}

}  // namespace gantry::blas
