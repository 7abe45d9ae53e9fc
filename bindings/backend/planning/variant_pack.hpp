#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

namespace gantry::detail::backend {

/// The caller's memory, sorted once so that a run can search and check it without allocating.
class variant_pack {
 public:
  struct binding {
    std::int64_t id;
    std::uintptr_t address;
  };

  variant_pack() = default;

  explicit variant_pack(const std::vector<binding>& bindings) : by_id_(bindings), by_address_(bindings) {
    std::ranges::sort(by_id_, {}, &binding::id);
    std::ranges::sort(by_address_, {}, &binding::address);
  }

  [[nodiscard]] const std::vector<binding>& by_id() const noexcept { return by_id_; }
  [[nodiscard]] const std::vector<binding>& by_address() const noexcept { return by_address_; }

  /// Returns null if no tensor has that id.
  [[nodiscard]] const binding* find(std::int64_t id) const {
    const auto found = std::ranges::lower_bound(by_id_, id, {}, &binding::id);
    return found != by_id_.end() && found->id == id ? &*found : nullptr;
  }

  std::uintptr_t workspace = 0;
  std::optional<std::int64_t> workspace_bytes;

 private:
  std::vector<binding> by_id_, by_address_;
};

}  // namespace gantry::detail::backend
