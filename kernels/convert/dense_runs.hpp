// Runs of eight neighbouring elements of 4 to 32 bits, moved with the widest accesses.
#pragma once

#include "kernels/arch/common/instructions.hpp"
#include "kernels/convert/conversion.hpp"

namespace gantry::detail {

/// The runs that a thread takes at once: enough for their loads to overlap, and to share each choice of type.
class dense_runs {
 public:
  static constexpr int count = 4, elements = count * run_size;

  /// Takes the runs `first`, `first + stride` and so on, as far as they are below `end`.
  __device__ dense_runs(std::int64_t first, int stride, std::int64_t end)
      : first_(first),
        stride_(stride),
        reach_(static_cast<int>(max(min(end - first, std::int64_t{count * stride}), std::int64_t{0}))) {}

  [[nodiscard]] __device__ bool exists(int i) const { return i * stride_ < reach_; }
  [[nodiscard]] __device__ int size() const { return (reach_ + stride_ - 1) / stride_; }
  [[nodiscard]] __device__ std::int64_t operator[](int i) const { return first_ + i * stride_; }

  /// A run that does not exist is zeros.
  [[nodiscard]] __device__ __forceinline__ code_run<elements> load(const conversion::operand& from) const {
    if (from.type.has_bits(16)) return load<16>(from.data);
    if (from.type.has_bits(32)) return load<32>(from.data);
    return from.type.has_bits(8) ? load<8>(from.data) : load<4>(from.data);
  }

  __device__ __forceinline__ void store(const conversion::operand& to, const code_run<elements>& codes) const {
    if (to.type.has_bits(8)) return store<8>(to.data, codes);
    if (to.type.has_bits(16)) return store<16>(to.data, codes);
    to.type.has_bits(32) ? store<32>(to.data, codes) : store<4>(to.data, codes);
  }

 private:
  template <int Bits>
  [[nodiscard]] __device__ __forceinline__ code_run<elements> load(const void* data) const {
    const auto* first = static_cast<const std::uint32_t*>(data) + first_ * (Bits / 4);
    pack loaded[count][2] = {};
#pragma unroll
    for (int i = 0; i < count; ++i) {
      const std::uint32_t* words = first + i * stride_ * (Bits / 4);
      if (!exists(i)) continue;
      loaded[i][0] = Bits >= 16 ? load_pack(words) : pack{{words[0], Bits == 8 ? words[1] : 0}};
      if constexpr (Bits == 32) loaded[i][1] = load_pack(words + 4);
    }
    return run_of<std::uint32_t, elements>([&](int i) {
      const int bit = i % run_size * Bits;
      return loaded[i / run_size][bit / 128].words[bit / 32 % 4] >> bit % 32 & ~0u >> (32 - Bits);
    });
  }

  template <int Bits>
  __device__ __forceinline__ void store(void* data, const code_run<elements>& codes) const {
    auto* first = static_cast<std::uint32_t*>(data) + first_ * (Bits / 4);
#pragma unroll
    for (int i = 0; i < count; ++i) {
      pack joined[2] = {};
#pragma unroll
      for (int bit = 0; bit < run_size * Bits; bit += Bits) {
        joined[bit / 128].words[bit / 32 % 4] += codes[i * run_size + bit / Bits] << bit % 32;
      }
      std::uint32_t* words = first + i * stride_ * (Bits / 4);
      if (!exists(i)) continue;
      if constexpr (Bits == 4) words[0] = joined[0].words[0];
      if constexpr (Bits == 8) store_word_pair(words, joined[0].words[0], joined[0].words[1]);
      if constexpr (Bits >= 16) store_pack(words, joined[0]);
      if constexpr (Bits == 32) store_pack(words + 4, joined[1]);
    }
  }

  std::int64_t first_;
  int stride_, reach_;
};

inline constexpr int dense_block_runs = dense_runs::count * conversion_threads;

/// `change(i, run)` rewrites the values of run i.
template <class Change>
__device__ __forceinline__ void for_each_run(std::array<float, dense_runs::elements>& values, Change change) {
#pragma unroll
  for (int i = 0; i < dense_runs::count; ++i) {
    const auto changed = change(i, run_of<float, run_size>([&](int j) { return values[i * run_size + j]; }));
#pragma unroll
    for (int j = 0; j < run_size; ++j) values[i * run_size + j] = changed[j];
  }
}

/// An e2m1's code grows by 2, by 1 and then by a half for each unit of its magnitude, so it is the least of three
/// lines. Adding 2^23 rounds each of those to an integer, in the float's low bits.
__device__ __forceinline__ std::uint32_t e2m1_code(float value) {
  constexpr float base = 0x1p23f;
  const float size = fabsf(value);
  const float below_largest = fminf(fmaxf(fmaf(size, -0.25f, 1.5f), 0), 1);  // AMD's __saturatef would keep a NaN.
  const float code = fminf(fminf(fmaf(size, 2, base), size + (base + 2)), fmaf(below_largest, -2, base + 7));
  return __float_as_uint(code) - std::bit_cast<std::uint32_t>(base) + (__float_as_uint(value) >> 31) * 8;
}

/// Rounds values to dst's type. The 4-bit float that MX models use has a faster case of its own.
template <std::size_t N>
__device__ __forceinline__ code_run<N> narrowed(const conversion& problem, const std::array<float, N>& values) {
  if (problem.dst.type == data_type::f4_e2m1)
    return run_of<std::uint32_t, N>([&](int i) { return e2m1_code(values[i]); });
  return narrow(problem.dst.type, values, problem.rounding);
}

}  // namespace gantry::detail
