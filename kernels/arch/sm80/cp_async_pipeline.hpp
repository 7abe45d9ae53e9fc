// The multistage cp.async pipeline, in which all of a block's warps both copy and compute. Each step goes:
//
//   wait();                     the oldest stage has landed, and every warp has left the stage that it read before;
//   copy to producer_stage();   that stage is refilled, for the step that lies ahead() steps further on;
//   commit();
//   compute from consumer_stage();
//   advance();
//
// The first ahead() steps only copy, commit and advance. Where there is no cp.async, the copies are plain ones.
#pragma once

#include "kernels/arch/common/shuffle.hpp"
#include "kernels/arch/sm80/cp_async.hpp"

namespace gantry::detail {

/// `Stage` says where a stage starts. It is a pointer or, for a kernel that is short of registers, an offset.
template <class Stage>
class cp_async_pipeline {
 public:
  /// The ring has `stages` stages of `stage_size` elements each.
  __device__ cp_async_pipeline(Stage ring, int stages, int stage_size)
      : producer_(ring), ahead_(stages - 1), stage_size_(stage_size) {}

  [[nodiscard]] __device__ int ahead() const { return ahead_; }
  [[nodiscard]] __device__ Stage producer_stage() const { return producer_; }
  /// Each address comes from the one before, because nvcc would fetch the ring's own from a slow register every time.
  [[nodiscard]] __device__ Stage consumer_stage() const {
    return producer_ + (index_ == ahead_ ? -ahead_ * stage_size_ : stage_size_);
  }

  __device__ __forceinline__ void wait() const {
    cp_async_wait(ahead_ - 1);
    block_sync();
  }

  /// This takes the place of wait() where each warp reads only what it copied itself.
  __device__ __forceinline__ void wait_in_warp() const {
    ahead_ > 3 ? cp_async_wait(3) : cp_async_wait(ahead_ - 1);
    warp_sync();
  }

  __device__ __forceinline__ static void commit() { cp_async_commit(); }

  __device__ __forceinline__ void advance() {
    producer_ = consumer_stage();
    index_ = index_ == ahead_ ? 0 : index_ + 1;
  }

 private:
  Stage producer_;
  int index_ = 0, ahead_, stage_size_;
};

}  // namespace gantry::detail
