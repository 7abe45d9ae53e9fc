// cuDNN recognises attention in a graph of its parts, and runs that as one fused kernel.
#include <array>
#include <cmath>

#include "bench/peers/cudnn_graph.hpp"

namespace gantry::bench {
namespace {

class attention_graph : public cudnn_graph {
 public:
  attention_graph(stream_ref stream, const attention_call& call)
      : cudnn_graph(stream), scores_{call.batches, call.heads, call.queries, call.keys} {}

  descriptor scores(cudnnDataType_t type = CUDNN_DATA_FLOAT) { return tensor(type, scores_); }

  descriptor of_rows() { return tensor(CUDNN_DATA_FLOAT, {scores_[0], scores_[1], scores_[2], 1}); }

  descriptor product(const descriptor& a, const descriptor& b, const descriptor& c) {
    add(descriptor(CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR)
            .set(CUDNN_ATTR_OPERATION_MATMUL_ADESC, a)
            .set(CUDNN_ATTR_OPERATION_MATMUL_BDESC, b)
            .set(CUDNN_ATTR_OPERATION_MATMUL_CDESC, c)
            .set(CUDNN_ATTR_OPERATION_MATMUL_DESC,
                 descriptor(CUDNN_BACKEND_MATMUL_DESCRIPTOR)
                     .set(CUDNN_ATTR_MATMUL_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, {CUDNN_DATA_FLOAT})
                     .finalized()));
    return c;
  }

  /// `axis` is for an index.
  descriptor pointwise(cudnnPointwiseMode_t mode, const std::vector<descriptor>& inputs,
                       cudnnDataType_t type = CUDNN_DATA_FLOAT, std::int64_t axis = -1) {
    return pointwise_into(scores(type), mode, inputs, axis);
  }

  descriptor pointwise_into(const descriptor& result, cudnnPointwiseMode_t mode, const std::vector<descriptor>& inputs,
                            std::int64_t axis = -1) {
    descriptor function(CUDNN_BACKEND_POINTWISE_DESCRIPTOR), operation(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR);
    function.set(CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, {mode})
        .set(CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE,
             {mode == CUDNN_POINTWISE_CMP_GE ? CUDNN_DATA_BOOLEAN : CUDNN_DATA_FLOAT});
    if (axis >= 0) function.set(CUDNN_ATTR_POINTWISE_AXIS, CUDNN_TYPE_INT64, {axis});
    constexpr std::array names{CUDNN_ATTR_OPERATION_POINTWISE_XDESC, CUDNN_ATTR_OPERATION_POINTWISE_BDESC,
                               CUDNN_ATTR_OPERATION_POINTWISE_TDESC};
    for (std::size_t i = 0; i < inputs.size(); ++i) operation.set(names.at(i), inputs[i]);
    add(operation.set(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, function.finalized())
            .set(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, result));
    return result;
  }

  descriptor over_keys(cudnnReduceTensorOp_t function, const descriptor& input) {
    const descriptor result = of_rows();
    add(descriptor(CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR)
            .set(CUDNN_ATTR_OPERATION_REDUCTION_XDESC, input)
            .set(CUDNN_ATTR_OPERATION_REDUCTION_YDESC, result)
            .set(CUDNN_ATTR_OPERATION_REDUCTION_DESC,
                 descriptor(CUDNN_BACKEND_REDUCTION_DESCRIPTOR)
                     .set(CUDNN_ATTR_REDUCTION_OPERATOR, CUDNN_TYPE_REDUCTION_OPERATOR_TYPE, {function})
                     .set(CUDNN_ATTR_REDUCTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, {CUDNN_DATA_FLOAT})
                     .finalized()));
    return result;
  }

 private:
  dimensions scores_;
};

}  // namespace

peer_list attention_peers(stream_ref stream, const attention_call& call) {
  if (bits_of(call.type) != 16) return {{}, "cuDNN fuses only 16-bit attention"};
  const cudnnDataType_t type = native(call.type);
  const dimensions of_queries{call.batches, call.heads, call.queries, call.width};
  const std::int64_t head_size = call.keys * call.width;
  attention_graph graph(stream, call);
  const descriptor query = graph.tensor(type, of_queries, {}, call.query);
  const descriptor transposed_key = graph.tensor(type, {call.batches, call.key_heads, call.width, call.keys},
                                                 {call.key_heads * head_size, head_size, 1, call.width}, call.key);
  const descriptor value = graph.tensor(type, {call.batches, call.key_heads, call.keys, call.width}, {}, call.value);

  descriptor scores = graph.product(query, transposed_key, graph.scores());
  scores = graph.pointwise(CUDNN_POINTWISE_MUL, {scores, graph.scalar(1 / std::sqrt(static_cast<float>(call.width)))});
  if (call.is_causal) {
    const descriptor rows = graph.pointwise(CUDNN_POINTWISE_GEN_INDEX, {scores}, CUDNN_DATA_INT32, 2);
    const descriptor columns = graph.pointwise(CUDNN_POINTWISE_GEN_INDEX, {scores}, CUDNN_DATA_INT32, 3);
    const descriptor is_seen = graph.pointwise(CUDNN_POINTWISE_CMP_GE, {rows, columns}, CUDNN_DATA_BOOLEAN);
    scores = graph.pointwise(CUDNN_POINTWISE_BINARY_SELECT, {scores, graph.scalar(-INFINITY), is_seen});
  }
  const descriptor top = graph.over_keys(CUDNN_REDUCE_TENSOR_MAX, scores);
  scores = graph.pointwise(CUDNN_POINTWISE_EXP, {graph.pointwise(CUDNN_POINTWISE_SUB, {scores, top})});
  const descriptor total = graph.over_keys(CUDNN_REDUCE_TENSOR_ADD, scores);

  // The statistics for a backward belong to the pattern. They are virtual, and so never stored.
  const descriptor log_of_total = graph.pointwise_into(graph.of_rows(), CUDNN_POINTWISE_LOG, {total});
  graph.pointwise_into(graph.of_rows(), CUDNN_POINTWISE_ADD, {top, log_of_total});

  scores = graph.pointwise_into(graph.scores(type), CUDNN_POINTWISE_DIV, {scores, total});
  graph.product(scores, value, graph.tensor(type, of_queries, {}, call.dst));
  return graph.peers(4);
}

}  // namespace gantry::bench
