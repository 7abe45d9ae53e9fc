#include <random>

#include "kernels/arch/common/traits.hpp"
#include "tests/kernels/blas/reference.hpp"

namespace gantry::test {
namespace {

using blas::op;

struct gemm_case {
  std::int64_t m, n, k;
  double alpha = 1, beta = 0;
  bool is_aligned = true;  ///< Or else with odd leading dimensions, and pointers that are off by one element.
  int c_offset = is_aligned ? 0 : 1;
};

void expect_right(data_type type, op transpose_a, op transpose_b, const gemm_case& given,
                  const plan_options& options = {}) {
  const auto [m, n, k, alpha, beta, is_aligned, c_offset] = given;
  SCOPED_TRACE(testing::Message() << name_of(type) << ' ' << m << 'x' << n << 'x' << k << " ops " << int(transpose_a)
                                  << ' ' << int(transpose_b) << " alpha " << alpha << " beta " << beta << " aligned "
                                  << is_aligned);
  const bool ta = transpose_a != op::none, tb = transpose_b != op::none;
  const auto stride = [&](std::int64_t rows) { return given.is_aligned ? rows / 8 * 8 + 8 : (rows + 1) | 1; };
  const std::int64_t lda = stride(ta ? k : m), ldb = stride(tb ? n : k), ldc = stride(m);
  const int offset = is_aligned ? 0 : 1;
  const guarded_array a = random_matrix(type, ta ? k : m, ta ? m : k, lda, offset, 1);
  const guarded_array b = random_matrix(type, tb ? n : k, tb ? k : n, ldb, offset, 2);
  const guarded_array c = beta == 0 ? guarded_array::poisoned(type, (n - 1) * ldc + m, c_offset)
                                    : random_matrix(type, m, n, ldc, c_offset, 3);

  blas::gemm_plan({type, transpose_a, transpose_b, m, n, k, lda, ldb, ldc}, options)
      .run({}, alpha, a.data(), b.data(), beta, c.data());

  auto expected = c.unchanged();
  for (std::int64_t j = 0; j < n; ++j) {
    for (std::int64_t i = 0; i < m; ++i) {
      reference_sum sum;
      for (std::int64_t l = 0; l < k; ++l)
        sum.add(a[ta ? i * lda + l : l * lda + i], b[tb ? l * ldb + j : j * ldb + l]);
      expected[j * ldc + i] = sum.blend(alpha, beta, c[j * ldc + i]);
    }
  }
  EXPECT_TRUE(c.matches(expected));
}

void expect_right_in_every_form(const gemm_case& given) {
  for (const data_type type : float_types) {
    for (const op transpose_a : {op::none, op::transpose}) {
      for (const op transpose_b : {op::none, op::conjugate_transpose})
        expect_right(type, transpose_a, transpose_b, given);
    }
  }
}

TEST(gemm, takes_odd_strides_and_pointers) {
  expect_right_in_every_form({3, 5, 7, 1, 0, false});
  expect_right_in_every_form({65, 67, 33, -0.5, 2, false});
}

TEST(gemm, takes_partial_tiles) {
  expect_right_in_every_form({1, 1, 1});
  expect_right_in_every_form({129, 131, 67});
  expect_right_in_every_form({259, 61, 17, 1.5, -1});
}

TEST(gemm, is_right_on_seeded_shapes) {
  std::mt19937 random(2024);
  const auto below = [&](std::int64_t limit) { return static_cast<std::int64_t>(random() % limit); };
  const std::int64_t limit = capabilities().is_emulated ? 150 : 600;
  for (int i = 0; i < 24; ++i) {
    expect_right(float_types[i % 3], below(2) == 0 ? op::none : op::transpose, below(2) == 0 ? op::none : op::transpose,
                 {1 + below(limit), 1 + below(limit), 1 + below(limit), i % 2 == 0 ? 1 : -0.75, i % 4 < 2 ? 0 : 0.5,
                  i % 5 != 0});
  }
}

TEST(gemm, walks_more_tiles_than_are_resident) {
  SKIP_UNLESS(!capabilities().is_emulated);
  // On 66 clusters, the last round of these is of whole tiles, of quarters, and of thirds.
  expect_right(data_type::bf16, op::transpose, op::none, {2500, 2900, 72});
  expect_right(data_type::f16, op::none, op::transpose, {4400, 1100, 8, 2, 1});
  expect_right(data_type::bf16, op::transpose, op::transpose, {1795, 2100, 330, 1, -1});
  expect_right(data_type::f16, op::none, op::none, {264, 300, 2100});
}

TEST(gemm, stores_a_wide_tile_during_the_next) {
  SKIP_UNLESS(detail::arch_of(capabilities()).has_wgmma);
  for (const auto& [type, columns, beta] : {std::tuple{data_type::bf16, 256, 0.0}, {data_type::f16, 192, 0.5}}) {
    expect_right(type, op::transpose, op::none, {280 * columns + 3, 17, 200, 1, beta}, {.kernel = {128, columns}});
    expect_right(type, op::none, op::none, {280 * columns + 8, 17, 200}, {.kernel = {128, columns}});
  }
}

TEST(gemm, takes_coefficients_and_outputs_that_its_plan_did_not_foresee) {
  for (const data_type type : {data_type::bf16, data_type::f16}) {
    for (const gemm_case& given : {gemm_case{136, 72, 128},
                                   {136, 72, 128, 2},
                                   {136, 72, 128, 1, 1},
                                   {.m = 136, .n = 72, .k = 128, .c_offset = 1}})
      expect_right(type, op::transpose, op::none, given);
  }
}

TEST(gemm, picks_a_kernel_by_type_alignment_and_device) {
  const auto kernel_for = [](data_type type, std::int64_t stride) {
    return blas::gemm_plan({type, op::transpose, op::none, 4096, 4096, 4096, stride, stride, stride})
        .launches()
        .back()
        .kernel;
  };
  EXPECT_TRUE(mentions(kernel_for(data_type::f32, 4096),
                       {detail::arch_of(capabilities()).has_f64_mma ? "f64_mma_gemm" : "vectorized_access"}));
  SKIP_UNLESS(detail::arch_of(capabilities()).has_mma(data_type::bf16));
  const char* on_matrix_cores = detail::arch_of(capabilities()).has_wgmma            ? "wgmma_gemm"
                                : capabilities().matrix == matrix_instructions::mfma ? "mfma_gemm"
                                                                                     : "mma_gemm";
  EXPECT_TRUE(mentions(kernel_for(data_type::bf16, 4096), {on_matrix_cores}));
  EXPECT_TRUE(mentions(kernel_for(data_type::bf16, 4097), {on_matrix_cores}));
}

/// A 1 by 1 product with aligned strides, so that the tuned kernels take it.
double one_by_one(data_type type, blas::scalar alpha, double a, double b, blas::scalar beta, double c,
                  std::int64_t k = 1) {
  const guarded_array left(type, {a}), right(type, {b}), out(type, {c});
  blas::gemm_plan({type, op::none, op::none, 1, 1, k, 8, 8, 8})
      .run({}, alpha, left.data(), right.data(), beta, out.data());
  return out.read()[0];
}

TEST(gemm, follows_netlib_on_zero_scalars) {
  const buffer scalars(std::vector{0.0f, 2.0f});
  const auto zero = blas::scalar::on_device(scalars.data()), two = blas::scalar::on_device(scalars.data() + 1);
  for (const data_type type : float_types) {
    EXPECT_EQ(one_by_one(type, 1, 2, 3, 0, nan), 6);
    EXPECT_EQ(one_by_one(type, 0, nan, 1, 2, 3), 6);
    EXPECT_EQ(one_by_one(type, infinity, nan, 1, 2, 3, 0), 6);
    EXPECT_EQ(one_by_one(type, two, 2, 3, zero, nan), 12);
    EXPECT_EQ(one_by_one(type, zero, nan, 1, two, 3), 6);
  }
}

TEST(gemm, needs_no_pointer_that_it_does_not_use) {
  const buffer c(std::vector{3.0f});
  blas::gemm({}, op::none, op::none, 1, 1, 1, 0, nullptr, 1, nullptr, 1, 2, c.data(), 1);
  blas::gemm({}, op::none, op::none, 0, 1, 1, 1, nullptr, 1, nullptr, 1, 2, c.data(), 1);
  blas::gemm_plan({data_type::f32, op::none, op::none, 4, 0, 4, 4, 4, 4}).run({}, 1, nullptr, nullptr, 0, nullptr);
  EXPECT_EQ(c.to_host()[0], 6);
}

TEST(gemm, can_be_captured) {
  const stream work;
  const buffer a(std::vector<bf16>(64, bf16(2.0f))), c(std::vector<bf16>(64, bf16(1.0f)));
  const raw_graph graph(
      work, [&] { blas::gemm(work, op::none, op::none, 8, 8, 8, 1, a.data(), 8, a.data(), 8, 1, c.data(), 8); });
  graph.replay(work);
  graph.replay(work);
  EXPECT_EQ(float(c.to_host()[63]), 65);
}

TEST(gemm, refuses_bad_attributes) {
  const auto refuses = [](const blas::gemm_attributes& attributes, const fragments& wanted) {
    return is_refused([&] { blas::gemm_plan{attributes}; }, wanted);
  };
  constexpr auto f32 = data_type::f32;
  EXPECT_TRUE(refuses({f32, op::none, op::none, 4, 5, 6, 3, 6, 4}, {"gemm: lda = 3", "at least 4"}));
  EXPECT_TRUE(refuses({f32, op::transpose, op::none, 4, 5, 6, 4, 6, 4}, {"lda = 4", "at least 6"}));
  EXPECT_TRUE(refuses({f32, op::none, op::transpose, 4, 5, 3, 4, 3, 4}, {"ldb = 3", "at least 5"}));
  EXPECT_TRUE(refuses({f32, op::none, op::none, 4, 5, 6, 4, 6, 0}, {"ldc = 0"}));
  EXPECT_TRUE(refuses({f32, op::none, op::none, 4, -5, 6, 4, 6, 4}, {"n = -5"}));
  EXPECT_TRUE(refuses({f32, op{7}, op::none, 4, 5, 6, 4, 6, 4}, {"transpose_a = 7"}));
  EXPECT_TRUE(refuses({f32, op::none, op::none, 4, 5, 6, INT64_MAX, 6, 4}, {"lda = 9223372036854775807", "limit"}));
  EXPECT_TRUE(refuses({.m = 1, .n = 1, .k = 1, .lda = 1, .ldb = 1, .ldc = 1}, {"type = undef", "f16, bf16 or s8"}));
}

TEST(gemm, refuses_bad_pointers) {
  const buffer<float> x(4);
  const buffer<f16> half(4);
  const blas::gemm_plan plan({data_type::f32, op::none, op::none, 1, 1, 1, 1, 1, 1});
  const void* odd = reinterpret_cast<const char*>(x.data()) + 1;
  EXPECT_TRUE(is_refused([&] { plan.run({}, 1, x.data(), nullptr, 0, x.data()); }, {"gemm: b is null"}));
  EXPECT_TRUE(is_refused([&] { plan.run({}, 1, x.data(), x.data(), 0, half.data()); }, {"c points to f16", "f32"}));
  EXPECT_TRUE(is_refused([&] { plan.run({}, 1, odd, x.data(), 0, x.data()); }, {"a = ", "not aligned"}));
  EXPECT_TRUE(is_refused([&] { plan.run({}, blas::scalar::on_device(nullptr), x.data(), x.data(), 0, x.data()); },
                         {"alpha is null"}));
}

}  // namespace
}  // namespace gantry::test
