#include "kernels/planning/workspace.hpp"

#include "launch/runtime/memory_pool.hpp"

namespace gantry::detail {
run_workspace::run_workspace(const checks& require, const context& on, std::size_t bytes) {
  if (bytes == 0) return;
  if (const auto given = on.workspace(); given.data() != nullptr) {
    if (given.size() < bytes)
      throw workspace_error(require, "the workspace has ", given.size(), " bytes, and the plan needs ", bytes);
    if (!are_pack_aligned(given.data()))
      throw workspace_error(require, "the workspace at ", given.data(), " is not aligned to 16 bytes");
    memory_ = given.data();
    return;
  }
  lender_ = workspace_lender::of(on.stream());
  if (lender_ != nullptr) {
    memory_ = lender_->lend(on.stream(), bytes);
    return;
  }
  check(allocate_from_pool(on.stream(), memory_, bytes), "borrowing a workspace");
  pool_stream_ = on.stream();
  keep_in_pool(on.stream(), bytes);
}

run_workspace::~run_workspace() {
  if (lender_ != nullptr) lender_->take_back(memory_);
  if (pool_stream_) free_in_order(*pool_stream_, memory_);
}

}  // namespace gantry::detail
