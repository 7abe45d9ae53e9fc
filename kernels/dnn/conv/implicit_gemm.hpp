// Convolution as an implicit GEMM. One operand is the windows of the input, which are never stored.
//
// The GEMM kernels need channels that are contiguous and fill whole packs, weights that are a plain matrix, and an
// output whose pixels are evenly spaced. A tensor that lies otherwise goes through a copy of its own size in the
// workspace.
#pragma once

#include "kernels/dnn/conv/steps.hpp"

namespace gantry::detail {

/// A gather over a few channels, such as a picture's three, must copy them anyway. If that copy includes the pads, each
/// row of a window is contiguous, and can pass for the channels of one tap. That gives the same sums in far fewer and
/// fuller steps. Any other convolution is returned unchanged.
placed_convolution with_rows_as_channels(const arch_traits& arch, placed_convolution part, convolution_steps& steps);

class implicit_gemm_builder {
 public:
  /// It adds the step that copies the input, if that is needed. The parts that follow then share the copy.
  implicit_gemm_builder(planner& plan, const placed_convolution& whole, const config_chooser& choose,
                        convolution_steps& steps);

  /// Returns whether this device can run it, and whether a group has enough channels for a GEMM to pay.
  static bool suits(const arch_traits& arch, const convolution& shape);

  void add_gather(placed_convolution part);
  void add_correlation(placed_convolution whole);

 private:
  /// Makes the windows that side of the GEMM, with a batch for each group.
  void add_windows(gemm_description& to, windowed_side side, const windows& over, bool lies_along_k) const;

  void add_gemm(const gemm_description& shape, const std::function<void(gemm_description&, const run_memory&)>& bind);

  planner& plan_;
  const config_chooser& choose_;
  convolution_steps& steps_;
  std::int64_t groups_;
  image input_;  ///< The input as the GEMM reads it, which may be a copy.
  place input_at_;
};

}  // namespace gantry::detail
