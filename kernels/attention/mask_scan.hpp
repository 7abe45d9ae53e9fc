// A first launch that reads a mask once, for the sake of Hopper's kernels, which would read it for every head.
//
// Most masks that programs give as tensors are padding, a triangle or a band. The scan finds their spans, so that those
// kernels need not read the mask, or even the keys, where it says the same throughout. If its rows are not whole,
// aligned runs, the scan also leaves a copy whose rows are.
#pragma once

#include "kernels/attention/problem.hpp"
#include "kernels/planning/planner.hpp"

namespace gantry::detail {

struct scanned_mask {
  int queries, keys;
  matrix_view addends, copy;
  mask_spans spans;
};

class mask_scan {
 public:
  /// Returns nothing if there are no addends, if the scan would not pay, or if it has no room beside `other_bytes`.
  static std::optional<mask_scan> of(planner& plan, const attention& shape, std::size_t other_bytes = 0);

  /// Enqueues the scan, and points the mask at what that leaves in the workspace.
  void run(const context& on, attention_mask& bound, std::byte* workspace) const;

  [[nodiscard]] std::size_t workspace_bytes() const { return spans_bytes() + copy_bytes_; }
  [[nodiscard]] launch_report report() const { return launch_.report(); }

 private:
  explicit mask_scan(const scanned_mask& shape);

  [[nodiscard]] std::size_t spans_bytes() const { return shape_.spans.count() * sizeof(mask_span); }

  scanned_mask shape_;
  planned_launch<scanned_mask> launch_;
  std::size_t copy_bytes_ = 0;
};

}  // namespace gantry::detail
