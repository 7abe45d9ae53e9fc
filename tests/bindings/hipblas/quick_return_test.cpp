// Calls that have nothing to do, or nothing to read.
#include "tests/bindings/hipblas/fixture.hpp"

namespace gantry::test {
namespace {

class quick_return : public hipblas {
 protected:
  static constexpr hipblasOperation_t none = HIPBLAS_OP_N;
  static constexpr hipblasFillMode_t upper = HIPBLAS_FILL_MODE_UPPER;
  static constexpr std::array<float, 3> on_host{0, 1, 2};
  const buffer<float> on_device{on_host};

  /// Calls `check(at_0, at_1, at_2)` in each pointer mode.
  void in_both_modes(const std::function<void(const float*, const float*, const float*)>& check) {
    for (const float* scalars : {on_host.data(), static_cast<const float*>(on_device.data())}) {
      hipblasSetPointerMode(handle,
                            scalars == on_host.data() ? HIPBLAS_POINTER_MODE_HOST : HIPBLAS_POINTER_MODE_DEVICE);
      check(scalars, scalars + 1, scalars + 2);
    }
  }
};

TEST_F(quick_return, takes_a_leading_dimension_of_0_for_no_rows_in_level_3) {
  const buffer c(std::vector<float>{3});
  const float *at_1 = &on_host[1], *at_2 = &on_host[2];
  EXPECT_TRUE(succeeds(hipblasSgemm(handle, none, none, 1, 1, 0, at_1, nullptr, 1, nullptr, 0, at_2, c.data(), 1)));
  EXPECT_TRUE(succeeds(hipblasSsyrk(handle, upper, HIPBLAS_OP_T, 1, 0, at_1, nullptr, 0, at_2, c.data(), 1)));
  EXPECT_EQ(c.to_host()[0], 12);
  EXPECT_TRUE(succeeds(hipblasSgemm(handle, none, none, 0, 1, 1, at_1, nullptr, 0, nullptr, 1, at_2, nullptr, 0)));
  EXPECT_TRUE(
      is_invalid(hipblasSgemm(handle, none, none, 1, 1, 1, at_1, at_1, 1, at_1, 0, at_2, c.data(), 1), {"ldb = 0"}));
  EXPECT_TRUE(
      is_invalid(hipblasSgemv(handle, none, 0, 1, at_1, nullptr, 0, nullptr, 1, at_2, nullptr, 1), {"lda = 0"}));
}

TEST_F(quick_return, needs_no_operand_that_a_scalar_leaves_unread) {
  in_both_modes([&](const float* at_0, const float* at_1, const float* at_2) {
    const buffer c(std::vector<float>{3});
    EXPECT_TRUE(succeeds(hipblasSgemm(handle, none, none, 1, 1, 9, at_0, nullptr, 1, nullptr, 9, at_2, c.data(), 1)));
    EXPECT_TRUE(succeeds(hipblasSgemv(handle, none, 1, 9, at_0, nullptr, 1, nullptr, 1, at_2, c.data(), 1)));
    EXPECT_TRUE(succeeds(hipblasSsymv(handle, upper, 9, at_0, nullptr, 9, nullptr, 1, at_1, nullptr, 1)));
    EXPECT_TRUE(succeeds(hipblasSaxpy(handle, 9, at_0, nullptr, 1, nullptr, 1)));
    EXPECT_TRUE(
        is_invalid(hipblasSgemv(handle, none, 1, 9, at_1, nullptr, 1, nullptr, 1, at_2, c.data(), 1), {"null"}));
    EXPECT_EQ(c.to_host()[0], 12);
  });
}

TEST_F(quick_return, comes_before_the_limits_on_sizes) {
  constexpr std::int64_t huge = (std::int64_t{1} << 31) + 1;
  in_both_modes([&](const float* at_0, const float* at_1, const float* at_2) {
    const auto gemm = [&](std::int64_t m, const float* alpha, const float* beta) {
      return hipblasSgemmBatched_64(handle, none, none, m, huge, huge, alpha, nullptr, huge, nullptr, huge, beta,
                                    nullptr, huge, huge);
    };
    EXPECT_TRUE(succeeds(gemm(huge, at_0, at_1)));
    EXPECT_TRUE(succeeds(gemm(0, at_2, at_2)));
    EXPECT_TRUE(succeeds(hipblasSspr_64(handle, upper, huge, at_0, nullptr, 1, nullptr)));
    EXPECT_TRUE(is_invalid(gemm(huge, at_1, at_1), {"limit"}));
    EXPECT_TRUE(is_invalid(gemm(-1, at_0, at_1), {"negative"}));
  });
}

TEST_F(quick_return, of_rotm_follows_its_flag) {
  std::array<float, 5> param{-2};
  EXPECT_TRUE(succeeds(hipblasSrotm(handle, 9, nullptr, 1, nullptr, 1, param.data())));
  param[0] = 0;
  EXPECT_TRUE(is_invalid(hipblasSrotm(handle, 9, nullptr, 1, nullptr, 1, param.data()), {"null"}));
}

TEST_F(hipblas, handles_come_and_go_during_a_capture) {
  const stream work;
  const buffer x(std::vector<float>{3});
  const float factor = 2;
  const raw_graph replay(work, [&] {
    hipblasHandle_t own = nullptr;
    ASSERT_TRUE(succeeds(hipblasCreate(&own)));
    hipblasSetStream(own, work.get());
    EXPECT_TRUE(succeeds(hipblasSscal(own, 1, &factor, x.data(), 1)));
    EXPECT_TRUE(succeeds(hipblasDestroy(own)));
  });
  replay.replay(work);
  EXPECT_EQ(x.to_host()[0], 6);
}

}  // namespace
}  // namespace gantry::test
