#include "bench/random_array.hpp"

#include <algorithm>
#include <cstring>
#include <numbers>

#include "kernels/core/access.hpp"

namespace gantry::bench {
namespace {

/// SplitMix64's finaliser.
__device__ std::uint64_t scramble(std::uint64_t x) {
  x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9;
  x = (x ^ x >> 27) * 0x94D049BB133111EB;
  return x ^ x >> 31;
}

__global__ void fill_normal(void* data, data_type type, std::int64_t size, std::uint64_t seed) {
  const grid_group grid = this_grid();
  for (std::int64_t i = grid.thread_rank(); i < size; i += grid.thread_count()) {
    const std::uint64_t bits = scramble(scramble(seed + 1) + i);
    const float radius = sqrtf(-2 * logf(static_cast<float>((bits >> 40) + 1) * 0x1p-24f));
    const float angle = static_cast<float>(bits & 0xFF'FFFF) * 0x1p-23f * std::numbers::pi_v<float>;
    detail::scalar_access{type}.store_element(data, i, radius * cosf(angle));
  }
}

template <class T>
double read_as(const std::vector<std::byte>& bytes, std::int64_t index) {
  T value;
  std::memcpy(static_cast<void*>(&value), &bytes[index * sizeof(T)], sizeof(T));
  return static_cast<float>(value);
}

}  // namespace

double host_array::operator[](std::int64_t index) const {
  if (type == data_type::f16) return read_as<f16>(bytes, index);
  return type == data_type::bf16 ? read_as<bf16>(bytes, index) : read_as<float>(bytes, index);
}

random_array::random_array(stream_ref stream, data_type type, std::int64_t size, std::uint64_t seed)
    : type_(type), memory_(std::make_shared<buffer<std::byte>>(size * (bits_of(type) / 8))) {
  const std::int64_t blocks = std::min<std::int64_t>(grid_covering(size, 256).x, 8 * capabilities().multiprocessors);
  launch(stream, {grid(blocks), block(256)}, fill_normal, data(), type, size, seed);
}

}  // namespace gantry::bench
