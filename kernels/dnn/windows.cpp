#include "kernels/dnn/windows.hpp"

#include "kernels/core/arithmetic.hpp"

namespace gantry::detail {

windows::windows(const tensor_checks& require, const dnn::pool_attributes& given, const image& src)
    : kernel(checked_point(require, "kernel", given.kernel, src.rank, 1, 1)),
      strides(checked_point(require, "strides", given.strides, src.rank, 1, 1)),
      dilations(checked_point(require, "dilations", given.dilations, src.rank, 1, 1)),
      pads_begin(checked_point(require, "pads_begin", given.pads_begin, src.rank, 0, 0)),
      pads_end(checked_point(require, "pads_end", given.pads_end, src.rank, 0, 0)) {
  using enum dnn::padding_rule;
  if (given.kernel.size() == 0) require.refuse("kernel is missing; give a number for each spatial axis");
  require.choice("auto_pad", given.auto_pad, {"none", "valid", "same_upper", "same_lower"});
  require.choice("rounding_type", given.rounding_type, {"floor", "ceil", "ceil_inside"});
  for (int axis = 0; axis < 3; ++axis) {
    const std::int64_t extent = src.extents.at(axis), stride = strides.at(axis);
    const std::int64_t reach = std::int64_t{kernel.at(axis) - 1} * dilations.at(axis) + 1;
    std::int64_t before = pads_begin.at(axis), after = pads_end.at(axis);
    if (given.auto_pad != none) {
      const std::int64_t total =
          given.auto_pad == valid
              ? 0
              : std::max<std::int64_t>((divide_up(extent, stride) - 1) * stride + reach - extent, 0);
      before = given.auto_pad == same_lower ? total - total / 2 : total / 2;
      after = total - before;
    }
    const std::int64_t padded = before + extent + after;
    if (padded > max_spatial_extent)
      require.refuse("an extent of ", extent, " with its pads is ", padded, ", past the limit of 2^29");
    if (extent > 0 && reach > padded) {
      require.refuse("kernel = ", given.kernel, " reaches over ", reach, " elements, and src with its pads has ",
                     padded);
    }
    const bool rounds_up = given.rounding_type != dnn::window_rounding::floor;
    std::int64_t count = extent == 0 ? 0 : (padded - reach + (rounds_up ? stride - 1 : 0)) / stride + 1;
    if (given.rounding_type == dnn::window_rounding::ceil_inside && count > 0 &&
        (count - 1) * stride >= before + extent)
      --count;
    counts.at(axis) = static_cast<int>(count);
    pads_begin.at(axis) = static_cast<int>(before);
    pads_end.at(axis) = static_cast<int>(after);
  }
}

}  // namespace gantry::detail
