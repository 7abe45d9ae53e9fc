#include <gantry/launch/buffer.hpp>

#include <cstdint>

#include "launch/core/message.hpp"
#include "launch/graph/graph_resources.hpp"
#include "launch/graph/open_capture.hpp"
#include "launch/runtime/memory_pool.hpp"
#include "launch/runtime/reachable.hpp"
#include "launch/runtime/side_work.hpp"
#include "platform/outside_capture.hpp"

namespace gantry::detail {

namespace {

hipError_t allocate_bytes(const memory_source& source, void*& memory, std::size_t bytes) {
  switch (source.kind) {
    case memory_kind::pinned: return hipHostMalloc(&memory, bytes);
    case memory_kind::managed: return hipMallocManaged(&memory, bytes);
    case memory_kind::stream_ordered: return allocate_from_pool(source.stream, memory, bytes);
    default: return hipMalloc(&memory, bytes);
  }
}

}  // namespace

void* allocate(memory_source& source, std::size_t count, bool is_negative, std::size_t element_bytes) {
  if (is_negative) refuse(errc::invalid_argument, "buffer: size = ", static_cast<std::int64_t>(count), " is negative");
  if (count == 0) return nullptr;
  if (count > PTRDIFF_MAX / element_bytes) {
    refuse(errc::out_of_memory, "buffer: size = ", count, " of ", element_bytes,
           " bytes each exceeds the address space");
  }
  const bool is_ordered = source.kind == memory_kind::stream_ordered;
  const scoped_device on_device(is_ordered ? source.stream.device() : current_device());
  // A node that allocates could not be updated in place, nor stand in a loop.
  if (is_ordered && source.stream.is_capturing()) source.kind = memory_kind::device;
  if (!is_ordered) free_released_resources();  // That may wait for the device.
  const outside_capture allowed;
  void* memory = nullptr;
  if (const hipError_t status = allocate_bytes(source, memory, count * element_bytes)) {
    throw_runtime_error(status, concatenate("buffer: allocating ", count * element_bytes, " bytes"));
  }
  return memory;
}

void deallocate(const memory_source& source, void* memory) noexcept {
  if (memory == nullptr) return;
  const auto free_now = [is_pinned = source.kind == memory_kind::pinned](void* unused) {
    const outside_capture allowed;
    static_cast<void>(is_pinned ? hipHostFree(unused) : hipFree(unused));
  };
  std::optional<stream_ref> capturing = open_capture::of_this_thread();
  if (!capturing && source.kind == memory_kind::stream_ordered) {
    if (capture_id_of(source.stream.get()) == 0) return free_in_order(source.stream, memory);
    capturing = source.stream;
  }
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
    refuse(errc::capture, "buffer: a copy waits, which a stream that is being captured cannot; use copy_async");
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

void enqueue_copy(stream_ref stream, std::span<const std::byte> from, std::span<std::byte> to,
                  std::size_t element_bytes) {
  if (from.size() != to.size()) {
    refuse(errc::invalid_argument, "copy_async: from has ", from.size() / element_bytes, " elements, and to has ",
           to.size() / element_bytes);
  }
  if (from.empty()) return;
  const scoped_device on_device(stream.device());
  require_reachable("copy_async", "from", from.data());
  require_reachable("copy_async", "to", to.data());
  if (std::less<>()(from.data(), to.data() + to.size()) && std::less<>()(to.data(), from.data() + from.size()))
    refuse(errc::invalid_argument, "copy_async: from and to overlap");
  check(hipMemcpyAsync(to.data(), from.data(), from.size(), hipMemcpyDefault, stream.get()), "copy_async");
}

void require_equal_sizes(std::size_t device_count, std::size_t host_count) {
  if (device_count != host_count) {
    refuse(errc::invalid_argument, "buffer: ", host_count, " values were given for ", device_count, " elements");
  }
}

}  // namespace gantry::detail
