#pragma once

#include <gantry/launch/report.hpp>

#include <cstddef>
#include <memory>
#include <vector>

namespace gantry {

namespace detail {
class plan_state;
}

/// An operation whose shapes and types are checked, and whose kernels are chosen, for the device that was current.
/// Its `run` only launches: it never waits, can be captured, and may be called from several threads.
class plan {
 public:
  [[nodiscard]] std::size_t workspace_bytes() const noexcept;

  /// What a run launches, given pointers that are aligned to 16 bytes. Other pointers take the general kernel.
  [[nodiscard]] std::vector<launch_report> launches() const;

  // Copies share their state, and so do moves: no plan is ever left empty.
  plan(const plan&) = default;
  plan& operator=(const plan&) = default;

 protected:
  explicit plan(std::shared_ptr<const detail::plan_state> state) noexcept : state_(std::move(state)) {}
  ~plan() = default;

  template <class State>
  [[nodiscard]] const State& state() const noexcept {
    return static_cast<const State&>(*state_);
  }

 private:
  std::shared_ptr<const detail::plan_state> state_;
};

}  // namespace gantry
