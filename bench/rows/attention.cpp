#include <gantry/dnn.hpp>

#include <numeric>
#include <random>

#include "bench/cases.hpp"
#include "bench/kernel_row.hpp"
#include "kernels/arch/common/arithmetic.hpp"

namespace gantry::bench {
namespace {

constexpr std::int64_t sampled_rows = 12;

/// One query's softmax in f64. `keys` says where the row of each key that it sees starts.
struct exact_row {
  std::int64_t first, width;  ///< Where its own row starts, and the length of all rows.
  std::vector<std::int64_t> keys;
  std::vector<double> weights{};

  [[nodiscard]] double dot(const host_array& of_queries, const host_array& of_keys, std::int64_t key) const {
    return sum_of_products(0, width, [&](std::int64_t i) { return of_queries[first + i] * of_keys[key + i]; }).value;
  }

  void weigh(const host_array& query, const host_array& key) {
    for (const std::int64_t each : keys) weights.push_back(std::exp(dot(query, key, each) / std::sqrt(width)));
    const double total = std::reduce(weights.begin(), weights.end());
    for (double& each : weights) each /= total;
  }

  /// Turns the weights into the gradients of the products of the query and the keys.
  void differentiate(const host_array& diff_dst, const host_array& value) {
    std::vector<double> diffs;
    diffs.reserve(keys.size());
    for (const std::int64_t each : keys) diffs.push_back(dot(diff_dst, value, each));
    const double mean = std::inner_product(diffs.begin(), diffs.end(), weights.begin(), 0.0);
    for (std::size_t j = 0; j < keys.size(); ++j) weights[j] *= (diffs[j] - mean) / std::sqrt(width);
  }

  void add_weighted_sum(std::vector<sample>& expected, const host_array& rows) const {
    for (std::int64_t i = 0; i < width; ++i)
      expected.push_back(
          sum_of_products(first + i, std::ssize(keys), [&](std::int64_t j) { return weights[j] * rows[keys[j] + i]; }));
  }
};

struct dense_attention {
  tensor_layout of_queries, of_keys;
  random_array query, dst, key, value;
  attention_call call;

  dense_attention(const bench_case& spec, stream_ref stream, bool is_causal, std::int64_t queries,
                  std::int64_t window = 0)
      : of_queries(spec.type, {spec.shape[0], spec.shape[1], queries, spec.shape[3]}),
        of_keys(spec.type, {spec.shape[0], spec.number("kv", spec.shape[1]), spec.shape[2], spec.shape[3]}),
        query(stream, spec.type, of_queries.element_count(), 1),
        dst(stream, spec.type, of_queries.element_count(), 2),
        key(stream, spec.type, of_keys.element_count(), 3),
        value(stream, spec.type, of_keys.element_count(), 4),
        call{spec.type, spec.shape[0], spec.shape[1], of_keys.shape()[1], queries,    spec.shape[2], spec.shape[3],
             is_causal, query.data(),  key.data(),    value.data(),       dst.data(), window} {}

  [[nodiscard]] dnn::attention_attributes attributes() const {
    return {.causal = call.is_causal ? dnn::causal_mask::top_left : dnn::causal_mask::none,
            .window_left = call.window - 1};
  }

  [[nodiscard]] std::vector<exact_row> sample_rows(const host_array& keys) const {
    const host_array queries = query.to_host();
    std::vector<exact_row> rows;
    for (const std::int64_t index : sample_indices(call.batches * call.heads * call.queries, sampled_rows)) {
      exact_row& made = rows.emplace_back(index * call.width, call.width);
      const std::int64_t first_key = index / call.queries / (call.heads / call.key_heads) * call.keys;
      const std::int64_t end = call.is_causal ? index % call.queries + 1 : call.keys;
      for (std::int64_t j = call.window > 0 ? std::max<std::int64_t>(end - call.window, 0) : 0; j < end; ++j)
        made.keys.push_back((first_key + j) * call.width);
      made.weigh(queries, keys);
    }
    return rows;
  }

  /// Those of one product, over the keys that are seen.
  [[nodiscard]] double flops() const {
    const auto keys = static_cast<double>(call.keys),
               window = call.window > 0 ? std::min(static_cast<double>(call.window), keys) : keys;
    return 2 * static_cast<double>(of_queries.element_count()) *
           (call.is_causal ? window - window * window / keys / 2 : keys);
  }
};

row make_forward_row(const dense_attention& data, stopwatch& clock) {
  const dnn::attention_plan plan(data.attributes(), {data.of_queries, data.of_keys, data.of_keys, data.of_queries});
  std::vector<sample> expected;
  const host_array values = data.value.to_host();
  for (const exact_row& each : data.sample_rows(data.key.to_host())) each.add_weighted_sum(expected, values);
  const work ours =
      run_of(clock.stream(), plan,
             dnn::attention_op::pointers{data.query.data(), data.key.data(), data.value.data(), data.dst.data()});
  row made = make_kernel_row({ours,
                              attention_peers(clock.stream(), data.call),
                              data.dst,
                              expected,
                              data.call.keys,
                              {data.query, data.key, data.value}},
                             clock);
  if (data.call.queries < data.call.keys) {
    made.bytes = bytes_of({data.query, data.key, data.value, data.dst});
  } else {
    made.flops = 2 * data.flops();
  }
  return made;
}

}  // namespace

row make_attention_row(const bench_case& spec, stopwatch& clock) {
  return make_forward_row({spec, clock.stream(), false, spec.shape[2]}, clock);
}

row make_attention_causal_row(const bench_case& spec, stopwatch& clock) {
  return make_forward_row({spec, clock.stream(), true, spec.shape[2]}, clock);
}

row make_attention_decode_row(const bench_case& spec, stopwatch& clock) {
  return make_forward_row({spec, clock.stream(), false, 1}, clock);
}

row make_attention_window_row(const bench_case& spec, stopwatch& clock) {
  return make_forward_row({spec, clock.stream(), true, spec.shape[2], spec.number("w", 1024)}, clock);
}

/// The row checks the queries' gradient.
row make_attention_backward_row(const bench_case& spec, stopwatch& clock) {
  const stream_ref stream = clock.stream();
  const dense_attention data(spec, stream, spec.name.starts_with("attention_causal"), spec.shape[2]);
  const tensor_layout &heads = data.of_queries, of_sums(data_type::f32, {spec.shape[0], spec.shape[1], spec.shape[2]});
  const auto like_heads = [&](int seed) { return random_array(stream, spec.type, heads.element_count(), seed); };
  const random_array sums(stream, data_type::f32, of_sums.element_count(), 5),
      diff_dst = like_heads(6), diff_query = like_heads(7), diff_key = like_heads(8), diff_value = like_heads(9);
  dnn::attention(stream, data.attributes(),
                 {.query = {data.query.data(), heads},
                  .key = {data.key.data(), heads},
                  .value = {data.value.data(), heads},
                  .dst = {data.dst.data(), heads},
                  .log_sum_exp = {{sums.data(), of_sums}}});

  std::vector<sample> expected;
  const host_array keys = data.key.to_host(), values = data.value.to_host(), diffs = diff_dst.to_host();
  for (exact_row& each : data.sample_rows(keys)) {
    each.differentiate(diffs, values);
    each.add_weighted_sum(expected, keys);
  }
  const dnn::attention_backward_plan plan(data.attributes(),
                                          {heads, heads, heads, heads, of_sums, heads, heads, heads, heads},
                                          {.allow_atomics = spec.variant == "atomics"});
  const work ours = run_of(stream, plan,
                           dnn::attention_backward_op::pointers{data.query.data(), data.key.data(), data.value.data(),
                                                                data.dst.data(), sums.data(), diff_dst.data(),
                                                                diff_query.data(), diff_key.data(), diff_value.data()});
  const peer_list peers = attention_backward_peers(
      stream, data.call, {sums.data(), diff_dst.data(), diff_query.data(), diff_key.data(), diff_value.data()});
  row made = make_kernel_row({ours,
                              peers,
                              diff_query,
                              expected,
                              spec.shape[2],
                              {data.query, data.key, data.value, data.dst, sums, diff_dst, diff_key, diff_value}},
                             clock);
  made.flops = 5 * data.flops();
  return made;
}

/// Each sequence decodes one token, from shuffled pages of 16.
row make_attention_paged_row(const bench_case& spec, stopwatch& clock) {
  constexpr std::int64_t page_size = 16;
  const stream_ref stream = clock.stream();
  const std::int64_t sequences = spec.shape[0], heads = spec.shape[1], longest = spec.shape[2], width = spec.shape[3];
  const std::int64_t key_heads = spec.number("kv", 8), others = std::min(spec.number("short", longest), longest);
  const std::int64_t slots = detail::divide_up(longest, page_size),
                     pages = slots + (sequences - 1) * detail::divide_up(others, page_size);
  const tensor_layout of_tokens(spec.type, {sequences, heads, width}),
      of_pages(spec.type, {pages, page_size, key_heads, width});
  const dnn::paged_attention_plan plan({}, of_tokens, of_pages, of_pages, {data_type::s32, {sequences, slots}},
                                       {data_type::s32, {sequences}}, of_tokens);
  const random_array query(stream, spec.type, of_tokens.element_count(), 1),
      dst(stream, spec.type, of_tokens.element_count(), 2), key(stream, spec.type, of_pages.element_count(), 3),
      value(stream, spec.type, of_pages.element_count(), 4);

  std::vector<int> shuffled(pages), lengths(sequences, static_cast<int>(others)), table(sequences * slots, -1);
  lengths[0] = static_cast<int>(longest);
  std::iota(shuffled.begin(), shuffled.end(), 0);
  std::ranges::shuffle(shuffled, std::mt19937(pages));
  for (std::int64_t i = 0, taken = 0; i < sequences * slots; ++i) {
    if (i % slots * page_size < lengths[i / slots]) table[i] = shuffled[taken++];
  }

  std::vector<sample> expected;
  const host_array queries = query.to_host(), keys = key.to_host(), values = value.to_host();
  for (const std::int64_t index : sample_indices(sequences * heads, sampled_rows)) {
    exact_row each{index * width, width};
    for (std::int64_t sequence = index / heads, j = 0; j < lengths[sequence]; ++j) {
      const std::int64_t slot = table[sequence * slots + j / page_size] * page_size + j % page_size;
      each.keys.push_back((slot * key_heads + index % heads / (heads / key_heads)) * width);
    }
    each.weigh(queries, keys);
    each.add_weighted_sum(expected, values);
  }
  const auto on_device = std::make_shared<std::array<buffer<int>, 2>>(std::array{buffer(table), buffer(lengths)});
  const work run =
      run_of(stream, plan,
             dnn::paged_attention_op::pointers{query.data(), key.data(), value.data(), (*on_device)[0].data(),
                                               (*on_device)[1].data(), dst.data()});
  row made =
      make_kernel_row({[run, on_device] { run(); }, copy_only, dst, expected, longest, {query, key, value}}, clock);
  made.bytes = bytes_of({query, key, value, dst});
  return made;
}

}  // namespace gantry::bench
