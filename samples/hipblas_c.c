// Solves L x = b through hipBLAS's interface. Under ROCm's own hipBLAS, only the include and the error text differ.
#include <gantry/hipblas.h>
#include <stdio.h>
#include <stdlib.h>

static void require(hipblasStatus_t status) {
  if (status == HIPBLAS_STATUS_SUCCESS) return;
  fprintf(stderr, "%s: %s\n", hipblasStatusToString(status), gantryHipblasLastError());
  exit(1);
}

int main(void) {
  enum { n = 3 };
  const double lower[n * n] = {2, 1, 4, 0, 4, 3, 0, 0, 8};  // Column by column.
  const double b[n] = {4, 14, 65};

  hipblasHandle_t handle;
  require(hipblasCreate(&handle));
  double *l, *x, length;
  if (hipMalloc((void**)&l, sizeof lower) != hipSuccess || hipMalloc((void**)&x, sizeof b) != hipSuccess) return 1;

  require(hipblasSetMatrix(n, n, sizeof(double), lower, n, l, n));
  require(hipblasSetVector(n, sizeof(double), b, 1, x, 1));
  require(hipblasDtrsv(handle, HIPBLAS_FILL_MODE_LOWER, HIPBLAS_OP_N, HIPBLAS_DIAG_NON_UNIT, n, l, n, x, 1));
  require(hipblasDnrm2(handle, n, x, 1, &length));  // The result is on the host, so this waits.

  printf("x is (2, 3, 6), of length %g\n", length);
  require(hipblasDestroy(handle));
  return hipFree(l) == hipSuccess && hipFree(x) == hipSuccess && length == 7 ? 0 : 1;
}
