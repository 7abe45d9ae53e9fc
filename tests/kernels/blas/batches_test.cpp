#include <numeric>

#include "kernels/core/checks.hpp"
#include "tests/kernels/blas/stored_operand.hpp"

namespace gantry::test {
namespace {

using blas::diagonal, blas::fill, blas::op, blas::side;

blas::batches batches_of(bool are_listed, index count, index stride_a, index stride_b, index stride_c = 0) {
  return are_listed ? blas::batches{.count = count, .are_pointer_arrays = true}
                    : blas::batches{count, stride_a, stride_b, stride_c};
}

void expect_gemm(data_type type, data_type c_type, bool are_listed, index count, index m, index n, index k,
                 chooser& choose) {
  SCOPED_TRACE(testing::Message() << name_of(type) << " to " << name_of(c_type) << (are_listed ? ", listed" : ""));
  const op op_a = choose.op();
  const auto alpha = type == data_type::s8 ? -3 : choose.alpha(type),
             beta = type == data_type::s8 ? 2 : choose.beta(type);
  const batched_operand a(type, op_a == op::none ? arrangement::full(m, k, 0) : arrangement::full(k, m, 0), count, 1);
  const batched_operand b(type, arrangement::full(k, n, 0), count, 2),
      c(c_type, arrangement::full(m, n, 0), count, 3, old_output(beta));
  const blas::gemm_plan plan({type, op_a, op::none, m, n, k, a.all().ld(), k, m,
                              batches_of(are_listed, count, a.stride(), b.stride(), c.stride()), c_type});
  are_listed ? plan.run_batched({}, alpha, a.list(), b.list(), beta, c.list())
             : plan.run({}, alpha, a.all().in(), b.all().in(), beta, c.all().out());
  EXPECT_TRUE(c.is([&](index i) { return alpha * (a[i].after(op_a) * b[i]) + beta * c[i]; }));
}

TEST(batches, of_gemm_in_every_type) {
  using enum data_type;
  chooser choose(1);
  for (const auto& [type, c_type] : {std::pair{f32, f32},
                                     {f64, f64},
                                     {c32, c32},
                                     {c64, c64},
                                     {f16, f16},
                                     {bf16, bf16},
                                     {f16, f32},
                                     {bf16, f32},
                                     {s8, s32}}) {
    for (const bool are_listed : {false, true}) {
      expect_gemm(type, c_type, are_listed, 3, 67, 9, 21, choose);
      if (!capabilities().is_emulated) expect_gemm(type, c_type, are_listed, 5, 272, 144, 96, choose);
    }
  }
}

TEST(batches, of_small_tiles_outnumber_the_resident_blocks) {
  SKIP_UNLESS(!capabilities().is_emulated);
  chooser choose(2);
  expect_gemm(data_type::f16, data_type::f16, false, 401, 64, 56, 24, choose);
}

TEST(batches, of_gemv) {
  for_seeded_cases(4, [](data_type type, chooser& choose) {
    const index m = choose.size(140, 300), n = 1 + choose.size(40, 300), count = 5;
    const op transpose = choose.op();
    const bool are_listed = choose.flag();
    const auto alpha = choose.alpha(type), beta = choose.beta(type);
    const batched_operand a(type, arrangement::full(m, n, 4 - m % 4), count, 1);
    const batched_operand x(type, arrangement::vector(transpose == op::none ? n : m, choose.increment()), count, 2);
    const batched_operand y(type, arrangement::vector(transpose == op::none ? m : n, choose.increment()), count, 3,
                            old_output(beta));
    const blas::gemv_plan plan({type, transpose, m, n, a.all().ld(), x.all().ld(), y.all().ld(),
                                batches_of(are_listed, count, a.stride(), x.stride(), y.stride())});
    are_listed ? plan.run_batched({}, alpha, a.list(), x.list(), beta, y.list())
               : plan.run({}, alpha, a.all().in(), x.all().in(), beta, y.all().out());
    EXPECT_TRUE(y.is([&](index i) { return alpha * (a[i].after(transpose) * x[i]) + beta * y[i]; }));
  });
}

TEST(batches, of_trsm) {
  for_seeded_cases(2, [](data_type type, chooser& choose) {
    const index m = 4096 / bits_of(type) + 9, n = 35, count = 2;
    const fill uplo = choose.uplo();
    const bool are_listed = choose.flag();
    const auto alpha = choose.alpha(type);
    const batched_operand a(type, arrangement::triangle(blas::storage::full, uplo, m), count, 1,
                            contents::unit_diagonal);
    const batched_operand b(type, arrangement::full(m, n), count, 2);
    const blas::trsm_plan plan({type, side::left, uplo, op::none, diagonal::unit, m, n, a.all().ld(), b.all().ld(),
                                batches_of(are_listed, count, a.stride(), b.stride())});
    are_listed ? plan.run_batched({}, alpha, a.list(), b.list()) : plan.run({}, alpha, a.all().in(), b.all().out());
    EXPECT_TRUE(
        b.is([&](index i) { return solution_of(a[i].with(diagonal::unit), uplo == fill::upper, alpha * b[i]); }));
  });
}

TEST(batches, may_be_65536) {
  constexpr index count = 65'536;
  std::vector<double> values(count);
  std::iota(values.begin(), values.end(), 1);
  const buffer a(values), two(std::vector{2.0}), c(std::vector(count, nan));
  blas::gemv_strided_batched({}, op::transpose, 1, 1, 1, a.data(), 1, 1, two.data(), 1, 0, 0, c.data(), 1, 1, count);
  EXPECT_EQ(c.to_host().back(), 2 * count);
  if (capabilities().is_emulated) return;  // These two take a whole block for each.
  blas::gemm_strided_batched({}, op::none, op::none, 1, 1, 1, 1, a.data(), 1, 1, two.data(), 1, 0, 1, c.data(), 1, 1,
                             count);
  blas::trsm_strided_batched({}, side::left, fill::lower, op::none, diagonal::non_unit, 1, 1, 1, two.data(), 1, 0,
                             c.data(), 1, 1, count);
  for (double& value : values) value *= 2;
  EXPECT_EQ(c.to_host(), values);
}

TEST(batches, are_refused_where_they_make_no_sense) {
  const buffer<float> x(4);
  const buffer list(std::vector{x.data()});
  const auto plan_with = [](const blas::batches& batches) {
    return blas::gemm_plan({data_type::f32, op::none, op::none, 1, 1, 1, 1, 1, 1, batches});
  };
  EXPECT_TRUE(plan_with({0}).launches().empty());
  EXPECT_TRUE(is_refused([&] { plan_with({-1}); }, {"batch_count = -1"}));
  EXPECT_TRUE(is_refused([&] { plan_with({index{1} << 31, 1, 1, 1}); }, {"batch_count", "limit of 2^30"}));
  EXPECT_TRUE(is_refused([&] { plan_with({2, 1, 1, 0}); }, {"stride_c = 0", "same output"}));
  EXPECT_TRUE(is_refused([&] { plan_with({1, 1, 0, 0, true}); }, {"stride_a = 1", "pointer arrays"}));
  EXPECT_TRUE(is_refused([&] { plan_with({}).run_batched({}, 1, list.data(), list.data(), 0, list.data()); },
                         {"a is an array"}));
  EXPECT_TRUE(
      is_refused([&] { plan_with({1, 0, 0, 0, true}).run({}, 1, x.data(), x.data(), 0, x.data()); }, {"run_batched"}));
}

}  // namespace
}  // namespace gantry::test
