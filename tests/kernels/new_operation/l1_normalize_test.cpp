#include "tests/kernels/new_operation/l1_normalize.hpp"

#include "tests/support/expect.hpp"
#include "tests/support/guarded_tensor.hpp"

namespace gantry::test {
namespace {

TEST(l1_normalize, divides_each_row_by_the_sum_of_its_magnitudes) {
  const tensor_layout rows(data_type::f32, {2, 4});
  const guarded_tensor src(rows, {1, -3, 0, 4, 0x1p127, 0x1p127, -0x1p127, 0x1p127}), dst(rows);
  dnn::l1_normalize({}, {}, src.view(), dst.view());
  EXPECT_TRUE(dst.matches({{0.125}, {-0.375}, {0}, {0.5}, {0.25}, {0.25}, {-0.25}, {0.25}}));

  EXPECT_TRUE(
      is_refused([&] { dnn::l1_normalize_plan({}, rows, rows).run({}, nullptr, dst.data()); }, {"src is null"}));
  EXPECT_FALSE(dnn::l1_normalize_plan::supports({}, {{data_type::s8, {2, 4}}, rows}));
}

}  // namespace
}  // namespace gantry::test
