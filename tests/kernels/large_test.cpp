// Offsets past 2^31 elements. Only a GPU is quick enough.
#include <gantry/blas.hpp>
#include <gantry/dnn.hpp>

#include "tests/support/expect.hpp"

namespace gantry::test {
namespace {

using blas::op;

/// Zeros, but for a 3 in the last element.
class large : public testing::Test {
 protected:
  static constexpr std::int64_t columns = 4096, rows = (std::int64_t{1} << 19) + 8, size = rows * columns;

  void SetUp() override {
    SKIP_UNLESS(!capabilities().is_emulated && capabilities().memory_bytes > 8 * size);
    x = filled_with_zeros(size);
    buffer_view(x.data() + size - 1, 1).copy_from(std::vector{bf16(3.0f)});
  }

  static buffer<bf16> filled_with_zeros(std::int64_t count) {
    buffer<bf16> zeros(count);
    check(hipMemset(zeros.data(), 0, zeros.size_bytes()), "clearing");
    return zeros;
  }

  static float last_of(const buffer<bf16>& values) {
    return float(buffer_view(values.data() + values.size() - 1, 1).to_host()[0]);
  }

  buffer<bf16> x;
};

TEST_F(large, dot) {
  for (const int offset : {0, 1}) {
    const auto result = filled_with_zeros(1);
    blas::dot({}, size - offset, x.data() + offset, 1, x.data() + offset, 1, result.data());
    EXPECT_EQ(last_of(result), 9);
  }
}

TEST_F(large, gemv) {
  const buffer twos(std::vector(rows, bf16(2.0f)));
  const auto short_y = filled_with_zeros(columns), long_y = filled_with_zeros(rows);
  blas::gemv({}, op::none, columns, rows, 1, x.data(), columns, twos.data(), 1, 0, short_y.data(), 1);
  blas::gemv({}, op::transpose, columns, rows, 1, x.data(), columns, twos.data(), 1, 0, long_y.data(), 1);
  EXPECT_EQ(last_of(short_y), 6);
  EXPECT_EQ(last_of(long_y), 6);
}

TEST_F(large, gemm) {
  const buffer twos(std::vector(8 * rows + 1, bf16(2.0f)));
  for (const int offset : {0, 1}) {
    const auto c = filled_with_zeros(8 * rows), wide = filled_with_zeros(size);
    blas::gemm({}, op::none, op::none, 8, rows, columns, 1, twos.data() + offset, 8, x.data(), columns, 0, c.data(), 8);
    blas::gemm({}, op::none, op::none, columns, rows, 8, 1, twos.data() + offset, columns, c.data(), 8, 0, wide.data(),
               columns);
    EXPECT_EQ(last_of(c), 6);
    EXPECT_EQ(last_of(wide), 96);
  }
}

TEST_F(large, quantize_and_multiply_in_4_bits) {
  const tensor_layout packed(data_type::s4, {rows, columns});
  const buffer<std::byte> weights(packed.size_bytes());
  const buffer twos(std::vector(columns, bf16(2.0f)));
  for (const int offset : {0, 1}) {
    const auto y = filled_with_zeros(rows);
    dnn::quantize({}, {.scales = {0.5f}}, {x.data() + 2 * offset, {size - 2 * offset}},
                  {weights.data() + offset, {data_type::s4, {size - 2 * offset}}});
    dnn::matmul({}, {.transpose_b = true}, {{twos.data(), {columns}}, {weights.data(), packed}, {y.data(), {rows}}});
    EXPECT_EQ(last_of(y), 12);
    check(hipMemset(weights.data(), 0, weights.size()), "clearing");
  }
}

TEST_F(large, rows_of_a_norm) {
  dnn::rms_norm({}, {.epsilon = 1e-12f}, {x.data(), {rows, columns}}, {x.data(), {rows, columns}});
  EXPECT_EQ(last_of(x), 64);
}

TEST_F(large, passes_over_a_tensor) {
  const const_tensor_view matrix(x.data(), {rows, columns}), images(x.data(), {rows / 8, 8, 64, 64});
  const auto expect_last = [](float wanted, const dimensions& shape, const std::function<void(tensor_view)>& run) {
    const tensor_layout layout(data_type::bf16, shape);
    const auto y = filled_with_zeros(layout.element_count());
    run({y.data(), layout});
    EXPECT_EQ(last_of(y), wanted);
  };
  expect_last(9, {rows, columns}, [&](auto y) { dnn::unary({}, {dnn::unary_function::square}, matrix, y); });
  expect_last(3, {columns}, [&](auto y) { dnn::reduce({}, {.axes = {0}}, matrix, y); });
  expect_last(3, {}, [&](auto y) { dnn::reduce({}, {.axes = {0, 1}}, matrix, y); });
  expect_last(3, {columns, rows}, [&](auto y) { dnn::transpose({}, {{1, 0}}, matrix, y); });
  const buffer halves(std::vector(columns, bf16(0.5f)));
  const const_tensor_view half(halves.data(), {columns});
  expect_last(2.5, {rows, columns}, [&](auto y) { dnn::batch_norm_inference({}, {0.5f}, {matrix, half, half, y}); });
  expect_last(3, {rows / 8, 7, 63, 64}, [&](auto y) { dnn::pool({}, {.kernel = {2, 2}}, images, y); });
  expect_last(3, {rows / 8, 9, 64, 64}, [&](auto y) { dnn::interpolate({}, {.sizes = {9, 64}}, images, y); });
}

TEST_F(large, one_row_of_a_softmax) {
  buffer_view(x.data() + size - 1, 1).copy_from(std::vector{bf16(64.0f)});
  dnn::softmax({}, {.axis = 0}, {x.data(), {size}}, {x.data(), {size}});
  EXPECT_EQ(last_of(x), 1);
}

TEST_F(large, convolution) {
  const buffer twos(std::vector(2 * columns * 8 + 1, bf16(2.0f)));
  const auto wide = filled_with_zeros(size), narrow = filled_with_zeros(8 * rows),
             few = filled_with_zeros(2 * columns * 8);
  const dnn::convolution_attributes given{.pads_begin = {0, 1}};
  const dimensions of_x{1, rows / 8, 8, columns}, of_narrow{1, rows / 8, 8, 8}, of_weights{1, 2, columns, 8};
  const tensor_view src(x.data(), of_x);
  for (const int offset : {0, 1}) {
    const const_tensor_view weights(twos.data() + offset, of_weights);
    dnn::convolution({}, given, {src, weights, {narrow.data(), of_narrow}});
    EXPECT_EQ(last_of(narrow), 6);
    dnn::convolution_backward_data({}, given, {narrow.data(), of_narrow}, weights, {wide.data(), of_x});
    EXPECT_EQ(last_of(wide), 96);
  }
  dnn::convolution_backward_weights({}, given, src, {narrow.data(), of_narrow}, {few.data(), of_weights});
  EXPECT_EQ(last_of(few), 18);
  dnn::convolution({}, {.groups = columns}, {src, {twos.data(), {1, 1, 1, columns}}, {wide.data(), of_x}});
  EXPECT_EQ(last_of(wide), 6);
}

// The last head's last value is the 3, and all of its 64 keys weigh alike.
TEST_F(large, attention) {
  const auto dst = filled_with_zeros(size + 1);
  const const_tensor_view all(x.data(), {rows / 8, 4, 64, 128});
  for (const auto& [queries, offset] : {std::pair{64, 0}, {1, 0}, {1, 1}}) {
    const tensor_layout asked(data_type::bf16, {rows / 8, 4, queries, 128}, all.layout.strides());
    bf16* const last = dst.data() + offset + size - 128 * (64 - queries) - 1;
    dnn::attention({}, {.scale = 0}, {{x.data(), asked}, all, all, {dst.data() + offset, asked}});
    EXPECT_EQ(float(buffer_view(last, 1).to_host()[0]), 3.0f / 64);
  }
}

/// The same for BLAS's own types: 2^31 + 5 zeros, but for a 3 in the last.
class large_f32 : public testing::Test {
 protected:
  static constexpr std::int64_t size = (std::int64_t{1} << 31) + 5, far = size - 2;

  void SetUp() override {
    SKIP_UNLESS(!capabilities().is_emulated && capabilities().memory_bytes > 10 * size);
    x = buffer<float>(size);
    check(hipMemset(x.data(), 0, x.size_bytes()), "clearing");
    set(size - 1, 3);
  }

  void set(std::int64_t i, float value) const { buffer_view(x.data() + i, 1).copy_from(std::vector{value}); }
  [[nodiscard]] float last() const { return buffer_view(x.data() + size - 1, 1).to_host()[0]; }

  buffer<float> x;
  const buffer<float> few{std::vector{1.0f, 2.0f, 3.0f, 4.0f}};
};

TEST_F(large_f32, level_1) {
  const buffer<std::int64_t> position(1);
  for (const int offset : {0, 1}) {
    blas::axpy({}, size - offset, 1, x.data() + offset, 1, x.data() + offset, 1);
    blas::nrm2({}, size - offset, x.data() + offset, 1, few.data());
    blas::iamax({}, size - offset, x.data() + offset, 1, position.data());
    EXPECT_EQ(few.to_host()[0], 6 << offset);
    EXPECT_EQ(position.to_host()[0], size - offset);
  }
  blas::swap({}, 2, x.data(), 1 - size, few.data() + 2, 1);
  EXPECT_EQ(last(), 3);
}

// A leading dimension of `far` makes x the matrix [[x[0], 0], [x[1], 3]].
TEST_F(large_f32, levels_2_and_3) {
  using blas::diagonal, blas::fill, blas::side;
  const float* b = few.data();
  set(0, 1);
  blas::syr({}, fill::lower, 2, 0.25, b, 1, x.data(), far);  // [[1.25, 0], [0.5, 4]]
  EXPECT_EQ(last(), 4);
  const buffer y(std::vector{0.0f, 0.0f});
  blas::symv({}, fill::lower, 2, 1, x.data(), far, b, 1, 0, y.data(), 1);
  EXPECT_EQ(y.to_host(), (std::vector{2.25f, 8.5f}));
  blas::trsv({}, fill::upper, op::none, diagonal::non_unit, 2, x.data(), far, y.data(), 1);
  blas::trsm({}, side::left, fill::upper, op::none, diagonal::non_unit, 2, 1, 16, x.data(), far, y.data(), 2);
  EXPECT_EQ(y.to_host()[1], 8.5f);
  blas::syrk({}, fill::upper, op::none, 2, 1, 1, b, 2, 1, x.data(), far);
  blas::geam({}, op::none, op::none, 2, 2, 1, x.data(), far, 1, b, 2, x.data(), far);
  EXPECT_EQ(last(), 12);
  blas::gemm({}, op::none, op::none, 2, 1, 2, 1, x.data(), far, b, 2, 0, y.data(), 2);
  EXPECT_EQ(y.to_host()[1], 26.5f);
}

TEST_F(large_f32, packed_storage) {
  constexpr std::int64_t n = 65'536;  // Its triangle has 2^31 + 2^15 elements.
  x = buffer<float>();
  x = buffer<float>(n * (n + 1) / 2);
  check(hipMemset(x.data(), 0, x.size_bytes()), "clearing");
  const buffer ones(std::vector(n, 1.0f)), y(std::vector(n, 1.0f));
  blas::spr({}, blas::fill::upper, n, 1, ones.data(), 1, x.data());
  blas::tpmv({}, blas::fill::upper, op::transpose, blas::diagonal::non_unit, n, x.data(), y.data(), 1);
  EXPECT_EQ(y.to_host().back(), n);
  blas::tpsv({}, blas::fill::upper, op::transpose, blas::diagonal::non_unit, n, x.data(), y.data(), 1);
  EXPECT_EQ(y.to_host(), ones.to_host());
}

}  // namespace
}  // namespace gantry::test
