#include "kernels/blas/checks.hpp"

#include "kernels/gemm/description.hpp"

namespace gantry::detail {

coefficient blas_checks::scalar(const char* field, blas::scalar given, data_type type) const {
  const data_type usual = is_integer(type) ? data_type::s32 : bits_of(type) == 16 ? data_type::f32 : type;
  if (given.is_on_device()) {
    const data_type own = given.address().type;
    const data_type read = own == real_type_of(type) && !is_integer(type) ? own : usual;
    return {.on_device = pointer(field, given.address(), read), .type = read};
  }
  const double value = given.value();
  if (given.imaginary_part() != 0 && !is_complex(type)) {
    refuse(field, " = (", value, ", ", given.imaginary_part(), ") must be real");
  }
  if (is_integer(type) && (value != std::trunc(value) || value < -0x1p31 || value >= 0x1p31)) {
    refuse(field, " = ", value, " must be a whole number of 32 bits");
  }
  return {value, given.imaginary_part()};
}

vector_steps blas_checks::steps(const char* field, std::int64_t increment, std::int64_t n) const {
  reach(field, increment, n);
  return {increment < 0 && n > 0 ? (1 - n) * increment : 0, increment};
}

vector_steps blas_checks::nonzero_steps(const char* field, std::int64_t increment, std::int64_t n) const {
  if (increment == 0) refuse(field, " = 0 is not allowed; use 1 for a dense vector");
  return steps(field, increment, n);
}

bool blas_checks::transposes(const char* field, blas::op given) const {
  choice(field, given, {"none", "transpose", "conjugate_transpose"}, blas::op::none);
  return given != blas::op::none;
}

bool blas_checks::is_upper(blas::fill given) const {
  choice("uplo", given, {"upper", "lower"}, blas::fill::upper);
  return given == blas::fill::upper;
}

bool blas_checks::is_unit(blas::diagonal given) const {
  choice("diag", given, {"non_unit", "unit"}, blas::diagonal::non_unit);
  return given == blas::diagonal::unit;
}

bool blas_checks::is_left(blas::side given) const {
  choice("side", given, {"left", "right"}, blas::side::left);
  return given == blas::side::left;
}

void blas_checks::leading_dimension(const char* field, std::int64_t value, std::int64_t rows,
                                    std::int64_t columns) const {
  if (const std::int64_t least = std::max(rows, least_leading_dimension); value < least) {
    refuse(field, " = ", value, " is less than the ", rows, " rows of its matrix as it is stored; use at least ",
           least);
  }
  reach(field, value, columns);
}

stored_matrix blas_checks::full(const char* field, std::int64_t rows, std::int64_t columns, std::int64_t ld) const {
  leading_dimension(field, ld, rows, columns);
  return {.rows = rows, .columns = columns, .below = rows, .above = columns, .stride = ld};
}

stored_matrix blas_checks::band(std::int64_t rows, std::int64_t columns, std::int64_t kl, std::int64_t ku,
                                std::int64_t lda) const {
  size("kl", kl);
  size("ku", ku);
  leading_dimension("lda", lda, kl + ku + 1, columns);
  return {.rows = rows, .columns = columns, .below = kl, .above = ku, .origin = ku, .stride = lda - 1};
}

stored_matrix blas_checks::one_triangle(blas::storage storage, bool is_upper, std::int64_t n, std::int64_t k,
                                        std::int64_t lda) const {
  choice("storage", storage, {"full", "banded", "packed"});
  if (storage == blas::storage::banded) {
    size("k", k);
    return band(n, n, is_upper ? 0 : k, is_upper ? k : 0, lda);
  }
  const bool is_packed = storage == blas::storage::packed;
  stored_matrix matrix = full(is_packed ? "n" : "lda", n, n, is_packed ? std::max<std::int64_t>(n, 1) : lda);
  (is_upper ? matrix.below : matrix.above) = 0;
  if (is_packed) {
    matrix.stride = is_upper ? 0 : n;
    matrix.growth = is_upper ? 1 : -1;
  }
  return matrix;
}

bool blas_checks::has_batches(const blas::batches& given, std::initializer_list<const char*> fields,
                              bool each_has_outputs) const {
  size("batch_count", given.count);
  if (given.count > max_tiles) refuse_past_limit("batch_count = ", given.count, " exceeds the limit of 2^30");
  const std::int64_t strides[] = {given.stride_a, given.stride_b, given.stride_c};
  for (std::size_t i = 0; i < fields.size() && i < std::size(strides); ++i) {
    const char* field = std::data(fields)[i];
    reach(field, strides[i], given.count);
    if (given.are_pointer_arrays && strides[i] != 0)
      refuse(field, " = ", strides[i], " is given beside pointer arrays");
    if (i + 1 == fields.size() && !given.are_pointer_arrays && strides[i] == 0 && given.count > 1 && each_has_outputs) {
      refuse(field, " = 0 would give all ", given.count, " batches the same output");
    }
  }
  return each_has_outputs && given.count > 0;
}

batch_steps blas_checks::steps_of(const char* field, batched_pointer given, std::int64_t count) const {
  static_cast<void>(has_batches({count}, {}, false));
  reach(field, given.stride, count);
  return {given.stride, given.is_array ? pointer_list::placeholder() : pointer_list()};
}

void* blas_checks::data(const char* field, batched_pointer given, data_type type) const {
  batch_steps none;
  return data(field, given, type, none);
}

void* blas_checks::data(const char* field, batched_pointer given, data_type type, batch_steps& planned) const {
  if (given.address != nullptr && given.is_array != planned.list.exists()) {
    refuse(field,
           given.is_array
               ? " is an array of pointers, and the plan takes none; set batches.are_pointer_arrays"
               : " is one pointer, and the plan takes arrays of them; call run_batched with an array for each operand");
  }
  if (given.stride != 0 && given.stride != planned.stride)
    refuse(field, " has a stride of ", given.stride, ", and the plan has ", planned.stride);
  if (!given.is_array) return const_cast<void*>(pointer(field, input_pointer(given), type));
  planned.list = {static_cast<const void* const*>(pointer(field, input_pointer(given), type, sizeof(void*)))};
  return planned.list.base();
}

}  // namespace gantry::detail
