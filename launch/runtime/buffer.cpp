#include <gantry/launch/buffer.hpp>

#include <cstdint>

#include "launch/core/message.hpp"
#include "launch/graph/graph_resources.hpp"
#include "launch/graph/open_capture.hpp"
#include "launch/runtime/side_work.hpp"
#include "platform/outside_capture.hpp"

namespace gantry::detail {

void* allocate(std::size_t count, bool is_negative, std::size_t element_bytes) {
  if (is_negative) refuse(errc::invalid_argument, "buffer: size = ", static_cast<std::int64_t>(count), " is negative");
  if (count == 0) return nullptr;
  if (count > PTRDIFF_MAX / element_bytes) {
    refuse(errc::out_of_memory, "buffer: size = ", count, " of ", element_bytes,
           " bytes each exceeds the address space");
  }
  free_released_resources();
  const outside_capture allowed;
  void* memory = nullptr;
  if (const hipError_t status = hipMalloc(&memory, count * element_bytes)) {
    throw_runtime_error(status, concatenate("buffer: allocating ", count * element_bytes, " bytes"));
  }
  return memory;
}

void deallocate(void* memory) noexcept {
  if (memory == nullptr) return;
  const auto free_now = [](void* unused) {
    const outside_capture allowed;
    static_cast<void>(hipFree(unused));
  };
  const std::optional<stream_ref> capturing = open_capture::of_this_thread();
  if (!capturing) return free_now(memory);
  try {  // The work that has been captured may use it, and has yet to run.
    keep_alive_in_capture(*capturing, std::shared_ptr<void>(memory, free_now));
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the memory has been freed
  }
}

void copy_now(void* to, const void* from, std::size_t bytes, std::optional<stream_ref> stream) {
  if (bytes == 0) return;
  const stream_ref on = stream ? *stream : side_stream();
  if (on.is_capturing()) {
    refuse(errc::capture, "buffer: a copy waits, which a stream that is being captured cannot; use hipMemcpyAsync");
  }
  const outside_capture allowed;
  check(hipMemcpyAsync(to, from, bytes, hipMemcpyDefault, on.get()), "buffer: copying");
  on.wait();
}

void copy_and_wait(void* to, const void* from, std::size_t bytes, std::optional<stream_ref> stream, int device) {
  if (bytes == 0) return;
  const scoped_device on_device(device >= 0 ? device : current_device());
  if (!stream) check(wait_for_device(), "buffer: waiting for the device before a copy");
  copy_now(to, from, bytes, stream);
}

void require_equal_sizes(std::size_t device_count, std::size_t host_count) {
  if (device_count != host_count) {
    refuse(errc::invalid_argument, "buffer: ", host_count, " values were given for ", device_count, " elements");
  }
}

}  // namespace gantry::detail
