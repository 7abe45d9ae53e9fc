// Compiled against AMD's hipblas.h, and linked to libgantry_hipblas alone.
#include <hipblas/hipblas.h>

// After that one, ours only declares its routines again, which the compiler refuses wherever a signature differs.
#include <gantry/hipblas.h>

#define GANTRY_ROUTINE(name, entry, arguments) routine = (void (*)(void))(name);

int main(void) {
  void (*volatile routine)(void);
#include <gantry/hipblas/forms.def>

  // These need no device.
  const int is_right = routine != 0 && hipblasCreate(0) == HIPBLAS_STATUS_HANDLE_IS_NULLPTR &&
                       hipblasSscal(0, 1, 0, 0, 1) == HIPBLAS_STATUS_NOT_INITIALIZED &&
                       hipblasSetVector(-1, 4, 0, 1, 0, 1) == HIPBLAS_STATUS_INVALID_VALUE;
  return is_right ? 0 : 1;
}
