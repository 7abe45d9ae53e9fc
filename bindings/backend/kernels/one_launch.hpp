#pragma once

#include "kernels/planning/planned_launch.hpp"

namespace gantry::detail::backend {

/// The plan of one of the backend's own kernels. Its pointers have been checked by the time that it runs.
template <class Problem>
class one_launch {
 public:
  [[nodiscard]] static std::size_t workspace_bytes() noexcept { return 0; }
  [[nodiscard]] std::vector<launch_report> launches() const { return reports_of(launch_); }

 protected:
  void launch(const context& on, const Problem& bound) const {
    if (launch_) (*launch_)(on, bound);
  }

  Problem problem_{};
  std::optional<planned_launch<Problem>> launch_;
};

}  // namespace gantry::detail::backend
