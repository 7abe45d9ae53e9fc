// trsv, tbsv and tpsv.
//
// Each block of a cooperative grid owns a panel of rows. At each step one block solves its panel, the grid meets, and
// the blocks below subtract what that solution contributes to theirs. Their part of A is fetched before they wait.
#include <gantry/launch/occupancy.hpp>

#include "kernels/arch/common/arithmetic.hpp"
#include "kernels/blas/solvers/substitution.hpp"
#include "kernels/core/dependent_launch.hpp"
#include "kernels/core/team.hpp"
#include "kernels/planning/planner.hpp"

namespace gantry::detail {

struct trsv_problem {
  triangular_system system;
  vector_operand x;
  std::int64_t batch_count;  ///< The grid's y and z count them. With several, each has one block.
};

template <class T>
__global__ void __launch_bounds__(solver_threads) solve_vector(const trsv_problem problem) {
  using panel = panel_triangle<T>;
  constexpr int size = panel::size, patches = panel::patches;
  if (index_along_yz() >= problem.batch_count) return;
  triangular_system system = problem.system;
  system.a = system.a.in_batch(index_along_yz(), type_of_number<T>);
  const vector_operand x = problem.x.in_batch(index_along_yz(), type_of_number<T>);
  const auto x_at = [&](std::int64_t i) -> T& { return x.at<T>(system.index(i)); };
  const std::int64_t n = system.size(), round_rows = std::int64_t{gridDim.x} * size;
  const patch_place own(system);
  __shared__ panel diagonal;
  __shared__ T partials[patch][size + 1];
  wait_and_allow_next_launch();

  // Where there are more panels than blocks, a round starts by catching up on those that are solved.
  for (std::int64_t round = 0; round < n; round += round_rows) {
    const std::int64_t first_row = round + std::int64_t{blockIdx.x} * size;
    const int rows = static_cast<int>(min(n - first_row, std::int64_t{size}));
    diagonal.load(system, first_row);
    std::array<typename panel::side, 1> values{run_of<T, size / 32>([&](int slot) {
      const int row = 32 * slot + static_cast<int>(threadIdx.x % 32);
      return threadIdx.x < 32 && row < rows ? x_at(first_row + row) : T{};
    })};

    std::array<T, patches> sums{};
    const std::int64_t first_in_band = max(round - system.diagonals_below(), std::int64_t{0}) / size * size;
    for (std::int64_t column = first_in_band; column < min(round + round_rows, n); column += size) {
      const bool is_below = column < first_row && first_row - (column + size) < system.diagonals_below() && rows > 0;
      std::array<std::array<T, patches>, patches> square;
      if (is_below) square = load_square<T, patches, false>(system, first_row, column);

      if (column == first_row) {
#pragma unroll
        for (int i = 0; i < patches; ++i) partials[own.column][i * patch + own.row] = sums[i];
        block_sync();
        if (threadIdx.x < 32) {
#pragma unroll
          for (int i = 0; i < patch * size / 32; ++i)
            values[0][i / patch] -= partials[i % patch][i / patch * 32 + threadIdx.x];
        }
        if (static_cast<int>(threadIdx.x) < warp_size()) diagonal.solve(values, rows, system.diagonals_below());
#pragma unroll
        for (int slot = 0; slot < size / 32; ++slot) {
          const int row = 32 * slot + static_cast<int>(threadIdx.x);
          if (threadIdx.x < 32 && row < rows) x_at(first_row + row) = values[0][slot];
        }
      }
      if (column >= round) gridDim.x > 1 ? this_grid().sync() : block_sync();

      if (is_below) {
        const auto solved = run_of<T, patches>([&](int j) { return x_at(column + j * patch + own.column); });
        const auto add_where = [&](auto is_in_band) {
#pragma unroll
          for (int i = 0; i < patches * patches; ++i) {
            const int down = i % patches, across = i / patches;
            if (is_in_band(down - across)) sums[down] += square[down][across] * solved[across];
          }
        };
        // The zeros outside the band could meet an infinity.
        const std::int64_t room = system.diagonals_below() - (first_row + own.row - column - own.column);
        if (room >= size || system.diagonals_below() >= n) {
          add_where([](int) { return true; });
        } else {
          add_where([&](int patches_below) { return patches_below * patch <= static_cast<int>(room); });
        }
      }
    }
  }
}

namespace {

class planned_trsv {
 public:
  explicit planned_trsv(const blas::triangular_vector_attributes& given)
      : require_{name_by_storage(given.storage, "trsv", "tbsv", "tpsv")},
        type_(given.type),
        problem_{checked_system(require_, given),
                 {nullptr, require_.nonzero_steps("incx", given.incx, given.n), planned_steps(given.batches)[1]},
                 given.batches.count} {
    if (!require_.has_batches(given.batches, {"stride_a", "stride_x"}, given.n > 0)) return;
    const auto kernel = with_number(type_, []<class T>(T) { return solve_vector<T>; });
    const config options(grid_along_yz(given.batches.count, 1), block(solver_threads));
    one_block_.emplace(options, kernel);
    if (!capabilities().has_cooperative_launch || given.batches.count > 1 || given.n <= panel_rows(type_)) return;

    // Beyond the band, more blocks only fetch their triangles sooner.
    const std::int64_t rows = std::min(given.n, problem_.system.diagonals_below() + 16 * panel_rows(type_));
    const std::int64_t blocks = std::min(divide_up(rows, panel_rows(type_)), max_cooperative_grid(options, kernel));
    whole_grid_.emplace(options.with(grid(blocks), cooperative()), kernel);
  }

  void run(const context& on, const blas::trsv_op::addresses& given) const {
    const auto& [a, x] = given;
    if (!one_block_) return;
    trsv_problem problem = problem_;
    require_.bind("a", a, type_, problem.system.a);
    require_.bind("x", x, type_, problem.x);
    check_operands_apart(require_,
                         {memory_of("x", type_, problem.x, problem.system.size(), problem.batch_count).written(),
                          memory_of("a", type_, problem.system.a, problem.batch_count)});
    (whole_grid_ && can_cooperate(on.stream()) ? *whole_grid_ : *one_block_)(on, problem);
  }

  [[nodiscard]] std::vector<launch_report> launches() const {
    return reports_of(whole_grid_ ? whole_grid_ : one_block_);
  }

 private:
  blas_checks require_;
  data_type type_;
  trsv_problem problem_;
  std::optional<planned_launch<trsv_problem>> whole_grid_, one_block_;
};

}  // namespace

template <>
auto builder<blas::trsv_op>::build(planner& /*plan*/, const attributes& given, const layouts& /*none*/)
    -> implementation {
  return planned_trsv(given);
}

}  // namespace gantry::detail

namespace gantry::blas {

void trsv(const batch& on, fill uplo, op transpose, diagonal diag, std::int64_t n, input a, std::int64_t lda, output x,
          std::int64_t incx) {
  trsv_plan(on, {detail::first_type_among(a, x), uplo, transpose, diag, n, lda, incx, storage::full, 0,
                 detail::batches_of(on, a, x)})
      .run_batched(on, a, x);
}

void tbsv(const batch& on, fill uplo, op transpose, diagonal diag, std::int64_t n, std::int64_t k, input a,
          std::int64_t lda, output x, std::int64_t incx) {
  trsv_plan(on, {detail::first_type_among(a, x), uplo, transpose, diag, n, lda, incx, storage::banded, k,
                 detail::batches_of(on, a, x)})
      .run_batched(on, a, x);
}

void tpsv(const batch& on, fill uplo, op transpose, diagonal diag, std::int64_t n, input a, output x,
          std::int64_t incx) {
  trsv_plan(on, {detail::first_type_among(a, x), uplo, transpose, diag, n, 0, incx, storage::packed, 0,
                 detail::batches_of(on, a, x)})
      .run_batched(on, a, x);
}

}  // namespace gantry::blas
