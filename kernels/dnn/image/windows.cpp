#include "kernels/dnn/image/windows.hpp"

#include "kernels/arch/common/arithmetic.hpp"

namespace gantry::detail {
namespace {

void check_padded(const tensor_checks& require, std::int64_t padded) {
  if (padded > max_spatial_extent) require.refuse("an extent with its pads is ", padded, ", past the limit of 2^29");
}

dimensions own_axes(const point& values, const image& of) {
  return std::vector<std::int64_t>(values.end() - of.rank, values.end());
}

}  // namespace

void windows::settle_pads(const tensor_checks& require, int axis, dnn::padding_rule auto_pad, std::int64_t for_same) {
  using enum dnn::padding_rule;
  if (auto_pad == none) return;
  const std::int64_t total = auto_pad == valid ? 0 : std::max<std::int64_t>(for_same, 0);
  check_padded(require, total);
  pads_begin.at(axis) = static_cast<int>(auto_pad == same_lower ? total - total / 2 : total / 2);
  pads_end.at(axis) = static_cast<int>(total) - pads_begin.at(axis);
}

void windows::slide_over(const tensor_checks& require, const image& src, dnn::padding_rule auto_pad,
                         dnn::window_rounding rounding) {
  require.choice("rounding_type", rounding, {"floor", "ceil", "ceil_inside"});
  for (int axis = 0; axis < 3; ++axis) {
    const std::int64_t extent = src.extents.at(axis), stride = strides.at(axis);
    settle_pads(require, axis, auto_pad, (divide_up(extent, stride) - 1) * stride + reach(axis) - extent);
    const std::int64_t before = pads_begin.at(axis), padded = before + extent + pads_end.at(axis);
    check_padded(require, padded);
    if (extent > 0 && reach(axis) > padded) {
      require.refuse("kernel = ", own_axes(kernel, src), " reaches over ", reach(axis),
                     " elements, and src with its pads has ", padded);
    }
    const bool rounds_up = rounding != dnn::window_rounding::floor;
    std::int64_t count = extent == 0 ? 0 : (padded - reach(axis) + (rounds_up ? stride - 1 : 0)) / stride + 1;
    if (rounding == dnn::window_rounding::ceil_inside && count > 0 && (count - 1) * stride >= before + extent) --count;
    counts.at(axis) = static_cast<int>(count);
  }
}

point windows::spread_from(const tensor_checks& require, const image& src, dnn::padding_rule auto_pad,
                           const point& output_padding) {
  counts = src.extents;
  point extents{};
  for (int axis = 0; axis < 3; ++axis) {
    settle_pads(require, axis, auto_pad, reach(axis) - strides.at(axis));
    if (counts.at(axis) == 0) continue;
    const std::int64_t padded =
        std::int64_t{counts.at(axis) - 1} * strides.at(axis) + reach(axis) + output_padding.at(axis);
    check_padded(require, padded);
    extents.at(axis) = static_cast<int>(padded) - pads_begin.at(axis) - pads_end.at(axis);
    if (extents.at(axis) < 1) {
      require.refuse("pads_begin = ", own_axes(pads_begin, src), " and pads_end = ", own_axes(pads_end, src),
                     " leave nothing of an axis of ", padded, " elements");
    }
  }
  return extents;
}

}  // namespace gantry::detail
