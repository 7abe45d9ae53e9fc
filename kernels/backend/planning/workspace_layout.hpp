#pragma once

#include <cstdint>
#include <map>
#include <set>

namespace gantry::detail::backend {

/// Hands out offsets into a workspace that does not exist yet, and takes them back for reuse. Each call is O(log n).
class workspace_layout {
 public:
  /// The smallest gap that fits, or else the end.
  std::int64_t take(std::int64_t bytes);
  void give_back(std::int64_t offset, std::int64_t bytes);

  /// The most that it has reached.
  [[nodiscard]] std::int64_t size() const noexcept { return size_; }

 private:
  using gap_map = std::map<std::int64_t, std::int64_t>;

  void add_gap(std::int64_t offset, std::int64_t bytes);
  std::int64_t remove_gap(gap_map::iterator gap);

  gap_map gaps_;                                             ///< From offset to bytes. No two touch.
  std::set<std::pair<std::int64_t, std::int64_t>> by_size_;  ///< The same, as bytes and offset.
  std::int64_t end_ = 0, size_ = 0;
};

}  // namespace gantry::detail::backend
