#include "bench/random_array.hpp"

#include <algorithm>
#include <numbers>

#include "kernels/core/checks.hpp"
#include "kernels/core/codes.hpp"

namespace gantry::bench {
namespace {

/// SplitMix64's finaliser.
__device__ std::uint64_t scramble(std::uint64_t x) {
  x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9;
  x = (x ^ x >> 27) * 0x94D049BB133111EB;
  return x ^ x >> 31;
}

__global__ void fill_normal(void* data, data_type type, std::int64_t size, std::uint64_t seed) {
  const float deviation = detail::is_integer(type) ? 40 : 1;
  const grid_group grid = this_grid();
  for (std::int64_t i = grid.thread_rank(); i < size; i += grid.thread_count()) {
    const std::uint64_t bits = scramble(scramble(seed + 1) + i);
    const float radius = sqrtf(-2 * logf(static_cast<float>((bits >> 40) + 1) * 0x1p-24f));
    const float angle = static_cast<float>(bits & 0xFF'FFFF) * 0x1p-23f * std::numbers::pi_v<float>;
    const double value = double{deviation * radius} * cosf(angle);  // A product of two floats fills most of an f64.
    detail::store_code(data, type, i, detail::code_of(type, value));
  }
}

}  // namespace

host_array host_array::of(data_type type, double value) {
  host_array array{type, std::vector<std::byte>(detail::bytes_of(type, 1))};
  detail::store_code(array.bytes.data(), type, 0, detail::code_of(type, value));
  return array;
}

double host_array::operator[](std::int64_t index) const { return detail::load_value(bytes.data(), type, index); }

random_array::random_array(stream_ref stream, data_type type, std::int64_t size, std::uint64_t seed)
    : type_(type), memory_(std::make_shared<buffer<std::byte>>(detail::bytes_of(type, size))) {
  if (bits_of(type) == 4) return;
  const std::int64_t blocks = std::min<std::int64_t>(grid_covering(size, 256).x, 8 * capabilities().multiprocessors);
  launch(stream, {grid(blocks), block(256)}, fill_normal, data(), type, size, seed);
}

output_pointer random_array::typed() const { return detail::typed(data(), type_); }

double random_array::fetch(std::int64_t index) const {
  const buffer_view element(memory_->data() + detail::bytes_of(type_, index), detail::bytes_of(type_, 1));
  return host_array{type_, element.to_host()}[0];
}

}  // namespace gantry::bench
