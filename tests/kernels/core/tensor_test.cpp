#include <gantry/core/tensor.hpp>

#include "tests/support/expect.hpp"

namespace gantry::test {
namespace {

constexpr auto f32 = data_type::f32;

TEST(tensor, is_dense_unless_given_strides) {
  EXPECT_TRUE(tensor_layout(f32, {2, 3, 4}).strides() == dimensions({12, 4, 1}));
  EXPECT_TRUE(tensor_layout(f32, {2, 3}, {1, 2}).strides() == dimensions({1, 2}));
  EXPECT_EQ(tensor_layout(f32, {2, 3, 4}).element_count(), 24);
  EXPECT_EQ(tensor_layout(f32, {2, 0, 4}).element_count(), 0);
  EXPECT_EQ(tensor_layout(f32, {}).element_count(), 1);
}

TEST(tensor, knows_the_bytes_that_it_spans) {
  EXPECT_EQ(tensor_layout(f32, {2, 3}).size_bytes(), 24);
  EXPECT_EQ(tensor_layout(data_type::f64, {2, 3}, {-10, 1}).size_bytes(), 104);
  EXPECT_EQ(tensor_layout(data_type::s4, {3, 3}).size_bytes(), 5);
  EXPECT_EQ(tensor_layout(data_type::u4, {2}, {-1}).size_bytes(), 2);
  EXPECT_EQ(tensor_layout(f32, {2, 0}).size_bytes(), 0);
}

TEST(tensor, refuses_what_cannot_be_addressed) {
  EXPECT_TRUE(is_refused([] { tensor_layout(f32, {2, -3}); }, {"shape = [2, -3]"}));
  EXPECT_TRUE(is_refused([] { tensor_layout(f32, {1LL << 32, 1LL << 32}); }, {"limit of 2^58"}));
  EXPECT_TRUE(is_refused([] { tensor_layout(f32, {4}, {INT64_MAX / 2}); }, {"a stride = "}));
  EXPECT_TRUE(is_refused([] { tensor_layout(f32, {2, 3}, {1}); }, {"strides = [1]", "shape = [2, 3]"}));
  EXPECT_TRUE(is_refused([] { tensor_layout(f32, {1, 1, 1, 1, 1, 1, 1, 1, 1}); }, {"rank = 9", "limit of 8"}));
  EXPECT_TRUE(is_refused([] { tensor_layout(data_type::undef, {1}); }, {"type = undef"}));
}

}  // namespace
}  // namespace gantry::test
