// The rows that gantry-bench runs by default.
#include "bench/cases.hpp"
#include "launch/core/message.hpp"

namespace gantry::bench {

std::vector<std::string> headline_cases(bool is_emulated) {
  struct headline {
    std::string kind, on_a_gpu, on_a_cpu;
  };
  const headline all[] = {
      {"gemm/bf16", "4096x4096x4096", "128x128x128"},
      {"gemm/bf16", "8192x8192x8192", "256x256x256"},
      {"softmax/bf16", "32768x4096", "64x4096"},
      {"softmax/bf16", "2048x131072", "4x65536"},
      {"rms_norm/bf16", "32768x4096", "64x4096"},
      {"rms_norm/bf16", "2048x131072", "4x65536"},
      {"dot/f32", "268435456", "1048576"},
      {"gemv/f32", "16384x16384", "512x512"},
      {"gemm/bf16", "1024x1024x1024", "64x64x64"},
      {"gemm/bf16", "16x8192x8192", "16x256x512"},
      {"gemm/bf16", "4097x4095x4099", "65x63x67"},
      {"gemm/f8_e4m3", "8192x8192x8192", "64x64x128"},
      {"gemm/s8", "8192x8192x8192", "64x64x128"},
      {"gemm/bf16", "512x512x8192", ""},
      {"matmul/s4", "1x8192x8192", ""},
      {"matmul/s4", "128x8192x8192", ""},
      {"matmul/s4", "512x8192x8192", ""},
      {"matmul/s4", "16x8192x8192", "16x256x512"},
      {"matmul/f4_e2m1", "16x8192x8192", "16x256x512"},
      {"quantize/f8_e4m3", "268435456", "262144"},
      {"quantize/f4_e2m1", "268435456/mx", ""},
      {"gemm/f64", "1024x1024x1024", ""},
      {"gemm_batched/f64", "4096x32x32x32", ""},
      {"gemm/f32", "4096x4096x4096", "64x64x64"},
      {"gemm/f64", "4096x4096x4096", "64x64x64"},
      {"gemm_batched/f16", "4096x64x64x64", "4x32x32x32"},
      {"syrk/f64", "4096x4096", "96x32"},
      {"trsm/f32", "4096x4096", "160x16"},
      {"trsv/f32", "8192", "320"},
      {"getrf_batched/f32", "16384x32", "8x32"},
      {"getrf_batched/f64", "1024x128", "2x48"},
      {"getrf/f64", "8192", "96"},
      {"symv/f64", "16384", "256"},
      {"axpy/f32", "268435456", "65536"},
      {"nrm2/f32", "268435456", "262144"},
      {"iamax/f32", "268435456", "262144"},
      {"conv/bf16", "64x256x56x56/k3", "1x32x10x10/k3"},
      {"conv_backward_data/bf16", "64x256x56x56/k3", "1x32x10x10/k3"},
      {"conv_backward_weights/bf16", "64x256x56x56/k3", "1x16x10x10/k3"},
      {"conv_backward_data/bf16", "64x128x56x56/k3s2", ""},
      {"conv_backward_weights/bf16", "64x3x224x224/k7s2o64", ""},
      {"conv_depthwise/bf16", "64x256x56x56/k3", "1x32x14x14/k3"},
      {"attention/bf16", "4x16x8192x128", "1x1x64x64"},
      {"attention_causal/bf16", "4x16x8192x128", "1x1x64x64"},
      {"attention_decode/bf16", "16x32x8192x128", "1x8x256x64/kv2"},
      {"attention_decode/bf16", "1x32x131072x128", ""},
      {"attention_decode/bf16", "1x32x32768x128", ""},
      {"attention_decode/bf16", "1x32x131072x128/kv1", "1x8x1024x64/kv1"},
      {"attention_backward/bf16", "4x16x8192x128", "1x1x32x16"},
      {"attention_backward/bf16", "4x16x8192x128/repeatable", ""},
      {"attention_causal_backward/bf16", "4x16x8192x128", ""},
      {"attention_causal_backward/bf16", "16x12x1024x64", ""},
      {"attention_window/bf16", "4x16x8192x128/w1024", "1x1x64x64/w16"},
      {"attention_paged/bf16", "16x32x8192x128", ""},
      {"attention_paged/bf16", "skewed", "3x4x256x64/kv2short20"},
      {"gemm/f8_e4m3", "4096x7168x16384/blocks", "16x128x256/blocks"},
      {"rms_norm_backward/bf16", "32768x4096", "16x1024"},
      {"cross_entropy/bf16", "8192x128256", "4x5000"},
      {"adamw/f32", "268435456", "30000"},
      {"gemm/bf16", "64x512x32768", ""},
      {"gemm/f64", "16x16x1000000", "16x16x16384"},
      {"gemv/f32", "3x1000000", "3x65536"},
      {"softmax/bf16", "8x1048576", ""},
      {"layer_norm/bf16", "32768x4096", "16x4096"},
      {"layer_norm/bf16", "2048x131072", "2x65536"},
      {"batch_norm_training/bf16", "64x256x56x56", "2x32x14x14"},
      {"max_pool/bf16", "64x256x112x112/k3s2", "1x32x28x28/k3s2"},
      {"interpolate/bf16", "64x256x56x56/x2", "1x32x14x14/x2"},
      {"reduce_sum/f32", "16384x16384/axis0", "256x256/axis0"},
      {"transpose/bf16", "16384x16384", "256x256"},
      {"fused/matmul_bias_gelu/bf16", "4096x4096x4096", "64x64x64"},
      {"app/conjugate_gradient/f64", "2048", "16"},
      {"app/decode/bf16", "8b", "tiny"},
      {"app/decode/bf16", "1b", ""},
      {"app/decode/bf16", "1b_paged", ""},
      {"app/decode/s4", "8b", "tiny"},
  };
  std::vector<std::string> names{"launch/prepared", "launch/checked", "launch/one_line"};
  for (const std::string& name : attribute_names()) names.push_back("attribute/" + name);
  for (const auto& [kind, on_a_gpu, on_a_cpu] : all) {
    if (const std::string& size = is_emulated ? on_a_cpu : on_a_gpu; !size.empty())
      names.push_back(detail::concatenate(kind, '/', size));
  }
  return names;
}

}  // namespace gantry::bench
