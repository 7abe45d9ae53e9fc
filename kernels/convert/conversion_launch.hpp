#pragma once

#include "kernels/convert/conversion.hpp"
#include "kernels/core/checks.hpp"
#include "kernels/planning/planned_launch.hpp"

namespace gantry::detail {

/// The kernels of one conversion, whose layouts and types `shape` gives. A run passes the same struct with its
/// pointers.
class conversion_launch {
 public:
  explicit conversion_launch(const conversion& shape);

  void operator()(const context& on, conversion problem) const;
  [[nodiscard]] std::vector<launch_report> launches() const;

 private:
  std::optional<planned_launch<conversion>> dense_, last_few_;
  planned_launch<conversion> general_;
};

/// The kernels of a Quantize that computes its own scales.
class fitting_launch {
 public:
  struct problem {
    conversion quantization;
    std::int64_t scale_count;
    float divisor;           ///< A scale is its group's largest magnitude over this.
    float largest_scale;     ///< The largest that the scales' type holds.
    int team_threads;        ///< In the one-pass kernel, this many threads share a group.
    std::uint32_t* largest;  ///< With two passes, this holds each group's largest magnitude as the bits of a float.
  };

  fitting_launch(const conversion& shape, std::int64_t scale_count);

  [[nodiscard]] std::size_t workspace_bytes() const noexcept { return shape_.scale_count * sizeof(std::uint32_t); }
  void operator()(const context& on, const checks& require, const conversion& quantization) const;
  [[nodiscard]] std::vector<launch_report> launches() const;

 private:
  problem shape_;
  std::optional<planned_launch<problem>> in_one_pass_;
  planned_launch<problem> find_largest_, write_scales_;
  conversion_launch quantize_;
};

/// Fills in what depends on the layouts. `tensors` are in the order of conversion::of_dst and the rest.
void lay_out(conversion& problem, const dimensions& shape, const std::array<walked_tensor, 4>& tensors,
             int blocked_axis = -1, std::int64_t block_size = 1);

/// A launch whose threads stride over `count` items, `per_block` to a block at a time.
config striding_launch(std::int64_t count, int per_block);

/// A launch with a block for every `per_block` items, and perhaps a few more blocks.
config covering_launch(std::int64_t count, int per_block);

}  // namespace gantry::detail
