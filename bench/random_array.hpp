#pragma once

#include <gantry/core/pointer.hpp>
#include <gantry/launch.hpp>

#include <memory>
#include <vector>

namespace gantry::bench {

/// Values of a type that is chosen at run time, on the host.
struct host_array {
  data_type type;
  std::vector<std::byte> bytes;

  /// One element.
  static host_array of(data_type type, double value);

  [[nodiscard]] std::int64_t size() const { return static_cast<std::int64_t>(bytes.size()) * 8 / bits_of(type); }
  double operator[](std::int64_t index) const;
};

/// Device memory that starts as seeded, normally distributed values; 4-bit ones are left for Quantize to write.
/// Copies share it.
class random_array {
 public:
  random_array(stream_ref stream, data_type type, std::int64_t size, std::uint64_t seed);

  [[nodiscard]] data_type type() const { return type_; }
  [[nodiscard]] void* data() const { return memory_->data(); }
  [[nodiscard]] buffer_view<std::byte> bytes() const { return *memory_; }
  [[nodiscard]] host_array to_host() const { return {type_, memory_->to_host()}; }
  [[nodiscard]] output_pointer typed() const;

  /// One element, from the device.
  [[nodiscard]] double fetch(std::int64_t index) const;

 private:
  data_type type_;
  std::shared_ptr<buffer<std::byte>> memory_;
};

inline double bytes_of(std::initializer_list<random_array> arrays) {
  double bytes = 0;
  for (const random_array& array : arrays) bytes += static_cast<double>(array.bytes().size());
  return bytes;
}

}  // namespace gantry::bench
