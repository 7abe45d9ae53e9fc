#include <gantry/dnn.hpp>

#include "bench/cases.hpp"
#include "bench/kernel_row.hpp"

namespace gantry::bench {
namespace {

/// Whole rows of dst, in f64.
std::vector<sample> sample_rows(const attention_call& shape, const host_array& query, const host_array& key,
                                const host_array& value) {
  std::vector<sample> expected;
  for (const std::int64_t row : sample_indices(shape.batches * shape.heads * shape.queries, 12)) {
    const std::int64_t first_key = row / shape.queries / (shape.heads / shape.key_heads) * shape.keys;
    std::vector<double> weights(shape.is_causal ? row % shape.queries + 1 : shape.keys);
    double total = 0;
    for (std::int64_t j = 0; j < std::ssize(weights); ++j) {
      const auto product_at = [&](std::int64_t i) {
        return query[row * shape.width + i] * key[(first_key + j) * shape.width + i];
      };
      total += weights[j] = std::exp(sum_of_products(0, shape.width, product_at).value / std::sqrt(shape.width));
    }
    for (std::int64_t i = 0; i < shape.width; ++i) {
      expected.push_back(sum_of_products(row * shape.width + i, std::ssize(weights), [&](std::int64_t j) {
        return weights[j] / total * value[(first_key + j) * shape.width + i];
      }));
    }
  }
  return expected;
}

row make_row(const bench_case& spec, stopwatch& clock, bool is_causal, bool decodes) {
  const stream_ref stream = clock.stream();
  const std::int64_t batches = spec.shape[0], heads = spec.shape[1], keys = spec.shape[2], width = spec.shape[3];
  const std::int64_t key_heads = spec.number("kv", heads), queries = decodes ? 1 : keys;
  const tensor_layout of_queries(spec.type, {batches, heads, queries, width}),
      of_keys(spec.type, {batches, key_heads, keys, width});
  const dnn::attention_plan plan({.causal = is_causal ? dnn::causal_mask::top_left : dnn::causal_mask::none},
                                 {of_queries, of_keys, of_keys, of_queries});
  const random_array query(stream, spec.type, of_queries.element_count(), 1),
      dst(stream, spec.type, of_queries.element_count(), 2);
  const random_array key(stream, spec.type, of_keys.element_count(), 3),
      value(stream, spec.type, of_keys.element_count(), 4);
  const attention_call call{spec.type, batches,   heads,        key_heads,  queries,      keys,
                            width,     is_causal, query.data(), key.data(), value.data(), dst.data()};

  const work ours =
      run_of(stream, plan, dnn::attention_op::pointers{query.data(), key.data(), value.data(), dst.data()});
  row made = make_kernel_row({ours,
                              attention_peers(stream, call),
                              dst,
                              sample_rows(call, query.to_host(), key.to_host(), value.to_host()),
                              keys,
                              {query, key, value}},
                             clock);
  if (decodes) {
    made.bytes = bytes_of({query, key, value, dst});
  } else {  // Two products, of which a causal mask leaves half.
    made.flops = (is_causal ? 2 : 4) * static_cast<double>(of_queries.element_count()) * static_cast<double>(keys);
  }
  return made;
}

}  // namespace

row make_attention_row(const bench_case& spec, stopwatch& clock) { return make_row(spec, clock, false, false); }
row make_attention_causal_row(const bench_case& spec, stopwatch& clock) { return make_row(spec, clock, true, false); }
row make_attention_decode_row(const bench_case& spec, stopwatch& clock) { return make_row(spec, clock, false, true); }

}  // namespace gantry::bench
