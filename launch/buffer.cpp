#include <gantry/launch/buffer.hpp>

#include <cstdint>

#include "launch/message.hpp"

namespace gantry::detail {

void* allocate(std::size_t count, bool is_negative, std::size_t element_bytes) {
  if (is_negative) refuse(errc::invalid_argument, "buffer: size = ", static_cast<std::int64_t>(count), " is negative");
  if (count == 0) return nullptr;
  if (count > PTRDIFF_MAX / element_bytes) {
    refuse(errc::out_of_memory, "buffer: size = ", count, " of ", element_bytes,
           " bytes each exceeds the address space");
  }
  void* memory = nullptr;
  if (const hipError_t status = hipMalloc(&memory, count * element_bytes)) {
    throw_runtime_error(status, concatenate("buffer: allocating ", count * element_bytes, " bytes"));
  }
  return memory;
}

void deallocate(void* memory) noexcept {
  if (memory != nullptr) static_cast<void>(hipFree(memory));
}

void copy_and_wait(void* to, const void* from, std::size_t bytes, std::optional<stream_ref> stream, int device) {
  if (bytes == 0) return;
  const scoped_device on_device(device >= 0 ? device : current_device());
  if (!stream) check(hipDeviceSynchronize(), "buffer: waiting for the device before a copy");
  const stream_ref on = stream.value_or(stream_ref());
  if (on.is_capturing()) {
    refuse(errc::capture, "buffer: a copy waits, which a stream that is being captured cannot; use hipMemcpyAsync");
  }
  check(hipMemcpyAsync(to, from, bytes, hipMemcpyDefault, on.get()), "buffer: copying");
  on.wait();
}

void require_equal_sizes(std::size_t device_count, std::size_t host_count) {
  if (device_count != host_count) {
    refuse(errc::invalid_argument, "buffer: ", host_count, " values were given for ", device_count, " elements");
  }
}

}  // namespace gantry::detail
