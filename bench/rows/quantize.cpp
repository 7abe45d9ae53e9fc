#include <gantry/dnn.hpp>

#include "bench/cases.hpp"
#include "bench/kernel_row.hpp"
#include "kernels/arch/common/arithmetic.hpp"
#include "kernels/core/codes.hpp"

namespace gantry::bench {

/// From bf16.
row make_quantize_row(const bench_case& spec, stopwatch& clock) {
  constexpr std::int64_t block = 32;
  constexpr float given_scale = 0.03f;
  const stream_ref stream = clock.stream();
  const bool is_mx = spec.variant == "mx";
  const std::int64_t n = spec.shape[0], blocks = is_mx ? detail::divide_up(n, block) : 1;
  const tensor_layout of_src(data_type::bf16, {n}), of_dst(spec.type, {n});
  const random_array src(stream, data_type::bf16, n, 1), dst(stream, spec.type, n, 2),
      scales(stream, data_type::e8m0, blocks, 3);

  const auto rounded = [&](double value) { return detail::value_of(spec.type, detail::code_of(spec.type, value)); };
  const host_array inputs = src.to_host();
  std::vector<sample> expected;
  for (const std::int64_t i : sample_indices(n, 4096)) {
    double largest = 0;
    for (std::int64_t j = i - i % block; j < std::min(i - i % block + block, n); ++j)
      largest = std::max(largest, std::abs(inputs[j]));
    const double scale = is_mx ? std::ldexp(1, std::ilogb(largest) - std::ilogb(rounded(1e30))) : given_scale;
    expected.push_back({i, rounded(static_cast<float>(inputs[i] / scale)), 0});
  }

  work ours;
  if (is_mx) {
    const dnn::quantize_to_fit_plan plan({dnn::quantization_type::per_block, 0, block}, of_src, of_dst,
                                         {data_type::e8m0, {blocks}});
    ours = [=] { plan.run(stream, src.data(), dst.data(), scales.data()); };
  } else {
    ours = [=, plan = dnn::quantize_plan({.scales = {given_scale}}, of_src, of_dst)] {
      plan.run(stream, src.data(), dst.data());
    };
  }
  row made = make_kernel_row({ours, copy_only, dst, expected, 0}, clock);
  made.bytes = bytes_of({src, dst, scales});
  return made;
}

}  // namespace gantry::bench
