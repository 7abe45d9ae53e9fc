// Eight neighbouring elements of 4 to 32 bits, moved with the widest accesses.
#pragma once

#include "kernels/convert/conversion.hpp"
#include "kernels/core/primitives/instructions.hpp"

namespace gantry::detail {

/// As they lie in memory. Loading is apart from unpacking, so that several loads can be in flight.
class dense_run {
 public:
  __device__ __forceinline__ void load(const conversion::operand& from, std::int64_t run) {
    const auto* words = static_cast<const std::uint32_t*>(from.data) + run * (from.type.bits / 4);
    if (from.type.bits >= 16) {
      low_ = load_pack(words);
      if (from.type.bits == 32) high_ = load_pack(words + 4);
    } else {
      low_.words[0] = words[0];
      if (from.type.bits == 8) low_.words[1] = words[1];
    }
  }

  [[nodiscard]] __device__ __forceinline__ code_run<run_length> codes(element_type type) const {
    if (type.bits == 16) return split<16>();
    if (type.bits == 32) return split<32>();
    return type.bits == 8 ? split<8>() : split<4>();
  }

  __device__ __forceinline__ static void store(const conversion::operand& to, std::int64_t run,
                                               const code_run<run_length>& codes) {
    auto* words = static_cast<std::uint32_t*>(to.data) + run * (to.type.bits / 4);
    if (to.type.bits == 8) {
      store_word_pair(words, word<8>(codes, 0), word<8>(codes, 1));
    } else if (to.type.bits == 16) {
      store_pack(words, {{word<16>(codes, 0), word<16>(codes, 1), word<16>(codes, 2), word<16>(codes, 3)}});
    } else if (to.type.bits == 32) {
      store_pack(words, {{codes[0], codes[1], codes[2], codes[3]}});
      store_pack(words + 4, {{codes[4], codes[5], codes[6], codes[7]}});
    } else {
      words[0] = word<4>(codes, 0);
    }
  }

 private:
  template <int Bits>
  [[nodiscard]] __device__ __forceinline__ code_run<run_length> split() const {
    return run_of<std::uint32_t, run_length>([&](int i) {
      const int index = i * Bits / 32;
      return (index < 4 ? low_ : high_).words[index % 4] >> i * Bits % 32 & ~0u >> (32 - Bits);
    });
  }

  template <int Bits>
  __device__ __forceinline__ static std::uint32_t word(const code_run<run_length>& codes, int index) {
    std::uint32_t joined = 0;
#pragma unroll
    for (int i = 0; i < 32 / Bits; ++i) joined += codes[index * (32 / Bits) + i] << i * Bits;
    return joined;
  }

  pack low_{}, high_{};
};

}  // namespace gantry::detail
