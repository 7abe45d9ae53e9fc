/// \file
/// Measures the size of a vector, or finds its largest or smallest element. The results stay on the device.
///
/// Except in nrm2, the magnitude of a complex number is |re| + |im|, and an increment below 1 gives 0.
#pragma once

#include <gantry/blas/types.hpp>

#include <concepts>

namespace gantry::blas {

enum class measure {
  asum,
  nrm2,   ///< It overflows or underflows only where its result does.
  iamax,  ///< It counts from 1, and finds the first NaN or else the first of the largest. It is 0 for no elements.
  iamin,
};

struct magnitude_attributes {
  data_type type = data_type::undef;
  blas::measure measure = measure::nrm2;
  std::int64_t n = 0;
  std::int64_t incx = 1;
  blas::batches batches;
};

/// A device pointer to an index of 32 or 64 bits.
struct index_pointer {
  void* address;
  bool has_64_bits;

  template <std::signed_integral Index>
    requires(sizeof(Index) >= 4)
  constexpr index_pointer(Index* index) noexcept : address(index), has_64_bits(sizeof(Index) == 8) {}
};

template <class As>
struct magnitude_operands {
  typename As::input x;
  typename As::output result;
  typename As::optional_output index;
  static constexpr std::array names{"x", "result", "index"};
};

/// For asum and nrm2, call the plan's `run` with x and `result`. That has the real type of x, or may be a float if x
/// has 16 bits. For iamax and iamin, call `find`, which supplies `index`.
struct magnitude_op : routine<magnitude_attributes, magnitude_operands> {
  static constexpr const char* name = "magnitude";
};

class magnitude_plan : public plan<magnitude_op> {
 public:
  using plan::plan;
  /// Runs iamax or iamin, whose result is an index.
  void find(const context& on, input x, index_pointer result) const {
    run_batched(on, x, nullptr, detail::typed(result.address, result.has_64_bits ? data_type::f64 : data_type::s32));
  }
};

void asum(const batch& on, std::int64_t n, input x, std::int64_t incx, output_pointer result);
void nrm2(const batch& on, std::int64_t n, input x, std::int64_t incx, output_pointer result);
void iamax(const batch& on, std::int64_t n, input x, std::int64_t incx, index_pointer result);
void iamin(const batch& on, std::int64_t n, input x, std::int64_t incx, index_pointer result);

}  // namespace gantry::blas
