#include "bindings/backend/planning/workspace_layout.hpp"

#include <utility>

#include "bindings/backend/status.hpp"
#include "kernels/arch/common/arithmetic.hpp"

namespace gantry::detail::backend {
namespace {

/// This is two cache lines of L2, like the runtime's own allocations.
constexpr std::int64_t alignment = 256;

constexpr std::int64_t most_bytes = std::int64_t{1} << 48;

}  // namespace

std::int64_t workspace_layout::take(std::int64_t bytes) {
  if (bytes == 0) return 0;
  bytes = round_up(bytes, alignment);
  if (const auto fitting = by_size_.lower_bound({bytes, 0}); fitting != by_size_.end()) {
    const std::int64_t offset = fitting->second, left = remove_gap(gaps_.find(offset)) - bytes;
    if (left > 0) add_gap(offset + bytes, left);
    return offset;
  }
  if (bytes > most_bytes - end_)
    refuse_as(GANTRY_STATUS_NOT_SUPPORTED, "the workspace would exceed the limit of 2^48 bytes");
  size_ = std::max(size_, end_ + bytes);
  return std::exchange(end_, end_ + bytes);
}

void workspace_layout::give_back(std::int64_t offset, std::int64_t bytes) {
  if (bytes == 0) return;
  std::int64_t end = offset + round_up(bytes, alignment);
  if (const auto after = gaps_.find(end); after != gaps_.end()) end += remove_gap(after);
  if (auto before = gaps_.lower_bound(offset); before != gaps_.begin()) {
    if (--before; before->first + before->second == offset) offset -= remove_gap(before);
  }
  if (end == end_) {
    end_ = offset;
  } else {
    add_gap(offset, end - offset);
  }
}

void workspace_layout::add_gap(std::int64_t offset, std::int64_t bytes) {
  gaps_.emplace(offset, bytes);
  by_size_.emplace(bytes, offset);
}

std::int64_t workspace_layout::remove_gap(gap_map::iterator gap) {
  const auto [offset, bytes] = *gap;
  by_size_.erase({bytes, offset});
  gaps_.erase(gap);
  return bytes;
}

}  // namespace gantry::detail::backend
