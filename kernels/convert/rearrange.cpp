// Reshape, transpose and concat. Each is one cast or several, between views of src and dst that have the same shape.
#include <gantry/core/cast.hpp>
#include <gantry/dnn/rearrange.hpp>

#include "kernels/convert/interleave.hpp"
#include "kernels/planning/planner.hpp"
#include "kernels/planning/workspace.hpp"

namespace gantry::detail {
namespace {

class planned_copies {
 public:
  static constexpr int workspace = -1;

  planned_copies(planner& plan, std::vector<tensor_layout> srcs, const tensor_layout& dst, const dimensions& shape)
      : require_(plan), srcs_(std::move(srcs)), dst_(dst) {
    plan.skip_overlap_check();
    plan.output("dst", dst, shape);
    for (const tensor_layout& src : srcs_) {
      if (src.type() != dst.type())
        plan.refuse("src's type is ", name_of(src.type()), ", and dst's is ", name_of(dst.type()), "; cast converts");
    }
  }

  /// Adds a copy from one of the inputs, or from the workspace. It goes to dst at an offset in elements or, with no
  /// offset, to the workspace.
  void add(int input, const tensor_layout& from, const tensor_layout& to, std::optional<std::int64_t> offset_in_dst) {
    if (from.element_count() == 0) return;
    copies_.push_back({cast_plan({}, from, to), {"src", from}, {"dst", to}, input, offset_in_dst});
    if (!offset_in_dst) workspace_bytes_ = to.size_bytes();
  }

  /// Lets one kernel stand for all of the copies, if it can.
  void interleave_along(int axis) { interleave_ = interleave_launch::plan(srcs_, dst_, axis); }

  void run(const context& on, const unary_operands<as_addresses>& at) const {
    const input_pointer src = at.src;
    run(on, dnn::concat_op::addresses{{&src, 1}, at.dst});
  }

  void run(const context& on, const dnn::concat_op::addresses& at) const {
    const std::span<const input_pointer> srcs = at.srcs;
    if (srcs.size() != srcs_.size()) require_.refuse(srcs.size(), " inputs are given, and the plan has ", srcs_.size());

    for (std::size_t i = 0; i < srcs.size(); ++i) {
      if (srcs_[i].element_count() > 0) require_.pointer("src", srcs[i], dst_.type());
    }
    auto* const first = static_cast<std::byte*>(at.dst);
    const auto in_dst = [&](std::int64_t offset) { return first + offset * (bits_of(dst_.type()) / 8); };

    // An input may already lie where it belongs. One that goes through the workspace may lie anywhere else.
    const operand_memory all_of_dst = operand_memory("dst", dst_).at(first).written();
    const operand_memory used_workspace = workspace_memory(on, workspace_bytes_);
    check_apart(require_, used_workspace, all_of_dst);
    for (const auto& [cast, from, to, input, offset] : copies_) {
      if (input == workspace) continue;
      const operand_memory read = from.at(srcs[input].address);
      if (!offset || !are_same_elements(read, to.at(in_dst(*offset))))
        check_apart(require_, offset ? all_of_dst : used_workspace, read);
    }

    if (interleave_) return interleave_->run(on, at);
    const run_workspace between(require_, on, workspace_bytes_);
    for (bool is_first = true; const auto& [cast, from, to, input, offset] : copies_) {
      cast.run(std::exchange(is_first, false) ? on
               : input == workspace           ? chained(on)
                                              : beside(on),
               input == workspace ? between.as<const void>() : srcs[input].address,
               offset ? in_dst(*offset) : between.as<std::byte>());
    }
  }

  [[nodiscard]] std::size_t workspace_bytes() const noexcept { return workspace_bytes_; }

  [[nodiscard]] std::vector<launch_report> launches() const {
    if (interleave_) return interleave_->launches();
    std::vector<launch_report> reports;
    for (const copy& each : copies_) append(reports, each.cast.launches());
    return reports;
  }

 private:
  struct copy {
    cast_plan cast;
    operand_memory from, to;
    int input;
    std::optional<std::int64_t> offset_in_dst;
  };

  checks require_;
  std::vector<tensor_layout> srcs_;
  tensor_layout dst_;
  std::vector<copy> copies_;
  std::optional<interleave_launch> interleave_;
  std::size_t workspace_bytes_ = 0;
};

constexpr tensor_checks of_reshape{"reshape"}, of_transpose{"transpose"}, of_concat{"concat"};

}  // namespace

template <>
auto builder<dnn::reshape_op>::build(planner& plan, const attributes& given, const layouts& of) -> implementation {
  const auto& [src, dst] = of;
  planned_copies copies(plan, {src}, dst, dnn::reshape_shape(given, src.shape()));
  const tensor_layout dense_src(src.type(), src.shape()), dense_dst(dst.type(), dst.shape());
  if (dst.strides() == dense_dst.strides()) {
    copies.add(0, src, dense_src, 0);
  } else if (src.strides() == dense_src.strides()) {
    copies.add(0, dense_dst, dst, 0);
  } else {
    copies.add(0, src, dense_src, std::nullopt);
    copies.add(planned_copies::workspace, dense_dst, dst, 0);
  }
  return copies;
}

template <>
auto builder<dnn::transpose_op>::build(planner& plan, const attributes& given, const layouts& of) -> implementation {
  planned_copies copies(plan, {of.src}, of.dst, dnn::transpose_shape(given, of.src.shape()));
  copies.add(0, {of.src.type(), of.dst.shape(), dnn::transpose_shape(given, of.src.strides())}, of.dst, 0);
  return copies;
}

template <>
auto builder<dnn::concat_op>::build(planner& plan, const attributes& given, const layouts& of) -> implementation {
  const auto& [srcs, dst] = of;
  std::vector<dimensions> shapes(srcs.size());
  std::ranges::transform(srcs, shapes.begin(), &tensor_layout::shape);
  planned_copies copies(plan, srcs, dst, dnn::concat_shape(given, shapes));
  if (bits_of(dst.type()) < 8)
    plan.refuse_unsupported("dst's type = ", name_of(dst.type()), " is not offered; use one of 8 bits or more");
  const int axis = plan.axis("axis", given.axis, dst.rank());
  std::int64_t reached = 0;
  for (int i = 0; i < std::ssize(srcs); ++i) {
    copies.add(i, srcs[i], {dst.type(), shapes[i], dst.strides()}, reached * dst.strides()[axis]);
    reached += shapes[i][axis];
  }
  copies.interleave_along(axis);
  return copies;
}

}  // namespace gantry::detail

namespace gantry::dnn {

using detail::of_concat, detail::of_reshape, detail::of_transpose;

dimensions reshape_shape(const reshape_attributes& attributes, const dimensions& src) {
  const std::int64_t count = tensor_layout(data_type::u8, src).element_count();
  const dimensions& given = attributes.shape;
  std::vector<std::int64_t> shape(given.begin(), given.end());
  const auto inferred = std::ranges::find(shape, -1);
  if (inferred != shape.end()) *inferred = 1;
  for (int axis = 0; axis < given.size(); ++axis) {
    if (shape[axis] < 0) of_reshape.refuse("shape = ", given, " may have one -1, and no other negative extent");
    if (shape[axis] != 0 || !attributes.special_zero) continue;
    if (axis >= src.size())
      of_reshape.refuse("shape = ", given, " has a special zero on an axis that src's shape, ", src, ", lacks");
    shape[axis] = src[axis];
  }
  const std::int64_t known = tensor_layout(data_type::u8, shape).element_count();
  if (inferred != shape.end() ? known == 0 || count % known != 0 : known != count) {
    of_reshape.refuse("shape = ", given, " does not fit the ", count, " elements of src's shape, ", src);
  }
  if (inferred != shape.end()) *inferred = count / known;
  return shape;
}

dimensions transpose_shape(const transpose_attributes& attributes, const dimensions& src) {
  std::vector<std::int64_t> shape;
  unsigned seen = 0;
  for (const std::int64_t named : attributes.order) {
    const int axis = of_transpose.axis("one of order", named, src.size());
    seen |= 1u << axis;
    shape.push_back(src[axis]);
  }
  if (std::ssize(shape) != src.size() || std::popcount(seen) != src.size()) {
    of_transpose.refuse("order = ", attributes.order, " must name each of src's ", src.size(), " axes once");
  }
  return shape;
}

dimensions concat_shape(const concat_attributes& attributes, const std::vector<dimensions>& srcs) {
  if (srcs.empty()) of_concat.refuse("there are no inputs");
  const int axis = of_concat.axis("axis", attributes.axis, srcs[0].size());
  std::vector<std::int64_t> shape(srcs[0].begin(), srcs[0].end());
  std::int64_t total = 0;
  for (const dimensions& src : srcs) {
    if (src.size() > axis) shape[axis] = src[axis];
    if (src != dimensions(shape))
      of_concat.refuse("the shapes ", srcs[0], " and ", src, " differ beside axis = ", attributes.axis);
    of_concat.size("an extent", src[axis]);
    of_concat.size("the joined extent", total += src[axis]);
  }
  shape[axis] = total;
  return shape;
}

}  // namespace gantry::dnn
