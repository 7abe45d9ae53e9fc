#pragma once

#include <gantry/hipblas.h>

#include "tests/support/guarded_array.hpp"

namespace gantry::test {

class hipblas : public testing::Test {
 protected:
  void SetUp() override { ASSERT_EQ(hipblasCreate(&handle), HIPBLAS_STATUS_SUCCESS); }
  void TearDown() override { EXPECT_EQ(hipblasDestroy(handle), HIPBLAS_STATUS_SUCCESS); }

  static testing::AssertionResult answers(hipblasStatus_t got, hipblasStatus_t wanted, const fragments& reason = {}) {
    if (got == wanted) return mentions(gantryHipblasLastError(), reason);
    return testing::AssertionFailure() << hipblasStatusToString(got) << ": " << gantryHipblasLastError();
  }

  static testing::AssertionResult succeeds(hipblasStatus_t got) { return answers(got, HIPBLAS_STATUS_SUCCESS); }

  static testing::AssertionResult is_invalid(hipblasStatus_t got, const fragments& reason) {
    return answers(got, HIPBLAS_STATUS_INVALID_VALUE, reason);
  }

  hipblasHandle_t handle = nullptr;
};

}  // namespace gantry::test
