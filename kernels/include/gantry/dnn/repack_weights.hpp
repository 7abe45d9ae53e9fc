/// \file
/// Reads 4-bit weights as AWQ and GPTQ checkpoints store them. MXFP4 and NVFP4 weights need no repack: they are
/// f4_e2m1 tensors as they lie.
#pragma once

#include <gantry/core/plan.hpp>

namespace gantry::dnn {

/// Each packs eight codes in an s32. AWQ's qweight is [K, N / 8], with the columns in the order 0 2 4 6 1 3 5 7, and
/// GPTQ's is [K / 8, N]. GPTQ's first format stores each zero point less one, and its second stores it as it is.
enum class checkpoint_format { awq, gptq, gptq_v2 };

struct repack_weights_attributes {
  checkpoint_format format = checkpoint_format::awq;
};

template <class As>
struct repack_weights_operands {
  typename As::input qweight;
  typename As::input qzeros;       ///< It is [blocks, N / 8].
  typename As::output weights;     ///< They are u4 and [N, K], with dense rows that start on 4 bytes.
  typename As::output weight_zps;  ///< They are u8 and [N, blocks].
  static constexpr std::array names{"qweight", "qzeros", "weights", "weight_zps"};
};

/// Returns the shape of the weights, which is [N, K].
[[nodiscard]] dimensions repack_weights_shape(const repack_weights_attributes& attributes, const dimensions& qweight);

/// Writes the weights and the zero points that `matmul` takes with `transpose_b`. The checkpoint's scales serve as
/// they are, through a transposed view.
struct repack_weights_op : tensor_operation<repack_weights_attributes, repack_weights_operands> {
  static constexpr const char* name = "repack_weights";
};
using repack_weights_plan = plan<repack_weights_op>;
inline constexpr one_line_call<repack_weights_op> repack_weights;

}  // namespace gantry::dnn
