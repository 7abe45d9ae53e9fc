// A run is eight neighbours along one axis of a tensor. This is how a kernel moves runs of any type, stride and
// alignment: in whole packs where a run allows that, and else element by element.
#pragma once

#include "kernels/core/access.hpp"
#include "kernels/core/codes.hpp"
#include "kernels/core/run_walk.hpp"

namespace gantry::detail {

using run_values = std::array<float, run_size>;

/// A run as it was loaded. Nothing waits for it until `values_of` is called, so several can be under way at once.
///
/// Each word has one element, unless those have 16 bits. Pair i is then word i, with word i + 4 in its high half.
using loaded_run = std::array<std::uint32_t, run_size>;

/// The unsigned integer that holds the bits of a working type.
template <class T>
using code_of_type = std::conditional_t<sizeof(T) == 2, std::uint16_t, std::uint32_t>;

constexpr bool is_present(unsigned present, int i) { return (present >> i & 1) != 0; }

__device__ __forceinline__ pack pairs_of(const loaded_run& run) {
  return {{run[0] | run[4] << 16, run[1] | run[5] << 16, run[2] | run[6] << 16, run[3] | run[7] << 16}};
}

/// With `TakesBytes`, the type may be an 8-bit integer. Otherwise it is a working type.
template <bool TakesBytes = false>
__device__ __forceinline__ run_values values_of(element_type type, const loaded_run& run) {
  if (type.has_bits(32)) return std::bit_cast<run_values>(run);
  if (TakesBytes && type.has_bits(8))
    return type == data_type::s8 ? widen(data_type::s8, run) : widen(data_type::u8, run);
  return type == data_type::bf16 ? vectorized_access<bf16>::widen(pairs_of(run))
                                 : vectorized_access<f16>::widen(pairs_of(run));
}

/// Does that in half the instructions for a run that was gathered, whose words have one element each.
template <bool TakesBytes = false>
__device__ __forceinline__ run_values values_of_gathered(element_type type, const loaded_run& run) {
  if (!type.has_bits(16)) return TakesBytes ? values_of<true>(type, run) : std::bit_cast<run_values>(run);
  return widen_working(type, run_of<std::uint32_t, run_size>([&](int e) { return run[e / 2 + e % 2 * 4]; }));
}

template <bool TakesBytes = false>
__device__ __forceinline__ loaded_run rounded_run(element_type type, const run_values& values) {
  if (type.has_bits(32)) return std::bit_cast<loaded_run>(values);
  if (TakesBytes && type.has_bits(8))
    return run_of<std::uint32_t, run_size>([&](int i) { return small_integer_code(type, values[i]); });
  const pack pairs =
      type == data_type::bf16 ? vectorized_access<bf16>::narrow(values) : vectorized_access<f16>::narrow(values);
  return {pairs.words[0], pairs.words[1], pairs.words[2], pairs.words[3]};
}

/// Puts `absent` in the place of each element that does not exist.
__device__ __forceinline__ run_values padded(const run_values& values, unsigned present, float absent) {
  if (present == whole_run) return values;
  return run_of<float, run_size>([&](int i) { return is_present(present, i) ? values[i] : absent; });
}

/// Element i lies `offset + i stride` elements from the base. Only those whose bits are set in `present` are touched,
/// and the others load as 0.
template <bool TakesBytes = false>
class run_place {
 public:
  __device__ run_place(const void* base, element_type type, std::int64_t offset, std::int64_t stride, unsigned present)
      : first_(static_cast<std::byte*>(const_cast<void*>(base)) + offset * (static_cast<unsigned>(type.bits) / 8)),
        type_(type),
        stride_(stride),
        present_(present) {}

  /// Returns the place that many elements further on, with only those of its elements that are also in `present`.
  [[nodiscard]] __device__ __forceinline__ run_place moved(std::int64_t offset, unsigned present) const {
    return {first_, type_, offset, stride_, present_ & present};
  }

  [[nodiscard]] __device__ __forceinline__ loaded_run load() const {
    if (is_vectorized()) {
      const pack low = load_pack(first_), high = type_.has_bits(32) ? load_pack(first_ + sizeof(pack)) : pack{};
      return std::bit_cast<loaded_run>(std::array{low, high});
    }
    return gather();
  }

  /// Loads element by element, for a caller whose runs are seldom contiguous.
  [[nodiscard]] __device__ __forceinline__ loaded_run gather() const {
    if (present_ == 0) return {};
    if (type_.has_bits(16)) {
      const code_run<run_size> codes = load_present(first_as<std::uint16_t>(), stride_, present_);
      return run_of<std::uint32_t, run_size>([&](int word) { return codes[word % 4 * 2 + word / 4]; });
    }
    if (TakesBytes && type_.has_bits(8)) return load_present(first_as<std::uint8_t>(), stride_, present_);
    return load_present(first_as<std::uint32_t>(), stride_, present_);
  }

  [[nodiscard]] __device__ __forceinline__ run_values values() const { return values_of<TakesBytes>(type_, load()); }

  __device__ __forceinline__ void store(const loaded_run& run) const {
    if (!is_vectorized()) return scatter(run);
    if (type_.has_bits(16)) return store_pack(first_, pairs_of(run));
    store_pack(first_, {{run[0], run[1], run[2], run[3]}});
    store_pack(first_ + sizeof(pack), {{run[4], run[5], run[6], run[7]}});
  }

  __device__ __forceinline__ void store(const run_values& values) const {
    store(rounded_run<TakesBytes>(type_, values));
  }

  __device__ __forceinline__ void scatter(const loaded_run& run) const {
    if (present_ == 0) return;
    if (type_.has_bits(16)) {
      const pack pairs = pairs_of(run);
      const auto codes = run_of<std::uint32_t, run_size>([&](int i) { return pairs.words[i / 2] >> i % 2 * 16; });
      return store_present(first_as<std::uint16_t>(), stride_, present_, codes);
    }
    if (TakesBytes && type_.has_bits(8)) return store_present(first_as<std::uint8_t>(), stride_, present_, run);
    store_present(first_as<std::uint32_t>(), stride_, present_, run);
  }

  __device__ __forceinline__ void prefetch() const {
    if (is_present(present_, 0)) prefetch_to_l2(first_);
  }

 private:
  [[nodiscard]] __device__ bool is_vectorized() const {
    return stride_ == 1 && present_ == whole_run && !(TakesBytes && type_.has_bits(8)) &&
           reinterpret_cast<std::uintptr_t>(first_) % sizeof(pack) == 0;
  }

  template <class Code>
  [[nodiscard]] __device__ Code* first_as() const {
    return reinterpret_cast<Code*>(first_);
  }

  std::byte* first_;
  element_type type_;
  std::int64_t stride_;
  unsigned present_;
};

}  // namespace gantry::detail
