// What the rows of the suite's operations share: check the result, find the peer at its best, and time both cold.
#pragma once

#include <cmath>
#include <optional>

#include "bench/peers/peers.hpp"
#include "bench/random_array.hpp"
#include "bench/row.hpp"

namespace gantry::bench {

/// One output, worked out in f64.
struct sample {
  std::int64_t index;
  double value;
  double scale;  ///< What its error is relative to. A sum that cancels is no more exact than its terms are large.
};

template <class Product>
sample sum_of_products(std::int64_t index, std::int64_t terms, const Product& product_at) {
  long double sum = 0;
  double squares = 0;
  for (std::int64_t i = 0; i < terms; ++i) {
    const double product = product_at(i);
    sum += product;
    squares += product * product;
  }
  return {index, static_cast<double>(sum), std::sqrt(squares)};
}

struct operation {
  work ours;
  peer_list peers;
  random_array output;
  std::vector<sample> expected;
  std::int64_t terms;  ///< In each output's sum. With none, or with integer outputs, the result must be exact.
  std::vector<random_array> held;  ///< Those that are used through bare pointers.

  /// For an output that is also an input: what it holds before each run. Any other is poisoned.
  std::optional<random_array> first_output;
  std::int64_t unwritten = 0;  ///< Outputs that must keep their poison.
};

inline const peer_list copy_only{{}, "a copy is the measure"};

/// With a workspace of its own, as an application would run it.
template <class Plan, class... Arguments>
work run_of(stream_ref stream, const Plan& plan, const Arguments&... arguments) {
  const auto workspace = std::make_shared<buffer<std::byte>>(plan.workspace_bytes());
  return [=] { plan.run({stream, *workspace}, arguments...); };
}

/// Runs it once, captures it, and replays that. What it holds stays alive.
work as_graph(stream_ref stream, const work& enqueue);

/// Of its peers, of which there must be one.
peer fastest(const operation& task, stopwatch& clock);

/// Throws where our result is wrong.
row make_kernel_row(const operation& task, stopwatch& clock);

/// Up to `count` indices below `size`: the first, the last, and seeded random ones.
std::vector<std::int64_t> sample_indices(std::int64_t size, std::int64_t count);

}  // namespace gantry::bench
