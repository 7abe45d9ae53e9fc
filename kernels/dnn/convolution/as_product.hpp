// A convolution as an implicit matrix product: one operand is the windows of the input, which are stored nowhere.
//
// The main loops want channels that are contiguous and fill whole packs, weights that are a plain matrix, and an output
// whose pixels are evenly spaced. A tensor that lies otherwise goes through a copy of its own size in the workspace.
#pragma once

#include "kernels/dnn/convolution/steps.hpp"

namespace gantry::detail {

/// A gather over a few channels, such as a picture's three, must copy them anyway. With the pads in that copy, each row
/// of a window is contiguous, and can pass for the channels of one tap: the same sums, in far fewer and fuller steps.
/// Any other convolution is returned as it is.
placed_convolution with_rows_as_channels(placed_convolution part, convolution_steps& steps);

class product_builder {
 public:
  /// It adds the step that copies the input, if that is needed. The parts that follow then share the copy.
  product_builder(const placed_convolution& whole, const method_choice& choose, convolution_steps& steps);

  /// Whether this device can, and whether a group has enough channels for it to pay.
  static bool suits(const convolution& shape);

  void add_gather(placed_convolution part);
  void add_correlation(const tensor_checks& require, placed_convolution whole);

 private:
  /// Gives the product the part's windows, and returns them as an operand with a batch for each group.
  product_operand add_windows(product& to, const windows& over, bool lies_along_k) const;

  void add_product(const product& shape, const std::function<void(product&, const run_memory&)>& bind);

  const method_choice& choose_;
  convolution_steps& steps_;
  std::int64_t groups_;
  image input_;  ///< As the main loop reads it.
  place input_at_;
};

}  // namespace gantry::detail
