// Convolution as an implicit GEMM. One operand is the windows of the input, which are never stored.
//
// The GEMM kernels need channels that are contiguous and fill whole packs, weights that are a plain matrix, and an
// output whose pixels are evenly spaced. A tensor that lies otherwise goes through a copy of its own size in the
// workspace.
#pragma once

#include "kernels/dnn/conv/steps.hpp"

namespace gantry::detail {

class implicit_gemm_builder {
 public:
  /// It adds the step that copies the input, if that is needed. The parts that follow then share the copy.
  implicit_gemm_builder(planner& plan, const placed_convolution& whole, const config_chooser& choose,
                        convolution_steps& steps);

  /// Returns whether this device can run it, and whether a group has enough channels for a GEMM to pay.
  static bool suits(const arch_traits& arch, const convolution& shape);

  void add_gather(placed_convolution part);

  /// Adds all the phases of a scatter as one launch. Returns false, having added nothing, where that cannot be done.
  bool add_phases_at_once(const placed_convolution& whole);

  /// Returns nothing if it has written the weights themselves, which it does only if it `may_finish`.
  std::optional<correlation_sums> add_correlation(placed_convolution whole, bool may_finish);

 private:
  [[nodiscard]] bool may_use_wgmma() const;
  bool add_listed_phases(placed_convolution whole, const image& stored);

  /// Makes the windows that side of the GEMM, with a batch for each group. Any lists of taps must be set before.
  void add_windows(gemm_description& to, windowed_side side, const windows& over, bool lies_along_k) const;

  [[nodiscard]] gemm_config config_for(const gemm_description& shape) const;

  /// The places are those of the left operand, the right one and the output.
  void add_gemm(const gemm_description& shape, const gemm_config& config, const std::array<place, 3>& places);

  /// If both images have their channels first, a 1 by 1 convolution is a GEMM for each sample, and needs no copy.
  [[nodiscard]] bool is_by_samples(const convolution& whole) const;
  void add_gather_by_samples(const placed_convolution& part);
  correlation_sums add_correlation_by_samples(const placed_convolution& whole);

  planner& plan_;
  const config_chooser& choose_;
  convolution_steps& steps_;
  std::int64_t groups_;
  bool is_by_samples_;
  image input_;  ///< The input as the GEMM reads it, which may be a copy.
  place input_at_;
};

}  // namespace gantry::detail
