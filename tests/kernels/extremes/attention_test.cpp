#include "tests/kernels/extremes/cases.hpp"

namespace gantry::test {
namespace {

using enum data_type;

/// f32 takes the general kernel. The others take the one for decoding, and with many queries Hopper's.
void for_each_kernel(const std::function<void(data_type, std::int64_t queries)>& check) {
  for (const data_type type : float_types) {
    for (const std::int64_t queries : {3, 40}) {
      SCOPED_TRACE(testing::Message() << name_of(type) << ", " << queries << " queries");
      check(type, queries);
    }
  }
}

/// One head, whose every row is one number.
guarded_tensor rows_of(data_type type, const doubles& numbers, std::int64_t width = 64) {
  doubles values;
  for (const double number : numbers) values.insert(values.end(), width, number);
  return guarded_tensor({type, {1, 1, std::ssize(numbers), width}}, values);
}

TEST(extreme_attention, gives_a_lone_key_all_the_weight_at_any_score) {
  for_each_kernel([](data_type type, std::int64_t queries) {
    for (const double size :
         {5.0, 300.0, 8032.0, 20736.0, type == f16 ? 65504.0 : 133120.0, type == f16 ? 1e4 : 1e30}) {
      for (const double sign : {1, -1}) {
        const guarded_tensor query = rows_of(type, doubles(queries, size)), dst(query.layout());
        dnn::attention({}, {},
                       {query.view(), rows_of(type, {sign * size}).view(), rows_of(type, {1}).view(), dst.view()});
        EXPECT_TRUE(repeats(dst, {1}, 0)) << sign * size;
      }
    }
  });
}

TEST(extreme_attention, shares_the_weight_among_equal_large_scores) {
  for_each_kernel([](data_type type, std::int64_t queries) {
    doubles keys(300, 8000), values(300, 100);
    keys[5] = keys[290] = 8192;
    values[5] = 1;
    values[290] = 3;
    const guarded_tensor query = rows_of(type, doubles(queries, 8192)), dst(query.layout());
    const guarded_tensor key = rows_of(type, keys), value = rows_of(type, values), mask = filled({type, {300}}, {-7});
    dnn::attention({}, {}, {query.view(), key.view(), value.view(), dst.view()});
    EXPECT_TRUE(repeats(dst, {2}, 0));
    dnn::attention({}, {.scale = 0.3f}, {query.view(), key.view(), value.view(), dst.view(), mask.view()});
    EXPECT_TRUE(repeats(dst, {2}, 0));
    dnn::attention({}, {.scale = -0.3f}, {query.view(), key.view(), value.view(), dst.view()});
    EXPECT_TRUE(repeats(dst, {100}));
  });
}

TEST(extreme_attention, averages_values_whose_sum_overflows) {
  for_each_kernel([](data_type type, std::int64_t queries) {
    const double large = type == f16 ? 0x1p15 : 0x1p127;
    const guarded_tensor query = rows_of(type, doubles(queries, 0)), value = rows_of(type, doubles(70, large)),
                         dst(query.layout());
    dnn::attention({}, {}, {query.view(), value.view(), value.view(), dst.view()});
    EXPECT_TRUE(repeats(dst, {large}));
  });
}

TEST(extreme_attention, takes_nothing_from_a_key_or_a_value_that_is_hidden) {
  for_each_kernel([](data_type type, std::int64_t queries) {
    for (const double wild : {nan, infinity}) {
      doubles numbers(queries, 2), hiding(queries, 0);
      numbers.back() = wild;
      hiding.back() = -infinity;
      const guarded_tensor query = rows_of(type, doubles(queries, 1)), pairs = rows_of(type, numbers),
                           dst(query.layout());
      dnn::attention({}, {}, {query.view(), pairs.view(), pairs.view(), dst.view(), floats({queries}, hiding).view()});
      EXPECT_TRUE(repeats(dst, {2}));

      dnn::attention({}, {.causal = dnn::causal_mask::top_left},
                     {query.view(), query.view(), pairs.view(), dst.view()});
      EXPECT_TRUE(repeats(dst, rows_of(type, numbers).read()));
    }
  });
}

TEST(extreme_attention, sums_very_many_keys) {
  const std::int64_t keys = (1 << 18) + 5;
  const guarded_tensor query = floats({1, 1, 1, 1}, {0}), value = filled({f32, {1, 1, keys, 1}}, {0.1}),
                       dst(query.layout());
  dnn::attention({}, {}, {query.view(), value.view(), value.view(), dst.view()});
  EXPECT_TRUE(repeats(dst, {0.1}));
}

}  // namespace
}  // namespace gantry::test
