/// \file
/// result = the sum of x[i] y[i]. It stays on the device, and repeats bit for bit there.
#pragma once

#include <gantry/blas/types.hpp>

namespace gantry::blas {

struct dot_attributes {
  data_type type = data_type::undef;
  std::int64_t n = 0;
  std::int64_t incx = 1, incy = 1;
  bool conjugate_x = false;
  bool widens = false;  ///< Sums f32 vectors in f64, into a double.
  blas::batches batches;
};

template <class As>
struct dot_operands {
  typename As::input x, y;
  typename As::output result;
  static constexpr std::array names{"x", "y", "result"};
};

/// `result` has the type of the vectors. For 16-bit vectors it may also be a float.
struct dot_op : routine<dot_attributes, dot_operands> {
  static constexpr const char* name = "dot";
};
using dot_plan = plan<dot_op>;

/// On complex vectors this is Netlib's dotu, and on floats with a double result its dsdot.
void dot(const batch& on, std::int64_t n, input x, std::int64_t incx, input y, std::int64_t incy,
         output_pointer result);

/// Computes the dot product with x conjugated.
void dotc(const batch& on, std::int64_t n, input x, std::int64_t incx, input y, std::int64_t incy,
          output_pointer result);

}  // namespace gantry::blas
