#include <gantry/blas/gemv.hpp>

#include <bit>
#include "kernels/arch/common/loaded_code.hpp"
#include "kernels/blas/checks.hpp"
#include "kernels/blas/level2/gemv_kernels.hpp"
#include "kernels/planning/planner.hpp"
#include "kernels/planning/workspace.hpp"

namespace gantry::detail {
namespace {

constexpr blas_checks gemv_checks{"gemv"};

struct gemv_launch : planned_launch<gemv_problem> {
  std::int64_t strips = 0;
  int parts = 0;  ///< It is 0 unless the sums are split through the workspace.
};

// About two blocks a multiprocessor are best, and narrower strips get there more cheaply than clusters do.
// GB/s of y = A x in f32 at 16384x16384 on an H100, by threads across a strip and blocks in a cluster:
//
//            1      2      4      8
//    8    3039   2989   2961   2967
//   16    3048   3019   2969   3018
//   32    2788   3040   2798   2985
bool can_double(std::int64_t blocks) { return 4 * blocks <= 5 * std::int64_t{capabilities().multiprocessors}; }

/// The blocks that share each sum.
struct gemv_split {
  int blocks = 1;
  int parts = 0;  ///< It is the same, unless they are a cluster.

  /// For `count` sums or strips, each of which has work for at most `useful` blocks.
  gemv_split(const planner& plan, const gemv_problem& problem, std::int64_t count, std::int64_t useful) {
    const auto limit = std::min<std::int64_t>(useful, most_splits(capabilities()));
    while (2 * std::int64_t{blocks} <= limit && can_double(count * blocks)) blocks *= 2;

    // A second launch pays where it at least doubles the blocks, and each of those still has two whole rounds of loads.
    const std::int64_t room = std::max<std::int64_t>(4 * capabilities().multiprocessors / count, 1);
    const std::int64_t wanted = useful / std::max<std::int64_t>(divide_up(useful, room), 2);
    const bool fits = std::cmp_less_equal(bytes_of_parts(problem, wanted), plan.options.workspace_limit);
    if (can_double(count * blocks) && wanted >= 2 * std::int64_t{blocks} && fits)
      blocks = parts = static_cast<int>(wanted);
  }

  static std::size_t bytes_of_parts(const gemv_problem& problem, std::int64_t parts) {
    return problem.outputs * problem.batch_count * parts * std::max(bits_of(problem.type), 32) / 8;
  }

  /// Whether a sum that `threads` of each block share needs a kernel with `IsLong`.
  [[nodiscard]] bool is_long(const gemv_problem& problem, std::int64_t threads) const {
    return problem.terms > (parts > 0 ? plain_terms : most_short_terms) * threads * blocks;
  }

  [[nodiscard]] config launch(std::int64_t count, block threads) const {
    return parts > 0 ? config(grid_along_yz(count, blocks), threads) : clusters_along_yz(count, blocks).with(threads);
  }
};

template <class Access>
gemv_launch plan_transposed(const planner& plan, const gemv_problem& problem) {
  const int lanes = capabilities().warp_size;
  const std::int64_t wanted = round_up(divide_up(problem.terms, Access::width * reduction_steps), lanes);
  const std::int64_t outputs = problem.outputs * problem.batch_count;
  const int threads = static_cast<int>(std::min<std::int64_t>(wanted, gemv_threads));
  const gemv_split split(plan, problem, outputs, wanted / gemv_threads);

  return {{split.parts > 0 ? split.launch(outputs, block(threads))
                           : launch_of_teams(outputs, {threads, split.blocks}, lanes),
           split.is_long(problem, threads) ? gemv_transposed<Access, true> : gemv_transposed<Access, false>},
          0,
          split.parts};
}

template <class Access>
gemv_launch plan_plain(const planner& plan, const gemv_problem& problem) {
  const auto strips = [&](std::int64_t across) {
    return divide_up(problem.outputs, across * Access::width) * problem.batch_count;
  };
  const int narrowest = capabilities().has_clusters() ? 16 : 8;
  int across = capabilities().warp_size;
  while (across > narrowest && can_double(strips(across))) across /= 2;
  while (across > 1 && across / 2 * Access::width >= problem.outputs &&
         problem.terms >= 2 * gemv_threads / across * gemv_steps)
    across /= 2;  // Half would be idle.

  const int down = gemv_threads / across;
  const gemv_split split(plan, problem, strips(across), problem.terms / down / gemv_steps);

  return {{split.launch(strips(across), block(across, down)),
           split.is_long(problem, down) ? gemv_plain<Access, true> : gemv_plain<Access, false>},
          strips(across) / problem.batch_count,
          split.parts};
}

class planned_gemv {
 public:
  planned_gemv(const planner& plan, const blas::gemv_attributes& given) {
    gemv_checks.type("type", given.type, vector_types);
    const bool is_transposed = gemv_checks.transposes("transpose", given.transpose);
    gemv_checks.size("m", given.m);
    gemv_checks.size("n", given.n);
    a_ = gemv_checks.full("lda", given.m, given.n, given.lda);
    const std::int64_t outputs = is_transposed ? given.n : given.m, terms = is_transposed ? given.m : given.n;
    const blas::batches& batches = given.batches;
    const auto [of_a, of_x, of_y] = planned_steps(batches);
    problem_ = {.type = given.type,
                .outputs = outputs,
                .terms = terms,
                .lda = given.lda,
                .x = {nullptr, gemv_checks.nonzero_steps("incx", given.incx, terms), of_x},
                .y = {nullptr, gemv_checks.nonzero_steps("incy", given.incy, outputs), of_y},
                .conjugates = given.transpose == blas::op::conjugate_transpose,
                .batch_count = batches.count,
                .a_batches = of_a};
    // With no terms, Netlib leaves y as it is, whatever beta is.
    if (!gemv_checks.has_batches(batches, {"stride_a", "stride_x", "stride_y"}, given.m > 0 && given.n > 0)) return;
    gemv_checks.reach("batch_count", outputs, batches.count);

    const auto plan_with = [&]<class Access>(std::type_identity<Access>) {
      return is_transposed ? plan_transposed<Access>(plan, problem_) : plan_plain<Access>(plan, problem_);
    };
    // A type that is chosen at run time costs a branch at each load.
    kernels_.general = given.type == data_type::f32 ? plan_with(std::type_identity<native_access<float>>())
                                                    : with_general_access(given.type, plan_with);
    packs_x_ = is_transposed;
    const bool can_pack_x = given.incx == 1 && of_x.keep_packs_aligned(given.type);
    if (given.lda % element_type(given.type).per_pack() == 0 && of_a.keep_packs_aligned(given.type) &&
        (!packs_x_ || can_pack_x)) {
      kernels_.tuned = with_widest_access(given.type, plan_with);
    }

    const int parts = std::max(kernels_.pick(false).parts, kernels_.pick(true).parts), lanes = capabilities().warp_size;
    if (parts == 0) return;
    workspace_bytes_ = gemv_split::bytes_of_parts(problem_, parts);
    add_parts_.emplace(launch_of_teams(outputs * batches.count, {parts > 4 * lanes ? gemv_threads : lanes, 1}, lanes),
                       with_general_access(given.type, []<class Access>(std::type_identity<Access>) {
                         return add_gemv_parts<Access>;
                       }));
  }

  void run(const context& on, const blas::gemv_op::addresses& given) const {
    const auto& [alpha, a, x, beta, y] = given;
    if (!kernels_.has_work()) return;
    gemv_problem problem = problem_;
    problem.alpha = gemv_checks.scalar("alpha", alpha, problem.type);
    problem.beta = gemv_checks.scalar("beta", beta, problem.type);
    if (changes_nothing(problem.alpha, problem.beta)) return;
    if (!problem.alpha.is_known_to_be(0)) {
      problem.a = gemv_checks.data("a", a, problem.type, problem.a_batches);
      gemv_checks.bind("x", x, problem.type, problem.x);
    }
    gemv_checks.bind("y", y, problem.type, problem.y);
    check_operands(problem, workspace_memory(on, workspace_bytes_));
    const gemv_launch& launch = kernels_.pick(are_pack_aligned(problem.a, packs_x_ ? problem.x.data : nullptr));
    problem.strips = launch.strips;
    if (launch.parts == 0 || !add_parts_) return launch(on, problem);

    const run_workspace workspace(gemv_checks, on, workspace_bytes_);
    problem.parts = workspace.as<void>();
    problem.part_count = launch.parts;
    launch(on, problem);
    (*add_parts_)(chained(on), problem);
  }

  [[nodiscard]] std::size_t workspace_bytes() const noexcept { return workspace_bytes_; }

  [[nodiscard]] std::vector<launch_report> launches() const {
    return add_parts_ && kernels_.pick(true).parts > 0 ? reports_of(kernels_, add_parts_) : kernels_.launches();
  }

 private:
  void check_operands(const gemv_problem& bound, const operand_memory& workspace) const {
    const std::int64_t count = bound.batch_count;
    stored_matrix a = a_;
    a.data = bound.a;
    a.batches = bound.a_batches;
    check_operands_apart(gemv_checks,
                         {memory_of("y", bound.type, bound.y, bound.outputs, count).written(),
                          memory_of("a", bound.type, a, count), memory_of("x", bound.type, bound.x, bound.terms, count),
                          memory_of("alpha", bound.alpha), memory_of("beta", bound.beta), workspace});
  }

  stored_matrix a_;
  gemv_problem problem_{};
  bool packs_x_ = false;
  kernel_choice<gemv_launch> kernels_;
  std::optional<planned_launch<gemv_problem>> add_parts_;
  std::size_t workspace_bytes_ = 0;
};

}  // namespace

template <>
auto builder<blas::gemv_op>::build(planner& plan, const attributes& given, const layouts& /*none*/) -> implementation {
  return planned_gemv(plan, given);
}

}  // namespace gantry::detail

namespace gantry::blas {

using detail::first_type_among;

void gemv(const batch& on, op transpose, std::int64_t m, std::int64_t n, scalar alpha, input a, std::int64_t lda,
          input x, std::int64_t incx, scalar beta, output y, std::int64_t incy) {
  gemv_plan(on, {first_type_among(a, x, y), transpose, m, n, lda, incx, incy, detail::batches_of(on, a, x, y)})
      .run_batched(on, alpha, a, x, beta, y);
}

void gemv_batched(const context& on, op transpose, std::int64_t m, std::int64_t n, scalar alpha, input_pointers a,
                  std::int64_t lda, input_pointers x, std::int64_t incx, scalar beta, output_pointers y,
                  std::int64_t incy, std::int64_t batch_count) {
  gemv(in_batches(on, batch_count), transpose, m, n, alpha, a, lda, x, incx, beta, y, incy);
}

void gemv_strided_batched(const context& on, op transpose, std::int64_t m, std::int64_t n, scalar alpha,
                          input_pointer a, std::int64_t lda, std::int64_t stride_a, input_pointer x, std::int64_t incx,
                          std::int64_t stride_x, scalar beta, output_pointer y, std::int64_t incy,
                          std::int64_t stride_y, std::int64_t batch_count) {
  gemv(in_batches(on, batch_count), transpose, m, n, alpha, strided(a, stride_a), lda, strided(x, stride_x), incx, beta,
       strided(y, stride_y), incy);
}

}  // namespace gantry::blas
