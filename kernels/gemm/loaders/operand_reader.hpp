// Reads one batch of an operand element by element, whatever its type, strides and alignment. Past its edges it is 0.
#pragma once

#include "kernels/arch/common/instructions.hpp"
#include "kernels/core/codes.hpp"
#include "kernels/gemm/description.hpp"

namespace gantry::detail {

class operand_reader {
 public:
  __device__ operand_reader(const gemm_description& problem, const gemm_operand& operand, const batch_shape& batches,
                            std::uint32_t batch)
      : problem_(problem),
        operand_(operand),
        quantization_(problem.quantization_of(operand)),
        batches_(batches),
        batch_(batch),
        first_(operand.values.first_of(batches, batch)) {}

  /// A dequantised value's scale is rounded to the left operand's type, and then so is the product.
  [[nodiscard]] __device__ float value(std::int64_t row, std::int64_t depth) const {
    if (!is_inside(row, depth)) return 0;
    const float stored = widen(operand_.values.type, code(row, depth))[0];
    if (!operand_.is_dequantised) return stored;

    const auto rounded = [&](float x) {
      return problem_.left.values.type == data_type::f16 ? float(f16(x)) : float(bf16(x));
    };
    const std::int64_t block = depth / quantization_.block_size;
    return rounded((stored - static_cast<float>(zero_point(row, block))) * rounded(scale(row, block)));
  }

  /// Returns a dequantised value that lies inside the edges, with neither of those roundings.
  [[nodiscard]] __device__ double exact_weight(std::int64_t row, std::int64_t depth) const {
    const std::int64_t block = depth / quantization_.block_size;
    return (double{widen(operand_.values.type, code(row, depth))[0]} - zero_point(row, block)) * scale(row, block);
  }

  [[nodiscard]] __device__ float scale(std::int64_t row, std::int64_t block) const {
    const matrix_view& view = quantization_.scales;
    const auto offset = [&](int) { return offset_in(view, row, block); };
    return view.exists() ? widen_weight_scales(view.type, load_whole_codes<1>(view.data, view.type, offset))[0] : 1;
  }

  [[nodiscard]] __device__ std::int32_t zero_point(std::int64_t row, std::int64_t block) const {
    const matrix_view& view = quantization_.zero_points;
    return view.exists() ? load_integer(view.data, view.type, offset_in(view, row, block)) : 0;
  }

  [[nodiscard]] __device__ std::int32_t integer(std::int64_t row, std::int64_t depth) const {
    return is_inside(row, depth) ? integer_of(operand_.values.type, code(row, depth)[0]) : 0;
  }

  [[nodiscard]] __device__ std::int32_t integer_less_zero_point(std::int64_t row, std::int64_t depth) const {
    return is_inside(row, depth) ? integer(row, depth) - zero_point(row, 0) : 0;
  }

  /// Returns 16 bytes of a row from `depth` on. `type` is the operand's own, or a 16-bit type that holds its values
  /// exactly.
  [[nodiscard]] __device__ __forceinline__ pack gather(element_type type, std::int64_t row, std::int64_t depth) const {
    if (type == operand_.values.type) {
      if (type.bits == 16) return gather_codes<std::uint16_t>(row, depth);
      return type.bits == 8 ? gather_codes<std::uint8_t>(row, depth) : gather_codes<std::uint32_t>(row, depth);
    }
    pack gathered{};
    if (!is_inside(row, depth)) return gathered;
#pragma unroll 1
    for (int i = 0; i < 8; ++i) {  // Shifting in from the top keeps the words in registers.
      const float x = value(row, depth + i);
      const std::uint32_t next = type == data_type::f16 ? f16(x).bits : bf16(x).bits;
#pragma unroll
      for (int w = 0; w < 4; ++w)
        gathered.words[w] = gathered.words[w] >> 16 | (w < 3 ? gathered.words[(w + 1) % 4] : next) << 16;
    }
    return gathered;
  }

  /// Returns them in the operand's own type, whose elements are as wide as `Code`.
  template <class Code>
  [[nodiscard]] __device__ __forceinline__ pack gather_codes(std::int64_t row, std::int64_t depth) const {
    constexpr int per_word = 4 / sizeof(Code), width = 4 * per_word;
    const Code* from = static_cast<const Code*>(operand_.values.data) + offset(row, depth);
    const std::int64_t stride = operand_.values.column_stride;
    const int count = is_inside(row, depth) ? static_cast<int>(min(problem_.k - depth, std::int64_t{width})) : 0;
    const auto joined = [](auto code_at) {
      pack words{};
#pragma unroll
      for (int i = 0; i < width; ++i)
        words.words[i / per_word] += std::uint32_t{code_at(i)} << i % per_word * 8 * sizeof(Code);
      return words;
    };
    if (count == width && stride == 1) {
      return reinterpret_cast<std::uintptr_t>(from) % 16 == 0 ? load_pack(from)
                                                              : joined([&](int i) { return from[i]; });
    }
    return joined([&](int i) { return i < count ? from[i * stride] : Code{}; });
  }

 private:
  [[nodiscard]] __device__ bool is_inside(std::int64_t row, std::int64_t depth) const {
    return row < operand_.rows && depth < problem_.k;
  }

  [[nodiscard]] __device__ std::int64_t offset(std::int64_t row, std::int64_t depth) const {
    return first_ + row * operand_.values.row_stride + depth * operand_.values.column_stride;
  }

  [[nodiscard]] __device__ code_run<1> code(std::int64_t row, std::int64_t depth) const {
    return load_codes<1>(operand_.values.data, operand_.values.type, [&](int) { return offset(row, depth); });
  }

  [[nodiscard]] __device__ std::int64_t offset_in(const matrix_view& view, std::int64_t row, std::int64_t block) const {
    return view.offset_of(batches_, batch_) + row * view.row_stride + block * view.column_stride;
  }

  const gemm_description& problem_;
  const gemm_operand& operand_;
  const operand_quantization& quantization_;
  const batch_shape& batches_;
  std::uint32_t batch_;
  std::int64_t first_;
};

}  // namespace gantry::detail
