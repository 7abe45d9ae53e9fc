#include "tests/kernels/blas/stored_operand.hpp"

#include "kernels/core/checks.hpp"

namespace gantry::test {
namespace {

using blas::fill;

int parts_of(data_type type) { return detail::is_complex(type) ? 2 : 1; }

void for_each_stored(const arrangement& where, const std::function<void(index, index, index)>& visit) {
  for (index j = 0; j < where.columns; ++j) {
    for (index i = 0; i < where.rows; ++i) {
      if (const auto place = where.place(i, j)) visit(i, j, *place);
    }
  }
}

std::vector<double> filling(data_type type, const arrangement& where, unsigned seed, contents kind) {
  const int parts = parts_of(type);
  index extent = 0, count = 0;
  for_each_stored(where, [&](index, index, index place) { extent = std::max(extent, place + 1), ++count; });
  const std::vector<double> random = random_values(extent * parts, seed, type == data_type::s8 ? 127 : 1);
  std::vector<double> values(random.size(), nan);
  if (kind == contents::poison) return values;

  const bool is_regular = kind == contents::regular || kind == contents::unit_diagonal;
  const double scale = is_regular ? 0.25 / std::sqrt(static_cast<double>(count) / static_cast<double>(where.rows)) : 1;
  for_each_stored(where, [&](index i, index j, index place) {
    for (index at = place * parts; at < (place + 1) * parts; ++at) {
      values[at] = random[at] * scale;
      if (i == j && kind == contents::regular) values[at] = random[at] + std::copysign(1, random[at]);
      if (i == j && (kind == contents::unit_diagonal || (kind == contents::real_diagonal && at > place * parts)))
        values[at] = nan;
    }
  });
  return values;
}

}  // namespace

matrix::matrix(index row_count, index column_count, const std::function<tracked(index, index)>& make)
    : rows(row_count), columns(column_count) {
  for (index i = 0; i < rows * columns; ++i) elements.push_back(make(i % rows, i / rows));
}

matrix matrix::after(blas::op op) const {
  if (op == blas::op::none) return *this;
  return {columns, rows,
          [&](index i, index j) { return (*this)(j, i).conjugate(op == blas::op::conjugate_transpose); }};
}

matrix matrix::mirrored(fill uplo, bool is_hermitian) const {
  return {rows, columns, [&](index i, index j) {
            if (i == j) return is_hermitian ? tracked{(*this)(i, i).value.real()} : (*this)(i, i);
            return (i < j) == (uplo == fill::upper) ? (*this)(i, j) : (*this)(j, i).conjugate(is_hermitian);
          }};
}

matrix matrix::with(blas::diagonal diag) const {
  return {rows, columns,
          [&](index i, index j) { return i == j && diag == blas::diagonal::unit ? tracked{1} : (*this)(i, j); }};
}

matrix operator*(number factor, const matrix& a) {
  return {a.rows, a.columns,
          [&](index i, index j) { return factor == number() ? tracked{} : tracked{factor} * a(i, j); }};
}

matrix operator*(const matrix& a, const matrix& b) {
  const matrix rows = a.after(blas::op::transpose);
  return {a.rows, b.columns, [&](index i, index j) {
            tracked sum{};
            for (index l = 0; l < a.columns; ++l) sum = sum + rows(l, i) * b(l, j);
            return sum;
          }};
}

matrix operator+(const matrix& a, const matrix& b) {
  return {a.rows, a.columns, [&](index i, index j) { return a(i, j) + b(i, j); }};
}

matrix solution_of(const matrix& a, bool is_upper, const matrix& b) {
  matrix x = b;
  for (index column = 0; column < b.columns; ++column) {
    tracked* own = &x.elements[column * b.rows];
    for (index step = 0; step < a.rows; ++step) {
      const index j = is_upper ? a.rows - 1 - step : step;
      own[j] = {own[j].value / a(j, j).value, own[j].size + 1, own[j].terms};
      for (index i = is_upper ? 0 : j + 1; i < (is_upper ? j : a.rows); ++i)
        own[i] = own[i] + a(i, j) * tracked{-own[j].value};
    }
  }
  return x;
}

arrangement arrangement::full(index rows, index columns, index gap) {
  const index ld = std::max<index>(rows + gap, 1);
  return {rows, columns, ld, [=](index i, index j) { return j * ld + i; }};
}

arrangement arrangement::vector(index n, index increment) {
  return {n, 1, increment, [=](index i, index) { return increment < 0 ? (i + 1 - n) * increment : i * increment; }};
}

arrangement arrangement::band(index rows, index columns, index kl, index ku) {
  const index ld = kl + ku + 2;
  return {rows, columns, ld, [=](index i, index j) {
            return i > j + kl || i < j - ku ? std::nullopt : std::optional(j * ld + ku + i - j);
          }};
}

arrangement arrangement::triangle(blas::storage storage, fill uplo, index n, index k) {
  const bool is_upper = uplo == fill::upper;
  if (storage == blas::storage::banded) return band(n, n, is_upper ? 0 : k, is_upper ? k : 0);
  std::vector<index> tops{0};  // Of each packed column's first stored element.
  for (index j = 0; j < n; ++j) tops.push_back(tops.back() + (is_upper ? j + 1 : n - j));
  return {n, n, n + 3, [=](index i, index j) -> std::optional<index> {
            if (is_upper ? i > j : i < j) return std::nullopt;
            return storage == blas::storage::full ? j * (n + 3) + i : tops[j] + (is_upper ? i : i - j);
          }};
}

stored_operand::stored_operand(data_type type, arrangement where, unsigned seed, contents kind, int offset)
    : type_(type),
      where_(std::move(where)),
      array_(detail::real_type_of(type), filling(type, where_, seed, kind), offset * parts_of(type)) {}

output_pointer stored_operand::out() const { return detail::typed(array_.data(), type_); }
input_pointer stored_operand::in() const { return detail::typed<const void>(array_.data(), type_); }

template <class Parts>
matrix stored_operand::as_matrix(const Parts& parts) const {
  const int each = parts_of(type_);
  return {where_.rows, where_.columns, [&](index i, index j) {
            const auto place = where_.place(i, j);
            return tracked{place ? number(parts[*place * each], each == 2 ? parts[*place * 2 + 1] : 0) : 0};
          }};
}

matrix stored_operand::values() const { return as_matrix(array_); }
matrix stored_operand::read() const { return as_matrix(array_.read()); }

batched_operand::batched_operand(data_type type, const arrangement& each, index count, unsigned seed, contents kind)
    : each_(each),
      stride_(std::max(std::abs(each.ld), each.columns > 1 ? each.rows : 1) *
                  (each.columns > 1 ? each.columns : each.rows) +
              8),
      all_(type,
           {each.rows, each.columns * count, each.ld,
            [=, stride = stride_](index i, index j) {
              const auto place = each.place(i, j % each.columns);
              return place ? std::optional(*place + j / each.columns * stride) : std::nullopt;
            }},
           seed, kind),
      values_(all_.values()) {
  std::vector<void*> pointers(count);
  for (index i = 0; i < count; ++i) pointers[count - 1 - i] = one(i).address;
  list_ = buffer(pointers);
}

output_pointer batched_operand::one(index batch) const {
  const output_pointer first = all_.out();
  return detail::typed<void>(static_cast<std::byte*>(first.address) + detail::bytes_of(first.type, batch * stride_),
                             first.type);
}

blas::output batched_operand::given(bool is_listed) const {
  output_pointers listed = list();
  listed.type = all_.out().type;
  return is_listed ? listed : blas::strided(all_.out(), stride_);
}

matrix batched_operand::batch_of(const matrix& all, index batch) const {
  return {each_.rows, each_.columns, [&](index i, index j) { return all(i, batch * each_.columns + j); }};
}

testing::AssertionResult batched_operand::is(const std::function<matrix(index)>& of_batch) const {
  matrix expected = values_;
  for (index batch = 0; batch < values_.columns / each_.columns; ++batch)
    std::ranges::copy(of_batch(batch).elements, &expected.elements[batch * each_.rows * each_.columns]);
  return all_.is(expected);
}

testing::AssertionResult stored_operand::is(const matrix& expected) const {
  const int parts = parts_of(type_);
  const double roundoff = detail::is_integer(type_)                       ? 0
                          : detail::real_type_of(type_) == data_type::f64 ? 0x1p-53
                                                                          : 0x1p-24;
  std::vector<expectation> all = array_.unchanged();
  for_each_stored(where_, [&](index i, index j, index place) {
    const auto& [value, size, terms] = expected(i, j);
    const double slack = static_cast<double>(size) * roundoff * (6 + std::sqrt(terms));  // Errors add up at random.
    all[place * parts] = {static_cast<double>(value.real()), slack};
    if (parts == 2) all[place * 2 + 1] = {static_cast<double>(value.imag()), value.imag() == 0 ? 0 : slack};
  });
  return array_.matches(all);
}

index chooser::size(index on_a_cpu, index on_a_gpu) {
  const index limit = capabilities().is_emulated ? on_a_cpu : on_a_gpu;
  const index any = 1 + static_cast<index>(random_() % limit);
  return flag() ? any : std::clamp<index>((any + 16) / 32 * 32 + among({-1, 0, 1}), 1, limit);
}

std::complex<double> chooser::alpha(data_type type) {
  return {among({1.0, -1.5, 0.25}), detail::is_complex(type) ? among({0.0, 0.5, -2.0}) : 0};
}

void for_seeded_cases(int count, const std::function<void(data_type, chooser&)>& check) {
  for (int seed = 0; seed < 4 * count; ++seed) {
    SCOPED_TRACE(testing::Message() << name_of(four_types[seed % 4]) << ", seed " << seed);
    chooser choose(seed);
    check(four_types[seed % 4], choose);
  }
}

}  // namespace gantry::test
