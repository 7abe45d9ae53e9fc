// result = the sum of x[i] y[i]. It stays on the device, and repeats bit for bit there.
#pragma once

#include <gantry/blas/types.hpp>

namespace gantry::blas {

struct dot_attributes {
  data_type type = data_type::undef;
  std::int64_t n = 0;
  std::int64_t incx = 1, incy = 1;
  bool conjugate_x = false;
  bool widens = false;  ///< Sums f32 vectors in f64, into a double.

  friend bool operator==(const dot_attributes&, const dot_attributes&) = default;
};

class dot_plan : public plan {
 public:
  using attributes_type = dot_attributes;

  explicit dot_plan(const dot_attributes& attributes);

  /// `result` has the type of the vectors. For 16-bit ones it may be a float.
  void run(const context& on, input_pointer x, input_pointer y, output_pointer result) const;
};

/// On complex vectors this is Netlib's dotu, and on floats with a double result its dsdot.
void dot(const context& on, std::int64_t n, input_pointer x, std::int64_t incx, input_pointer y, std::int64_t incy,
         output_pointer result);

/// With x conjugated.
void dotc(const context& on, std::int64_t n, input_pointer x, std::int64_t incx, input_pointer y, std::int64_t incy,
          output_pointer result);

}  // namespace gantry::blas
