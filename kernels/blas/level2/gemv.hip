#include <gantry/blas/gemv.hpp>

#include "kernels/arch/common/loaded_code.hpp"
#include "kernels/blas/checks.hpp"
#include "kernels/blas/level2/gemv_kernels.hpp"
#include "kernels/planning/planner.hpp"

namespace gantry::detail {
namespace {

constexpr blas_checks gemv_checks{"gemv"};

struct gemv_launch : planned_launch<gemv_problem> {
  std::int64_t strips = 0;
};

// About two blocks a multiprocessor are best, and narrower strips get there more cheaply than clusters do.
// GB/s of y = A x in f32 at 16384x16384 on an H100, by threads across a strip and blocks in a cluster:
//
//            1      2      4      8
//    8    3039   2989   2961   2967
//   16    3048   3019   2969   3018
//   32    2788   3040   2798   2985
bool can_double(std::int64_t blocks) { return 4 * blocks <= 5 * std::int64_t{capabilities().multiprocessors}; }

/// Returns the blocks for each of `count` clusters, given that at most `useful` blocks of a cluster would have work.
int split_for(std::int64_t count, std::int64_t useful) {
  const auto limit = std::min<std::int64_t>(useful, most_splits(capabilities()));
  int split = 1;
  while (2 * std::int64_t{split} <= limit && can_double(count * split)) split *= 2;
  return split;
}

template <class Access>
gemv_launch plan_transposed(const gemv_problem& problem) {
  const int lanes = capabilities().warp_size;
  const std::int64_t threads = round_up(divide_up(problem.terms, Access::width * reduction_steps), lanes);
  const std::int64_t outputs = problem.outputs * problem.batch_count;
  const team_shape shape{static_cast<int>(std::min<std::int64_t>(threads, gemv_threads)),
                         split_for(outputs, threads / gemv_threads)};
  const bool is_long = problem.terms > most_short_terms * shape.threads * shape.blocks;
  return {{launch_of_teams(outputs, shape, lanes),
           is_long ? gemv_transposed<Access, true> : gemv_transposed<Access, false>}};
}

template <class Access>
gemv_launch plan_plain(const gemv_problem& problem) {
  const auto strips = [&](std::int64_t across) {
    return divide_up(problem.outputs, across * Access::width) * problem.batch_count;
  };
  const int narrowest = capabilities().has_clusters() ? 16 : 8;
  int across = capabilities().warp_size;
  while (across > narrowest && can_double(strips(across))) across /= 2;

  const int down = gemv_threads / across;
  const int split = split_for(strips(across), problem.terms / down / gemv_steps);
  const bool is_long = problem.terms > most_short_terms * down * split;
  return {{clusters_along_yz(strips(across), split).with(block(across, down)),
           is_long ? gemv_plain<Access, true> : gemv_plain<Access, false>},
          strips(across) / problem.batch_count};
}

class planned_gemv {
 public:
  explicit planned_gemv(const blas::gemv_attributes& given) {
    gemv_checks.type("type", given.type, vector_types);
    const bool is_transposed = gemv_checks.transposes("transpose", given.transpose);
    gemv_checks.size("m", given.m);
    gemv_checks.size("n", given.n);
    a_ = gemv_checks.full("lda", given.m, given.n, given.lda);
    const std::int64_t outputs = is_transposed ? given.n : given.m, terms = is_transposed ? given.m : given.n;
    const blas::batches& batches = given.batches;
    const pointer_list list = planned_list(batches);
    problem_ = {.type = given.type,
                .outputs = outputs,
                .terms = terms,
                .lda = given.lda,
                .x = {nullptr, gemv_checks.nonzero_steps("incx", given.incx, terms)},
                .y = {nullptr, gemv_checks.nonzero_steps("incy", given.incy, outputs)},
                .conjugates = given.transpose == blas::op::conjugate_transpose,
                .batch_count = batches.count,
                .a_batches = {batches.stride_a, list},
                .x_batches = {batches.stride_b, list},
                .y_batches = {batches.stride_c, list}};
    // With no terms, Netlib leaves y as it is, whatever beta is.
    if (!gemv_checks.has_batches(batches, {"stride_a", "stride_x", "stride_y"}, given.m > 0 && given.n > 0)) return;
    gemv_checks.reach("batch_count", outputs, batches.count);

    const auto plan_with = [&]<class Access>(std::type_identity<Access>) {
      return is_transposed ? plan_transposed<Access>(problem_) : plan_plain<Access>(problem_);
    };
    kernels_.general = with_general_access(given.type, plan_with);
    packs_x_ = is_transposed;
    const auto is_aligned = [&](std::int64_t stride) { return stride % element_type(given.type).per_pack() == 0; };
    const bool can_pack_x = given.incx == 1 && is_aligned(batches.stride_b);
    if (!list.exists() && is_aligned(given.lda) && is_aligned(batches.stride_a) && (!packs_x_ || can_pack_x)) {
      kernels_.tuned = with_widest_access(given.type, plan_with);
    }
  }

  void run(const context& on, const blas::gemv_op::addresses& given) const {
    const auto& [alpha, a, x, beta, y] = given;
    if (!kernels_.has_work()) return;
    gemv_problem problem = problem_;
    problem.alpha = gemv_checks.scalar("alpha", alpha, problem.type);
    problem.beta = gemv_checks.scalar("beta", beta, problem.type);
    if (changes_nothing(problem.alpha, problem.beta)) return;
    if (!problem.alpha.is_known_to_be(0)) {
      problem.a = gemv_checks.data("a", a, problem.type, problem.a_batches.list);
      problem.x.data = gemv_checks.data("x", x, problem.type, problem.x_batches.list);
    }
    problem.y.data = gemv_checks.data("y", y, problem.type, problem.y_batches.list);
    check_operands(problem);
    const gemv_launch& launch = kernels_.pick(are_pack_aligned(problem.a, packs_x_ ? problem.x.data : nullptr));
    problem.strips = launch.strips;
    launch(on, problem);
  }

  [[nodiscard]] std::vector<launch_report> launches() const { return kernels_.launches(); }

 private:
  void check_operands(const gemv_problem& bound) const {
    const std::int64_t count = bound.batch_count;
    stored_matrix a = a_;
    a.data = bound.a;
    check_operands_apart(gemv_checks,
                         {memory_of("y", bound.type, bound.y, bound.outputs, {bound.y_batches, count}).written(),
                          memory_of("a", bound.type, a, {bound.a_batches, count}),
                          memory_of("x", bound.type, bound.x, bound.terms, {bound.x_batches, count}),
                          memory_of("alpha", bound.alpha), memory_of("beta", bound.beta)});
  }

  stored_matrix a_;
  gemv_problem problem_{};
  bool packs_x_ = false;
  kernel_choice<gemv_launch> kernels_;
};

}  // namespace

template <>
auto builder<blas::gemv_op>::build(planner& /*plan*/, const attributes& given, const layouts& /*none*/)
    -> implementation {
  return planned_gemv(given);
}

}  // namespace gantry::detail

namespace gantry::blas {

using detail::first_type_among;

void gemv(const context& on, op transpose, std::int64_t m, std::int64_t n, scalar alpha, input_pointer a,
          std::int64_t lda, input_pointer x, std::int64_t incx, scalar beta, output_pointer y, std::int64_t incy) {
  gemv_strided_batched(on, transpose, m, n, alpha, a, lda, 0, x, incx, 0, beta, y, incy, 0, 1);
}

void gemv_batched(const context& on, op transpose, std::int64_t m, std::int64_t n, scalar alpha, input_pointers a,
                  std::int64_t lda, input_pointers x, std::int64_t incx, scalar beta, output_pointers y,
                  std::int64_t incy, std::int64_t batch_count) {
  const batches listed{.count = batch_count, .are_pointer_arrays = true};
  gemv_plan(on, {first_type_among(a, x, y), transpose, m, n, lda, incx, incy, listed})
      .run_batched(on, alpha, a, x, beta, y);
}

void gemv_strided_batched(const context& on, op transpose, std::int64_t m, std::int64_t n, scalar alpha,
                          input_pointer a, std::int64_t lda, std::int64_t stride_a, input_pointer x, std::int64_t incx,
                          std::int64_t stride_x, scalar beta, output_pointer y, std::int64_t incy,
                          std::int64_t stride_y, std::int64_t batch_count) {
  const batches spaced{batch_count, stride_a, stride_x, stride_y};
  gemv_plan(on, {first_type_among(a, x, y), transpose, m, n, lda, incx, incy, spaced}).run(on, alpha, a, x, beta, y);
}

}  // namespace gantry::blas
