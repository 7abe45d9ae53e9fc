#include "kernels/planning/overlap.hpp"

#include <gantry/blas.hpp>
#include <gantry/core/cast.hpp>

#include <random>
#include <set>

#include "tests/kernels/extremes/cases.hpp"

namespace gantry::test {
namespace {

using blas::diagonal, blas::fill, blas::op, blas::side;
using detail::operand_memory;

/// Each half of a byte that it has.
std::set<std::int64_t> nibbles_of(const operand_memory& of) {
  std::set<std::int64_t> nibbles;
  for_each_index({of.axes[0].extent, of.axes[1].extent, of.axes[2].extent}, [&](const indices& at) {
    if (at[1] - at[0] < of.lowest_diagonal || at[1] - at[0] > of.highest_diagonal) return;
    std::int64_t element = of.first;
    for (int axis = 0; axis < 3; ++axis) element += at[axis] * of.axes.at(axis).stride;
    for (int i = 0; i < of.bits / 4; ++i) nibbles.insert(element * of.bits / 4 + i);
  });
  return nibbles;
}

TEST(overlap, is_found_exactly_where_a_bit_is_shared) {
  std::mt19937 random(1);  // NOLINT(cert-msc32-c, cert-msc51-cpp): it must repeat
  const auto between = [&](int low, int high) {
    return std::uniform_int_distribution<std::int64_t>(low, high)(random);
  };
  const auto any_operand = [&] {
    constexpr std::array types{data_type::s4, data_type::s8, data_type::f16, data_type::f32};
    const auto any_axis = [&] { return operand_memory::axis{between(1, 4), between(-20, 20)}; };
    operand_memory made("", &random, types.at(between(0, 3)), {any_axis(), any_axis(), any_axis()}, between(-30, 30));
    made.lowest_diagonal = between(-6, 1);
    made.highest_diagonal = between(-1, 6);
    return made;
  };
  int shared = 0;
  for (int round = 0; round < 20'000; ++round) {
    const operand_memory a = any_operand(), b = any_operand();
    const std::set<std::int64_t> of_a = nibbles_of(a);
    const bool meets = std::ranges::any_of(nibbles_of(b), [&](std::int64_t each) { return of_a.contains(each); });
    ASSERT_EQ(detail::overlap(a, b), meets) << round;
    shared += meets ? 1 : 0;
  }
  EXPECT_GT(shared, 4000);
  EXPECT_LT(shared, 16'000);
}

class overlapping : public testing::Test {
 protected:
  const guarded_tensor memory = guarded_tensor::random({data_type::f32, {256}}, 1, 2, 1);
  const doubles before = memory.read();
  float* const p = floats_of(memory);

  [[nodiscard]] tensor_view at(int offset, const dimensions& shape, const dimensions& strides = {}) const {
    return {p + offset, {data_type::f32, shape, strides}};
  }

  /// And has changed nothing.
  void expect_refused(std::initializer_list<std::function<void()>> calls) const {
    for (const auto& call : calls) {
      EXPECT_TRUE(is_refused(call, {"overlap"})) << "call " << &call - calls.begin();
      EXPECT_EQ(memory.read(), before);
    }
  }
};

TEST_F(overlapping, tensors_are_refused) {
  const tensor_view a = at(0, {4, 4}), shifted = at(3, {4, 4}), other = at(100, {4, 4}), row = at(4, {4});
  const tensor_view image = at(0, {1, 4, 4}), head = at(0, {1, 1, 4, 4}), other_head = at(100, {1, 1, 4, 4});
  expect_refused(
      {[&] { dnn::binary({}, {}, a, at(0, {4, 4}, {1, 4}), a); }, [&] { dnn::binary({}, {}, a, row, a); },
       [&] { dnn::unary({}, {}, a, shifted); }, [&] { cast({}, {}, a, shifted); },
       [&] { cast({}, {}, a, {p, {data_type::f16, {4, 4}}}); }, [&] { dnn::transpose({}, {{1, 0}}, a, a); },
       [&] { dnn::concat({}, {}, {other, a}, at(0, {8, 4})); }, [&] { dnn::reduce({}, {.axes = {0}}, a, row); },
       [&] { dnn::softmax({}, {}, a, shifted); }, [&] { dnn::rms_norm({}, {}, other, row, a); },
       [&] { dnn::batch_norm_training({}, {}, {a, other, {}, {}, row}); },
       [&] { dnn::pool({}, {.kernel = {1}}, image, at(4, {1, 4, 4})); },
       [&] { dnn::interpolate({}, {.sizes = {8}}, image, at(0, {1, 8, 4})); },
       [&] { dnn::quantize({}, {.scales = {1}}, a, {p, {data_type::s8, {4, 4}}}); },
       [&] { dnn::matmul({}, {}, {a, other, shifted}); }, [&] { dnn::matmul({}, {}, {other, other, a, row}); },
       [&] { dnn::convolution({}, {}, {image, at(100, {1, 4, 4}), image}); },
       [&] { dnn::convolution_backward_weights({}, {}, image, at(100, {1, 4, 4}), at(8, {1, 4, 4})); },
       [&] { dnn::attention({}, {}, {head, other_head, other_head, head}); }});
}

TEST_F(overlapping, blas_operands_are_refused) {
  float* const far = p + 100;
  expect_refused(
      {[&] { blas::copy({}, 4, p, 1, p + 1, 1); }, [&] { blas::swap({}, 4, p, 1, p, -1); },
       [&] { blas::scal({}, 4, blas::scalar::on_device(p), p, 1); },
       [&] { blas::gemv({}, op::none, 4, 4, 1, far, 4, p, 1, 0, p, 1); },
       [&] { blas::spmv({}, fill::upper, 4, 1, p, far, 1, 0, p + 9, 1); },
       [&] { blas::gbmv({}, op::none, 4, 4, 1, 1, 1, p, 3, far, 1, 0, p + 7, 1); },
       [&] { blas::ger({}, 4, 4, 1, p, 1, far, 1, p, 4); },
       [&] { blas::trsv({}, fill::lower, op::none, diagonal::unit, 4, p, 4, p, 1); },
       [&] { blas::trsm({}, side::left, fill::lower, op::none, diagonal::unit, 4, 4, 1, p, 4, p + 8, 4); },
       [&] { blas::gemm({}, op::none, op::transpose, 4, 4, 4, 1, far, 4, p, 4, 0, p + 15, 4); },
       [&] { blas::gemm_strided_batched({}, op::none, op::none, 4, 4, 4, 1, far, 4, 0, far, 4, 0, 0, p, 4, 15, 2); },
       [&] { blas::syrk({}, fill::upper, op::none, 4, 1, 1, p + 4, 4, 0, p, 4); },
       [&] { blas::symm({}, side::left, fill::upper, 4, 4, 1, far, 4, p, 4, 0, p, 4); },
       [&] { blas::dgmm({}, side::left, 4, 4, p, 4, p, 1, p, 4); }, [&] { blas::rotg({}, p, p + 1, p + 2, p); }});
}

TEST_F(overlapping, a_workspace_is_refused) {
  const context on({}, {reinterpret_cast<std::byte*>(p), 64});
  expect_refused({[&] { blas::trmv(on, fill::lower, op::none, diagonal::unit, 4, p + 100, 4, p + 2, 1); }});
}

TEST_F(overlapping, halves_of_a_fused_buffer_are_taken) {
  const tensor_view gate = at(0, {16, 8}, {16, 1}), up = at(8, {16, 8}, {16, 1});
  dnn::binary({}, {dnn::binary_function::multiply}, gate, up, up);
  doubles expected = before;
  for (int i = 8; i < 256; i += i % 8 == 7 ? 9 : 1) expected[i] *= expected[i - 8];
  EXPECT_TRUE(repeats(memory, expected));
}

TEST_F(overlapping, blocks_of_one_matrix_are_taken) {
  // The update of a blocked LU of 2 by 2, and a row of one triangle from the other triangle.
  blas::gemm({}, op::none, op::none, 1, 1, 1, -1, p + 1, 2, p + 2, 2, 1, p + 3, 2);
  blas::trmv({}, fill::lower, op::none, diagonal::unit, 2, p + 10, 2, p + 10, 2);
  doubles expected = before;
  expected[3] -= before[1] * before[2];
  expected[12] += before[11] * before[10];
  EXPECT_TRUE(repeats(memory, expected, 1e-4));
}

TEST_F(overlapping, a_bias_that_is_dst_adds_a_residual) {
  for (const data_type type : float_types) {
    const guarded_tensor ones = filled({type, {136, 136}}, {1}), dst = filled(ones.layout(), {2, 4, 6});
    dnn::matmul({}, {}, {ones.view(), ones.view(), dst.view(), dst.view()});
    EXPECT_TRUE(repeats(dst, {138, 140, 142}, 0));
  }
}

}  // namespace
}  // namespace gantry::test
