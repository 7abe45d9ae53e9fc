#include <gantry/core/cast.hpp>

#include "bench/cases.hpp"
#include "bench/kernel_row.hpp"
#include "samples/decode_layer_reference.hpp"

namespace gantry::bench {
namespace {

/// Each step at its fastest. Rotation and the gate, which the vendor's libraries lack, stay ours. The peer attends over
/// a dense copy of the cache, which it does not have to append to.
peer_list peer_layer(const decoder::layer& ours, stopwatch& clock) {
  const stream_ref stream = clock.stream();
  const decoder::sizes& size = ours.size;
  const tensor_layout dense(data_type::bf16, ours.of_keys.shape());
  const random_array keys(stream, data_type::bf16, dense.element_count(), 1),
      values(stream, data_type::bf16, dense.element_count(), 2);
  cast(stream, {}, {ours.cache.data() + size.keys_width(), ours.of_keys}, {keys.data(), dense});
  cast(stream, {}, {ours.cache.data(), ours.of_keys}, {values.data(), dense});

  const auto norm = [&](const bf16* x) {
    return rms_norm_peers(stream, {data_type::bf16, 1, size.model}, 1e-5f, x, ours.gamma.data(), ours.normal.data());
  };
  const auto project = [&](const decoder::projection& by, const bf16* x, bf16* y, const bf16* residual = nullptr) {
    gemm_shape shape{{data_type::bf16, blas::op::transpose, blas::op::none, by.outputs, 1, by.inputs, by.inputs,
                      by.inputs, by.outputs}};
    shape.addend = residual;
    return gemm_peers(stream, shape, by.weights.data(), x, y);
  };
  const attention_call attend{
      data_type::bf16, 1,           size.heads,    size.key_heads,      1, size.cached + 1, size.width(), false,
      ours.queries(),  keys.data(), values.data(), ours.attended.data()};
  const std::vector<peer_list> choices{
      norm(ours.x.data()),
      project(ours.to_heads, ours.normal.data(), ours.new_row()),
      {{{"ours", [&ours, stream] { ours.rotate(stream); }}}},
      attention_peers(stream, attend),
      project(ours.from_heads, ours.attended.data(), ours.middle.data(), ours.x.data()),
      norm(ours.middle.data()),
      project(ours.widen, ours.normal.data(), ours.halves.data()),
      {{{"ours", [&ours, stream] { ours.apply_gate(stream); }}}},
      project(ours.narrow, ours.halves.data(), ours.y.data(), ours.middle.data())};
  std::vector<work> steps;
  for (const peer_list& each : choices) {
    if (each.candidates.empty()) return each;
    steps.push_back(fastest({.peers = each, .output = keys}, clock).run);
  }
  return {{{"the same on the vendor's libraries, in a graph", as_graph(stream, [steps, keys, values] {
              for (const work& step : steps) step();
            })}}};
}

}  // namespace

/// The model's width sets its other sizes, in the proportions of Llama 3's.
row make_decode_layer_row(const bench_case& spec, stopwatch& clock) {
  const stream_ref stream = clock.stream();
  const std::int64_t model = spec.shape[0];
  if (model % 512 != 0 || model > 1 << 15)
    throw error(errc::unsupported, "the width must be a multiple of 512, up to 32768");
  const auto layer = std::make_shared<const decoder::layer>(
      decoder::sizes{model, model * 7 / 2, model / 128, model / 512, model}, false);
  const decoder::numbers expected = decoder::expected_of(*layer);
  const auto checked_trial = [&](const work& enqueue, double& found) {
    check(hipMemset(layer->y.data(), 0xFF, layer->y.size_bytes()), "poisoning y");
    enqueue();
    found = decoder::error_of(*layer, expected);
    if (found < decoder::allowed_error) return clock.cold([layer, enqueue] { enqueue(); });
    throw std::runtime_error("wrong result: the error is " + std::to_string(found));
  };

  row made{.label = capabilities().is_emulated ? "" : "cold L2; "};
  made.ours = checked_trial(as_graph(stream, [=] { layer->enqueue(stream); }), made.counters["error"]);
  for (const auto* read : {&layer->to_heads.weights, &layer->from_heads.weights, &layer->widen.weights,
                           &layer->narrow.weights, &layer->cache})
    made.bytes += static_cast<double>(read->size_bytes());

  const peer_list theirs = peer_layer(*layer, clock);
  made.label += theirs.candidates.empty() ? "no peer: " + theirs.why_none : "peer: " + theirs.candidates[0].name;
  if (theirs.candidates.empty()) return made;
  made.rivals.push_back({"vs_peer", checked_trial(theirs.candidates[0].run, made.counters["peer_error"])});
  if (made.counters["error"] > 2 * made.counters["peer_error"])
    throw std::runtime_error("wrong result: the error is over twice the peer's");
  return made;
}

}  // namespace gantry::bench
