// Norms, reductions and pooling near the ends of the range.
#include "tests/kernels/extremes/cases.hpp"

namespace gantry::test {
namespace {

using enum data_type;

/// With the sizes whose squares overflow or underflow, and with rows that a warp, a block and a cluster take.
void for_each_wild_row(const std::function<void(const guarded_tensor& src, double size, float epsilon)>& check) {
  for (const data_type type : {f32, bf16}) {
    for (const double size : {0x1p66, 0x1p127, 0x1p-80}) {
      for (const std::int64_t length : {2, 1002, 40'000}) {
        SCOPED_TRACE(testing::Message() << name_of(type) << ", " << length << " of " << size);
        check(filled({type, {2, 1, length}}, {size, -size}), size, size > 1 ? 1e-5f : 0);
      }
    }
  }
}

TEST(extreme_norms, bring_any_size_to_1) {
  for_each_wild_row([](const guarded_tensor& src, double /*size*/, float epsilon) {
    const auto gives_ones = [&](const std::function<void(const tensor_view&)>& normalise) {
      const guarded_tensor dst(src.layout());
      normalise(dst.view());
      return repeats(dst, {1, -1});
    };
    constexpr auto ncx = dnn::data_format::ncx;
    EXPECT_TRUE(gives_ones([&](auto dst) { dnn::layer_norm({}, {-1, epsilon, false, false}, {src.view(), dst}); }));
    EXPECT_TRUE(gives_ones([&](auto dst) { dnn::rms_norm({}, {-1, epsilon}, src.view(), dst); }));
    EXPECT_TRUE(gives_ones([&](auto dst) { dnn::group_norm({}, {1, epsilon, false, false, ncx}, {src.view(), dst}); }));
    EXPECT_TRUE(gives_ones([&](auto dst) { dnn::batch_norm_training({}, {epsilon, 0.5f, ncx}, {src.view(), dst}); }));
  });
}

TEST(extreme_norms, work_in_place_and_with_a_residual) {
  for_each_wild_row([](const guarded_tensor& src, double size, float epsilon) {
    const guarded_tensor half = filled(src.layout(), {size / 2, -size / 2}),
                         sum = filled(src.layout(), {size / 2, -size / 2});
    dnn::residual_rms_norm({}, {-1, epsilon}, {half.view(), sum.view(), half.view(), {}, sum.view()});
    EXPECT_TRUE(repeats(half, {1, -1}));
    EXPECT_TRUE(repeats(sum, {size, -size}));
    dnn::batch_norm_training({}, {epsilon, 0.5f, dnn::data_format::ncx}, {sum.view(), sum.view()});
    EXPECT_TRUE(repeats(sum, {1, -1}));
    dnn::layer_norm({}, {-1, epsilon, false, false}, {src.view(), src.view()});
    EXPECT_TRUE(repeats(src, {1, -1}));
  });
}

TEST(extreme_norms, keep_channels_apart) {
  const guarded_tensor src({f32, {2, 4}}, {1e20, 1, 3e38, 1e-30, -1e20, 3, 2e38, -1e-30}), dst(src.layout()),
      mean = floats({4});
  dnn::batch_norm_training({}, {.epsilon = 0}, {src.view(), dst.view(), {}, {}, mean.view()});
  EXPECT_TRUE(repeats(dst, {1, -1, 1, 1, -1, 1, -1, -1}));
  EXPECT_TRUE(repeats(mean, {0, 2, 2.5e38, 0}));
}

TEST(extreme_norms, leave_the_running_statistics_of_an_empty_batch) {
  const guarded_tensor empty = floats({0, 2}), mean = floats({2}, {1, 2}), variance = floats({2}, {3, 4});
  dnn::batch_norm_training({}, {}, {empty.view(), empty.view(), {}, {}, {}, {}, mean.view(), variance.view()});
  EXPECT_TRUE(repeats(mean, {1, 2}, 0));
  EXPECT_TRUE(repeats(variance, {3, 4}, 0));
}

TEST(extreme_reductions, give_any_result_that_fits) {
  using enum dnn::reduce_function;
  const std::tuple<dnn::reduce_function, doubles, double> cases[]{{l2, {3e20, -4e20}, 5e20},
                                                                  {l2, {3e-30, 4e-30}, 5e-30},
                                                                  {mean, {3e38, 3e38}, 3e38},
                                                                  {sum, {3e38, 3e38, -3e38}, 3e38},
                                                                  {prod, {1e30, 1e30, 1e-30, 1e-20}, 1e10},
                                                                  {prod, {1e-30, 1e-30, 1e30}, 1e-30},
                                                                  {sum, {infinity, 1}, infinity},
                                                                  {l2, {-infinity, 1}, infinity},
                                                                  {mean, {nan, 1}, nan}};
  for (const auto& [function, values, expected] : cases) {
    const guarded_tensor dst = floats({1});
    dnn::reduce({}, {function, {0}, true}, floats({std::ssize(values)}, values).view(), dst.view());
    EXPECT_TRUE(repeats(dst, {expected})) << static_cast<int>(function);
  }
}

TEST(extreme_reductions, keep_their_digits_over_long_axes) {
  const std::int64_t length = 1 << 22;
  const buffer tenth(std::vector{0.1f});
  for (const std::int64_t outputs : {1, 4}) {
    const guarded_tensor dst = floats({outputs});
    dnn::reduce({}, {dnn::reduce_function::mean, {0}}, {tenth.data(), {f32, {length, outputs}, {0, 0}}}, dst.view());
    EXPECT_TRUE(repeats(dst, {0.1}));
  }
}

TEST(extreme_pooling, averages_values_whose_sum_overflows) {
  for (const std::int64_t channels : {1, 8}) {
    const guarded_tensor dst = floats({1, 2, channels});
    dnn::pool({}, {.function = dnn::pool_function::average, .kernel = {3}, .exclude_pad = true},
              filled({f32, {1, 4, channels}}, {3e38}).view(), dst.view());
    EXPECT_TRUE(repeats(dst, {3e38}));
  }
}

}  // namespace
}  // namespace gantry::test
