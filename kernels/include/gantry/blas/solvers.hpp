/// \file
/// LAPACK's dense solvers. Pivots are 32-bit row numbers that count from 1, and `info` is one 32-bit integer for each
/// batch. Both are in device memory, so no solver waits. `info` is 0, or else the number of the first diagonal element
/// of the triangular factor that is exactly 0.
#pragma once

#include <gantry/blas/types.hpp>

namespace gantry::blas {

/// For getrf, getrs and getri.
struct lu_attributes {
  data_type type = data_type::undef;
  std::int64_t n = 0;
  std::int64_t lda = 0;
  op transpose = op::none;         ///< Only getrs has one,
  std::int64_t nrhs = 0;           ///< and only it has right-hand sides.
  std::int64_t ldb = 0;            ///< This is of getrs's B, or of getri's C.
  blas::batches batches;           ///< It has the strides of A, and of B or C.
  bool has_pivots = true;          ///< Without them, rows are never swapped, and `pivots` is null.
  std::int64_t stride_pivots = 0;  ///< Pivots lie a stride apart, also beside arrays of pointers.
};

template <class As>
struct getrf_operands {
  typename As::output a, pivots, info;
  static constexpr std::array names{"a", "pivots", "info"};
};

/// Overwrites the square A with L and U, where P A = L U, and L has a unit diagonal.
struct getrf_op : routine<lu_attributes, getrf_operands> {
  static constexpr const char* name = "getrf";
};
using getrf_plan = plan<getrf_op>;

/// If `pivots` is null, it does not pivot.
void getrf(const batch& on, std::int64_t n, output a, std::int64_t lda, output pivots, output_pointer info);

template <class As>
struct getrs_operands {
  typename As::input a, pivots;
  typename As::output b;
  static constexpr std::array names{"a", "pivots", "b"};
};

/// B = op(A)^-1 B, from what getrf left.
struct getrs_op : routine<lu_attributes, getrs_operands> {
  static constexpr const char* name = "getrs";
};
using getrs_plan = plan<getrs_op>;

void getrs(const batch& on, op transpose, std::int64_t n, std::int64_t nrhs, input a, std::int64_t lda, input pivots,
           output b, std::int64_t ldb);

template <class As>
struct getri_operands {
  typename As::input a, pivots;
  typename As::output c, info;
  static constexpr std::array names{"a", "pivots", "c", "info"};
};

/// C = A^-1, from what getrf left.
struct getri_op : routine<lu_attributes, getri_operands> {
  static constexpr const char* name = "getri";
};
using getri_plan = plan<getri_op>;

void getri(const batch& on, std::int64_t n, input a, std::int64_t lda, input pivots, output c, std::int64_t ldc,
           output_pointer info);

struct trtri_attributes {
  data_type type = data_type::undef;
  fill uplo = fill::lower;
  diagonal diag = diagonal::non_unit;
  std::int64_t n = 0;
  std::int64_t lda = 0, ldc = 0;
  blas::batches batches;
};

template <class As>
struct trtri_operands {
  typename As::input a;
  typename As::output c;
  static constexpr std::array names{"a", "c"};
};

/// C = A^-1, for a triangular A. All of C is written, with zeros in its other triangle.
struct trtri_op : routine<trtri_attributes, trtri_operands> {
  static constexpr const char* name = "trtri";
};
using trtri_plan = plan<trtri_op>;

void trtri(const batch& on, fill uplo, diagonal diag, std::int64_t n, input a, std::int64_t lda, output c,
           std::int64_t ldc);

/// For geqrf and gels, whose A is m by n.
struct qr_attributes {
  data_type type = data_type::undef;
  std::int64_t m = 0, n = 0;
  std::int64_t lda = 0;
  op transpose = op::none;  ///< Only gels has these three.
  std::int64_t nrhs = 0, ldb = 0;
  blas::batches batches;  ///< It has the strides of A, and of tau or B.
};

template <class As>
struct geqrf_operands {
  typename As::output a, tau;
  static constexpr std::array names{"a", "tau"};
};

/// Overwrites A with R and, below it, the Householder vectors of Q. `tau` gets their min(m, n) factors.
struct geqrf_op : routine<qr_attributes, geqrf_operands> {
  static constexpr const char* name = "geqrf";
};
using geqrf_plan = plan<geqrf_op>;

void geqrf(const batch& on, std::int64_t m, std::int64_t n, output a, std::int64_t lda, output tau);

template <class As>
struct gels_operands {
  typename As::output a, b, info;
  static constexpr std::array names{"a", "b", "info"};
};

/// Solves op(A) X = B for an A of full rank: by least squares if op(A) is tall, and with the least norm if it is wide.
/// B has max(m, n) rows, and X overwrites its first. A is left with its QR factors or, if it is wide, its LQ factors.
struct gels_op : routine<qr_attributes, gels_operands> {
  static constexpr const char* name = "gels";
};
using gels_plan = plan<gels_op>;

void gels(const batch& on, op transpose, std::int64_t m, std::int64_t n, std::int64_t nrhs, output a, std::int64_t lda,
          output b, std::int64_t ldb, output_pointer info);

}  // namespace gantry::blas
