#include "kernels/core/plan_state.hpp"

namespace gantry {

std::size_t plan::workspace_bytes() const noexcept { return state_->workspace_bytes(); }

std::vector<launch_report> plan::launches() const { return state_->launches(); }

}  // namespace gantry
