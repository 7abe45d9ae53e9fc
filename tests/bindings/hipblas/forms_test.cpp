// What the table adds to gantry::blas: the places of strides and counts, results on the host, and `info`.
#include "tests/bindings/hipblas/fixture.hpp"

namespace gantry::test {
namespace {

using floats = std::vector<float>;

TEST_F(hipblas, takes_batches_by_strides_or_by_pointers) {
  const buffer x(floats{1, 2, 9, 3, 4}), y(floats{10, 20, 30, 40});
  const buffer xs(std::vector{x.data() + 3, x.data()}), ys(std::vector{y.data(), y.data() + 2});
  const float two = 2;
  EXPECT_TRUE(succeeds(hipblasSaxpyStridedBatched(handle, 2, &two, x.data(), 1, 3, y.data(), 1, 2, 2)));
  EXPECT_EQ(y.to_host(), (floats{12, 24, 36, 48}));
  EXPECT_TRUE(succeeds(hipblasAxpyBatchedEx_64(handle, 2, &two, HIP_R_32F, xs.data(), HIP_R_32F, 1, ys.data(),
                                               HIP_R_32F, 1, 2, HIP_R_32F)));
  EXPECT_EQ(y.to_host(), (floats{18, 32, 38, 52}));

  floats sums(3, -1);
  EXPECT_TRUE(succeeds(hipblasSasumBatched(handle, 2, xs.data(), 1, 2, sums.data())));
  EXPECT_TRUE(succeeds(hipblasSasumBatched(handle, 2, xs.data(), 1, -1, nullptr)));
  EXPECT_EQ(sums, (floats{7, 3, -1}));
  EXPECT_TRUE(is_invalid(hipblasSsyrBatched(handle, HIPBLAS_FILL_MODE_LOWER, 1, &two, xs.data(), 1, ys.data(), 1, -1),
                         {"batch_count = -1"}));
}

TEST_F(hipblas, delivers_any_number_of_results_to_the_host) {
  const buffer x(floats{1, -3});
  std::vector<std::int64_t> places(1000, -1);
  EXPECT_TRUE(succeeds(hipblasIsamaxStridedBatched_64(handle, 2, x.data(), 1, 0, 1000, places.data())));
  EXPECT_EQ(places, std::vector<std::int64_t>(1000, 2));
}

TEST_F(hipblas, finds_batches_of_rotations_on_the_host) {
  floats a{3, 0}, b{4, 2}, c(2), s(2);
  EXPECT_TRUE(succeeds(hipblasSrotgStridedBatched(handle, a.data(), 1, b.data(), 1, c.data(), 1, s.data(), 1, 2)));
  EXPECT_EQ(a, (floats{5, 2}));
  EXPECT_EQ(s, (floats{0.8f, 1}));
}

TEST_F(hipblas, solves_as_cupy_and_pytorch_ask) {
  const buffer a(floats{0, 2, 1, 0, 4, 0, 0, 8}), b(floats{3, 4, 8, 8});
  const buffer as(std::vector{a.data(), a.data() + 4}), bs(std::vector{b.data(), b.data() + 2});
  const buffer pivots(std::vector(4, -7)), singular(std::vector(2, -7));
  int info = -7;
  EXPECT_TRUE(succeeds(hipblasSgetrfBatched(handle, 2, as.data(), 2, pivots.data(), singular.data(), 2)));
  EXPECT_TRUE(
      succeeds(hipblasSgetrsBatched(handle, HIPBLAS_OP_N, 2, 1, as.data(), 2, pivots.data(), bs.data(), 2, &info, 2)));
  EXPECT_EQ(pivots.to_host(), (std::vector{2, 2, 1, 2}));
  EXPECT_EQ(singular.to_host(), (std::vector{0, 0}));
  EXPECT_EQ(b.to_host(), (floats{2, 3, 2, 1}));
  EXPECT_EQ(info, 0);

  EXPECT_TRUE(is_invalid(
      hipblasSgetrsBatched(handle, HIPBLAS_OP_N, 2, 1, as.data(), 2, nullptr, bs.data(), 2, &info, 2), {"pivots"}));
  EXPECT_EQ(info, -6);
  EXPECT_TRUE(is_invalid(hipblasSgelsStridedBatched(handle, HIPBLAS_OP_N, 2, 2, 1, a.data(), 2, 4, b.data(), 1, 2,
                                                    &info, singular.data(), 2),
                         {"ldb"}));
  EXPECT_EQ(info, -9);
}

TEST_F(hipblas, uses_its_workspace_where_a_call_fits) {
  const buffer a(floats{2, 1, 0, 3}), x(floats{1, 1}), workspace(floats{-1, -1});
  const auto multiply = [&](std::size_t bytes) {
    EXPECT_TRUE(succeeds(hipblasSetWorkspace(handle, workspace.data(), bytes)));
    EXPECT_TRUE(succeeds(hipblasStrmv(handle, HIPBLAS_FILL_MODE_LOWER, HIPBLAS_OP_N, HIPBLAS_DIAG_NON_UNIT, 2, a.data(),
                                      2, x.data(), 1)));
  };
  multiply(4);
  EXPECT_EQ(workspace.to_host(), (floats{-1, -1}));
  multiply(8);
  EXPECT_EQ(workspace.to_host(), (floats{2, 4}));
  EXPECT_EQ(x.to_host(), (floats{4, 14}));
}

TEST_F(hipblas, keeps_all_of_f32_unless_a_mode_or_a_compute_type_says_otherwise) {
  constexpr int n = 128;
  const float one = 1, zero = 0, fine = 1 + 0x1p-15f;
  const buffer a(floats(n * n, fine)), b(floats(n * n, 1)), c(floats(n * n, 0));
  const auto first_sum = [&](hipblasComputeType_t compute) {
    EXPECT_TRUE(succeeds(hipblasGemmExWithFlags(handle, HIPBLAS_OP_T, HIPBLAS_OP_N, n, n, n, &one, a.data(), HIP_R_32F,
                                                n, b.data(), HIP_R_32F, n, &zero, c.data(), HIP_R_32F, n, compute,
                                                HIPBLAS_GEMM_DEFAULT, HIPBLAS_GEMM_FLAGS_NONE)));
    return c.to_host()[0];
  };
  EXPECT_EQ(first_sum(HIPBLAS_COMPUTE_32F), n * fine);
  EXPECT_NEAR(first_sum(HIPBLAS_COMPUTE_32F_FAST_TF32), n * fine, n * 0x1p-11);

  hipblasMath_t mode = HIPBLAS_PEDANTIC_MATH;
  EXPECT_TRUE(succeeds(hipblasSetMathMode(handle, HIPBLAS_XF32_XDL_MATH)));
  EXPECT_TRUE(succeeds(hipblasGetMathMode(handle, &mode)));
  EXPECT_EQ(mode, HIPBLAS_XF32_XDL_MATH);
  EXPECT_EQ(hipblasSetMathMode(handle, HIPBLAS_TF32_TENSOR_OP_MATH),
            capabilities().matrix == matrix_instructions::mfma ? HIPBLAS_STATUS_NOT_SUPPORTED : HIPBLAS_STATUS_SUCCESS);
  EXPECT_EQ(first_sum(HIPBLAS_COMPUTE_32F_PEDANTIC), n * fine);
}

}  // namespace
}  // namespace gantry::test
