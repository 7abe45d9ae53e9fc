// The handle, the statuses and the copies. Netlib's testers check the routines' results.
#include <thread>

#include "tests/bindings/hipblas/fixture.hpp"

namespace gantry::test {
namespace {

constexpr float one = 1, zero = 0;

TEST_F(hipblas, has_hipblas_values) {
  const std::vector<int> values{HIPBLAS_OP_N,
                                HIPBLAS_OP_C,
                                HIPBLAS_FILL_MODE_UPPER,
                                HIPBLAS_FILL_MODE_FULL,
                                HIPBLAS_DIAG_NON_UNIT,
                                HIPBLAS_DIAG_UNIT,
                                HIPBLAS_SIDE_LEFT,
                                HIPBLAS_SIDE_BOTH,
                                HIPBLAS_POINTER_MODE_DEVICE,
                                HIPBLAS_ATOMICS_ALLOWED,
                                HIPBLAS_GEMM_DEFAULT,
                                HIPBLAS_R_16F,
                                HIPBLAS_C_64F,
                                HIPBLAS_R_8I,
                                HIPBLAS_C_16B,
                                HIPBLAS_COMPUTE_32I};
  EXPECT_EQ(values, (std::vector{111, 113, 121, 123, 131, 132, 141, 143, 1, 1, 160, 150, 155, 160, 169, 9}));
  EXPECT_STREQ(hipblasStatusToString(hipblasStatus_t{3}), "HIPBLAS_STATUS_INVALID_VALUE");
  EXPECT_STREQ(hipblasStatusToString(hipblasStatus_t{11}), "HIPBLAS_STATUS_UNKNOWN");
  for (const int none : {-1, 12}) EXPECT_TRUE(mentions(hipblasStatusToString(hipblasStatus_t{none}), {"undefined"}));
}

TEST_F(hipblas, keeps_its_modes_and_its_stream) {
  const stream work;
  const auto state = [&] {
    std::tuple<hipStream_t, hipblasPointerMode_t, hipblasAtomicsMode_t> got;
    EXPECT_TRUE(succeeds(hipblasGetStream(handle, &std::get<0>(got))));
    EXPECT_TRUE(succeeds(hipblasGetPointerMode(handle, &std::get<1>(got))));
    EXPECT_TRUE(succeeds(hipblasGetAtomicsMode(handle, &std::get<2>(got))));
    return got;
  };
  EXPECT_EQ(state(), std::tuple(hipStream_t{}, HIPBLAS_POINTER_MODE_HOST, HIPBLAS_ATOMICS_NOT_ALLOWED));
  EXPECT_TRUE(succeeds(hipblasSetStream(handle, work.get())));
  EXPECT_TRUE(succeeds(hipblasSetPointerMode(handle, HIPBLAS_POINTER_MODE_DEVICE)));
  EXPECT_TRUE(succeeds(hipblasSetAtomicsMode(handle, HIPBLAS_ATOMICS_ALLOWED)));
  EXPECT_TRUE(
      answers(hipblasSetPointerMode(handle, hipblasPointerMode_t{2}), HIPBLAS_STATUS_INVALID_ENUM, {"mode = 2"}));
  EXPECT_TRUE(answers(hipblasSetAtomicsMode(handle, hipblasAtomicsMode_t{-1}), HIPBLAS_STATUS_INVALID_ENUM));
  EXPECT_TRUE(is_invalid(hipblasGetStream(handle, nullptr), {"stream is null"}));
  EXPECT_EQ(state(), std::tuple(work.get(), HIPBLAS_POINTER_MODE_DEVICE, HIPBLAS_ATOMICS_ALLOWED));
}

TEST_F(hipblas, answers_each_mistake_with_its_status) {
  const buffer<float> memory(16);
  float* p = memory.data();
  const auto lower = HIPBLAS_FILL_MODE_LOWER;
  EXPECT_TRUE(answers(hipblasCreate(nullptr), HIPBLAS_STATUS_HANDLE_IS_NULLPTR));
  EXPECT_TRUE(answers(hipblasDestroy(nullptr), HIPBLAS_STATUS_NOT_INITIALIZED));
  EXPECT_TRUE(answers(hipblasSscal(nullptr, 1, &one, p, 1), HIPBLAS_STATUS_NOT_INITIALIZED, {"handle is null"}));
  EXPECT_TRUE(answers(hipblasSrotg(nullptr, p, p, p, p), HIPBLAS_STATUS_NOT_INITIALIZED));
  EXPECT_TRUE(
      answers(hipblasSgemm(handle, HIPBLAS_OP_N, hipblasOperation_t{114}, 1, 1, 1, &one, p, 1, p, 1, &one, p, 1),
              HIPBLAS_STATUS_INVALID_ENUM, {"transpose_b = 114", "111 to 113"}));
  EXPECT_TRUE(answers(hipblasStrsv(handle, lower, HIPBLAS_OP_N, hipblasDiagType_t{}, 1, p, 1, p, 1),
                      HIPBLAS_STATUS_INVALID_ENUM, {"diag = 0"}));
  EXPECT_TRUE(is_invalid(hipblasSsyr(handle, HIPBLAS_FILL_MODE_FULL, 1, &one, p, 1, p, 1), {"syr: uplo = 123"}));
  EXPECT_TRUE(is_invalid(hipblasSdgmm(handle, HIPBLAS_SIDE_BOTH, 1, 1, p, 1, p, 1, p, 1), {"dgmm: side = 143"}));
  EXPECT_TRUE(is_invalid(hipblasSgemv(handle, HIPBLAS_OP_N, 4, 2, &one, p, 3, p, 1, &zero, p, 1), {"gemv: lda = 3"}));
  EXPECT_TRUE(is_invalid(hipblasSaxpy(handle, 1, nullptr, p, 1, p, 1), {"axpy: alpha is null"}));
  EXPECT_TRUE(is_invalid(hipblasSnrm2(handle, 1, p, 1, nullptr), {"nrm2: result is null"}));
  EXPECT_TRUE(is_invalid(hipblasIsamax(handle, 1, p, 1, nullptr), {"iamax: result is null"}));
  EXPECT_TRUE(is_invalid(hipblasSrotmg(handle, nullptr, nullptr, nullptr, nullptr, nullptr), {"is null"}));

  // trmm's workspace would be 4 TiB.
  const std::int64_t n = 1 << 20;
  EXPECT_TRUE(answers(
      hipblasStrmm_64(handle, HIPBLAS_SIDE_LEFT, lower, HIPBLAS_OP_N, HIPBLAS_DIAG_UNIT, n, 1, &one, p, n, p, n, p, n),
      HIPBLAS_STATUS_ALLOC_FAILED, {"workspace"}));
  EXPECT_TRUE(succeeds(hipblasScopy(handle, 1, p, 1, p + 1, 1)));
}

TEST_F(hipblas, keeps_the_last_reason_for_each_thread) {
  EXPECT_NE(hipblasSscal(handle, 1, &one, nullptr, 1), HIPBLAS_STATUS_SUCCESS);
  std::thread([] { EXPECT_STREQ(gantryHipblasLastError(), ""); }).join();
  EXPECT_TRUE(succeeds(hipblasSscal(handle, 0, &one, nullptr, 1)));
  EXPECT_STREQ(gantryHipblasLastError(), "scal: x is null");
}

TEST_F(hipblas, returns_quickly_without_the_pointers_that_it_does_not_need) {
  const buffer x(std::vector{3.0f, 4.0f});
  const auto n = HIPBLAS_OP_N;
  float result = NAN;
  int position = -1;
  EXPECT_TRUE(succeeds(hipblasSaxpy(handle, -1, nullptr, nullptr, 1, nullptr, 1)));
  EXPECT_TRUE(succeeds(hipblasSgemm(handle, n, n, 0, 1, 1, nullptr, nullptr, 1, nullptr, 1, nullptr, nullptr, 1)));
  EXPECT_TRUE(succeeds(hipblasSgemm(handle, n, n, 1, 1, 1, &zero, nullptr, 1, nullptr, 1, &one, nullptr, 1)));
  EXPECT_TRUE(
      succeeds(hipblasSgemmBatched(handle, n, n, 1, 1, 1, nullptr, nullptr, 1, nullptr, 1, nullptr, nullptr, 1, 0)));
  EXPECT_TRUE(succeeds(hipblasIsamin(handle, -1, nullptr, 1, &position)));
  EXPECT_TRUE(succeeds(hipblasSnrm2(handle, 2, x.data(), -1, &result)));
  EXPECT_EQ(position, 0);
  EXPECT_EQ(result, 0);
}

TEST_F(hipblas, in_the_device_mode_waits_for_nothing_and_can_be_captured) {
  const stream work;
  const buffer x(std::vector{3.0, -4.0}), scalars(std::vector{2.0, nan, 1.0, nan, nan});
  const buffer position(std::vector<std::int64_t>{-1});
  double *alpha = scalars.data(), *norm = alpha + 1, on_the_host = 0;
  ASSERT_TRUE(succeeds(hipblasSetStream(handle, work.get())));
  raw_graph(work, [&] {
    EXPECT_TRUE(answers(hipblasDnrm2(handle, 2, x.data(), 1, &on_the_host), HIPBLAS_STATUS_NOT_SUPPORTED,
                        {"POINTER_MODE_DEVICE"}));
    EXPECT_TRUE(succeeds(hipblasSetPointerMode(handle, HIPBLAS_POINTER_MODE_DEVICE)));
    EXPECT_TRUE(succeeds(hipblasDscal(handle, 2, alpha, x.data(), 1)));
    EXPECT_TRUE(succeeds(hipblasDnrm2(handle, 2, x.data(), 1, norm)));
    EXPECT_TRUE(succeeds(hipblasIdamax_64(handle, 2, x.data(), 1, position.data())));
    EXPECT_TRUE(succeeds(hipblasDrotg(handle, x.data(), x.data() + 1, alpha + 3, alpha + 4)));
  }).replay(work);
  EXPECT_EQ(scalars.to_host(), (std::vector{2.0, 10.0, 1.0, -0.6, 0.8}));
  EXPECT_EQ(position.to_host()[0], 2);
}

TEST_F(hipblas, takes_pointer_arrays_and_strides) {
  const buffer a(std::vector{2.0f, 4.0f}), c(std::vector{8.0f, 24.0f});
  const buffer of_a(std::vector<const float*>{a.data() + 1, a.data()});
  const buffer of_c(std::vector{c.data(), c.data() + 1});
  const auto n = HIPBLAS_OP_N;
  const auto [left, lower, diag] = std::tuple{HIPBLAS_SIDE_LEFT, HIPBLAS_FILL_MODE_LOWER, HIPBLAS_DIAG_NON_UNIT};
  EXPECT_TRUE(
      succeeds(hipblasStrsmBatched(handle, left, lower, n, diag, 1, 1, &one, of_a.data(), 1, of_c.data(), 1, 2)));
  EXPECT_TRUE(succeeds(
      hipblasStrsmStridedBatched(handle, left, lower, n, diag, 1, 1, &one, a.data(), 1, 1, c.data(), 1, 1, 2)));
  EXPECT_EQ(c.to_host(), (std::vector{1.0f, 3.0f}));
  EXPECT_TRUE(succeeds(
      hipblasSgemmBatched(handle, n, n, 1, 1, 1, &one, of_a.data(), 1, of_a.data(), 1, &one, of_c.data(), 1, 2)));
  EXPECT_TRUE(
      succeeds(hipblasSgemvBatched(handle, n, 1, 1, &one, of_a.data(), 1, of_a.data(), 1, &one, of_c.data(), 1, 2)));
  EXPECT_EQ(c.to_host(), (std::vector{33.0f, 11.0f}));
  EXPECT_TRUE(succeeds(hipblasSgemmStridedBatched(handle, n, n, 1, 1, 1, &one, a.data(), 1, 1, a.data(), 1, 0, &one,
                                                  c.data(), 1, 1, 2)));
  EXPECT_TRUE(succeeds(
      hipblasSgemvStridedBatched(handle, n, 1, 1, &one, a.data(), 1, 0, a.data(), 1, 1, &one, c.data(), 1, 1, 2)));
  EXPECT_EQ(c.to_host(), (std::vector{41.0f, 27.0f}));
}

TEST_F(hipblas, copies_around_the_gaps) {
  const stream work;
  const std::vector<float> from{1, 2, 3, 4, 5, 6};
  const guarded_array device = guarded_array::poisoned(data_type::f32, 7);
  std::vector<float> back(6, -1);
  EXPECT_TRUE(succeeds(hipblasSetMatrix(2, 2, 4, from.data(), 3, device.data(), 4)));
  EXPECT_TRUE(
      succeeds(hipblasSetVectorAsync(2, 4, &from[2], 3, static_cast<float*>(device.data()) + 2, 4, work.get())));
  EXPECT_TRUE(device.matches({{1}, {2}, {3}, {nan}, {4}, {5}, {6}}));
  EXPECT_TRUE(succeeds(hipblasGetVector(2, 4, device.data(), 4, back.data(), 5)));
  EXPECT_TRUE(
      succeeds(hipblasGetMatrixAsync(2, 2, 4, static_cast<float*>(device.data()) + 1, 4, &back[1], 2, work.get())));
  work.wait();
  EXPECT_EQ(back, (std::vector<float>{1, 2, 3, 5, 6, 4}));

  EXPECT_TRUE(succeeds(hipblasSetVector(0, 4, nullptr, 1, nullptr, 1)));
  EXPECT_TRUE(is_invalid(hipblasSetVector(2, 4, from.data(), 0, device.data(), 1), {"hipblasSetVector: incx = 0"}));
  EXPECT_TRUE(is_invalid(hipblasGetMatrix(3, 2, 4, device.data(), 3, back.data(), 2), {"ldb = 2", "at least 3"}));
  EXPECT_TRUE(is_invalid(hipblasGetVector(2, 0, device.data(), 1, back.data(), 1), {"elemSize = 0"}));
  EXPECT_TRUE(is_invalid(hipblasSetMatrix(1, 1, 4, from.data(), 1, nullptr, 1), {"B is null"}));
}

}  // namespace
}  // namespace gantry::test
