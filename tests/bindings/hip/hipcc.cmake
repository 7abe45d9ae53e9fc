# gantry-hipcc, which is PROGRAM, as a build would call it. With RUNS, what it builds is also run.
include("${CMAKE_CURRENT_LIST_DIR}/../../support/expect_run.cmake")

function(expect_program path status pattern)
  if(RUNS)
    set(PROGRAM "${path}")
    expect_run(${status} "${pattern}")
  endif()
endfunction()

set(work "${CMAKE_CURRENT_BINARY_DIR}/a project")
file(REMOVE_RECURSE "${work}")

# A library in HIP and in C, and a program that names it before its own source.
string(ASCII 239 187 191 byte_order_mark)
file(WRITE "${work}/include/store.h" "void store(int* out);\nextern \"C\" int seven(void);\n")
file(WRITE "${work}/seven.c" "int seven(void) { int class = 7; return class; }\n")
file(WRITE "${work}/store.cu" "${byte_order_mark}#include \"store.h\"\r\n"
  "__global__ void kernel(int* out, int value) { *out = value * max(FACTORS); }\r\n"
  "void store(int* out) { kernel<<<1,\r\n 1>>>(out, seven()); }\r\n")
file(WRITE "${work}/main.cpp" [[
#include <hip/hip_runtime.h>
#include "store.h"
int main() {
  int* out;
  if (hipMallocManaged(&out, sizeof(int)) != hipSuccess) return 1;
  store(out);
  if (hipDeviceSynchronize() == hipSuccess) printf("%d\n", *out);
}
]])
expect_run(0 "^$" -c "${work}/store.cu" -o "${work}/store.o" -I "${work}/include" -DFACTORS=2,6 -MMD -std=c++14 -O3
           --offload-arch=gfx90a,gfx942 -munsafe-fp-atomics)
file(READ "${work}/store.d" dependencies)
if(NOT dependencies MATCHES "store.o ?:.*store.h")
  message(FATAL_ERROR "-MMD wrote: ${dependencies}")
endif()
expect_run(0 "^$" --emit-static-lib "${work}/store.o" "${work}/seven.c" -o "${work}/libstore.a")
expect_run(0 "^$" "-L${work}" -lstore -lamdhip64 "-I${work}/include" -x hip "${work}/main.cpp" -o "${work}/main")
expect_program("${work}/main" 0 "^42\n$")

# Messages name the user's own line, also after a launch that spans several. The status is the compiler's.
file(WRITE "${work}/wrong.hip" [[
__global__ void kernel(int) { __shared__ int tile[4]; tile[0] = 0; }
void launch() {
  kernel<<<1,
           1>>>(
      0);
  hipTextureObject_t texture;
}
]])
expect_run("1|2" "wrong.hip[:(]6[^\n]*hipTextureObject_t" -c "${work}/wrong.hip" -o "${work}/wrong.o")
expect_run(1 "would overwrite" -c "${work}/wrong.hip" -o "${work}/wrong.hip")
expect_run(1 "there is no file 'absent.hip'" absent.hip)
expect_run(1 "-o needs a value" "${work}/main.cpp" -o)
expect_run(1 "--genco is not supported" --genco "${work}/store.cu")
if(EXISTS "${work}/wrong.o")
  message(FATAL_ERROR "a compile that failed left an object")
endif()

if(RUNS) # A finding fails the process, though this program looks at no status.
  file(WRITE "${work}/racy.hip" "__device__ int sum;\n__global__ void add() { sum += 1; }\nint main() { add<<<1, 2>>>(); }\n")
  expect_run(0 "^$" --check "${work}/racy.hip" -o "${work}/racy")
  expect_program("${work}/racy" 1 "kernel add: a race on byte 0 of the device variable 'sum'.*a project/racy.hip:2")
endif()

if(HAS_HIPBLAS)
  file(WRITE "${work}/blas.hip" [[
#include <hipblas/hipblas.h>
__global__ void count(float* x) { x[threadIdx.x] = threadIdx.x; }
int main() {
  float *x, sum = 0;
  hipblasHandle_t handle;
  if (hipMalloc(&x, 10 * sizeof(float)) != hipSuccess || hipblasCreate(&handle) != HIPBLAS_STATUS_SUCCESS) return 1;
  count<<<1, 10>>>(x);
  if (hipblasSasum(handle, 10, x, 1, &sum) == HIPBLAS_STATUS_SUCCESS) printf("%g\n", sum);
}
]])
  expect_run(0 "^$" --check "${work}/blas.hip" -lhipblas -o "${work}/blas")
  expect_program("${work}/blas" 0 "^45\n$")
endif()
