// trsm solves one panel at a time by substitution, and leaves nearly all of its arithmetic to GEMMs between the panels.
//
// After panel p, counted from 1, the last s panels update the next s, where s is the largest power of two that divides
// p. That is the order of a recursion by halves, so most of the work is in a few large GEMMs. No inverse is formed.
#include "kernels/blas/solvers/trsm.hpp"

#include "kernels/blas/level3/blas_gemm.hpp"
#include "kernels/blas/solvers/substitution.hpp"
#include "kernels/core/dependent_launch.hpp"
#include "kernels/core/team.hpp"
#include "kernels/planning/planner.hpp"
#include "kernels/planning/workspace.hpp"

namespace gantry::detail {

constexpr int sides_per_group = 4, sides_per_block = solver_threads / 32 * sides_per_group;

template <class T>
__global__ void __launch_bounds__(solver_threads) solve_panel(const trsm_problem problem) {
  using panel = panel_triangle<T>;
  const std::int64_t blocks_per_batch = divide_up(problem.sides, sides_per_block);
  const std::int64_t batch = problem.batch_count > 1 ? index_along_yz() / blocks_per_batch : 0;
  const std::int64_t first_side =
      (index_along_yz() - batch * blocks_per_batch) * sides_per_block + threadIdx.x / 32 * sides_per_group;
  if (index_along_yz() >= blocks_per_batch * problem.batch_count) return;
  const matrix_view& b = problem.b;
  triangular_system system = problem.system;
  const int rows = static_cast<int>(min(system.size() - problem.first_row, std::int64_t{panel::size}));

  // Only the first panel's launch can follow one that writes A. The others fetch their triangle while they wait.
  if (problem.first_row == 0) wait_and_allow_next_launch();
  __shared__ panel diagonal;
  if (system.a.data != nullptr) {
    system.a = system.a.in_batch(batch, b.type);
    diagonal.load(system, problem.first_row);
  }
  wait_and_allow_next_launch();

  const int lane = static_cast<int>(threadIdx.x % 32);
  T* const own_b = static_cast<T*>(b.data) + steps_of(b).at(batch, b.type) + first_side * b.column_stride;
  const auto exists = [&](int side, int slot) { return 32 * slot + lane < rows && first_side + side < problem.sides; };
  const auto place_of = [&](int side, int slot) {
    return own_b + system.index(problem.first_row + 32 * slot + lane) * b.row_stride + side * b.column_stride;
  };
  const T alpha = problem.alpha.get<T>(), factor = problem.first_row == 0 ? alpha : number<T>(1);
  auto values = run_of<typename panel::side, sides_per_group>([&](int side) {
    return run_of<T, panel::size / 32>(
        [&](int slot) { return scaled(factor, load_if(alpha != T{} && exists(side, slot), place_of(side, slot))); });
  });
  block_sync();
  if (alpha != T{}) diagonal.solve(values, rows, system.diagonals_below());
#pragma unroll
  for (int i = 0; i < sides_per_group * panel::size / 32; ++i) {
    const int side = i % sides_per_group, slot = i / sides_per_group;
    if (exists(side, slot)) *place_of(side, slot) = values[side][slot];
  }
}

namespace {

constexpr blas_checks trsm_checks = blas_checks::of_level_3("trsm");

/// Returns the GEMM that follows the panel which ends at row `solved`.
blas_gemm update_after(const trsm_problem& problem, std::int64_t solved) {
  const triangular_system& system = problem.system;
  const std::int64_t depth = solved & -solved, rows = std::min(depth, system.size() - solved);
  const auto start_of = [&](std::int64_t first, std::int64_t count) {
    return std::min(system.index(first), system.index(first + count - 1));
  };
  const std::int64_t row = start_of(solved, rows), column = start_of(solved - depth, depth);
  matrix_view a = view_of(problem.b.type, system.a.stride, system.transposes, system.a.batches);
  a.data = system.a.data;
  return {.m = rows,
          .n = problem.sides,
          .k = depth,
          .a = {part_of(a, row, column), system.conjugates},
          .b = {part_of(problem.b, column, 0)},
          .c = part_of(problem.b, row, 0),
          .alpha = {-1},
          .beta = solved == depth ? problem.alpha : coefficient{1},
          .batch_count = problem.batch_count};
}

template <class Use>
void each_update(const trsm_problem& problem, Use use) {
  const std::int64_t panel = panel_rows(problem.b.type);
  for (std::int64_t solved = panel; solved < problem.system.size(); solved += panel) use(update_after(problem, solved));
}

class planned_trsm {
 public:
  planned_trsm(planner& plan, const blas::trsm_attributes& given) {
    trsm_checks.type("type", given.type, blas_types);
    const bool is_left = trsm_checks.is_left(given.side);
    triangle_options options(trsm_checks, given.uplo, given.transpose, given.diag);
    options.transposes = options.transposes == is_left;
    trsm_checks.size("m", given.m);
    trsm_checks.size("n", given.n);
    const auto [of_a, of_b, unused] = planned_steps(given.batches);
    problem_ = {.system = options.applied_to(trsm_checks.one_triangle(blas::storage::full, options.is_upper,
                                                                      is_left ? given.m : given.n, 0, given.lda)),
                .b = view_of(given.type, given.ldb, !is_left, of_b),
                .sides = is_left ? given.n : given.m,
                .batch_count = given.batches.count};
    problem_.system.a.batches = of_a;
    trsm_checks.leading_dimension("ldb", given.ldb, given.m, given.n);
    if (!trsm_checks.has_batches(given.batches, {"stride_a", "stride_b"}, given.m > 0 && given.n > 0)) return;

    trsm_checks.reach("batch_count", problem_.sides, problem_.batch_count);
    plan_.emplace(plan, problem_);
  }

  void run(const context& on, const blas::trsm_op::addresses& given) const {
    const auto& [alpha, a, b] = given;
    if (!plan_) return;
    trsm_problem problem = problem_;
    problem.alpha = trsm_checks.scalar("alpha", alpha, problem.b.type);
    if (!problem.alpha.is_known_to_be(0)) trsm_checks.bind("a", a, problem.b.type, problem.system.a);
    bind(trsm_checks, "b", b, problem.b);
    const std::int64_t count = problem.batch_count;
    check_operands_apart(trsm_checks, {memory_of("b", problem.b, problem.system.size(), problem.sides, count).written(),
                                       memory_of("a", problem.b.type, problem.system.a, count),
                                       memory_of("alpha", problem.alpha), workspace_memory(on, workspace_bytes())});
    plan_->run(on, problem, run_workspace(trsm_checks, on, workspace_bytes()).as<std::byte>());
  }

  [[nodiscard]] std::size_t workspace_bytes() const noexcept { return plan_ ? plan_->workspace_bytes() : 0; }
  [[nodiscard]] std::vector<launch_report> launches() const { return reports_of(plan_); }

 private:
  trsm_problem problem_{};
  std::optional<planned_substitution> plan_;
};

}  // namespace

planned_substitution::planned_substitution(planner& plan, const trsm_problem& shape)
    : shape_(shape),
      solve_(blocks_along_yz(divide_up(shape.sides, sides_per_block) * shape.batch_count, block(solver_threads)),
             with_number(shape.b.type, []<class T>(T) { return solve_panel<T>; })) {
  each_update(shape, [&](const blas_gemm& update) {
    const auto planned = updates_.try_emplace({update.m, update.k}, plan, update.oriented()).first;
    workspace_bytes_ = std::max(workspace_bytes_, planned->second.workspace_bytes());
  });
}

void planned_substitution::run(const context& on, trsm_problem problem, std::byte* workspace) const {
  const context following = chained(on);
  solve_(on, problem);
  each_update(problem, [&](const blas_gemm& update) {
    if (!problem.alpha.is_known_to_be(0)) plan_of(update).run(following, update.oriented(), workspace);
    problem.first_row += panel_rows(problem.b.type);
    solve_(following, problem);
  });
}

std::vector<launch_report> planned_substitution::launches() const {
  std::vector<launch_report> reports = solve_.launches();
  each_update(shape_, [&](const blas_gemm& update) { append(reports, reports_of(plan_of(update), solve_)); });
  return reports;
}

template <>
auto builder<blas::trsm_op>::build(planner& plan, const attributes& given, const layouts& /*none*/) -> implementation {
  return planned_trsm(plan, given);
}

}  // namespace gantry::detail

namespace gantry::blas {

using detail::first_type_among;

void trsm(const batch& on, side side, fill uplo, op transpose, diagonal diag, std::int64_t m, std::int64_t n,
          scalar alpha, input a, std::int64_t lda, output b, std::int64_t ldb) {
  trsm_plan(on, {first_type_among(a, b), side, uplo, transpose, diag, m, n, lda, ldb, detail::batches_of(on, a, b)})
      .run_batched(on, alpha, a, b);
}

void trsm_batched(const context& on, side side, fill uplo, op transpose, diagonal diag, std::int64_t m, std::int64_t n,
                  scalar alpha, input_pointers a, std::int64_t lda, output_pointers b, std::int64_t ldb,
                  std::int64_t batch_count) {
  trsm(in_batches(on, batch_count), side, uplo, transpose, diag, m, n, alpha, a, lda, b, ldb);
}

void trsm_strided_batched(const context& on, side side, fill uplo, op transpose, diagonal diag, std::int64_t m,
                          std::int64_t n, scalar alpha, input_pointer a, std::int64_t lda, std::int64_t stride_a,
                          output_pointer b, std::int64_t ldb, std::int64_t stride_b, std::int64_t batch_count) {
  trsm(in_batches(on, batch_count), side, uplo, transpose, diag, m, n, alpha, strided(a, stride_a), lda,
       strided(b, stride_b), ldb);
}

}  // namespace gantry::blas
