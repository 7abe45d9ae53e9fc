// The convolutions that Hopper takes in tiles with a halo. Other devices run the same cases on their own kernels.
#include "tests/kernels/dnn/convolution_case.hpp"

namespace gantry::test {
namespace {

bool has_halo_kernels() { return detail::arch_of(capabilities()).has_wgmma; }

void expect_halo(const convolution_case& made) {
  if (has_halo_kernels()) {
    EXPECT_TRUE(mentions(plan_of(made).describe(), {"halo::convolve"}));
    EXPECT_TRUE(mentions(weights_plan_of(made).describe(), {"halo::correlate"}));
  }
  made.expect_right();
}

TEST(halo_convolution, goes_round_its_stages) {
  const std::int64_t side = has_halo_kernels() ? 39 : 7, batches = has_halo_kernels() ? 48 : 1;
  expect_halo({{.pads_begin = {1, 1}, .pads_end = {1, 1}},
               {batches, 40, 16, {side, side + 1}, {3, 3}},
               dense(data_type::bf16),
               dense(data_type::bf16)});
}

TEST(halo_convolution, takes_dilations_uneven_pads_and_several_boxes_of_outputs) {
  expect_halo({{.pads_begin = {2, 2}, .pads_end = {2, 1}, .dilations = {2, 3}},
               {2, 64, 104, {8, 15}, {3, 2}},
               dense(data_type::f16),
               dense(data_type::f16)});
}

TEST(halo_convolution, takes_strides_of_two) {
  for (const auto& [down, across, dilation] : {std::tuple{2, 2, 1}, {1, 2, 2}, {2, 1, 1}}) {
    expect_halo({{.strides = {down, across},
                  .pads_begin = {1, dilation},
                  .pads_end = {1, dilation},
                  .dilations = {1, dilation}},
                 {2, 48, 24, {15 * down, 14 * across}, {3, 3}},
                 dense(data_type::bf16),
                 dense(data_type::bf16)});
  }
}

TEST(halo_convolution, takes_odd_channels_in_either_layout) {
  for (const arrangement& layout : {dense(data_type::bf16), second_axis_last(data_type::f16)}) {
    expect_halo({{.pads_begin = {1, 1},
                  .pads_end = {1, 1},
                  .data_format = data_format::ncx,
                  .weights_format = weights_format::oix},
                 {2, 45, 37, {15, 8}, {3, 3}},
                 layout,
                 layout});
  }
}

TEST(halo_convolution, takes_less_than_half_a_box_of_inputs) {
  expect_halo({{.pads_begin = {1, 1}, .pads_end = {1, 1}},
               {2, 24, 72, {8, 15}, {3, 3}},
               dense(data_type::bf16),
               dense(data_type::bf16)});
}

TEST(halo_convolution, correlates_several_boxes_of_inputs_with_several_of_outputs) {
  if (!has_halo_kernels()) GTEST_SKIP() << "needs wgmma";
  const std::int64_t tiles = 64 * (capabilities().multiprocessors / 25);
  const convolution_case made({}, {tiles, 264, 257, {10, 8}, {3, 1}}, dense(data_type::f16), dense(data_type::f16));
  EXPECT_TRUE(mentions(weights_plan_of(made).describe(), {"halo::correlate"}));
  made.expect_right();
}

TEST(halo_convolution, leaves_the_weights_to_a_gemm_where_the_workspace_has_no_room_for_its_parts) {
  const convolution_case made({}, {5, 64, 64, {10, 10}, {3, 3}}, dense(data_type::bf16), dense(data_type::bf16));
  const plan_options options{.workspace_limit = 2 * made.weights.layout().size_bytes()};
  const std::string description = weights_plan_of(made, options).describe();
  if (has_halo_kernels()) {
    EXPECT_TRUE(mentions(description, {"gemm", "halo tiles need a workspace"}));
  }
  made.expect_right(options);
}

TEST(halo_convolution, lays_groups_on_the_diagonal) {
  for (const std::int64_t group : {2, 4, 16, 64}) {
    for (const weights_format format : {weights_format::xio, weights_format::oix}) {
      const std::int64_t stride = group == 16 ? 2 : 1;
      expect_halo({{.strides = {stride, stride},
                    .pads_begin = {1, 1},
                    .pads_end = {1, 1},
                    .groups = 128 / group,
                    .weights_format = format},
                   {2, group, group, {7 * stride, 7 * stride}, {3, 3}},
                   dense(data_type::f16),
                   dense(data_type::f16)});
    }
  }
}

TEST(halo_convolution, keeps_an_infinity_from_the_padding_and_from_other_groups) {
  for (const auto& [groups, inputs, outputs] : {std::tuple{1L, 40L, 72L}, {8L, 8L, 8L}}) {
    for (const int spoiled : {0, 1, 2}) {
      convolution_case made({.pads_begin = {1, 1}, .pads_end = {1, 1}, .groups = groups},
                            {1, inputs, outputs, {7, 7}, {3, 3}}, dense(data_type::f16), dense(data_type::f16));
      guarded_tensor& tensor = *std::array{&made.src, &made.weights, &made.diff_dst}.at(spoiled);
      std::vector<double> values = tensor.read();
      values[values.size() - 2] = infinity;
      tensor = guarded_tensor(tensor.layout(), values);
      expect_halo(made);
    }
  }
}

TEST(halo_convolution, adds_a_bias_and_applies_an_activation) {
  constexpr std::int64_t outputs = 72;
  const convolution_case made({.activation = dnn::activation_function::relu}, {1, 40, outputs, {9, 18}, {2, 5}},
                              dense(data_type::f16), dense(data_type::f16));
  const guarded_tensor bias = small_integers({data_type::f32, {outputs}, {2}}, 4), dst(made.diff_dst.layout());
  dnn::convolution({}, made.given, {made.src.view(), made.weights.view(), dst.view(), bias.view()});
  std::vector<double> expected = made.reference()[0];
  for (std::int64_t i = 0; i < std::ssize(expected); ++i)
    expected[i] = std::max(expected[i] + bias[{i % outputs}], 0.0);
  EXPECT_TRUE(dst.matches(exactly(expected)));
  EXPECT_EQ(static_cast<bool>(mentions(plan_of(made).describe(), {"halo"})), has_halo_kernels());
}

}  // namespace
}  // namespace gantry::test
