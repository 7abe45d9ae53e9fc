// cuDNN recognises attention in a graph of its parts, and runs that as one fused kernel.
#include <array>
#include <cmath>
#include <optional>

#include "bench/peers/cudnn_graph.hpp"

namespace gantry::bench {
namespace {

class attention_graph : public cudnn_graph {
 public:
  attention_graph(stream_ref stream, const attention_call& call)
      : cudnn_graph(stream), call_(call), scores_{call.batches, call.heads, call.queries, call.keys} {}

  descriptor queries(const void* data, cudnnDataType_t type) {
    return tensor(type, {call_.batches, call_.heads, call_.queries, call_.width}, {}, data);
  }

  descriptor keys(const void* data) {
    return tensor(native(call_.type), {call_.batches, call_.key_heads, call_.keys, call_.width}, {}, data);
  }

  descriptor transposed_keys(const void* data) {
    const std::int64_t head_size = call_.keys * call_.width;
    return tensor(native(call_.type), {call_.batches, call_.key_heads, call_.width, call_.keys},
                  {call_.key_heads * head_size, head_size, 1, call_.width}, data);
  }

  descriptor reshaped(const descriptor& from, const descriptor& to) {
    add(descriptor(CUDNN_BACKEND_OPERATION_RESHAPE_DESCRIPTOR)
            .set(CUDNN_ATTR_OPERATION_RESHAPE_XDESC, from)
            .set(CUDNN_ATTR_OPERATION_RESHAPE_YDESC, to));
    return to;
  }

  descriptor transposed_scores(const descriptor& from) {
    const std::int64_t head_size = call_.queries * call_.keys;
    return reshaped(from, tensor(native(call_.type), {call_.batches, call_.heads, call_.keys, call_.queries},
                                 {call_.heads * head_size, head_size, 1, call_.keys}));
  }

  descriptor scaled(const descriptor& input) {
    if (!scale_) scale_ = scalar(1 / std::sqrt(static_cast<float>(call_.width)));
    return pointwise(CUDNN_POINTWISE_MUL, {input, *scale_});
  }

  descriptor masked(descriptor input) {
    const auto index = [&](int axis) { return pointwise(CUDNN_POINTWISE_GEN_INDEX, {input}, CUDNN_DATA_INT32, axis); };
    const auto keep_where = [&](cudnnPointwiseMode_t comparison, const std::vector<descriptor>& sides) {
      input = pointwise(CUDNN_POINTWISE_BINARY_SELECT,
                        {input, scalar(-INFINITY), pointwise(comparison, sides, CUDNN_DATA_BOOLEAN)});
    };
    if (call_.is_causal) keep_where(CUDNN_POINTWISE_CMP_GE, {index(2), index(3)});
    if (call_.window > 0) {
      const descriptor rows = index(2), columns = index(3),
                       window = scalar(static_cast<float>(call_.window), CUDNN_DATA_INT32);
      keep_where(CUDNN_POINTWISE_CMP_GT, {pointwise(CUDNN_POINTWISE_ADD, {columns, window}, CUDNN_DATA_INT32), rows});
    }
    return input;
  }

  descriptor scores(cudnnDataType_t type = CUDNN_DATA_FLOAT) { return tensor(type, scores_); }

  descriptor of_rows(const void* data = nullptr) {
    return tensor(CUDNN_DATA_FLOAT, {scores_[0], scores_[1], scores_[2], 1}, {}, data);
  }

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
    return pointwise_into(scores(type), mode, inputs, axis, axis < 0 ? type : CUDNN_DATA_FLOAT);
  }

  descriptor pointwise_into(const descriptor& result, cudnnPointwiseMode_t mode, const std::vector<descriptor>& inputs,
                            std::int64_t axis = -1, cudnnDataType_t arithmetic = CUDNN_DATA_FLOAT) {
    descriptor function(CUDNN_BACKEND_POINTWISE_DESCRIPTOR), operation(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR);
    function.set(CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, {mode})
        .set(CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE, {arithmetic});
    if (axis >= 0) function.set(CUDNN_ATTR_POINTWISE_AXIS, CUDNN_TYPE_INT64, {axis});
    constexpr std::array names{CUDNN_ATTR_OPERATION_POINTWISE_XDESC, CUDNN_ATTR_OPERATION_POINTWISE_BDESC,
                               CUDNN_ATTR_OPERATION_POINTWISE_TDESC};
    for (std::size_t i = 0; i < inputs.size(); ++i) operation.set(names.at(i), inputs[i]);
    add(operation.set(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, function.finalized())
            .set(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, result));
    return result;
  }

  descriptor along_rows(cudnnReduceTensorOp_t function, const descriptor& input) {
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
  attention_call call_;
  dimensions scores_;
  std::optional<descriptor> scale_;
};

}  // namespace

peer_list attention_peers(stream_ref stream, const attention_call& call) {
  if (bits_of(call.type) != 16) return {{}, "cuDNN fuses only 16-bit attention"};
  const cudnnDataType_t type = native(call.type);
  attention_graph graph(stream, call);
  const descriptor query = graph.queries(call.query, type), key = graph.transposed_keys(call.key),
                   value = graph.keys(call.value);
  descriptor scores = graph.masked(graph.scaled(graph.product(query, key, graph.scores())));
  const descriptor top = graph.along_rows(CUDNN_REDUCE_TENSOR_MAX, scores);
  scores = graph.pointwise(CUDNN_POINTWISE_EXP, {graph.pointwise(CUDNN_POINTWISE_SUB, {scores, top})});
  const descriptor total = graph.along_rows(CUDNN_REDUCE_TENSOR_ADD, scores);

  // The statistics for a backward belong to the pattern. They are virtual, and so never stored.
  const descriptor log_of_total = graph.pointwise_into(graph.of_rows(), CUDNN_POINTWISE_LOG, {total});
  graph.pointwise_into(graph.of_rows(), CUDNN_POINTWISE_ADD, {top, log_of_total});

  scores = graph.pointwise_into(graph.scores(type), CUDNN_POINTWISE_DIV, {scores, total});
  graph.product(scores, value, graph.queries(call.dst, type));
  return graph.peers(4);
}

// Given f32 sums for the queries' gradient, cuDNN adds to them with atomics.
peer_list attention_backward_peers(stream_ref stream, const attention_call& call,
                                   const attention_gradients& gradients) {
  if (bits_of(call.type) != 16) return {{}, "cuDNN fuses only 16-bit attention"};
  const cudnnDataType_t type = native(call.type);
  const auto sums = std::make_shared<buffer<float>>(call.batches * call.heads * call.queries * call.width);
  attention_graph graph(stream, call);
  const descriptor query = graph.queries(call.query, type), key = graph.transposed_keys(call.key),
                   value = graph.transposed_keys(call.value), diff_dst = graph.queries(gradients.diff_dst, type);

  const descriptor terms = graph.pointwise_into(graph.queries(nullptr, CUDNN_DATA_FLOAT), CUDNN_POINTWISE_MUL,
                                                {diff_dst, graph.queries(call.dst, type)});
  const descriptor means = graph.pointwise_into(graph.of_rows(), CUDNN_POINTWISE_MUL,
                                                {graph.along_rows(CUDNN_REDUCE_TENSOR_ADD, terms), graph.scalar(1)});
  const descriptor scores = graph.masked(graph.scaled(graph.product(query, key, graph.scores())));
  const descriptor weights = graph.pointwise(
      CUDNN_POINTWISE_EXP, {graph.pointwise(CUDNN_POINTWISE_SUB, {scores, graph.of_rows(gradients.log_sum_exp)})});
  graph.product(graph.transposed_scores(weights), diff_dst, graph.keys(gradients.diff_value));

  descriptor diff_scores =
      graph.pointwise(CUDNN_POINTWISE_SUB, {graph.product(diff_dst, value, graph.scores()), means});
  diff_scores = graph.scaled(graph.pointwise(CUDNN_POINTWISE_MUL, {diff_scores, weights}));
  graph.product(graph.transposed_scores(diff_scores), query, graph.keys(gradients.diff_key));
  const descriptor diff_query = graph.product(diff_scores, graph.reshaped(key, graph.keys(nullptr)),
                                              graph.queries(sums->data(), CUDNN_DATA_FLOAT));
  graph.pointwise_into(graph.queries(gradients.diff_query, type), CUDNN_POINTWISE_IDENTITY, {diff_query});

  peer_list peers = graph.peers(4);
  for (peer& each : peers.candidates) each.run = [sums, run = each.run] { run(); };
  return peers;
}

}  // namespace gantry::bench
