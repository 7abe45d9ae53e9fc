#include "kernels/dnn/matmul/vector_products.hpp"

#include <gantry/blas/gemv.hpp>
#include <gantry/core/cast.hpp>
#include <gantry/dnn/binary.hpp>

#include "kernels/gemm/heuristics/config.hpp"
#include "kernels/planning/workspace.hpp"

namespace gantry::detail {
namespace {

using matmul_addresses = dnn::matmul_op::addresses;

/// dst starts as any bias, and gemv adds to it.
struct matrix_times_vector {
  std::optional<cast_plan> copy_bias;
  blas::gemv_plan multiply;
  bool is_src_the_matrix;
  double scale;

  [[nodiscard]] std::size_t workspace_bytes() const { return multiply.workspace_bytes(); }
  [[nodiscard]] std::vector<launch_report> launches() const { return reports_of(copy_bias, multiply); }

  void run(const context& on, const matmul_addresses& at) const {
    const run_workspace workspace({dnn::matmul_op::name}, on, workspace_bytes());  // It may refuse, so it comes first.
    const context own = with_workspace(on, {workspace.as<std::byte>(), workspace_bytes()});
    if (copy_bias) copy_bias->run(own, at.bias, at.dst);
    multiply.run(copy_bias ? chained(own) : own, scale, is_src_the_matrix ? at.src : at.weights,
                 is_src_the_matrix ? at.weights : at.src, copy_bias ? 1 : 0, at.dst);
  }
};

/// The left operand is the vector.
std::optional<blas::gemv_attributes> as_gemv(const gemm_description& shape) {
  const matrix_view& matrix = shape.right.values;
  const std::int64_t incx = shape.left.values.column_stride, incy = shape.output.column_stride;
  if (incx <= 0 || incy <= 0) return std::nullopt;
  if (matrix.column_stride == 1 && matrix.row_stride >= shape.k)
    return {{data_type::f32, blas::op::transpose, shape.k, shape.n(), matrix.row_stride, incx, incy}};
  if (matrix.row_stride == 1 && matrix.column_stride >= shape.n())
    return {{data_type::f32, blas::op::none, shape.n(), shape.k, matrix.column_stride, incx, incy}};
  return std::nullopt;
}

tensor_layout layout_of(const gemm_description& shape, const matrix_view& view) {
  return {view.type, {shape.m(), shape.n()}, {view.row_stride, view.column_stride}};
}

}  // namespace

std::optional<implementation<matmul_addresses>> plan_vector_product(planner& plan, gemm_description shape) {
  const matrix_view bias = std::exchange(shape.fusion.bias, {});
  const data_type type = shape.left.values.type;
  const bool has_floats = std::ranges::count(working_types, type) > 0 && shape.right.values.type == type &&
                          std::ranges::count(working_types, shape.output.type.id) > 0;
  if (!has_floats || !shape.is_plain() || shape.batches.rank > 0 || shape.k == 0 ||
      plan.options.kernel != kernel_config{})
    return std::nullopt;
  shape.fusion.bias = bias;
  const double scale = shape.alpha.real;

  // An outer product that fills the shallow GEMM's tiles is faster there.
  if (shape.k == 1 && !bias.exists() && scale == 1 && std::min(shape.m(), shape.n()) < shallow_tile::columns) {
    const dnn::binary_plan multiply(
        {dnn::binary_function::multiply}, {type, {shape.m(), 1}, {shape.left.values.row_stride, 1}},
        {type, {shape.n()}, {shape.right.values.row_stride}}, layout_of(shape, shape.output));
    return {{multiply, [](const dnn::binary_plan& planned, const context& on, const matmul_addresses& at) {
               planned.run(on, at.src, at.weights, at.dst);
             }}};
  }

  // In 16 bits, the GEMM's narrowest tile is as quick.
  if (type != data_type::f32 || shape.output.type != type || (shape.m() == 1) == (shape.n() == 1)) return std::nullopt;
  const bool is_src_the_matrix = shape.n() == 1;
  if (is_src_the_matrix) shape.transpose();
  const std::optional<blas::gemv_attributes> gemv = as_gemv(shape);
  if (!gemv || scale == 0) return std::nullopt;
  matrix_times_vector planned{{}, blas::gemv_plan(*gemv, plan.options), is_src_the_matrix, scale};
  if (bias.exists())
    planned.copy_bias = cast_plan({}, layout_of(shape, shape.fusion.bias), layout_of(shape, shape.output));
  return {std::move(planned)};
}

}  // namespace gantry::detail
