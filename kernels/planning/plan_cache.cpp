// The plan cache behind every one-line call. It keeps the plans that were used last, for all operations and devices.

#include <gantry/launch/partition.hpp>

#include <list>
#include <mutex>
#include <unordered_map>

#include "kernels/planning/planner.hpp"

namespace gantry::detail {
namespace {

class plan_cache {
 public:
  std::optional<plan_base> find(const device_capabilities* device, std::string_view key) {
    const std::scoped_lock lock(mutex_);
    const auto found = index_.find({device, key});
    if (found == index_.end()) return std::nullopt;
    entries_.splice(entries_.begin(), entries_, found->second);
    return found->second->plan;
  }

  void keep(const device_capabilities* device, std::string_view key, const plan_base& plan) {
    const std::scoped_lock lock(mutex_);
    if (index_.contains({device, key})) return;  // Another thread made the same plan meanwhile.
    entries_.push_front({device, std::string(key), plan});
    index_.emplace(entries_.front().id(), entries_.begin());
    if (entries_.size() <= capacity) return;
    index_.erase(entries_.back().id());
    entries_.pop_back();
  }

 private:
  /// A plan takes some kilobytes of host memory. The layers of a large model need a few hundred plans.
  static constexpr std::size_t capacity = 1024;

  /// Each device and each partition has capabilities of its own, so their address names it.
  using plan_id = std::pair<const device_capabilities*, std::string_view>;
  struct hash {
    std::size_t operator()(const plan_id& id) const noexcept {
      return std::hash<std::string_view>()(id.second) + std::hash<const void*>()(id.first);
    }
  };
  struct entry {
    const device_capabilities* device;
    std::string key;
    plan_base plan;

    [[nodiscard]] plan_id id() const { return {device, key}; }
  };

  std::mutex mutex_;
  std::list<entry> entries_;  ///< The most recently used comes first.
  std::unordered_map<plan_id, std::list<entry>::iterator, hash> index_;
};

}  // namespace

plan_base plan_base::find_or_call(stream_ref stream, const plan_key& key, const std::function<plan_base()>& make) {
  const device_capabilities* const device = &capabilities(stream);
  static auto& cache = *new plan_cache;  // It is never destroyed, so that a static object's destructor may still call.
  if (const std::optional<plan_base> found = cache.find(device, key.bytes())) return *found;

  // The lock is not held here, so a slow plan holds up no other thread.
  const scoped_partition within(stream);
  const plan_base made = make();
  if (made.state_->is_cacheable && !key.bytes().empty()) cache.keep(device, key.bytes(), made);
  return made;
}

}  // namespace gantry::detail
