// Row names: family/type/shape/variant, such as gemm/f16/3000x5000x7168/nt.
#pragma once

#include <gantry/formats.hpp>

#include <cstdint>
#include <stdexcept>
#include <string>
#include <vector>

#include "bench/row.hpp"

namespace gantry::bench {

struct bench_case {
  std::string name;
  data_type type = data_type::undef;
  std::vector<std::int64_t> shape;
  std::string variant;
  std::map<std::string, std::int64_t> tagged;  ///< The numbers of a variant such as k3s2, by their letters.
  row (*make)(const bench_case&, stopwatch&) = nullptr;
  int fixed_rounds = 0;  ///< For a row whose rounds take far longer than what it reports, and would run for minutes.

  [[nodiscard]] std::int64_t number(const std::string& tag, std::int64_t otherwise) const {
    return tagged.contains(tag) ? tagged.at(tag) : otherwise;
  }
};

/// Throws std::invalid_argument, which says what is wrong.
bench_case parse_case(const std::string& name);

/// Small ones, where a CPU plays the device.
std::vector<std::string> headline_cases(bool is_emulated);

/// What exists, a family a line.
std::string describe_families();

std::vector<std::string> attribute_names();

row make_attribute_row(const bench_case& spec, stopwatch& clock);
row make_launch_row(const bench_case& spec, stopwatch& clock);
row make_gemm_row(const bench_case& spec, stopwatch& clock);
row make_matmul_row(const bench_case& spec, stopwatch& clock);
row make_fused_row(const bench_case& spec, stopwatch& clock);
row make_conjugate_gradient_row(const bench_case& spec, stopwatch& clock);
row make_decode_row(const bench_case& spec, stopwatch& clock);
row make_quantize_row(const bench_case& spec, stopwatch& clock);
row make_gemv_row(const bench_case& spec, stopwatch& clock);
row make_syrk_row(const bench_case& spec, stopwatch& clock);
row make_trsm_row(const bench_case& spec, stopwatch& clock);
row make_getrf_row(const bench_case& spec, stopwatch& clock);
row make_trsv_row(const bench_case& spec, stopwatch& clock);
row make_symv_row(const bench_case& spec, stopwatch& clock);
row make_axpy_row(const bench_case& spec, stopwatch& clock);
row make_nrm2_row(const bench_case& spec, stopwatch& clock);
row make_iamax_row(const bench_case& spec, stopwatch& clock);
row make_dot_row(const bench_case& spec, stopwatch& clock);
row make_softmax_row(const bench_case& spec, stopwatch& clock);
row make_rms_norm_row(const bench_case& spec, stopwatch& clock);
row make_layer_norm_row(const bench_case& spec, stopwatch& clock);
row make_batch_norm_row(const bench_case& spec, stopwatch& clock);
row make_conv_row(const bench_case& spec, stopwatch& clock);
row make_conv_backward_data_row(const bench_case& spec, stopwatch& clock);
row make_conv_backward_weights_row(const bench_case& spec, stopwatch& clock);
row make_conv_depthwise_row(const bench_case& spec, stopwatch& clock);
row make_attention_row(const bench_case& spec, stopwatch& clock);
row make_attention_causal_row(const bench_case& spec, stopwatch& clock);
row make_attention_decode_row(const bench_case& spec, stopwatch& clock);
row make_attention_window_row(const bench_case& spec, stopwatch& clock);
row make_attention_backward_row(const bench_case& spec, stopwatch& clock);
row make_attention_paged_row(const bench_case& spec, stopwatch& clock);
row make_block_scaled_row(const bench_case& spec, stopwatch& clock);
row make_rms_norm_backward_row(const bench_case& spec, stopwatch& clock);
row make_cross_entropy_row(const bench_case& spec, stopwatch& clock);
row make_adamw_row(const bench_case& spec, stopwatch& clock);
row make_max_pool_row(const bench_case& spec, stopwatch& clock);
row make_interpolate_row(const bench_case& spec, stopwatch& clock);
row make_reduce_sum_row(const bench_case& spec, stopwatch& clock);
row make_transpose_row(const bench_case& spec, stopwatch& clock);

}  // namespace gantry::bench
