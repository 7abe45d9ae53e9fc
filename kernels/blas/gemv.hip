#include <gantry/blas/gemv.hpp>

#include "kernels/blas/gemv_kernels.hpp"
#include "kernels/core/plan_state.hpp"
#include "kernels/core/primitives/built_for.hpp"

namespace gantry::detail {
namespace {

constexpr checks require{"gemv"};

using gemv_launch = planned_launch<gemv_problem>;

// About two blocks a multiprocessor are best, and narrower strips get there more cheaply than clusters do.
// GB/s of y = A x in f32 at 16384x16384 on an H100, by threads across a strip and blocks in a cluster:
//
//            1      2      4      8
//    8    3039   2989   2961   2967
//   16    3048   3019   2969   3018
//   32    2788   3040   2798   2985
bool can_double(std::int64_t blocks) { return 4 * blocks <= 5 * std::int64_t{capabilities().multiprocessors}; }

/// Blocks in each of `count` clusters, of which no more than `useful` have work.
int split_for(std::int64_t count, std::int64_t useful) {
  const auto limit = std::min({useful, std::int64_t{usable_cluster_size(capabilities())}, std::int64_t{8}});
  int split = 1;
  while (2 * std::int64_t{split} <= limit && can_double(count * split)) split *= 2;
  return split;
}

template <class Access>
gemv_launch plan_transposed(const gemv_problem& problem) {
  const int lanes = capabilities().warp_size;
  const std::int64_t threads = round_up(divide_up(problem.terms, Access::width * dot_steps), lanes);
  const team_shape shape{static_cast<int>(std::min<std::int64_t>(threads, gemv_threads)),
                         split_for(problem.outputs, threads / gemv_threads)};
  return {launch_of_teams(problem.outputs, shape, lanes), gemv_transposed<Access>};
}

template <class Access>
gemv_launch plan_plain(const gemv_problem& problem) {
  const auto strips = [&](std::int64_t across) { return divide_up(problem.outputs, across * Access::width); };
  const int narrowest = capabilities().has_clusters() ? 16 : 8;
  int across = capabilities().warp_size;
  while (across > narrowest && can_double(strips(across))) across /= 2;

  const int down = gemv_threads / across;
  const int split = split_for(strips(across), problem.terms / down / gemv_steps);
  return {clusters_along_yz(strips(across), split).with(block(across, down)), gemv_plain<Access>};
}

class gemv_state final : public plan_state {
 public:
  explicit gemv_state(const blas::gemv_attributes& given) {
    require.type("type", given.type, working_types);
    const bool is_transposed = checked_transpose(require, "transpose", given.transpose);
    require.size("m", given.m);
    require.size("n", given.n);
    check_leading_dimension(require, "lda", given.lda, given.m, given.n);
    if (given.incx == 0) require.refuse("incx = 0 is not allowed; use 1 for a dense vector");
    if (given.incy == 0) require.refuse("incy = 0 is not allowed; use 1 for a dense vector");

    const std::int64_t outputs = is_transposed ? given.n : given.m, terms = is_transposed ? given.m : given.n;
    problem_ = {.type = given.type,
                .outputs = outputs,
                .terms = terms,
                .lda = given.lda,
                .x = {nullptr, checked_steps(require, "incx", given.incx, terms)},
                .y_steps = checked_steps(require, "incy", given.incy, outputs)};
    if (given.m == 0 || given.n == 0) return;  // Netlib leaves y as it is, whatever beta.

    const auto plan_with = [&]<class Access>(std::type_identity<Access>) {
      return is_transposed ? plan_transposed<Access>(problem_) : plan_plain<Access>(problem_);
    };
    kernels_.general = plan_with(std::type_identity<scalar_access>());
    packs_x_ = is_transposed;
    if (given.lda % elements_per_pack(given.type) == 0 && (!packs_x_ || given.incx == 1)) {
      kernels_.tuned = with_packed_access(given.type, plan_with);
    }
  }

  void run(const context& on, blas::scalar alpha, input_pointer a, input_pointer x, blas::scalar beta,
           output_pointer y) const {
    if (!kernels_.has_work()) return;
    gemv_problem problem = problem_;
    problem.alpha = checked_coefficient(require, "alpha", alpha);
    problem.beta = checked_coefficient(require, "beta", beta);
    if (!problem.alpha.is_known_zero()) {
      problem.a = require.pointer("a", a, problem.type);
      problem.x.data = require.pointer("x", x, problem.type);
    }
    problem.y = require.pointer("y", y, problem.type);
    kernels_.pick(are_pack_aligned(a.address, packs_x_ ? x.address : nullptr))(on, problem);
  }

  [[nodiscard]] std::vector<launch_report> launches() const override { return kernels_.launches(); }

 private:
  gemv_problem problem_{};
  bool packs_x_ = false;
  kernel_choice<gemv_launch> kernels_;
};

}  // namespace
}  // namespace gantry::detail

namespace gantry::blas {

gemv_plan::gemv_plan(const gemv_attributes& attributes) : plan(std::make_shared<detail::gemv_state>(attributes)) {}

void gemv_plan::run(const context& on, scalar alpha, input_pointer a, input_pointer x, scalar beta,
                    output_pointer y) const {
  state<detail::gemv_state>().run(on, alpha, a, x, beta, y);
}

void gemv(const context& on, op transpose, std::int64_t m, std::int64_t n, scalar alpha, input_pointer a,
          std::int64_t lda, input_pointer x, std::int64_t incx, scalar beta, output_pointer y, std::int64_t incy) {
  const scoped_device on_device(on.stream().device());
  gemv_plan({detail::first_type_among(a, x, y), transpose, m, n, lda, incx, incy}).run(on, alpha, a, x, beta, y);
}

}  // namespace gantry::blas
