#pragma once

#include <gantry/launch/device.hpp>

#include <cstdint>

#include "platform/partitions.hpp"

namespace gantry::detail {

/// A device can be split in only a few ways. So each part is made once and kept, and nothing can outlive it.
struct partition_record {
  platform::multiprocessor_set multiprocessors;
  device_capabilities capabilities;
  hipStream_t query_stream;  ///< The runtime's occupancy calls learn the partition from a stream.
  std::uint64_t context;     ///< hipDeviceReset ends this context, and the partition with it.
};

/// These two return null for a whole device. Until a stream is made from a partition, the first costs one load.
const partition_record* partition_of(stream_ref stream);
const partition_record* current_partition();

/// Creates a stream, and remembers its partition under its handle, since C interfaces pass nothing else.
hipStream_t create_partition_stream(const partition_record& partition, int priority);
void forget_partition_stream(hipStream_t stream) noexcept;

}  // namespace gantry::detail
