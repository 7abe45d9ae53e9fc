#include "kernels/planning/workspace.hpp"

#include <cstdint>

#include "launch/core/per_context.hpp"

namespace gantry::detail {
namespace {

/// The runtime's default pool gives its memory back at every wait, and the next allocation then maps it anew.
hipMemPool_t pool_of(int device) {
  const scoped_device on_device(device);
  return once_per_context([&] {
    hipMemPool_t pool = nullptr;
    hipMemPoolProps properties{};
    properties.allocType = hipMemAllocationTypePinned;
    properties.location.type = hipMemLocationTypeDevice;
    properties.location.id = device;
    check(hipMemPoolCreate(&pool, &properties), "creating the pool of workspaces");
    std::uint64_t kept_bytes = std::uint64_t{256} << 20;
    check(hipMemPoolSetAttribute(pool, hipMemPoolAttrReleaseThreshold, &kept_bytes), "sizing the pool of workspaces");
    return pool;
  });
}

}  // namespace

run_workspace::run_workspace(const checks& require, const context& on, std::size_t bytes) {
  if (bytes == 0) return;
  if (const auto given = on.workspace(); given.data() != nullptr) {
    if (given.size() < bytes) require.refuse("the workspace has ", given.size(), " bytes, and the plan needs ", bytes);
    if (!are_pack_aligned(given.data()))
      require.refuse("the workspace at ", given.data(), " is not aligned to 16 bytes");
    memory_ = given.data();
    return;
  }
  const stream_ref stream = on.stream();
  // A graph owns what is allocated during its capture, whatever the pool. Outside a capture, taking memory from the
  // pool would spoil this thread's capture of another stream.
  const outside_capture allowed;
  check(stream.is_capturing() ? hipMallocAsync(&memory_, bytes, stream.get())
                              : hipMallocFromPoolAsync(&memory_, bytes, pool_of(stream.device()), stream.get()),
        "borrowing a workspace");
  lender_ = stream;
}

run_workspace::~run_workspace() {
  if (!lender_) return;
  const outside_capture allowed;
  static_cast<void>(hipFreeAsync(memory_, lender_->get()));
}

}  // namespace gantry::detail
