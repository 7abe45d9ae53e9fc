// Matrices and vectors for checking BLAS against long double arithmetic.
#pragma once

#include <gantry/blas.hpp>

#include <optional>
#include <random>

#include "tests/support/guarded_array.hpp"

namespace gantry::test {

using number = std::complex<long double>;
using index = std::int64_t;

inline constexpr data_type four_types[] = {data_type::f32, data_type::f64, data_type::c32, data_type::c64};

/// A value, and the sum of its terms' sizes, which its error is relative to.
struct tracked {
  number value;
  long double size = std::abs(value.real()) + std::abs(value.imag());
  index terms = 1;

  friend tracked operator+(const tracked& a, const tracked& b) {
    return {a.value + b.value, a.size + b.size, a.terms + b.terms};
  }

  friend tracked operator*(const tracked& a, const tracked& b) {
    const number x = a.value, y = b.value;
    return {{x.real() * y.real() - x.imag() * y.imag(), x.real() * y.imag() + x.imag() * y.real()},
            a.size * b.size,
            std::max(a.terms, b.terms)};
  }

  [[nodiscard]] tracked conjugate(bool is_wanted = true) const {
    return {is_wanted ? std::conj(value) : value, size, terms};
  }
  [[nodiscard]] tracked real(bool is_wanted = true) const { return {is_wanted ? value.real() : value, size, terms}; }
};

/// A matrix on the host.
struct matrix {
  index rows, columns;
  std::vector<tracked> elements;

  matrix(index row_count, index column_count, const std::function<tracked(index, index)>& make);

  const tracked& operator()(index i, index j = 0) const { return elements[j * rows + i]; }

  [[nodiscard]] matrix after(blas::op op) const;

  /// Of a stored triangle, with zeros in the other.
  [[nodiscard]] matrix mirrored(blas::fill uplo, bool is_hermitian) const;
  [[nodiscard]] matrix with(blas::diagonal diag) const;

  /// By Netlib's rule: a factor of 0 gives zeros, even of a NaN.
  friend matrix operator*(number factor, const matrix& a);
  friend matrix operator*(const matrix& a, const matrix& b);
  friend matrix operator+(const matrix& a, const matrix& b);
};

/// X with A X = B, for a triangular and well-conditioned A.
matrix solution_of(const matrix& a, bool is_upper, const matrix& b);

/// Where each element lies, if it is stored at all.
struct arrangement {
  index rows, columns, ld;
  std::function<std::optional<index>(index, index)> place;

  static arrangement full(index rows, index columns, index gap = 1);
  static arrangement vector(index n, index increment);
  static arrangement band(index rows, index columns, index kl, index ku);
  static arrangement triangle(blas::storage storage, blas::fill uplo, index n, index k = 0);
};

/// What else than small random numbers an operand holds.
enum class contents {
  random,
  poison,
  regular,        ///< A diagonal that outweighs the rest.
  unit_diagonal,  ///< The same rest, with NaN on the diagonal.
  real_diagonal,  ///< NaN for the diagonal's imaginary parts.
};

/// On the device, with NaN wherever nothing is stored.
class stored_operand {
 public:
  stored_operand(data_type type, arrangement where, unsigned seed, contents kind = contents::random, int offset = 0);

  [[nodiscard]] output_pointer out() const;
  [[nodiscard]] input_pointer in() const;
  [[nodiscard]] index ld() const { return where_.ld; }

  /// As it was first filled, with zeros where nothing is stored.
  [[nodiscard]] matrix values() const;

  /// As it is now.
  [[nodiscard]] matrix read() const;

  /// That what is stored is this, and that nothing else has changed.
  [[nodiscard]] testing::AssertionResult is(const matrix& expected) const;

 private:
  template <class Parts>
  matrix as_matrix(const Parts& parts) const;

  data_type type_;
  arrangement where_;
  guarded_array array_;
};

/// Batches in one allocation, as the columns of a wider matrix. Their pointers are listed last first.
class batched_operand {
 public:
  batched_operand(data_type type, const arrangement& each, index count, unsigned seed,
                  contents kind = contents::random);

  [[nodiscard]] const stored_operand& all() const { return all_; }
  [[nodiscard]] index ld() const { return each_.ld; }
  [[nodiscard]] index stride() const { return stride_; }
  [[nodiscard]] void* const* list() const { return list_.data(); }

  /// As a one-line call takes it.
  [[nodiscard]] blas::output given(bool is_listed) const;
  [[nodiscard]] output_pointer one(index batch) const;

  /// A batch as it was first filled, and as it is now.
  matrix operator[](index batch) const { return batch_of(values_, batch); }
  [[nodiscard]] matrix read(index batch) const { return batch_of(all_.read(), batch); }

  [[nodiscard]] testing::AssertionResult is(const std::function<matrix(index)>& of_batch) const;

 private:
  [[nodiscard]] matrix batch_of(const matrix& all, index batch) const;

  arrangement each_;
  index stride_;
  stored_operand all_;
  matrix values_;
  buffer<void*> list_;
};

/// Seeded choices, with sizes that favour the edges of tiles and panels.
class chooser {
 public:
  explicit chooser(unsigned seed) : random_(seed) {}

  template <class T>
  T among(std::initializer_list<T> choices) {
    return std::data(choices)[random_() % choices.size()];
  }

  bool flag() { return among({false, true}); }
  index size(index on_a_cpu, index on_a_gpu);
  index increment() { return among<index>({1, 1, 2, -1, -3}); }
  blas::op op() { return among({blas::op::none, blas::op::transpose, blas::op::conjugate_transpose}); }
  blas::fill uplo() { return among({blas::fill::upper, blas::fill::lower}); }
  blas::side side() { return among({blas::side::left, blas::side::right}); }
  blas::diagonal diag() { return among({blas::diagonal::non_unit, blas::diagonal::unit}); }
  blas::storage storage() { return among({blas::storage::full, blas::storage::banded, blas::storage::packed}); }

  /// Exact in every type. A beta is often 0.
  std::complex<double> alpha(data_type type);
  std::complex<double> beta(data_type type) { return flag() ? alpha(type) : 0; }

 private:
  std::mt19937 random_;
};

/// Calls `check(type, choose)` that many times in each of the four types.
void for_seeded_cases(int count, const std::function<void(data_type, chooser&)>& check);

inline contents old_output(std::complex<double> beta) { return beta == 0.0 ? contents::poison : contents::random; }

}  // namespace gantry::test
