// The Fortran BLAS symbols, so that Netlib's testers run on Gantry when this library is preloaded. For one thread.
#include "tests/conformance/f77_call.hpp"

namespace {

using namespace gantry::f77;
using integer = const int&;
using letter = const char&;

hipblasOperation_t op(char given) { return hipblasOperation_t{enumerator(given, "NTC", HIPBLAS_OP_N)}; }
hipblasFillMode_t fill(char given) { return hipblasFillMode_t{enumerator(given, "UL", HIPBLAS_FILL_MODE_UPPER)}; }
hipblasDiagType_t unit(char given) { return hipblasDiagType_t{enumerator(given, "NU", HIPBLAS_DIAG_NON_UNIT)}; }
hipblasSideMode_t hand(char given) { return hipblasSideMode_t{enumerator(given, "LR", HIPBLAS_SIDE_LEFT)}; }

/// The first where there is no transpose, or where the side is the left.
int by(char option, int first, int second) { return enumerator(option, "NL", 1) > 0 ? first : second; }

/// Netlib refuses a leading dimension of 0 even for a matrix with no rows, and hipBLAS does not.
int leading(int given) { return given == 0 ? -1 : given; }

/// hipBLAS has no dsdot, so its inputs are widened for the double dot.
double widened_dot(const char* name, int n, const float* x, int incx, const float* y, int incy) {
  std::vector<double> wide_x(x, x + vector(x, n, incx).size), wide_y(y, y + vector(y, n, incy).size);
  double result = 0;
  call({name}, hipblasDdot, n, vector(wide_x.data(), n, incx), incx, vector(wide_y.data(), n, incy), incy, &result);
  return result;
}

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses): types are arguments
// clang-format off
#define TEXT(...) #__VA_ARGS__
#define SUBROUTINE(name, function, parameters, ...) \
  void name##_ parameters { call({#name, TEXT parameters}, hipblas##function, __VA_ARGS__); }
#define FUNCTION(Result, name, function, parameters, ...) \
  Result name##_ parameters { Result result{}; call({#name}, hipblas##function, __VA_ARGS__, &result); return result; }

#define X(length) vector(x, length, incx), incx
#define Y(length) vector(y, length, incy), incy
#define A(columns) matrix(a, lda, columns), leading(lda)
#define B(columns) matrix(b, ldb, columns), leading(ldb)
#define C(columns) matrix(c, ldc, columns), leading(ldc)
#define TRIANGLE fill(uplo), op(transpose), unit(diag)

// In these tables p and P are the type's letter, T the type, and R its real part.

#define DOT(name, function, T) \
  FUNCTION(T, name, function, (integer n, const T* x, integer incx, const T* y, integer incy), n, X(n), Y(n))

#define GER(name, function, T) \
  SUBROUTINE(name, function, (integer m, integer n, const T* alpha, const T* x, integer incx, const T* y, \
    integer incy, T* a, integer lda), m, n, alpha, X(m), Y(n), A(n))

#define SCAL_AND_ROT(p, P, T, R) \
  SUBROUTINE(p##scal, P##scal, (integer n, const R* alpha, T* x, integer incx), n, alpha, X(n)) \
  SUBROUTINE(p##rot, P##rot, (integer n, T* x, integer incx, T* y, integer incy, const R* c, const R* s), \
    n, X(n), Y(n), c, s)

#define TRIANGULAR_VECTOR(p, P, T, kind) \
  SUBROUTINE(p##tr##kind, P##tr##kind, (letter uplo, letter transpose, letter diag, integer n, const T* a, \
    integer lda, T* x, integer incx), TRIANGLE, n, A(n), X(n)) \
  SUBROUTINE(p##tb##kind, P##tb##kind, (letter uplo, letter transpose, letter diag, integer n, integer k, const T* a, \
    integer lda, T* x, integer incx), TRIANGLE, n, k, A(n), X(n)) \
  SUBROUTINE(p##tp##kind, P##tp##kind, (letter uplo, letter transpose, letter diag, integer n, const T* a, T* x, \
    integer incx), TRIANGLE, n, packed(a, n), X(n))

// `full` is sy or he, and `s` is s or h.
#define MIRRORED_LEVEL_2(p, P, T, R, full, s) \
  SUBROUTINE(p##full##mv, P##full##mv, (letter uplo, integer n, const T* alpha, const T* a, integer lda, const T* x, \
    integer incx, const T* beta, T* y, integer incy), fill(uplo), n, alpha, A(n), X(n), beta, Y(n)) \
  SUBROUTINE(p##s##bmv, P##s##bmv, (letter uplo, integer n, integer k, const T* alpha, const T* a, integer lda, \
    const T* x, integer incx, const T* beta, T* y, integer incy), fill(uplo), n, k, alpha, A(n), X(n), beta, Y(n)) \
  SUBROUTINE(p##s##pmv, P##s##pmv, (letter uplo, integer n, const T* alpha, const T* a, const T* x, integer incx, \
    const T* beta, T* y, integer incy), fill(uplo), n, alpha, packed(a, n), X(n), beta, Y(n)) \
  SUBROUTINE(p##full##r, P##full##r, (letter uplo, integer n, const R* alpha, const T* x, integer incx, T* a, \
    integer lda), fill(uplo), n, alpha, X(n), A(n)) \
  SUBROUTINE(p##s##pr, P##s##pr, (letter uplo, integer n, const R* alpha, const T* x, integer incx, T* a), \
    fill(uplo), n, alpha, X(n), packed(a, n)) \
  SUBROUTINE(p##full##r2, P##full##r2, (letter uplo, integer n, const T* alpha, const T* x, integer incx, const T* y, \
    integer incy, T* a, integer lda), fill(uplo), n, alpha, X(n), Y(n), A(n)) \
  SUBROUTINE(p##s##pr2, P##s##pr2, (letter uplo, integer n, const T* alpha, const T* x, integer incx, const T* y, \
    integer incy, T* a), fill(uplo), n, alpha, X(n), Y(n), packed(a, n))

#define MIRRORED_LEVEL_3(p, P, T, R, full) \
  SUBROUTINE(p##full##mm, P##full##mm, (letter side, letter uplo, integer m, integer n, const T* alpha, const T* a, \
    integer lda, const T* b, integer ldb, const T* beta, T* c, integer ldc), \
    hand(side), fill(uplo), m, n, alpha, A(by(side, m, n)), B(n), beta, C(n)) \
  SUBROUTINE(p##full##rk, P##full##rk, (letter uplo, letter transpose, integer n, integer k, const R* alpha, \
    const T* a, integer lda, const R* beta, T* c, integer ldc), \
    fill(uplo), op(transpose), n, k, alpha, A(by(transpose, k, n)), beta, C(n)) \
  SUBROUTINE(p##full##r2k, P##full##r2k, (letter uplo, letter transpose, integer n, integer k, const T* alpha, \
    const T* a, integer lda, const T* b, integer ldb, const R* beta, T* c, integer ldc), \
    fill(uplo), op(transpose), n, k, alpha, A(by(transpose, k, n)), B(by(transpose, k, n)), beta, C(n))

// q and Q lead the names of asum and nrm2.
#define EVERY_TYPE(p, P, q, Q, T, R) \
  FUNCTION(R, q##asum, Q##asum, (integer n, const T* x, integer incx), n, X(n)) \
  FUNCTION(R, q##nrm2, Q##nrm2, (integer n, const T* x, integer incx), n, vector(x, n, incx), std::abs(incx)) \
  FUNCTION(int, i##p##amax, I##p##amax, (integer n, const T* x, integer incx), n, X(n)) \
  SUBROUTINE(p##axpy, P##axpy, (integer n, const T* alpha, const T* x, integer incx, T* y, integer incy), \
    n, alpha, X(n), Y(n)) \
  SUBROUTINE(p##copy, P##copy, (integer n, const T* x, integer incx, T* y, integer incy), n, X(n), Y(n)) \
  SUBROUTINE(p##swap, P##swap, (integer n, T* x, integer incx, T* y, integer incy), n, X(n), Y(n)) \
  SUBROUTINE(p##rotg, P##rotg, (T* a, T* b, R* c, T* s), a, b, c, s) \
  SUBROUTINE(p##gemv, P##gemv, (letter transpose, integer m, integer n, const T* alpha, const T* a, integer lda, \
    const T* x, integer incx, const T* beta, T* y, integer incy), \
    op(transpose), m, n, alpha, A(n), X(by(transpose, n, m)), beta, Y(by(transpose, m, n))) \
  SUBROUTINE(p##gbmv, P##gbmv, (letter transpose, integer m, integer n, integer kl, integer ku, const T* alpha, \
    const T* a, integer lda, const T* x, integer incx, const T* beta, T* y, integer incy), \
    op(transpose), m, n, kl, ku, alpha, A(n), X(by(transpose, n, m)), beta, Y(by(transpose, m, n))) \
  TRIANGULAR_VECTOR(p, P, T, mv) \
  TRIANGULAR_VECTOR(p, P, T, sv) \
  SUBROUTINE(p##gemm, P##gemm, (letter transpose_a, letter transpose_b, integer m, integer n, integer k, \
    const T* alpha, const T* a, integer lda, const T* b, integer ldb, const T* beta, T* c, integer ldc), \
    op(transpose_a), op(transpose_b), m, n, k, alpha, A(by(transpose_a, k, m)), B(by(transpose_b, n, k)), beta, C(n)) \
  SUBROUTINE(p##trmm, P##trmm, (letter side, letter uplo, letter transpose, letter diag, integer m, integer n, \
    const T* alpha, const T* a, integer lda, T* b, integer ldb), \
    hand(side), TRIANGLE, m, n, alpha, A(by(side, m, n)), B(n), B(n)) \
  SUBROUTINE(p##trsm, P##trsm, (letter side, letter uplo, letter transpose, letter diag, integer m, integer n, \
    const T* alpha, const T* a, integer lda, T* b, integer ldb), \
    hand(side), TRIANGLE, m, n, alpha, A(by(side, m, n)), B(n)) \
  MIRRORED_LEVEL_3(p, P, T, T, sy)

#define REAL(p, P, T) \
  EVERY_TYPE(p, P, p, P, T, T) DOT(p##dot, P##dot, T) GER(p##ger, P##ger, T) SCAL_AND_ROT(p, P, T, T) \
  MIRRORED_LEVEL_2(p, P, T, T, sy, s) \
  SUBROUTINE(p##rotm, P##rotm, (integer n, T* x, integer incx, T* y, integer incy, const T* param), \
    n, X(n), Y(n), param) \
  SUBROUTINE(p##rotmg, P##rotmg, (T* d1, T* d2, T* x1, const T* y1, T* param), d1, d2, x1, y1, param)

// r and RP are the letter of R.
#define COMPLEX(p, P, r, RP, T, R) \
  EVERY_TYPE(p, P, r##p, RP##p, T, R) DOT(p##dotu, P##dotu, T) DOT(p##dotc, P##dotc, T) \
  GER(p##geru, P##geru, T) GER(p##gerc, P##gerc, T) SCAL_AND_ROT(p##r, P##r, T, R) \
  MIRRORED_LEVEL_2(p, P, T, R, he, h) MIRRORED_LEVEL_3(p, P, T, R, he) \
  SUBROUTINE(p##scal, P##scal, (integer n, const T* alpha, T* x, integer incx), n, alpha, X(n))

extern "C" {

REAL(s, S, float)
REAL(d, D, double)
COMPLEX(c, C, s, S, hipComplex, float)
COMPLEX(z, Z, d, D, hipDoubleComplex, double)
// clang-format on
// NOLINTEND(bugprone-macro-parentheses)

double dsdot_(integer n, const float* x, integer incx, const float* y, integer incy) {
  return widened_dot("dsdot", n, x, incx, y, incy);
}

float sdsdot_(integer n, const float& start, const float* x, integer incx, const float* y, integer incy) {
  return static_cast<float>(start + widened_dot("sdsdot", n, x, incx, y, incy));
}
}
