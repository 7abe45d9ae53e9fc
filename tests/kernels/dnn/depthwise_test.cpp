// Convolutions in which each channel is a group.
#include "tests/kernels/dnn/convolution_case.hpp"

namespace gantry::test {
namespace {

TEST(convolution, takes_tall_depthwise_windows) {
  for (const auto& [height, type] : {std::pair{4, data_type::f16}, {7, data_type::bf16}, {9, data_type::f32}}) {
    const auto of = dense(type);
    convolution_case({.pads_begin = {3, 1}, .pads_end = {2, 0}, .groups = 8}, {2, 1, 1, {13, 5}, {height, 2}}, of, of)
        .expect_right();
  }
}

TEST(convolution, shares_depthwise_inputs_at_a_stride_of_2) {
  for (const auto& [height, dilation, type] :
       {std::tuple{3, 1, data_type::f16}, {5, 1, data_type::bf16}, {4, 2, data_type::f32}}) {
    const auto of = dense(type);
    convolution_case({.strides = {2 * dilation, 2},
                      .pads_begin = {1, 1},
                      .pads_end = {2, 0},
                      .dilations = {dilation, 1},
                      .groups = 8},
                     {2, 1, 1, {27, 6}, {height, 3}}, of, of)
        .expect_right();
  }
}

TEST(convolution, takes_depthwise_images_as_they_lie) {
  const auto ncx = data_format::ncx;
  const auto check = [](const dnn::convolution_attributes& given, const indices& extents, const indices& kernel,
                        data_type of_images, data_type of_weights, std::int64_t batches = 2) {
    const convolution_case made(given, {batches, 1, 1, extents, kernel}, dense(of_images), dense(of_weights));
    EXPECT_EQ(bool(mentions(plan_of(made).describe(), {"depthwise_columns"})), of_images == of_weights);
    made.expect_right();
  };
  using enum data_type;
  check({.pads_begin = {1, 1}, .pads_end = {1, 1}, .groups = 3, .data_format = ncx}, {29, 5}, {3, 3}, bf16, bf16);
  check({.pads_begin = {9, 0}, .pads_end = {4, 2}, .groups = 5}, {17, 4}, {8, 2}, f16, f32);
  check({.pads_begin = {9, 0}, .pads_end = {4, 2}, .groups = 5}, {17, 4}, {8, 2}, f16, f16);
  check({.pads_end = {1, 2, 1}, .groups = 2, .data_format = ncx}, {3, 8, 3}, {2, 1, 2}, f32, f32);
  check({.strides = {2, 3}, .pads_begin = {3, 1}, .dilations = {2, 1}, .groups = 2}, {36, 7}, {4, 2}, f32, f32);
  check({.pads_end = {1, 2, 1}, .groups = 2, .data_format = ncx}, {3, 8, 3}, {2, 1, 2}, f32, bf16);
  check({.strides = {2, 2}, .pads_begin = {1, 1}, .pads_end = {1, 1}, .groups = 3, .data_format = ncx}, {61, 22},
        {3, 3}, bf16, bf16);
  check({.strides = {2, 1}, .pads_begin = {1, 1}, .groups = 3, .data_format = ncx}, {3, 4}, {3, 2}, f16, f16, 31);
  check({.strides = {2, 1}, .pads_begin = {5, 0}, .groups = 2, .data_format = ncx}, {40, 3}, {15, 2}, f16, f16);
  check({.strides = {3, 1}, .pads_end = {2, 0}, .dilations = {2, 1}, .groups = 2, .data_format = ncx}, {12, 3}, {3, 1},
        f32, f32);
}

TEST(convolution, walks_down_strips_of_square_depthwise_windows) {
  const auto check = [](const dnn::convolution_attributes& given, const sizes& size, const arrangement& of_images,
                        data_type of_weights) {
    const convolution_case made(given, size, of_images, dense(of_weights), 1);
    EXPECT_TRUE(mentions(plan_of(made).describe(), {"depthwise_strips"}));
    made.expect_right();
  };
  using enum data_type;
  check({.pads_begin = {2, 2}, .pads_end = {2, 2}, .groups = 18}, {90, 1, 1, {5, 5}, {5, 5}}, dense(bf16), bf16);
  check({.pads_begin = {3, 3}, .pads_end = {3, 3}, .groups = 8}, {2, 1, 1, {23, 15}, {7, 7}}, dense(f16), f32);
  check({.groups = 131}, {1, 1, 1, {12, 9}, {3, 3}}, dense(f32), f16);
  check({.pads_begin = {4, 0}, .pads_end = {5, 9}, .groups = 3}, {3, 1, 1, {40, 6}, {3, 3}}, dense(bf16), bf16);
  check({.transposed = true, .pads_begin = {1, 6}, .groups = 5, .data_format = data_format::ncx},
        {2, 1, 1, {9, 16}, {5, 5}}, second_axis_last(f32), f32);
}

TEST(convolution, walks_down_depthwise_strips_at_a_stride_of_2) {
  for (const auto& [taps, pad, type] :
       {std::tuple{3, 1, data_type::bf16}, {3, 0, data_type::f32}, {5, 2, data_type::f16}, {7, 5, data_type::f32}}) {
    convolution_case made({.strides = {2, 2}, .pads_begin = {pad, pad}, .pads_end = {1, pad}, .groups = 19},
                          {3, 1, 1, {26, 19}, {taps, taps}}, dense(type), dense(type));
    const dnn::convolution_backward_weights_plan plan(
        made.given, {made.src.layout(), made.diff_dst.layout(), made.weights.layout()});
    EXPECT_TRUE(mentions(plan.describe(), {"depthwise_strips"}));
    EXPECT_TRUE(mentions(plan_of(made).describe(), {"depthwise_strips"}));
    made.expect_right();

    std::vector<double> values = made.src.read();
    values.back() = infinity;
    made.src = guarded_tensor(made.src.layout(), values);
    made.expect_right();
  }
}

}  // namespace
}  // namespace gantry::test
