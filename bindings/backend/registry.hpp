// What a caller holds is a token, which is never dereferenced and never reused. So one that is stale, or of the wrong
// kind, or made up, gets a status and not a crash.
#pragma once

#include <atomic>
#include <bit>
#include <memory>
#include <mutex>
#include <shared_mutex>
#include <unordered_map>

#include "bindings/backend/status.hpp"

namespace gantry::detail::backend {

/// Tokens are far from small integers, and all registries share one counter.
inline std::atomic<std::uintptr_t> next_token = 0x6A'0000'0000;

template <class Token, class Object>
class registry {
 public:
  /// It is never destroyed, so that a caller's static objects may outlive this library's.
  static registry& all() {
    static auto& only = *new registry;
    return only;
  }

  Token add(std::shared_ptr<Object> object) {
    const auto token = std::bit_cast<Token>(next_token.fetch_add(16));
    put(token, std::move(object));
    return token;
  }

  void put(Token token, std::shared_ptr<Object> object) {
    const std::scoped_lock lock(mutex_);
    objects_[token].swap(object);
  }

  std::shared_ptr<Object> find(const char* field, Token token) const {
    const std::shared_lock lock(mutex_);
    return position_of(field, token)->second;
  }

  void remove(const char* field, Token token) {
    std::shared_ptr<Object> last_use;  // A large graph takes a while to destroy, so that is done outside the lock.
    const std::scoped_lock lock(mutex_);
    last_use = position_of(field, token)->second;
    objects_.erase(token);
  }

 private:
  auto position_of(const char* field, Token token) const {
    const auto found = objects_.find(not_null(field, token));
    if (found == objects_.end()) bad_param(field, " = ", token, " has been destroyed, or is something else");
    return found;
  }

  mutable std::shared_mutex mutex_;
  std::unordered_map<Token, std::shared_ptr<Object>> objects_;
};

struct handle_state {
  int device;
  std::atomic<hipStream_t> stream = nullptr;

  explicit handle_state(int ordinal) : device(ordinal) {}
};

class descriptor;

inline auto& handles() { return registry<gantryHandle_t, handle_state>::all(); }
inline auto& descriptors() { return registry<gantryBackendDescriptor_t, descriptor>::all(); }

}  // namespace gantry::detail::backend
