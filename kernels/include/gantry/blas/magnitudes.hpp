// The size of a vector, and where its largest or smallest element is. Results stay on the device.
//
// But for nrm2, the magnitude of a complex number is |re| + |im|, and an increment below 1 gives 0.
#pragma once

#include <gantry/blas/types.hpp>

#include <concepts>

namespace gantry::blas {

enum class measure {
  asum,
  nrm2,   ///< It overflows or underflows only where its result does.
  iamax,  ///< Counted from 1: the first NaN, or else the first of the largest. 0 for no elements.
  iamin,
};

struct magnitude_attributes {
  data_type type = data_type::undef;
  blas::measure measure = measure::nrm2;
  std::int64_t n = 0;
  std::int64_t incx = 1;

  friend bool operator==(const magnitude_attributes&, const magnitude_attributes&) = default;
};

/// To an index of 32 or of 64 bits, on the device.
struct index_pointer {
  void* address;
  bool has_64_bits;

  template <std::signed_integral Index>
    requires(sizeof(Index) >= 4)
  constexpr index_pointer(Index* index) noexcept : address(index), has_64_bits(sizeof(Index) == 8) {}
};

class magnitude_plan : public plan {
 public:
  using attributes_type = magnitude_attributes;

  explicit magnitude_plan(const magnitude_attributes& attributes);

  /// For asum and nrm2. `result` has the real type of x. For a 16-bit x it may be a float.
  void run(const context& on, input_pointer x, output_pointer result) const;

  /// For iamax and iamin.
  void find(const context& on, input_pointer x, index_pointer result) const;
};

void asum(const context& on, std::int64_t n, input_pointer x, std::int64_t incx, output_pointer result);
void nrm2(const context& on, std::int64_t n, input_pointer x, std::int64_t incx, output_pointer result);
void iamax(const context& on, std::int64_t n, input_pointer x, std::int64_t incx, index_pointer result);
void iamin(const context& on, std::int64_t n, input_pointer x, std::int64_t incx, index_pointer result);

}  // namespace gantry::blas
