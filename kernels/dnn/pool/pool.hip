#include <gantry/dnn/pool.hpp>

#include "kernels/arch/common/instructions.hpp"
#include "kernels/core/dependent_launch.hpp"
#include "kernels/core/long_sum.hpp"
#include "kernels/dnn/image/image_plan.hpp"
#include "kernels/dnn/image/windows.hpp"

namespace gantry::detail {

struct pool_rule {
  windows over;
  bool averages, counts_pads, skips_nan;
  float of_nothing;  ///< The result of a window that holds only padding.
  bool has_long_sums = false;

  /// The part of a window that lies in src.
  struct box {
    point first, taps;
    float divisor;

    [[nodiscard]] constexpr bool is_empty() const { return taps[0] <= 0 || taps[1] <= 0 || taps[2] <= 0; }
  };

  [[nodiscard]] __device__ __forceinline__ box box_of(const point& window, const point& extents) const {
    box found{.divisor = 1};
#pragma unroll
    for (int axis = 0; axis < 3; ++axis) {
      const auto [first, end] = over.taps_within(axis, window[axis], 0, extents[axis]);
      found.first[axis] = over.coordinate(axis, window[axis], first);
      found.taps[axis] = end - first;
      const int counted =
          counts_pads ? over.taps_within(axis, window[axis], 0, extents[axis] + over.pads_end[axis]).end : end - first;
      found.divisor *= static_cast<float>(counted);
    }
    return found;
  }
};

using pool_problem = image_problem<pool_rule>;

/// This access also takes 8-bit integers, whose averages it rounds to nearest even.
struct pooled_access : scalar_access {
  [[nodiscard]] __device__ float load(const void* base, std::int64_t offset) const {
    return is_integer(type) ? static_cast<float>(load_integer(base, type, offset)) : load_element(base, offset);
  }

  __device__ void store(void* base, std::int64_t offset, const fragment<1>& values) const {
    if (type != data_type::s8 && type != data_type::u8) return store_element(base, offset, values[0]);
    static_cast<std::uint8_t*>(base)[offset] = static_cast<std::uint8_t>(small_integer_code(type, values[0]));
  }
};

__device__ __forceinline__ bool beats(float x, float best, bool skips_nan) {
  return x > best || (std::isnan(x) != std::isnan(best) && std::isnan(best) == skips_nan);
}

/// Averages this thread's window in f64. This is for a sum that overflows f32, or that is so long that it would drift.
template <class Access>
GANTRY_SLOW_PATH void average_exactly(const pool_problem& problem) {
  const image &src = problem.input, &dst = problem.output;
  const image_place own = problem.walk.own_place();
  const pool_rule::box box = problem.rule.box_of(own.at, src.extents);
  const std::int64_t start = own.start_in(src) + src.offset_of(box.first);

  std::array<double, Access::width> sums{};
  for_each_point({}, box.taps, [&](const point& tap) {
    const point at = run_of<int, 3>([&](int axis) { return tap[axis] * problem.rule.over.dilations[axis]; });
    const auto values = Access::widen(Access{src.type}.load(src.data, start + src.offset_of(at)));
    sums = run_of<double, Access::width>([&](int e) { return sums[e] + values[e]; });
  });
  const double share = box.is_empty() ? 0 : 1.0 / box.divisor;
  Access{dst.type}.store(dst.data, own.start_in(dst) + dst.offset_of(own.at),
                         run_of<float, Access::width>([&](int e) { return static_cast<float>(sums[e] * share); }));
}

template <class Access, bool Averages>
__global__ void __launch_bounds__(256, 4) pool_windows(const GANTRY_GRID_CONSTANT pool_problem given) {
  const pool_problem& problem = in_place(&given);
  constexpr int width = Access::width, at_once = 3;
  const image_place own = problem.walk.own_place();
  if (!own.exists) return;
  const pool_rule& rule = problem.rule;
  const image& src = problem.input;
  const pool_rule::box box = rule.box_of(own.at, src.extents);
  const std::int64_t start = own.start_in(src) + src.offset_of(box.first);
  const auto step = [&](int axis) { return rule.over.dilations[axis] * src.strides[axis]; };
  const Access access{src.type};
  wait_and_allow_next_launch();

  if (Averages && rule.has_long_sums) [[unlikely]]
    return average_exactly<Access>(problem);

  fragment<width> merged;
  for (float& each : merged) each = Averages ? 0 : -std::numeric_limits<float>::infinity();
#pragma unroll 1
  for (int depth = 0; depth < box.taps[0]; ++depth) {
#pragma unroll 1
    for (int row = 0; row < box.taps[1]; ++row) {
      const std::int64_t row_start = start + depth * step(0) + row * step(1);
#pragma unroll 1
      for (int tap = 0; tap < box.taps[2]; tap += at_once) {
        // Past the window's end, its last tap is read again. That changes no maximum.
        const auto loaded = run_of<typename Access::raw, at_once>(
            [&](int i) { return access.load(src.data, row_start + min(tap + i, box.taps[2] - 1) * step(2)); });
#pragma unroll
        for (int i = 0; i < at_once; ++i) {
          const auto values = Access::widen(loaded[i]);
          if (rule.skips_nan) {
            merged = run_of<float, width>([&](int e) { return fmaxf(merged[e], values[e]); });
          } else if (!Averages) {
            merged = run_of<float, width>([&](int e) { return max_or_nan(merged[e], values[e]); });
          } else if (tap + i < box.taps[2]) {
            merged = run_of<float, width>([&](int e) { return merged[e] + values[e]; });
          }
        }
      }
    }
  }
  if (Averages) {
    bool is_finite = true;
    for (const float sum : merged) is_finite &= std::isfinite(sum);
    if (!is_finite) return average_exactly<Access>(problem);
    merged = divided(merged, box.divisor);
  }
  if (box.is_empty()) merged = run_of<float, width>([&](int) { return rule.of_nothing; });
  Access{problem.output.type}.store(problem.output.data,
                                    own.start_in(problem.output) + problem.output.offset_of(own.at), merged);
}

/// Each element of diff_src gathers from the windows that hold it, which needs no atomics and no saved indices.
__global__ void __launch_bounds__(256) gather_pool_gradients(const GANTRY_GRID_CONSTANT pool_problem given) {
  const pool_problem& problem = in_place(&given);
  const image_place own = problem.walk.own_place();
  if (!own.exists) return;
  const pool_rule& rule = problem.rule;
  const windows& over = rule.over;
  const image &src = problem.forward_src, &diff_dst = problem.input, &diff_src = problem.output;
  const auto value_in = [&](const image& of, const point& at) {
    return scalar_access{of.type}.load(of.data, own.start_in(of) + of.offset_of(at));
  };
  const auto padded = [&](int axis) { return own.at[axis] + over.pads_begin[axis]; };
  const point first = run_of<int, 3>([&](int axis) {
    return (max(padded(axis) - (over.kernel[axis] - 1) * over.dilations[axis], 0) + over.strides[axis] - 1) /
           over.strides[axis];
  });
  const point end =
      run_of<int, 3>([&](int axis) { return min(padded(axis) / over.strides[axis] + 1, over.counts[axis]); });
  wait_and_allow_next_launch();

  long_sum<float> gathered{};
  for_each_point(first, end, [&](const point& window) {
    for (int axis = 0; axis < 3; ++axis) {
      if ((padded(axis) - window[axis] * over.strides[axis]) % over.dilations[axis] != 0) return;
    }
    const pool_rule::box box = rule.box_of(window, diff_src.extents);
    if (rule.averages) {
      gathered.add(value_in(diff_dst, window) / box.divisor);
      return;
    }
    point winner = box.first;
    float best = value_in(src, winner);
    for_each_point({}, box.taps, [&](const point& tap) {
      const point at = run_of<int, 3>([&](int axis) { return box.first[axis] + tap[axis] * over.dilations[axis]; });
      if (const float value = value_in(src, at); beats(value, best, rule.skips_nan)) best = value, winner = at;
    });
    if (winner[0] == own.at[0] && winner[1] == own.at[1] && winner[2] == own.at[2])
      gathered.add(value_in(diff_dst, window));
  });
  scalar_access{diff_src.type}.store_element(diff_src.data, own.start_in(diff_src) + diff_src.offset_of(own.at),
                                             gathered.sum);
}

namespace {

windows checked_windows(const tensor_checks& require, const dnn::pool_attributes& given, const image& src) {
  windows over(require, given.kernel, given, src.rank);
  over.slide_over(require, src, given.auto_pad, given.rounding_type);
  return over;
}

pool_rule checked_rule(const tensor_checks& require, const dnn::pool_attributes& given, const image& src) {
  require.choice("function", given.function, {"max", "average"});
  const bool averages = given.function == dnn::pool_function::average;
  if (averages != given.exclude_pad.has_value())
    require.refuse(averages ? "average needs exclude_pad" : "exclude_pad is given, and max takes none");
  return {checked_windows(require, given, src), averages, averages && !given.exclude_pad.value_or(true),
          !averages && !given.propagate_nan, 0};
}

}  // namespace

template <>
auto builder<dnn::pool_op>::build(planner& plan, const attributes& given, const layouts& of) -> implementation {
  using enum data_type;
  plan.type("src's type", of.src.type(), std::array{f32, f16, bf16, s8, u8});
  plan.type("dst's type", of.dst.type(), std::array{of.src.type()});
  const image input(plan, given.data_format, "src", of.src);
  pool_rule rule = checked_rule(plan, given, input);
  plan.output("dst", of.dst, input.shape_with(given.data_format, rule.over.counts));
  if (!rule.averages)
    rule.of_nothing = of.src.type() == f16    ? -65504.0f
                      : of.src.type() == bf16 ? -0x1.FEp127f
                                              : std::numeric_limits<float>::lowest();
  const point& kernel = rule.over.kernel;
  rule.has_long_sums = rule.averages && static_cast<double>(kernel[0]) * kernel[1] * kernel[2] > 1024;
  const pool_problem shape{.output = {plan, given.data_format, "dst", of.dst}, .input = input, .rule = rule};
  const auto kernel_for = [&]<class Access>(std::type_identity<Access>) {
    return rule.averages ? pool_windows<Access, true> : pool_windows<Access, false>;
  };
  return image_plan<pool_rule>(plan, shape, kernel_for(std::type_identity<pooled_access>()),
                               with_vectorized_access(of.src.type(), kernel_for));
}

template <>
auto builder<dnn::pool_backward_op>::build(planner& plan, const attributes& given, const layouts& of)
    -> implementation {
  for (const auto& [field, layout] :
       named_layouts{{"src", of.src}, {"diff_dst", of.diff_dst}, {"diff_src", of.diff_src}})
    plan.working_type(field, layout);
  const image forward_src(plan, given.data_format, "src", of.src);
  const pool_rule rule = checked_rule(plan, given, forward_src);
  plan.shape("diff_dst", of.diff_dst, forward_src.shape_with(given.data_format, rule.over.counts));
  plan.output("diff_src", of.diff_src, of.src.shape());
  const pool_problem shape{.output = {plan, given.data_format, "diff_src", of.diff_src},
                           .input = {plan, given.data_format, "diff_dst", of.diff_dst},
                           .forward_src = rule.averages ? image() : forward_src,
                           .rule = rule};
  if (rule.averages || of.diff_dst.element_count() == 0) plan.ignore({"src"});
  return {image_plan<pool_rule>(plan, shape, gather_pool_gradients, nullptr),
          [](const auto& planned, const context& on, const addresses& at) {
            planned.run(on, at.diff_dst, at.diff_src, at.src);
          }};
}

}  // namespace gantry::detail

namespace gantry::dnn {

dimensions pool_shape(const pool_attributes& attributes, const dimensions& src) {
  constexpr detail::tensor_checks require{"pool"};
  const detail::image input(require, attributes.data_format, "src", {data_type::f32, src});
  return input.shape_with(attributes.data_format, detail::checked_windows(require, attributes, input).counts);
}

}  // namespace gantry::dnn
