// A transformer's attention block as a graph: y = x + attention(q, k, v) Wo, where q, k and v project rms_norm(x).
// Splitting and joining the heads costs no launch, and the residual becomes the last product's bias.
#include <gantry/backend.hpp>
#include <gantry/formats.hpp>
#include <gantry/launch.hpp>

#include <algorithm>
#include <cmath>
#include <iostream>
#include <numeric>
#include <random>

namespace {

using namespace gantry::backend;
using numbers = std::vector<std::int64_t>;

constexpr std::int64_t tokens = 24, heads = 2, width = 32, model = heads * width;
enum : std::int64_t { x_id, query_id, key_id, value_id, out_id, y_id, first_virtual_id };

tensor half_tensor(std::int64_t id) {
  return tensor().set<GANTRY_ATTR_TENSOR_UNIQUE_ID>(id).set<GANTRY_ATTR_TENSOR_DATA_TYPE>(GANTRY_DATA_HALF);
}

tensor matrix(std::int64_t id, std::int64_t rows) {
  return half_tensor(id).set<GANTRY_ATTR_TENSOR_DIMENSIONS>({rows, model}).finalize();
}

std::vector<operation> attention_block() {
  std::vector<operation> all;
  std::int64_t next_id = first_virtual_id;
  const auto add = [&](gantryOperationType_t type, operation& op) {
    const tensor y = half_tensor(next_id++).set<GANTRY_ATTR_TENSOR_IS_VIRTUAL>(true).finalize();
    all.push_back(op.set<GANTRY_ATTR_OPERATION_TYPE_EXT>(type).set<GANTRY_ATTR_OPERATION_Y>(y).finalize());
    return y;
  };
  const auto of = [](const tensor& x) { return operation().set<GANTRY_ATTR_OPERATION_X>(x); };
  const auto project = [&](const tensor& x, std::int64_t id) {
    return add(GANTRY_OPERATION_MATMUL, of(x).set<GANTRY_ATTR_OPERATION_W>(matrix(id, model)));
  };
  const auto reshape = [&](const tensor& x, const numbers& shape) {
    return add(GANTRY_OPERATION_RESHAPE, of(x).set<GANTRY_ATTR_OPERATION_SHAPE>(shape));
  };
  const auto swap_heads_and_tokens = [&](const tensor& x) {
    return add(GANTRY_OPERATION_TRANSPOSE, of(x).set<GANTRY_ATTR_OPERATION_AXES>({0, 2, 1, 3}));
  };

  const tensor x = matrix(x_id, tokens),
               normal = add(GANTRY_OPERATION_RMS_NORM, of(x).set<GANTRY_ATTR_OPERATION_EPSILON>(0.0));
  const auto heads_of = [&](std::int64_t id) {
    return swap_heads_and_tokens(reshape(project(normal, id), {1, tokens, heads, width}));
  };
  const tensor attended = add(GANTRY_OPERATION_SDPA_FORWARD,
                              operation()
                                  .set<GANTRY_ATTR_OPERATION_Q>(heads_of(query_id))
                                  .set<GANTRY_ATTR_OPERATION_K>(heads_of(key_id))
                                  .set<GANTRY_ATTR_OPERATION_V>(heads_of(value_id))
                                  .set<GANTRY_ATTR_OPERATION_RIGHT_BOUND>(0));  // Causal.
  const operation residual = of(project(reshape(swap_heads_and_tokens(attended), {tokens, model}), out_id))
                                 .set<GANTRY_ATTR_OPERATION_TYPE_EXT>(GANTRY_OPERATION_POINTWISE)
                                 .set<GANTRY_ATTR_OPERATION_POINTWISE_MODE>(GANTRY_POINTWISE_ADD)
                                 .set<GANTRY_ATTR_OPERATION_B>(x)
                                 .set<GANTRY_ATTR_OPERATION_Y>(matrix(y_id, tokens))
                                 .finalize();
  all.push_back(residual);
  return all;
}

using host_matrix = std::vector<double>;  // Each row has `model` columns.

host_matrix times(const host_matrix& a, const host_matrix& b) {
  host_matrix c(a.size());
  for (std::size_t i = 0; i < c.size(); ++i) {
    for (int k = 0; k < model; ++k) c[i] += a[i / model * model + k] * b[k * model + i % model];
  }
  return c;
}

/// The same block on the host, without the residual.
host_matrix reference(const std::vector<host_matrix>& given) {
  host_matrix normal = given[x_id], attended(normal.size());
  for (auto row = normal.begin(); row != normal.end(); row += model) {
    const double root = std::sqrt(std::inner_product(row, row + model, row, 0.0) / model);
    std::for_each(row, row + model, [&](double& each) { each /= root; });
  }
  const host_matrix q = times(normal, given[query_id]), k = times(normal, given[key_id]),
                    v = times(normal, given[value_id]);
  for (std::int64_t at = 0; at < tokens * model; at += width) {
    double total = 0;
    for (std::int64_t key = at % model; key <= at; key += model) {
      const double weight = std::exp(std::inner_product(&q[at], &q[at] + width, &k[key], 0.0) / std::sqrt(width));
      total += weight;
      for (int i = 0; i < width; ++i) attended[at + i] += weight * v[key + i];
    }
    for (int i = 0; i < width; ++i) attended[at + i] /= total;
  }
  return times(attended, given[out_id]);
}

}  // namespace

int main() try {
  const gantry::stream stream;
  const handle on(stream.get());
  const execution_plan plan = best_plan(on, attention_block());
  std::cout << plan.get<GANTRY_ATTR_EXECUTION_PLAN_DESCRIPTION>();

  std::mt19937 random(1);
  std::vector<host_matrix> given;
  std::vector<gantry::buffer<gantry::f16>> memory;
  std::vector<void*> pointers;
  for (const std::int64_t rows : {tokens, model, model, model, model, tokens}) {
    host_matrix& values = given.emplace_back(rows * model);
    for (double& each : values) each = static_cast<double>(random() % 64) / 128 - 0.25;
    pointers.push_back(memory.emplace_back(std::vector<gantry::f16>(values.begin(), values.end())).data());
  }
  const gantry::buffer<std::byte> workspace(plan.get<GANTRY_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE>());
  execute(on, plan,
          variant_pack()
              .set<GANTRY_ATTR_VARIANT_PACK_UNIQUE_IDS>({x_id, query_id, key_id, value_id, out_id, y_id})
              .set<GANTRY_ATTR_VARIANT_PACK_DATA_POINTERS>(pointers)
              .set<GANTRY_ATTR_VARIANT_PACK_WORKSPACE>(workspace.data())
              .finalize());

  const std::vector<gantry::f16> y = memory[y_id].to_host(stream);
  const host_matrix expected = reference(given);
  int wrong = 0;
  for (std::size_t i = 0; i < y.size(); ++i)
    wrong += std::abs(float(y[i]) - given[x_id][i] - expected[i]) < 0.01 ? 0 : 1;
  std::cout << '\n' << wrong << " of " << y.size() << " outputs are wrong\n";
  return wrong == 0 ? 0 : 1;
} catch (const std::exception& failure) {
  std::cerr << failure.what() << '\n';
  return 1;
}
