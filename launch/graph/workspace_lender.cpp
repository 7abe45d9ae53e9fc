#include "launch/graph/workspace_lender.hpp"

#include <gantry/launch/buffer.hpp>

#include <algorithm>
#include <utility>

#include "launch/graph/graph_resources.hpp"
#include "launch/graph/open_capture.hpp"

namespace gantry::detail {
namespace {
constinit thread_local workspace_lender* innermost_lender = nullptr;
}

workspace_lender::workspace_lender(stream_ref capturing, allocator allocate)
    : capture_id_(capture_id_of(capturing.get())),
      allocate_(std::move(allocate)),
      outer_(std::exchange(innermost_lender, this)) {}

workspace_lender::~workspace_lender() { innermost_lender = outer_; }

workspace_lender* workspace_lender::of(stream_ref stream) {
  if (innermost_lender == nullptr) return nullptr;
  const unsigned long long id = capture_id_of(stream.get());
  workspace_lender* found = innermost_lender;
  while (found != nullptr && found->capture_id_ != id) found = found->outer_;
  return found;
}

workspace_lender::allocator workspace_lender::allocator_of(stream_ref capturing) {
  if (const workspace_lender* lender = of(capturing)) return lender->allocate_;
  return [capturing](std::size_t bytes) {
    const auto memory = std::make_shared<const buffer<std::byte>>(bytes);
    keep_alive_in_capture(capturing, memory);
    return memory->data();
  };
}

void workspace_lender::begin_step(int step, std::function<bool(int)> has_ended) {
  step_ = step;
  has_ended_ = std::move(has_ended);
}

void* workspace_lender::lend(stream_ref stream, std::size_t bytes) {
  block* best = nullptr;
  std::size_t outgrown_bytes = 0;
  for (block& each : blocks_) {
    if (each.is_lent || (each.step == step_ ? each.stream != stream.get() : !has_ended_(each.step))) continue;
    if (each.bytes < bytes) outgrown_bytes = std::max(outgrown_bytes, each.bytes);
    if (each.bytes >= bytes && (best == nullptr || each.bytes < best->bytes)) best = &each;
  }
  if (best == nullptr) {
    // Captured work still points to a block that was outgrown. Doubling bounds the sum of those.
    bytes = std::max(bytes, 2 * outgrown_bytes);
    best = &blocks_.emplace_back(block{allocate_(bytes), bytes});
  }
  *best = {best->memory, best->bytes, true, step_, stream.get()};
  return best->memory;
}

void workspace_lender::take_back(const void* memory) noexcept {
  std::ranges::find(blocks_, memory, &block::memory)->is_lent = false;
}

}  // namespace gantry::detail
