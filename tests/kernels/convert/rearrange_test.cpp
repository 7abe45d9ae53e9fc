#include "tests/kernels/dnn/tensor_cases.hpp"

namespace gantry::test {
namespace {

TEST(transpose, moves_every_element) {
  const std::pair<dimensions, dimensions> cases[] = {
      {{128, 192}, {1, 0}},     {{136, 80}, {-1, 0}},           {{67, 131}, {1, 0}},
      {{3, 64, 80}, {0, 2, 1}}, {{2, 48, 4, 16}, {0, 2, 3, 1}}, {{2, 3, 4, 5}, {3, 1, 0, 2}}};
  for (const data_type type : {data_type::s8, data_type::bf16, data_type::f32, data_type::f64}) {
    for (const auto& [shape, order] : cases) {
      const auto src = guarded_tensor::random({type, shape}, -100, 100, 1);
      const guarded_tensor dst({type, dnn::transpose_shape({order}, shape)});
      dnn::transpose({}, {order}, src.view(), dst.view());
      EXPECT_TRUE(dst.matches(expected_over(dst.layout().shape(), [&](const indices& at) {
        indices from(at.size());
        for (int axis = 0; axis < order.size(); ++axis) from[(order[axis] + order.size()) % order.size()] = at[axis];
        return expectation{src[from]};
      }))) << shape[0];
    }
  }
}

TEST(reshape, keeps_the_order_of_elements_in_any_layouts) {
  const dnn::reshape_attributes attributes{{0, -1, 2}, true};
  const dimensions before{3, 4, 6}, after{3, 12, 2};
  EXPECT_EQ(dnn::reshape_shape(attributes, before), after);
  for (const tensor_layout& from : {tensor_layout(data_type::f16, before), scattered_layout(data_type::f16, before)}) {
    for (const tensor_layout& to : {tensor_layout(data_type::f16, after), scattered_layout(data_type::f16, after)}) {
      const guarded_tensor src = guarded_tensor::random(from, -1, 1, 1), dst(to);
      dnn::reshape({}, attributes, src.view(), dst.view());
      EXPECT_TRUE(dst.matches(exactly(src.read())));
    }
  }
}

TEST(concat, joins_along_any_axis) {
  const guarded_tensor a = floats({2, 2}, {1, 2, 3, 4}), b(scattered_layout(data_type::f32, {2, 2}), {5, 6, 7, 8});
  const guarded_tensor tall = floats({4, 2}), wide = floats({2, 4}), nothing = floats({2, 0});
  dnn::concat({}, {0}, {a.view(), b.view()}, tall.view());
  dnn::concat({}, {-1}, {a.view(), nothing.view(), b.view()}, wide.view());
  EXPECT_TRUE(tall.matches(exactly({1, 2, 3, 4, 5, 6, 7, 8})));
  EXPECT_TRUE(wide.matches(exactly({1, 2, 5, 6, 3, 4, 7, 8})));
}

TEST(concat, interleaves_short_rows_in_one_launch) {
  constexpr std::int64_t rows = 1031;
  for (const data_type type : {data_type::s8, data_type::bf16, data_type::f32}) {
    for (const std::int64_t inner : {1, 3}) {
      const auto a = guarded_tensor::random(
                     {type, {rows, 3, inner}, inner == 1 ? dimensions{1, rows, 1} : dimensions{}}, -100, 100, 1),
                 b = guarded_tensor::random({type, {rows, 1, inner}, {0, inner, 1}}, -100, 100, 2),
                 c = guarded_tensor::random({type, {rows, 9, inner}, {40, inner, 1}}, -100, 100, 3);
      const guarded_tensor nothing({type, {rows, 0, inner}}), dst({type, {rows, 13, inner}, {41, inner, 1}});
      const dnn::concat_plan plan({1}, {a.layout(), nothing.layout(), b.layout(), c.layout()}, dst.layout());
      EXPECT_EQ(plan.launches().size(), 1);
      dnn::concat({}, {1}, {a.view(), nothing.view(), b.view(), c.view()}, dst.view());
      EXPECT_TRUE(dst.matches(expected_over(dst.layout().shape(),
                                            [&](indices at) {
                                              const auto [src, first] = at[1] < 3   ? std::pair(&a, 0)
                                                                        : at[1] < 4 ? std::pair(&b, 3)
                                                                                    : std::pair(&c, 4);
                                              at[1] -= first;
                                              return expectation{(*src)[at]};
                                            })))
          << name_of(type) << inner;
    }
  }
}

TEST(concat, follows_the_strides_of_a_dst_whose_rows_mingle) {
  const guarded_tensor a = floats({2, 1}, {1, 2}), b = floats({2, 1}, {3, 4});
  for (const dimensions& strides : {dimensions{1, 2}, dimensions{3, 2}, dimensions{5, 2}, dimensions{2, 1}}) {
    const guarded_tensor dst({data_type::f32, {2, 2}, strides});
    dnn::concat({}, {1}, {a.view(), b.view()}, dst.view());
    EXPECT_TRUE(dst.matches(exactly({1, 3, 2, 4}))) << strides[0];
  }
}

TEST(concat, writes_nothing_where_a_later_input_is_null) {
  const guarded_tensor a = floats({1}, {1}), dst = floats({2}, {7, 7});
  EXPECT_TRUE(is_refused([&] { dnn::concat({}, {}, {a.view(), {nullptr, a.layout()}}, dst.view()); }, {"is null"}));
  EXPECT_TRUE(dst.matches(exactly({7, 7})));
}

TEST(rearrange, refuses_shapes_that_do_not_fit) {
  EXPECT_TRUE(is_refused([] { dnn::reshape_shape({{5, -1}}, {3, 4}); }, {"reshape", "[5, -1]", "[3, 4]"}));
  EXPECT_TRUE(is_refused([] { dnn::reshape_shape({{-1, -1}}, {3, 4}); }, {"reshape", "[-1, -1]"}));
  EXPECT_TRUE(is_refused([] { dnn::transpose_shape({{0, 0}}, {3, 4}); }, {"transpose", "order = [0, 0]"}));
  EXPECT_TRUE(is_refused([] { dnn::concat_shape({0}, {{2, 3}, {2, 4}}); }, {"concat", "[2, 3]", "[2, 4]"}));
}

}  // namespace
}  // namespace gantry::test
