#include "tests/conformance/onednn_graph.hpp"

#include <oneapi/dnnl/dnnl_graph.hpp>

#include <numeric>

#include "kernels/core/checks.hpp"
#include "kernels/core/codes.hpp"

namespace gantry::test {
namespace {

namespace graph = dnnl::graph;
using logical = graph::logical_tensor;

logical describe(std::size_t id, const guarded_tensor& tensor, bool has_shape) {
  const dimensions& shape = shape_of(tensor);
  const auto type = tensor.layout().type() == data_type::u8 ? logical::data_type::boolean : logical::data_type::f32;
  return {id, type, has_shape ? indices(shape.begin(), shape.end()) : indices(shape.size(), DNNL_GRAPH_UNKNOWN_DIM),
          logical::layout_type::strided};
}

graph::op operation_of(dnnl_graph_op_kind_t kind, const onednn_attributes& attributes) {
  graph::op operation(0, static_cast<graph::op::kind>(kind));
  for (const auto& [key, value] : attributes) {
    const auto name = static_cast<graph::op::attr>(key);
    const auto set = [&]<class T>(const T& given) {
      if constexpr (std::is_same_v<T, dimensions>) {
        operation.set_attr(name, indices(given.begin(), given.end()));
      } else {
        operation.set_attr(name, given);
      }
    };
    std::visit(set, value);
  }
  return operation;
}

}  // namespace

testing::AssertionResult matches_onednn(dnnl_graph_op_kind_t kind, const onednn_attributes& attributes,
                                        const tensor_list& inputs, const tensor_list& outputs) try {
  std::vector<logical> sources, results;
  for (const guarded_tensor& each : inputs) sources.push_back(describe(sources.size(), each, true));
  for (const guarded_tensor& each : outputs) results.push_back(describe(sources.size() + results.size(), each, false));
  graph::op operation = operation_of(kind, attributes);
  operation.add_inputs(sources);
  operation.add_outputs(results);
  graph::graph whole(dnnl::engine::kind::cpu);
  whole.add_op(operation);
  whole.finalize();
  const dnnl::engine cpu(dnnl::engine::kind::cpu, 0);
  const graph::compiled_partition compiled = whole.get_partitions().at(0).compile(sources, results, cpu);

  std::vector<std::vector<float>> memory;
  const auto allocate = [&](const logical& each) {
    return graph::tensor(each, cpu, memory.emplace_back(each.get_mem_size() / sizeof(float) + 1, NAN).data());
  };
  std::vector<graph::tensor> read, written;
  for (const guarded_tensor& each : inputs) {
    void* const data = read.emplace_back(allocate(sources[read.size()])).get_data_handle();
    const data_type type = each.layout().type();
    std::int64_t offset = 0;
    for_each_index(shape_of(each), [&](const indices& at) {
      detail::store_code(data, type, offset++, detail::code_of(type, each[at]));
    });
  }
  for (logical& each : results) written.push_back(allocate(each = compiled.query_logical_tensor(each.get_id())));
  dnnl::stream stream(cpu);
  compiled.execute(stream, read, written);
  stream.wait();

  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const guarded_tensor& ours = outputs[i];
    if (const dimensions inferred = results[i].get_dims(); inferred != shape_of(ours))
      return testing::AssertionFailure() << detail::concatenate("output ", i, " has shape ", shape_of(ours), ", not ",
                                                                inferred);
    const indices strides = results[i].get_strides();
    auto outcome = ours.matches(expected_over(shape_of(ours), [&](const indices& at) {
      const double value =
          detail::load_value(written[i].get_data_handle(), ours.layout().type(),
                             std::inner_product(at.begin(), at.end(), strides.begin(), std::int64_t{0}));
      return expectation{value,
                         ours.layout().type() == data_type::u8 ? 0 : 1e-4 * (1 + std::abs(value))};  // Both sum in f32.
    }));
    if (!outcome) return outcome << " in output " << i;
  }
  return testing::AssertionSuccess();
} catch (const dnnl::error& failure) {
  return testing::AssertionFailure() << "oneDNN: " << failure.what();
}

}  // namespace gantry::test
