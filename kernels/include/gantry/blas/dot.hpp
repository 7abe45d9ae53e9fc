// result = the sum of x[i] y[i]. It stays on the device, and repeats bit for bit there.
#pragma once

#include <gantry/blas/types.hpp>

namespace gantry::blas {

struct dot_attributes {
  data_type type = data_type::undef;
  std::int64_t n = 0;
  std::int64_t incx = 1, incy = 1;
};

class dot_plan : public plan {
 public:
  explicit dot_plan(const dot_attributes& attributes);

  /// `result` has the type of the vectors, or is a float.
  void run(const context& on, input_pointer x, input_pointer y, output_pointer result) const;
};

/// Plans for the stream's device, and runs.
void dot(const context& on, std::int64_t n, input_pointer x, std::int64_t incx, input_pointer y, std::int64_t incy,
         output_pointer result);

}  // namespace gantry::blas
