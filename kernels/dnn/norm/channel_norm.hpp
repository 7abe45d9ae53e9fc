// The skeleton under batch norm and group norm: statistics over the positions of each group of channels, and then a
// rewrite. For batch norm the whole tensor is one sample, and each channel a group.
#pragma once

#include "kernels/dnn/reduce/reduction.hpp"
#include "kernels/dnn/rows/row_problem.hpp"
#include "kernels/planning/planner.hpp"

namespace gantry::detail {

inline constexpr int channel_norm_threads = 256;

enum class channel_norm_kind { inference, training, backward };
enum class channel_norm_phase { slices, groups, weights, rewrite };

/// The moments of some values. In the backward, the mean is that of diff_dst, and the sum is that of diff_dst (src -
/// src's mean).
struct moments {
  float count, mean;
  float sum;  ///< The sum of the squared differences from the mean.
};

/// What is needed of a whole group to normalise it and to store its statistics.
struct group_statistics {
  float mean;      ///< In the backward, this is the mean of diff_dst.
  float variance;  ///< In the backward, this is the mean of diff_dst times the normalised src.

  /// The normalised src is (prescale src - centre) inverse. The prescale is a power of two that keeps all of that in
  /// the range of f32, and is 1 for any ordinary group.
  float prescale, centre, inverse;
};

/// A running statistic becomes `kept` times itself, plus `taken` times the batch's.
struct running_update {
  float kept = 0, taken = 0;
  bool is_unbiased = false;
};

/// Its rows are the positions, and its columns the channels.
struct channel_tensor : row_operand {
  std::int64_t sample_stride = 0;

  [[nodiscard]] bool positions_are_apart() const {
    return rows.extents[0] == 1 || std::abs(columns.strides[0]) < std::abs(rows.strides[0]);
  }
};

/// It is null, or has a number for each channel or for each group of each sample.
struct listed_numbers {
  void* data = nullptr;
  data_type type = data_type::undef;
  std::int64_t stride = 0, sample_stride = 0;
  wide_divisor in_sample;

  [[nodiscard]] constexpr std::int64_t offset_of(std::int64_t index) const {
    const std::int64_t sample = index / in_sample;
    return sample * sample_stride + (index - sample * in_sample.value()) * stride;
  }
};

struct channel_norm_settings {
  channel_norm_kind kind;
  float epsilon;
  bool has_inverse_deviation;
  running_update running;
};

/// How a batch whose pixels are not whole packs is still taken as rows of packs. A channel is then `spread` over that
/// many places of a row, each of which has slices of its own.
///
/// With small planes and the channels first, a row is an image. With the channels last, the images are folded: a row is
/// a few pixels, and the `tail` of pixels that make no whole row is one more part.
struct channel_spreading {
  divisor spread{1};
  bool is_folded = false;
  divisor by_channels{1};
  int tail = 0;

  [[nodiscard]] constexpr int tail_blocks() const { return tail > 0 ? 1 : 0; }
};

/// A block takes the channels of `beside` threads at a time, which is called a strip. A strip's positions are cut into
/// slices.
struct channel_slicing : channel_spreading {
  int beside;
  bool are_channels_fastest;
  std::int64_t strips, slices;
  int stages;  ///< The stages of the ring in shared memory.

  /// A block that has whole folded rows merges the places of each channel itself. Otherwise this is 1.
  int merged_places = 1;
  std::int64_t parts_of_column = 0;
  wide_divisor by_strips{}, by_slices{};
  int beside_bits = 0;  ///< `beside` is 2 to this power.

  /// Returns where the moments of that place of a row begin. Those of a channel lie together.
  [[nodiscard]] constexpr std::int64_t first_part_of(std::int64_t place) const {
    if (!is_folded) return place * slices;
    const auto own = static_cast<std::uint32_t>(place);
    return own % by_channels * parts_of_column + own / by_channels * slices;
  }
};

/// The planes of a channel that one team holds.
struct held_planes {
  std::uint32_t count, length;
  divisor packs, edges;  ///< The most that a plane has of each. Without edges, that is 1.
};

struct channel_norm_problem : channel_norm_settings, channel_slicing {
  std::int64_t samples, positions, channels, group_size;
  wide_divisor by_sample, by_group_size;  ///< Both divide columns.
  channel_tensor src, diff_dst, output;
  run_walk<3> runs;  ///< The positions of a channel, in the output, src and diff_dst.
  held_planes planes;
  listed_numbers gamma, beta, mean, variance, running_mean, running_variance, diff_gamma, diff_beta;

  channel_norm_phase first_phase, last_phase;
  moments* of_slices;
  group_statistics* of_groups;
};

class channel_norm_plan {
 public:
  /// It finds the operation's operands by their names. With `groups`, each sample has statistics of its own.
  channel_norm_plan(planner& plan, const channel_norm_settings& settings, dnn::data_format format,
                    std::optional<std::int64_t> groups = {});

  void run(const context& on, std::same_as<void*> auto... addresses) const { launch_on(on, std::array{addresses...}); }

  [[nodiscard]] std::size_t workspace_bytes() const noexcept { return kernels_.workspace_bytes(); }
  [[nodiscard]] std::vector<launch_report> launches() const {
    if (held_) return reports_of(held_);
    return kernels_.has_work() ? kernels_.launches() : of_empty_src_.launches();
  }

 private:
  class launch {
   public:
    launch(channel_norm_problem problem, void (*kernel)(channel_norm_problem), int width,
           const channel_spreading& spreading = {});

    void operator()(const context& on, channel_norm_problem problem, void* workspace) const;
    [[nodiscard]] std::size_t workspace_bytes() const noexcept;
    [[nodiscard]] launch_report report() const { return (whole_ ? *whole_ : by_phase_).report(); }

   private:
    channel_slicing slicing_;
    std::int64_t columns_;  ///< Those that have statistics in the workspace.
    std::int64_t blocks_;
    planned_launch<channel_norm_problem> by_phase_;
    std::optional<planned_launch<channel_norm_problem>> whole_;
  };

  void plan_kernels();
  void launch_on(const context& on, std::span<void* const> addresses) const;

  checks require_;
  std::vector<std::size_t> roles_;  ///< For each operand, its index in `operand_names`.
  channel_norm_problem problem_;
  std::optional<planned_launch<channel_norm_problem>> held_;  ///< If it exists, it takes all aligned tensors.
  kernel_choice<launch> kernels_;
  empty_statistics of_empty_src_;
};

}  // namespace gantry::detail
