// Copies and fills. One that leaves its allocation is refused, as a GPU's runtime refuses it.
#include <gantry/platform/hip/runtime_api.hpp>

#include "platform/host/execution/symbols.hpp"
#include "platform/host/runtime/address_space.hpp"
#include "platform/host/runtime/streams.hpp"

using namespace gantry::detail::host;

namespace {

hipError_t check_rows(const pitched_rows& rows, std::size_t width, std::size_t height) {
  if (width > rows.pitch) return fail(hipErrorInvalidPitchValue);
  std::size_t bytes = 0;
  if (rows.first == nullptr || __builtin_mul_overflow(height - 1, rows.pitch, &bytes) ||
      __builtin_add_overflow(bytes, width, &bytes))
    return fail(hipErrorInvalidValue);
  const auto region = look_up(rows.first).region;
  const bool fits = !region || region->kind == memory_kind::registered || region->holds(rows.first, bytes);
  return fits ? hipSuccess : fail(hipErrorInvalidValue);
}

pitched_rows rows_at(const void* first, std::size_t pitch) {
  return {static_cast<std::byte*>(const_cast<void*>(first)), pitch};
}

hipError_t enqueue_copy(copy_bytes copy, hipMemcpyKind kind, hipStream_t stream) {
  if (const auto injected = injected_failure()) return injected;
  if (kind > hipMemcpyDefault) return fail(hipErrorInvalidMemcpyDirection);
  if (copy.width == 0 || copy.height == 0) return hipSuccess;
  if (const auto status = check_work(copy)) return status;
  // A GPU's runtime is done with pageable memory by the time it returns.
  using gantry::detail::platform::is_known_memory;
  copy.is_awaited |= (!is_known_memory(copy.to.first) || !is_known_memory(copy.from.first)) && !capture_on(stream);
  if (const auto status = submit(stream, copy)) return status;
  return copy.is_awaited ? synchronize(stream) : hipSuccess;
}

/// The host does not wait for a fill, unless it could see the memory.
hipError_t finish_fill(void* to, hipError_t status) {
  const auto region = look_up(to).region;
  const bool is_on_device = region && region->kind == memory_kind::device;
  return status != hipSuccess || is_on_device ? status : synchronize(nullptr);
}

/// A template's variable, or one of another file, is known by the symbol table alone.
std::shared_ptr<memory_region> find_variable(const void* symbol) {
  if (!look_up(symbol).region) {
    if (const elf_symbol found = symbol_at(symbol); found.is_inline)
      declare_memory(found.begin, found.bytes, found.name.c_str());
  }
  const auto region = look_up(symbol).region;
  return region && region->kind == memory_kind::variable && region->begin == symbol ? region : nullptr;
}

}  // namespace

hipError_t gantry::detail::host::check_work(const copy_bytes& copy) {
  if (const auto status = check_rows(copy.to, copy.width, copy.height)) return status;
  return check_rows(copy.from, copy.width, copy.height);
}

hipError_t gantry::detail::host::check_work(const fill_bytes& fill) {
  return check_rows(fill.to, fill.width, fill.height);
}

hipError_t hipMemcpy2DAsync(void* to, std::size_t to_pitch, const void* from, std::size_t from_pitch, std::size_t width,
                            std::size_t height, hipMemcpyKind kind, hipStream_t stream) {
  return enqueue_copy({rows_at(to, to_pitch), rows_at(from, from_pitch), width, height}, kind, stream);
}

hipError_t hipMemcpy2D(void* to, std::size_t to_pitch, const void* from, std::size_t from_pitch, std::size_t width,
                       std::size_t height, hipMemcpyKind kind) {
  if (const auto status = forbid_during_capture()) return status;
  return enqueue_copy({rows_at(to, to_pitch), rows_at(from, from_pitch), width, height, true}, kind, nullptr);
}

hipError_t hipMemcpyAsync(void* to, const void* from, std::size_t bytes, hipMemcpyKind kind, hipStream_t stream) {
  return hipMemcpy2DAsync(to, bytes, from, bytes, bytes, 1, kind, stream);
}

hipError_t hipMemcpy(void* to, const void* from, std::size_t bytes, hipMemcpyKind kind) {
  return hipMemcpy2D(to, bytes, from, bytes, bytes, 1, kind);
}

// It comes after the earlier work of both devices, and before their later work.
hipError_t hipMemcpyPeer(void* to, int to_device, const void* from, int from_device, std::size_t bytes) {
  for (const int device : {to_device, from_device}) {
    if (const auto status = require_device(device)) return status;
    if (const auto status = drain(device)) return status;
  }
  return hipMemcpy(to, from, bytes, hipMemcpyDeviceToDevice);
}

hipError_t hipMemcpy3DAsync(const hipMemcpy3DParms* copy, hipStream_t stream) {
  const auto slice = [](const hipPitchedPtr& of, const hipPos& at, std::size_t z) {
    return static_cast<std::byte*>(of.ptr) + ((at.z + z) * of.ysize + at.y) * of.pitch + at.x;
  };
  if (copy->dstPtr.ptr == nullptr || copy->srcPtr.ptr == nullptr) return fail(hipErrorInvalidValue);
  for (std::size_t z = copy->extent.depth; z-- > 0;) {  // If the last slice fits, all do.
    const auto status =
        hipMemcpy2DAsync(slice(copy->dstPtr, copy->dstPos, z), copy->dstPtr.pitch, slice(copy->srcPtr, copy->srcPos, z),
                         copy->srcPtr.pitch, copy->extent.width, copy->extent.height, copy->kind, stream);
    if (status != hipSuccess) return status;
  }
  return hipSuccess;
}

hipError_t hipMemcpy3D(const hipMemcpy3DParms* copy) {
  if (const auto status = hipMemcpy3DAsync(copy, nullptr)) return status;
  return synchronize(nullptr);
}

hipError_t hipMemset2DAsync(void* to, std::size_t pitch, int byte, std::size_t width, std::size_t height,
                            hipStream_t stream) {
  if (const auto injected = injected_failure()) return injected;
  if (width == 0 || height == 0) return hipSuccess;
  const fill_bytes fill{rows_at(to, pitch), static_cast<std::uint32_t>(byte), 1, width, height};
  if (const auto status = check_work(fill)) return status;
  return submit(stream, fill);
}

hipError_t hipMemset2D(void* to, std::size_t pitch, int byte, std::size_t width, std::size_t height) {
  return finish_fill(to, hipMemset2DAsync(to, pitch, byte, width, height));
}

hipError_t hipMemsetAsync(void* to, int byte, std::size_t bytes, hipStream_t stream) {
  return hipMemset2DAsync(to, bytes, byte, bytes, 1, stream);
}

hipError_t hipMemset(void* to, int byte, std::size_t bytes) { return hipMemset2D(to, bytes, byte, bytes, 1); }

hipError_t hipGetSymbolAddress(void** address, const void* symbol) {
  const auto variable = find_variable(symbol);
  *address = variable ? variable->begin : nullptr;
  return variable ? hipSuccess : fail(hipErrorInvalidSymbol);
}

hipError_t hipGetSymbolSize(std::size_t* bytes, const void* symbol) {
  const auto variable = find_variable(symbol);
  *bytes = variable ? variable->bytes : 0;
  return variable ? hipSuccess : fail(hipErrorInvalidSymbol);
}

hipError_t gantry::detail::host::find_in_symbol(void*& address, const void* symbol, std::size_t bytes,
                                                std::size_t offset) {
  const auto variable = find_variable(symbol);
  if (!variable) return fail(hipErrorInvalidSymbol);
  if (offset > variable->bytes || bytes > variable->bytes - offset) return fail(hipErrorInvalidValue);
  address = variable->begin + offset;
  return hipSuccess;
}
