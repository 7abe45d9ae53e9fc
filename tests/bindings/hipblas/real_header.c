// Compiled against AMD's hipblas.h, and linked to libgantry_hipblas alone.
#include <hipblas/hipblas.h>

// After that one, ours only declares its routines again, which the compiler refuses wherever a signature differs.
#include <gantry/hipblas.h>

#undef GANTRY_ROUTINE
#define GANTRY_ROUTINE(name, ...) routine = (void (*)(void))hipblas##name

int main(void) {
  void (*volatile routine)(void);
  GANTRY_TABLES(GANTRY_DECLARE_, int, )
  GANTRY_TABLES(GANTRY_DECLARE_, int64_t, _64)

  // These need no device.
  const int is_right = routine != 0 && hipblasCreate(0) == HIPBLAS_STATUS_HANDLE_IS_NULLPTR &&
                       hipblasSscal(0, 1, 0, 0, 1) == HIPBLAS_STATUS_NOT_INITIALIZED &&
                       hipblasSetVector(-1, 4, 0, 1, 0, 1) == HIPBLAS_STATUS_INVALID_VALUE;
  return is_right ? 0 : 1;
}
