#include <gantry/hipblas.h>

int main() {
  hipblasHandle_t handle = nullptr;
  float a = 3, b = 4, c = 0, s = 0;
  const bool has_run = hipblasCreate(&handle) == 0 && hipblasSrotg(handle, &a, &b, &c, &s) == 0;
  return has_run && hipblasDestroy(handle) == 0 && a == 5 ? 0 : 1;
}
