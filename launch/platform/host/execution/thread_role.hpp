#pragma once

#include <utility>

namespace gantry::detail::host {

class block_checker;

/// Whose accesses this OS thread is making.
struct thread_role {
  block_checker* kernel = nullptr;
  bool is_checker = false;
};

inline constinit thread_local thread_role role;

/// The linker may give the runtime and the checker a checked program's copy of an inline function. While this lives,
/// the accesses of that copy are nobody's.
class unwatched {
 public:
  unwatched() : saved_(std::exchange(role, {nullptr, true})) {}
  unwatched(const unwatched&) = delete;
  unwatched& operator=(const unwatched&) = delete;
  ~unwatched() { role = saved_; }

 private:
  thread_role saved_;
};

}  // namespace gantry::detail::host
