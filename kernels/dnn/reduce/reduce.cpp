#include <gantry/dnn/reduce.hpp>

#include <bitset>

#include "kernels/dnn/reduce/reduction.hpp"

namespace gantry::detail {
namespace {

constexpr tensor_checks reduce_checks{"reduce"};

std::bitset<max_rank> reduced_axes(const dnn::reduce_attributes& given, int rank) {
  std::bitset<max_rank> reduced;
  for (const std::int64_t named : given.axes) {
    const int axis = reduce_checks.axis("one of axes", named, rank);
    if (reduced[axis]) reduce_checks.refuse("axes = ", given.axes, " names axis ", axis, " twice");
    reduced[axis] = true;
  }
  return reduced;
}

}  // namespace

template <>
auto builder<dnn::reduce_op>::build(planner& plan, const attributes& given, const layouts& of) -> implementation {
  plan.choice("function", given.function, {"sum", "mean", "l1", "l2", "max", "min", "prod"});
  plan.output("dst", of.dst, dnn::reduce_shape(given, of.src.shape()));
  plan.allow_in_place({"src", "dst"});
  const std::bitset<max_rank> reduced = reduced_axes(given, of.src.rank());
  std::vector<std::int64_t> shape, strides;
  for (int axis = 0, of_dst = 0; axis < of.src.rank(); ++axis) {
    shape.push_back(reduced[axis] ? 1 : of.src.shape()[axis]);
    strides.push_back(reduced[axis] && !given.keep_dims ? 0 : of.dst.strides()[of_dst++]);
  }
  // With no axes, dst is src. That is what the maximum of one element gives.
  return planned_reduction(plan, reduced.any() ? given.function : dnn::reduce_function::max, {"src", of.src},
                           {"dst", {of.dst.type(), shape, strides}},
                           {.propagates_nan = given.propagate_nan || reduced.none()});
}

}  // namespace gantry::detail

namespace gantry::dnn {

dimensions reduce_shape(const reduce_attributes& attributes, const dimensions& src) {
  const std::bitset<max_rank> reduced = detail::reduced_axes(attributes, src.size());
  std::vector<std::int64_t> shape;
  for (int axis = 0; axis < src.size(); ++axis) {
    if (!reduced[axis] || attributes.keep_dims) shape.push_back(reduced[axis] ? 1 : src[axis]);
  }
  return shape;
}

}  // namespace gantry::dnn
