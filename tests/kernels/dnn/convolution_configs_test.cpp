// Runs convolutions on each config of the implicit GEMM, whether or not the cost model would pick it.
#include "tests/kernels/dnn/convolution_case.hpp"

namespace gantry::test {
namespace {

void expect_windows_on_either_side(const arrangement& of_images, const arrangement& of_weights,
                                   std::optional<weights_format> format = {}) {
  const bool is_small = capabilities().is_emulated;
  const sizes size = is_small ? sizes{2, 16, 24, {12, 12}, {3, 2}} : sizes{3, 104, 136, {19, 15}, {3, 2}};
  convolution_case({.pads_begin = {1, 0}, .pads_end = {1, 1}, .weights_format = format}, size, of_images, of_weights)
      .expect_right_by_every_config();
}

TEST(convolution_kernel_configs, take_windows_of_bf16) {
  expect_windows_on_either_side(dense(data_type::bf16), dense(data_type::bf16));
}

TEST(convolution_kernel_configs, take_windows_of_f16_with_weights_by_output) {
  expect_windows_on_either_side(dense(data_type::f16), second_axis_last(data_type::f16), weights_format::oix);
}

TEST(convolution_kernel_configs, take_windows_of_f32) {
  expect_windows_on_either_side(dense(data_type::f32), dense(data_type::f32));
}

TEST(convolution_kernel_configs, take_windows_of_integers) {
  expect_windows_on_either_side(dense(data_type::u8), dense(data_type::s8));
}

TEST(convolution_kernel_configs, take_strides_groups_and_any_count_of_axes) {
  const std::int64_t channels = capabilities().is_emulated ? 8 : 64;
  const auto check = [&](const dnn::convolution_attributes& given, const indices& extents, const indices& kernel) {
    convolution_case(given, {2, channels, channels, extents, kernel}, dense(data_type::bf16), dense(data_type::bf16))
        .expect_right_by_every_config();
  };
  check({.strides = {2, 1}, .pads_begin = {3, 1}, .pads_end = {0, 2}, .dilations = {1, 2}, .groups = 2}, {8, 11},
        {3, 2});
  check({.strides = {1, 1, 2}, .pads_begin = {1, 0, 2}, .pads_end = {0, 1, 0}, .dilations = {2, 1, 1}}, {4, 3, 7},
        {2, 2, 3});
  check({.strides = {3}, .pads_begin = {2}}, {100}, {4});
  check({}, {5, 7}, {1, 1});
  check({.pads_begin = {130}, .dilations = {129}}, {20}, {2});  // Further than TMA reaches.
}

TEST(convolution_kernel_configs, take_both_images_across_k_in_tf32) {
  const std::int64_t outputs = capabilities().is_emulated ? 8 : 292;
  const auto f32 = dense(data_type::f32);
  convolution_case({.strides = {2, 1}, .pads_begin = {1, 1}}, {3, 36, outputs, {18, 13}, {2, 2}}, f32, f32)
      .expect_right_by_every_config();
}

TEST(convolution_kernel_configs, take_groups_and_channels_first_in_tf32) {
  const std::int64_t channels = capabilities().is_emulated ? 8 : 96;
  const auto f32 = dense(data_type::f32);
  convolution_case({.strides = {2, 1}, .pads_begin = {1, 1}, .groups = 2}, {2, channels, channels, {8, 11}, {3, 2}},
                   f32, f32)
      .expect_right_by_every_config();
  convolution_case({.pads_end = {1, 1}, .data_format = data_format::ncx}, {3, channels / 2 + 1, 9, {5, 7}, {2, 2}}, f32,
                   f32)
      .expect_right_by_every_config();
}

TEST(convolution_kernel_configs, store_phases_whose_channels_are_no_whole_packs) {
  for (const data_type type : {data_type::f16, data_type::f32}) {
    convolution_case({.strides = {2, 2}, .pads_begin = {1, 0}, .data_format = data_format::ncx},
                     {2, capabilities().is_emulated ? 33 : 70, 9, {9, 7}, {3, 3}}, dense(type), dense(type))
        .expect_right_by_every_config();
  }
}

TEST(convolution_kernel_configs, keep_each_tile_within_its_tap_and_its_phase) {
  const sizes size{2, capabilities().is_emulated ? 8 : 192, 16, {8, 10}, {3, 3}};
  convolution_case({.strides = {2, 2}, .pads_begin = {1, 1}}, size, dense(data_type::bf16), dense(data_type::bf16))
      .expect_right_by_every_config();
}

TEST(convolution_kernel_configs, slide_the_windows_over_few_outputs) {
  using enum data_type;
  convolution_case({.pads_begin = {2, 0}, .pads_end = {1, 3}, .dilations = {1, 2}}, {3, 24, 8, {5, 7}, {5, 3}},
                   dense(bf16), dense(bf16))
      .expect_right_by_every_config();
  convolution_case({.data_format = data_format::ncx}, {2, 37, 3, {9, 6}, {3, 2}}, dense(f32), dense(f32))
      .expect_right_by_every_config();
}

TEST(convolution_kernel_configs, take_a_few_channels_by_whole_rows) {
  const dnn::convolution_attributes stem{.strides = {2, 2}, .pads_begin = {1, 3}, .pads_end = {1, 0}};
  const sizes picture{2, 3, 16, {7, 12}, {3, 5}};
  convolution_case(stem, picture, dense(data_type::bf16), dense(data_type::bf16)).expect_right_by_every_config();
  convolution_case(stem, picture, dense(data_type::u8), dense(data_type::s8)).expect_right_by_every_config();
  convolution_case(stem, picture, dense(data_type::f16), dense(data_type::f32)).expect_right_by_every_config();
  convolution_case({.pads_end = {4}}, {1, 12, 8, {30}, {7}}, dense(data_type::f16), dense(data_type::f16))
      .expect_right_by_every_config();
}

}  // namespace
}  // namespace gantry::test
