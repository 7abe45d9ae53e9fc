#pragma once

#include <gantry/launch/stream.hpp>

#include <functional>
#include <vector>

namespace gantry::detail {

/// While it lives, the operations that this thread puts into one capture borrow their workspaces from it. The graph
/// then has no nodes that allocate, which a loop's body may not hold and an update cannot change.
///
/// A block is lent again to later work on the same stream of the same step, and to a step that follows its last user.
class workspace_lender {
 public:
  /// It returns memory that lasts as long as the captured work can run.
  using allocator = std::function<void*(std::size_t bytes)>;

  workspace_lender(stream_ref capturing, allocator allocate);
  workspace_lender(const workspace_lender&) = delete;
  workspace_lender& operator=(const workspace_lender&) = delete;
  ~workspace_lender();

  /// Returns the lender of the capture that the stream is in, or null.
  static workspace_lender* of(stream_ref stream);

  /// Returns the allocator of that lender or, without one, an allocator whose memory the stream's graph owns.
  static allocator allocator_of(stream_ref capturing);

  /// `has_ended(earlier)` says whether that step ends before this one starts.
  void begin_step(int step, std::function<bool(int earlier)> has_ended);

  void* lend(stream_ref stream, std::size_t bytes);
  void take_back(const void* memory) noexcept;

 private:
  struct block {
    void* memory;
    std::size_t bytes;
    bool is_lent = false;
    int step = 0;  ///< The step and the stream that used it last.
    hipStream_t stream = nullptr;
  };

  unsigned long long capture_id_;
  allocator allocate_;
  std::vector<block> blocks_;
  int step_ = 0;
  std::function<bool(int)> has_ended_;
  workspace_lender* outer_;
};

}  // namespace gantry::detail
