// An access says how a kernel reaches memory. A kernel is written once, and its access makes it general or vectorised:
//   scalar_access            one element at a time, of a type chosen at run time, at any address;
//   vectorized_access<T>     16 aligned bytes of T at a time;
//   native_access<T, Width>  f64 and complex numbers, which are computed on as they are stored.
//
// Each step gives `width` values, which are floats except with native_access. Offsets count elements.
#pragma once

#include <array>

#include "kernels/arch/common/instructions.hpp"
#include "kernels/core/scalar_access.hpp"

namespace gantry::detail {

template <class T>
struct vectorized_access {
  static constexpr int width = sizeof(pack) / sizeof(T);
  using value_type = float;
  using raw = pack;

  __device__ explicit vectorized_access(data_type /*always T's*/) {}

  [[nodiscard]] __device__ float load_element(const void* base, std::int64_t offset) const {
    return float(static_cast<const T*>(base)[offset]);
  }

  __device__ void store_element(void* base, std::int64_t offset, float value) const {
    static_cast<T*>(base)[offset] = T(value);
  }

  [[nodiscard]] __device__ raw load(const void* base, std::int64_t offset) const {
    return load_pack(static_cast<const T*>(base) + offset);
  }

  __device__ void store(void* base, std::int64_t offset, const fragment<width>& values) const {
    store_pack(static_cast<T*>(base) + offset, narrow(values));
  }

  __device__ static fragment<width> widen(const raw& packed) {
    fragment<width> values;
#pragma unroll
    for (int i = 0; i < width; ++i) {
      if constexpr (std::is_same_v<T, float>) {
        values[i] = __uint_as_float(packed.words[i]);
      } else if constexpr (std::is_same_v<T, bf16>) {  // Each is one instruction, unlike from_bits.
        values[i] = __uint_as_float(i % 2 == 0 ? packed.words[i / 2] << 16 : packed.words[i / 2] & 0xFFFF'0000);
      } else {
        values[i] = float(T::from_bits(static_cast<std::uint16_t>(packed.words[i / 2] >> (i % 2 * 16))));
      }
    }
    return values;
  }

  __device__ static raw narrow(const fragment<width>& values) {
    raw packed;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      if constexpr (std::is_same_v<T, float>) {
        packed.words[i] = __float_as_uint(values[i]);
      } else {
        packed.words[i] = narrow_pair<T>(values[2 * i], values[2 * i + 1]);
      }
    }
    return packed;
  }

  /// Compares element by element, without widening. Without `KeepsNan`, it ignores a NaN.
  template <bool KeepsNan = false>
  __device__ static raw max(raw a, const raw& b) {
#pragma unroll
    for (int i = 0; i < 4; ++i) a.words[i] = max_of_words<T, KeepsNan>(a.words[i], b.words[i]);
    return a;
  }
};

/// scalar_access widens an element as it arrives, and so waits for each load before it issues the next. This holds the
/// codes, so that several loads can be under way.
struct code_access : scalar_access {
  struct raw {
    std::uint32_t code;
    data_type type;
  };

  [[nodiscard]] __device__ raw load(const void* base, std::int64_t offset) const {
    const bool is_wide = type == data_type::f32;
    const void* const at = static_cast<const std::byte*>(base) + offset * (is_wide ? 4 : 2);
    return {is_wide ? *static_cast<const std::uint32_t*>(at) : *static_cast<const std::uint16_t*>(at), type};
  }
  [[nodiscard]] __device__ float load_element(const void* base, std::int64_t offset) const {
    return widen(load(base, offset))[0];
  }

  __device__ static fragment<1> widen(const raw& held) {
    const float half = float(f16::from_bits(static_cast<std::uint16_t>(held.code)));
    return {held.type == data_type::f16 ? half : __uint_as_float(held.code << (held.type == data_type::f32 ? 0 : 16))};
  }
  __device__ static raw narrow(const fragment<1>& values) { return {__float_as_uint(values[0]), data_type::f32}; }
};

/// Loads as many f32s as a pack has 16-bit elements.
struct paired_float_access {
  static constexpr int width = 2 * vectorized_access<float>::width;
  using raw = fragment<width>;

  __device__ explicit paired_float_access(data_type /*always f32*/) {}

  [[nodiscard]] __device__ static raw load(const void* base, std::int64_t offset) {
    const float* const first = static_cast<const float*>(base) + offset;
    return std::bit_cast<raw>(std::array{load_pack(first), load_pack(first + width / 2)});
  }

  __device__ static raw widen(const raw& values) { return values; }
  __device__ static raw narrow(const raw& values) { return values; }
};

/// Takes 16-bit elements in half packs, for rows that are aligned only to those.
template <class T>
struct half_pack_access {
  static constexpr int width = vectorized_access<T>::width / 2;
  using raw = half_pack;

  __device__ explicit half_pack_access(data_type /*always T's*/) {}

  [[nodiscard]] __device__ static raw load(const void* base, std::int64_t offset) {
    return *reinterpret_cast<const raw*>(static_cast<const T*>(base) + offset);
  }

  __device__ static void store(void* base, std::int64_t offset, const fragment<width>& values) {
    *reinterpret_cast<raw*>(static_cast<T*>(base) + offset) = narrow(values);
  }

  __device__ static fragment<width> widen(const raw& held) {
    const auto values = vectorized_access<T>::widen({{held.words[0], held.words[1]}});
    return {values[0], values[1], values[2], values[3]};
  }
  __device__ static raw narrow(const fragment<width>& values) {
    return {{narrow_pair<T>(values[0], values[1]), narrow_pair<T>(values[2], values[3])}};
  }
};

/// Loads as many elements as that, which are T or f32.
template <class T>
struct half_pack_or_float_access {
  static constexpr int width = half_pack_access<T>::width;
  using raw = fragment<width>;

  data_type type;

  [[nodiscard]] __device__ raw load(const void* base, std::int64_t offset) const {
    return type == data_type::f32 ? std::bit_cast<raw>(load_pack(static_cast<const float*>(base) + offset))
                                  : half_pack_access<T>::widen(half_pack_access<T>::load(base, offset));
  }

  __device__ static raw widen(const raw& values) { return values; }
  __device__ static raw narrow(const raw& values) { return values; }
};

template <class T, int Width = 1>
struct native_access {
  static constexpr int width = Width;
  using value_type = T;

  struct alignas(Width * sizeof(T)) raw {
    fragment<Width, T> values;
  };

  __device__ explicit native_access(data_type /*always T's*/) {}

  [[nodiscard]] __device__ T load_element(const void* base, std::int64_t offset) const {
    return static_cast<const T*>(base)[offset];
  }

  __device__ void store_element(void* base, std::int64_t offset, T value) const {
    static_cast<T*>(base)[offset] = value;
  }

  [[nodiscard]] __device__ raw load(const void* base, std::int64_t offset) const {
    if constexpr (Width == 1) {
      return {load_element(base, offset)};
    } else {
      return std::bit_cast<raw>(load_pack(static_cast<const T*>(base) + offset));
    }
  }

  __device__ void store(void* base, std::int64_t offset, const fragment<Width, T>& values) const {
    if constexpr (Width == 1) {
      store_element(base, offset, values[0]);
    } else {
      store_pack(static_cast<T*>(base) + offset, std::bit_cast<pack>(values));
    }
  }

  __device__ static fragment<Width, T> widen(const raw& held) { return held.values; }
  __device__ static raw narrow(const fragment<Width, T>& values) { return {values}; }
};

/// Loads a step of which only the first `count` elements exist. The others become 0, and their memory is not touched.
template <class Access>
__device__ __forceinline__ typename Access::raw load_partial(Access access, const void* base, std::int64_t offset,
                                                             std::int64_t count) {
  if (count >= Access::width) return access.load(base, offset);
  fragment<Access::width, typename Access::value_type> values{};
#pragma unroll
  for (int i = 0; i < Access::width - 1; ++i) {
    if (i < count) values[i] = access.load_element(base, offset + i);
  }
  return Access::narrow(values);
}

/// Loads N packs' worth of elements from an address that is aligned only for one. They lie `step` apart, which must be
/// whole packs. Where `exists(i)` is false, every word is `filler`.
template <std::size_t N, class T, class Exists>
__device__ __forceinline__ std::array<pack, N> load_misaligned_packs(const T* first, int step, Exists exists,
                                                                     std::uint32_t filler = 0) {
  // Eight halves are three aligned words and two halves more: the first and the last, or else the last two.
  const bool is_odd = sizeof(T) == 2 && reinterpret_cast<std::uintptr_t>(first) % 4 != 0;
  const auto *const halves = reinterpret_cast<const std::uint16_t*>(first), *const lone = halves + (is_odd ? 0 : 6);
  const auto* const words = reinterpret_cast<const std::uint32_t*>(halves + (is_odd ? 1 : 0));
  const auto loaded = run_of<std::array<std::uint32_t, 5>, N>([&](int i) -> std::array<std::uint32_t, 5> {
    if (!exists(i)) return {filler, filler, filler, sizeof(T) == 2 ? filler >> 16 : filler, filler >> 16};
    const std::uint32_t* const own = words + i * step / (4 / int{sizeof(T)});
    if constexpr (sizeof(T) == 4) return {own[0], own[1], own[2], own[3]};
    return {own[0], own[1], own[2], lone[i * step], halves[i * step + 7]};
  });
  return run_of<pack, N>([&](int i) -> pack {
    const auto& [a, b, c, d, last] = loaded[i];
    if constexpr (sizeof(T) == 4) return {{a, b, c, d}};
    const auto joined = [shift = is_odd ? 16 : 0](std::uint64_t low, std::uint64_t high) {
      return static_cast<std::uint32_t>((high << 32 | low) << shift >> 32);
    };
    return {{joined(d << 16, a), joined(a, b), joined(b, c), (is_odd ? c >> 16 : d) | last << 16}};
  });
}

/// Returns `make(std::type_identity<vectorized_access<T>>())` for the T that `type` names.
template <class Make>
auto with_vectorized_access(data_type type, Make make) {
  switch (type) {
    case data_type::f16: return make(std::type_identity<vectorized_access<f16>>());
    case data_type::bf16: return make(std::type_identity<vectorized_access<bf16>>());
    default: return make(std::type_identity<vectorized_access<float>>());
  }
}

/// Calls `make` in the same way with the access that takes one element at a time, for any of BLAS's vector types.
template <class Make>
auto with_general_access(data_type type, Make make) {
  return with_number(type, [&]<class T>(T) {
    return make(std::type_identity<std::conditional_t<std::is_same_v<T, float>, code_access, native_access<T>>>());
  });
}

/// Calls `make` with the widest access for dense, aligned elements. One complex number is wide enough by itself.
template <class Make>
auto with_widest_access(data_type type, Make make) {
  if (type == data_type::f64) return make(std::type_identity<native_access<double, 2>>());
  return bits_of(type) > 32 ? with_general_access(type, make) : with_vectorized_access(type, make);
}

}  // namespace gantry::detail
