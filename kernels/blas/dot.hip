#include <gantry/blas/dot.hpp>
#include <gantry/launch/occupancy.hpp>

#include "kernels/blas/partial_dot.hpp"
#include "kernels/core/plan_state.hpp"
#include "kernels/core/scratch.hpp"
#include "kernels/core/take_turn.hpp"
#include "kernels/core/team.hpp"

namespace gantry::detail {

constexpr int dot_threads = 512;

struct dot_problem {
  data_type type, result_type;
  std::int64_t n;
  vector_operand x, y;
  void* result;
  float* partials;                  ///< One a block.
  bool sums_blocks, sums_partials;  ///< Both, unless the launch cannot be cooperative.
};

// No atomics, and a fixed share for each thread: the result repeats bit for bit.
template <class Access>
__global__ void __launch_bounds__(dot_threads) dot(const dot_problem problem) {
  take_turn();
  if (problem.sums_blocks) {
    const float sum =
        block_sum(partial_dot(Access{problem.type}, problem.x, problem.y, problem.n, blockIdx.x, gridDim.x));
    if (threadIdx.x == 0) problem.partials[blockIdx.x] = sum;
  }
  if (problem.sums_blocks && problem.sums_partials) this_grid().sync();
  if (problem.sums_partials && blockIdx.x == 0) {
    float sum = 0;
    for (unsigned i = threadIdx.x; i < gridDim.x; i += blockDim.x) sum += problem.partials[i];
    sum = block_sum(sum);
    if (threadIdx.x == 0) scalar_access{problem.result_type}.store_element(problem.result, 0, sum);
  }
}

namespace {

constexpr checks require{"dot"};

class dot_launch {
 public:
  template <class Access>
  dot_launch(std::type_identity<Access> /*access*/, std::int64_t n)
      : blocks_(std::clamp<std::int64_t>(divide_up(n, std::int64_t{dot_threads} * dot_steps * Access::width), 1,
                                         max_cooperative_grid(config(block(dot_threads)), dot<Access>))),
        halves_({grid(blocks_), block(dot_threads)}, dot<Access>) {
    if (capabilities().has_cooperative_launch)
      whole_.emplace(config(grid(blocks_), block(dot_threads), cooperative()), dot<Access>);
  }

  void operator()(const context& on, dot_problem problem) const {
    const stream_ref stream = on.stream();
    if (whole_ && (capabilities(stream.device()).capture_keeps_attributes || !stream.is_capturing())) {
      (*whole_)(on, problem);
      return;
    }
    // The end of a launch is a grid barrier too, and gives the same bits.
    problem.sums_partials = false;
    halves_(on, problem);
    std::swap(problem.sums_blocks, problem.sums_partials);
    halves_(on, problem);
  }

  [[nodiscard]] std::size_t workspace_bytes() const { return blocks_ * sizeof(float); }
  [[nodiscard]] launch_report report() const { return whole_ ? whole_->report() : halves_.report(); }

 private:
  std::int64_t blocks_;
  planned_launch<dot_problem> halves_;
  std::optional<planned_launch<dot_problem>> whole_;
};

class dot_state final : public plan_state {
 public:
  explicit dot_state(const blas::dot_attributes& given) {
    require.type("type", given.type, working_types);
    require.size("n", given.n);
    problem_ = {.type = given.type,
                .n = given.n,
                .x = {nullptr, checked_steps(require, "incx", given.incx, given.n)},
                .y = {nullptr, checked_steps(require, "incy", given.incy, given.n)},
                .sums_blocks = true,
                .sums_partials = true};
    kernels_.general.emplace(std::type_identity<scalar_access>(), given.n);
    if (given.incx == 1 && given.incy == 1) {
      kernels_.tuned = with_packed_access(given.type, [&](auto access) { return dot_launch(access, given.n); });
    }
  }

  void run(const context& on, input_pointer x, input_pointer y, output_pointer result) const {
    dot_problem problem = problem_;
    if (problem.n > 0) {
      problem.x.data = require.pointer("x", x, problem.type);
      problem.y.data = require.pointer("y", y, problem.type);
    }
    problem.result_type = result.type == data_type::f32 ? data_type::f32 : problem.type;
    problem.result = require.pointer("result", result, problem.result_type);
    const scratch partials(require, on, workspace_bytes());
    problem.partials = partials.as<float>();
    kernels_.pick(are_pack_aligned(x.address, y.address))(on, problem);
  }

  [[nodiscard]] std::size_t workspace_bytes() const noexcept override {
    return std::max(kernels_.pick(false).workspace_bytes(), kernels_.pick(true).workspace_bytes());
  }

  [[nodiscard]] std::vector<launch_report> launches() const override { return kernels_.launches(); }

 private:
  dot_problem problem_{};
  kernel_choice<dot_launch> kernels_;
};

}  // namespace
}  // namespace gantry::detail

namespace gantry::blas {

dot_plan::dot_plan(const dot_attributes& attributes) : plan(std::make_shared<detail::dot_state>(attributes)) {}

void dot_plan::run(const context& on, input_pointer x, input_pointer y, output_pointer result) const {
  state<detail::dot_state>().run(on, x, y, result);
}

void dot(const context& on, std::int64_t n, input_pointer x, std::int64_t incx, input_pointer y, std::int64_t incy,
         output_pointer result) {
  const scoped_device on_device(on.stream().device());
  dot_plan({detail::first_type_among(x, y, result), n, incx, incy}).run(on, x, y, result);
}

}  // namespace gantry::blas
