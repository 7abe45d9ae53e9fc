#include "platform/partitions.hpp"

#include <algorithm>

#include "platform/host/runtime/streams.hpp"

namespace gantry::detail::platform {

hipError_t partition_granularity(int& multiprocessors) {
  multiprocessors = 1;
  return host::injected_failure();
}

// On an H100 the first set takes clusters of 8, and a small remainder is scattered over the GPCs and takes only pairs.
hipError_t split_multiprocessors(int count, std::array<multiprocessor_set, 2>& sets) {
  const device_capabilities& device = host::model().capabilities;
  const int rest = device.multiprocessors - count;
  sets = {{{0, count, std::min(device.max_cluster_size, 8)},
           {count, rest, std::min(device.max_cluster_size, rest > 1 ? 8 : 2)}}};
  return host::injected_failure();
}

hipError_t create_stream_on(const multiprocessor_set& set, int priority, hipStream_t& stream) {
  if (const auto injected = host::injected_failure()) return injected;
  const bool is_nvidia = host::model().rules == host::vendor::nvidia;
  host::stream_table table;
  stream = table.create(is_nvidia ? hipStreamNonBlocking : hipStreamDefault, is_nvidia ? priority : 0,
                        /*may_share_queue=*/false);
  stream->multiprocessors = set;
  return hipSuccess;
}

}  // namespace gantry::detail::platform
