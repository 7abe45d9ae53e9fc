// A graph through the backend's descriptors, as a framework would run it.
#include <gantry/backend.hpp>

#include <numbers>

#include "bench/cases.hpp"
#include "bench/kernel_row.hpp"

namespace gantry::bench {
namespace {

enum : std::int64_t { x_id, w_id, bias_id, y_id, product_id, sum_id };

std::vector<backend::operation> linear_layer(data_type type, std::int64_t m, std::int64_t n, std::int64_t k) {
  const auto tensor = [&](std::int64_t id, const std::vector<std::int64_t>& shape) {
    return backend::tensor()
        .set<GANTRY_ATTR_TENSOR_UNIQUE_ID>(id)
        .set<GANTRY_ATTR_TENSOR_DATA_TYPE>(type == data_type::f16 ? GANTRY_DATA_HALF : GANTRY_DATA_BFLOAT16)
        .set<GANTRY_ATTR_TENSOR_DIMENSIONS>(shape)
        .set<GANTRY_ATTR_TENSOR_IS_VIRTUAL>(id > y_id)
        .finalize();
  };
  const auto operation = [](gantryOperationType_t kind, const backend::tensor& x, const backend::tensor& y) {
    return backend::operation()
        .set<GANTRY_ATTR_OPERATION_TYPE_EXT>(kind)
        .set<GANTRY_ATTR_OPERATION_X>(x)
        .set<GANTRY_ATTR_OPERATION_Y>(y);
  };
  const backend::tensor product = tensor(product_id, {m, n}), sum = tensor(sum_id, {m, n});
  return {operation(GANTRY_OPERATION_MATMUL, tensor(x_id, {m, k}), product)
              .set<GANTRY_ATTR_OPERATION_W>(tensor(w_id, {n, k}))
              .set<GANTRY_ATTR_OPERATION_TRANSPOSE_W>(true)
              .finalize(),
          operation(GANTRY_OPERATION_POINTWISE, product, sum)
              .set<GANTRY_ATTR_OPERATION_POINTWISE_MODE>(GANTRY_POINTWISE_ADD)
              .set<GANTRY_ATTR_OPERATION_B>(tensor(bias_id, {n}))
              .finalize(),
          operation(GANTRY_OPERATION_POINTWISE, sum, tensor(y_id, {m, n}))
              .set<GANTRY_ATTR_OPERATION_POINTWISE_MODE>(GANTRY_POINTWISE_GELU_APPROX_TANH_FWD)
              .finalize()};
}

/// The tanh form, which is the one that cuBLASLt has.
double gelu(double x) { return x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x))); }

}  // namespace

row make_fused_row(const bench_case& spec, stopwatch& clock) {
  const stream_ref stream = clock.stream();
  const std::int64_t m = spec.shape[0], n = spec.shape[1], k = spec.shape[2];
  const random_array x(stream, spec.type, m * k, 1), w(stream, spec.type, n * k, 2), bias(stream, spec.type, n, 3),
      y(stream, spec.type, m * n, 4);

  std::vector<sample> expected;
  const host_array host_x = x.to_host(), host_w = w.to_host(), host_bias = bias.to_host();
  for (const std::int64_t index : sample_indices(m * n, 512)) {
    sample& each = expected.emplace_back(sum_of_products(
        index, k, [&](std::int64_t l) { return host_x[index / n * k + l] * host_w[index % n * k + l]; }));
    each.value = gelu(each.value + host_bias[index % n]);
  }

  const backend::handle on(stream.get());
  const backend::execution_plan plan = backend::best_plan(on, linear_layer(spec.type, m, n, k));
  const auto workspace = std::make_shared<buffer<std::byte>>(plan.get<GANTRY_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE>());
  const backend::variant_pack pack =
      backend::variant_pack()
          .set<GANTRY_ATTR_VARIANT_PACK_UNIQUE_IDS>({x_id, w_id, bias_id, y_id})
          .set<GANTRY_ATTR_VARIANT_PACK_DATA_POINTERS>({x.data(), w.data(), bias.data(), y.data()})
          .set<GANTRY_ATTR_VARIANT_PACK_WORKSPACE>(workspace->data())
          .finalize();

  gemm_shape theirs{{spec.type, blas::op::transpose, blas::op::none, n, m, k, k, k, n}};
  theirs.bias_before_gelu = bias.data();
  row made = make_kernel_row({[on, plan, pack, workspace] { backend::execute(on, plan, pack); },
                              gemm_peers(stream, theirs, w.data(), x.data(), y.data()),
                              y,
                              expected,
                              k,
                              {x, w, bias}},
                             clock);
  made.flops = 2 * static_cast<double>(m * n * k);
  return made;
}

}  // namespace gantry::bench
