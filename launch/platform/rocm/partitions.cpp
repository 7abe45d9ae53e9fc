// A set of multiprocessors is a run of bits in a stream's mask of compute units.
#include "platform/partitions.hpp"

#include <cstdint>
#include <vector>

namespace gantry::detail::platform {
namespace {

hipError_t count_compute_units(int& count) {
  int device = 0;
  if (const auto status = hipGetDevice(&device)) return status;
  return hipDeviceGetAttribute(&count, hipDeviceAttributeMultiprocessorCount, device);
}

}  // namespace

// The driver deals a mask's bits out to the dies in turn. Each die gets a share of every grid, so each of an MI300X's
// eight needs a compute unit.
hipError_t partition_granularity(int& multiprocessors) {
  multiprocessors = 8;
  return hipSuccess;
}

hipError_t split_multiprocessors(int count, std::array<multiprocessor_set, 2>& sets) {
  int all = 0;
  const hipError_t status = count_compute_units(all);
  sets = {{{.count = count}, {.first = count, .count = all - count}}};
  return status;
}

hipError_t create_stream_on(const multiprocessor_set& set, int /*priority*/, hipStream_t& stream) {
  int all = 0;
  if (const auto status = count_compute_units(all)) return status;
  std::vector<std::uint32_t> mask((all + 31) / 32);
  for (int unit = set.first; unit < set.first + set.count; ++unit) mask[unit / 32] |= 1u << unit % 32;
  return hipExtStreamCreateWithCUMask(&stream, static_cast<std::uint32_t>(mask.size()), mask.data());
}

}  // namespace gantry::detail::platform
