#include <gantry/dnn/reduce.hpp>

#include <bitset>

#include "kernels/dnn/reduction.hpp"

namespace gantry::dnn {
namespace {

constexpr detail::tensor_checks reduce_checks{"reduce"};

std::bitset<max_rank> reduced_axes(const reduce_attributes& given, int rank) {
  std::bitset<max_rank> reduced;
  for (const std::int64_t named : given.axes) {
    const int axis = reduce_checks.axis("one of axes", named, rank);
    if (reduced[axis]) reduce_checks.refuse("axes = ", given.axes, " names axis ", axis, " twice");
    reduced[axis] = true;
  }
  return reduced;
}

auto plan_reduce(const reduce_attributes& given, const tensor_layout& src, const tensor_layout& dst) {
  reduce_checks.choice("function", given.function, {"sum", "mean", "l1", "l2", "max", "min", "prod"});
  reduce_checks.output("dst", dst, reduce_shape(given, src.shape()));
  const std::bitset<max_rank> reduced = reduced_axes(given, src.rank());
  std::vector<std::int64_t> shape, strides;
  for (int axis = 0, of_dst = 0; axis < src.rank(); ++axis) {
    shape.push_back(reduced[axis] ? 1 : src.shape()[axis]);
    strides.push_back(reduced[axis] && !given.keep_dims ? 0 : dst.strides()[of_dst++]);
  }
  // With no axes dst is src, which is what the maximum of one element gives.
  return std::make_shared<detail::reduction_state>(reduce_checks, reduced.any() ? given.function : reduce_function::max,
                                                   detail::named_layout{"src", src},
                                                   detail::named_layout{"dst", {dst.type(), shape, strides}},
                                                   detail::reduction_options{given.propagate_nan || reduced.none()});
}

}  // namespace

dimensions reduce_shape(const reduce_attributes& attributes, const dimensions& src) {
  const std::bitset<max_rank> reduced = reduced_axes(attributes, src.size());
  std::vector<std::int64_t> shape;
  for (int axis = 0; axis < src.size(); ++axis) {
    if (!reduced[axis] || attributes.keep_dims) shape.push_back(reduced[axis] ? 1 : src[axis]);
  }
  return shape;
}

reduce_plan::reduce_plan(const reduce_attributes& attributes, const tensor_layout& src, const tensor_layout& dst)
    : plan(plan_reduce(attributes, src, dst)) {}

void reduce_plan::run(const context& on, input_pointer src, output_pointer dst) const {
  state<detail::reduction_state>().run(on, src, dst);
}

void reduce(const context& on, const reduce_attributes& attributes, const const_tensor_view& src,
            const tensor_view& dst) {
  detail::plan_and_run<reduce_plan>(on, attributes, src, dst);
}

}  // namespace gantry::dnn
