// How a thread of an image_walk reaches its channels. It has several, so that they share the work of finding a pixel.
#pragma once

#include "kernels/core/run_place.hpp"
#include "kernels/dnn/image/image.hpp"

namespace gantry::detail {

/// This is for channels that are whole, aligned packs of T. A thread has one pack.
template <class T>
struct packed_channels {
  static constexpr int width = vectorized_access<T>::width;
  static constexpr bool is_interleaved = false;
  using raw = pack;

  T* first;

  __device__ packed_channels(void* data, element_type /*always T*/, std::int64_t start, std::int64_t /*channel_stride*/,
                             const image_place& /*own*/)
      : first(static_cast<T*>(data) + start) {}

  [[nodiscard]] __device__ __forceinline__ raw load(std::int64_t offset) const { return load_pack(first + offset); }
  [[nodiscard]] __device__ __forceinline__ raw load_if(bool exists, std::int64_t offset) const {
    return detail::load_if(exists, reinterpret_cast<const pack*>(first + offset));
  }
  __device__ __forceinline__ static fragment<width> widen(const raw& held) { return vectorized_access<T>::widen(held); }
  __device__ __forceinline__ void store(std::int64_t offset, const fragment<width>& values) const {
    store_pack(first + offset, vectorized_access<T>::narrow(values));
  }
};

/// This is for any other image. A thread has up to eight channels, an eighth of all apart. So neighbouring threads have
/// neighbouring elements, whether those are of one pixel or of one channel.
template <bool TakesBytes = false>
struct interleaved_channels {
  static constexpr int width = run_size;
  static constexpr bool is_interleaved = true;
  using raw = loaded_run;

  run_place<TakesBytes> first;
  element_type type;

  __device__ interleaved_channels(void* data, element_type its_type, std::int64_t start, std::int64_t channel_stride,
                                  const image_place& own)
      : first(data, its_type, start, channel_stride * own.spacing, (1u << own.count) - 1), type(its_type) {}

  [[nodiscard]] __device__ __forceinline__ raw load(std::int64_t offset) const { return load_if(true, offset); }
  [[nodiscard]] __device__ __forceinline__ raw load_if(bool exists, std::int64_t offset) const {
    return first.moved(offset, exists ? whole_run : 0).gather();
  }
  [[nodiscard]] __device__ __forceinline__ run_values widen(const raw& held) const {
    return values_of_gathered<TakesBytes>(type, held);
  }
  __device__ __forceinline__ void store(std::int64_t offset, const run_values& values) const {
    first.moved(offset, whole_run).scatter(rounded_run<TakesBytes>(type, values));
  }
};

/// Returns the thread's own batch and channels of an image. Offsets then lead to a pixel.
template <class Channels>
__device__ __forceinline__ Channels channels_of(const image& of, const image_place& own) {
  return {of.data, of.type, own.start_in(of), of.channel_stride, own};
}

/// Returns `make(std::type_identity<packed_channels<T>>())` for the T that `type` names.
template <class Make>
auto with_packed_channels(data_type type, Make make) {
  return with_vectorized_access(type, [&]<class T>(std::type_identity<vectorized_access<T>>) {
    return make(std::type_identity<packed_channels<T>>());
  });
}

}  // namespace gantry::detail
