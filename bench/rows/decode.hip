#include "bench/cases.hpp"
#include "samples/decode_reference.hpp"

namespace gantry::bench {

row make_decode_row(const bench_case& spec, stopwatch& clock) {
  decoder::sizes size = spec.variant.starts_with("8b")   ? decoder::llama_8b
                        : spec.variant.starts_with("1b") ? decoder::llama_1b
                                                         : decoder::tiny;
  size.is_paged = spec.variant.ends_with("_paged");
  const auto model = std::make_shared<decoder::model>(size, spec.type == data_type::s4);
  const trial decode_token = [model, &clock] {
    model->start(1);
    return clock.cold_seconds([&] { model->tasks.launch(clock.stream()); });
  };

  check(hipMemset(model->logits.data(), 0xFF, model->logits.size_bytes()), "poisoning the logits");
  decode_token();
  const double error = decoder::checker(*model).check(1);
  return {.ours = decode_token,
          .bytes = static_cast<double>(model->bytes_per_token()),
          .counters = {{"error", error}},
          .label = "cold L2; one token through the whole model; no peer: a copy is the measure"};
}

}  // namespace gantry::bench
