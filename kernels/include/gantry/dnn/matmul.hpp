// dst = activation(scale src weights + bias) / dst_scale + dst_zp, where src is M by K and weights are K by N.
// Axes before the last two are batches, and broadcast as in NumPy.
#pragma once

#include <gantry/core/context.hpp>
#include <gantry/core/plan.hpp>
#include <gantry/core/pointer.hpp>
#include <gantry/core/tensor.hpp>
#include <gantry/dnn/activation.hpp>

#include <optional>

namespace gantry::dnn {

struct matmul_attributes {
  bool transpose_a = false;  ///< Swaps src's last two axes. It is ignored at rank 1, as the next is.
  bool transpose_b = false;
  std::int64_t block_size = 0;  ///< How many 4-bit weights along K share a scale: a multiple of 32, or 0 for all.

  float scale = 1;
  activation_function activation = activation_function::none;
  float dst_scale = 1;
  std::int64_t dst_zp = 0;  ///< For an integer dst.

  bool allow_tf32 = false;         ///< Lets f32 inputs lose all but 10 bits of their mantissas.
  bool fast_accumulation = false;  ///< Lets sums of 8-bit floats stay in Hopper's accumulators, which keep fewer bits.
};

/// An input with scales or zero points stands for (value - zp) scale. Each holds one value; or, at rank 1, one for each
/// of M or of N; or has the input's axes, with 1 or the count of blocks in place of K.
template <class Input, class Output, class Optional>
struct matmul_operands {
  Input src, weights;
  Output dst;
  Optional bias{};  ///< Broadcast to dst.
  Optional src_scales{}, src_zps{};
  Optional weight_scales{}, weight_zps{};
};

using matmul_layouts = matmul_operands<tensor_layout, tensor_layout, std::optional<tensor_layout>>;
using matmul_pointers = matmul_operands<input_pointer, output_pointer, input_pointer>;
using matmul_tensors = matmul_operands<const_tensor_view, tensor_view, std::optional<const_tensor_view>>;

[[nodiscard]] dimensions matmul_shape(const matmul_attributes& attributes, const dimensions& src,
                                      const dimensions& weights);

/// The same weights, laid out as the kernels read them fastest: along K, in lines that start on 16 bytes. To prepack
/// weights, `cast` them to this once. Their scales and zero points stay as they are.
[[nodiscard]] tensor_layout prepacked_layout(const matmul_attributes& attributes, const tensor_layout& weights);

class matmul_plan : public plan {
 public:
  matmul_plan(const matmul_attributes& attributes, const matmul_layouts& layouts);

  /// bias may be dst itself, which adds a residual in place.
  void run(const context& on, const matmul_pointers& pointers) const;
};

/// Plans for the stream's device, and runs.
void matmul(const context& on, const matmul_attributes& attributes, const matmul_tensors& tensors);

}  // namespace gantry::dnn
