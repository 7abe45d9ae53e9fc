#include "kernels/core/plan_state.hpp"

namespace gantry {

void detail::plan_state::check_overlaps(const checks& require, const context& on,
                                        std::initializer_list<const void*> addresses) const {
  const operand_memory workspace = workspace_memory(on, workspace_bytes());
  for (std::size_t i = 0; i < operands_.size(); ++i) {
    const operand_memory own = operands_[i].at(std::data(addresses)[i]);
    if (own.address == nullptr) continue;
    check_apart(require, workspace, own);
    for (std::size_t j = 0; j < i; ++j) {
      if (own.is_written || operands_[j].is_written)
        check_apart(require, operands_[j].at(std::data(addresses)[j]), own);
    }
  }
}

std::size_t plan::workspace_bytes() const noexcept { return state_->workspace_bytes(); }

std::vector<launch_report> plan::launches() const { return state_->launches(); }

}  // namespace gantry
