// The launches that one way of computing a convolution takes, and the workspace between them.
#pragma once

#include "kernels/dnn/conv/problem.hpp"
#include "kernels/gemm/heuristics/config.hpp"

namespace gantry::detail {

/// Where a tensor will start, once a run has pointers.
struct place {
  enum class memory { input, weights, output, workspace };

  memory in;
  std::int64_t first_byte = 0;
};

struct run_memory {
  const convolution& bound;
  std::byte* workspace;

  void* operator[](const place& at) const;
};

/// The caller's convolution or a part of it, any of whose tensors may be a copy.
struct placed_convolution : convolution {
  place input_at{place::memory::input}, weights_at{place::memory::weights}, output_at{place::memory::output};

  [[nodiscard]] convolution bind(const run_memory& memory) const;

  /// The axes are the groups, the outputs, the three axes of taps, and the inputs.
  [[nodiscard]] tensor_layout weights_layout() const;

  /// The same for weights that lie as `stored` says, with the groups as two axes: the merged ones, and those in each.
  /// If `stored` has merged them, they lie on its diagonals.
  [[nodiscard]] tensor_layout weights_layout(const filter& stored, std::int64_t merged, bool has_merged) const;

  /// Returns dense weights of that type, with `width` inputs for each tap.
  [[nodiscard]] filter dense_weights(data_type type, std::int64_t width) const;
};

/// The axes are the batches, the three spatial axes, the groups, and the first `kept` channels of each group.
tensor_layout layout_of(const image& of, std::int64_t groups, std::int64_t kept);

inline tensor_layout layout_of(const image& of) { return layout_of(of, 1, of.channels); }

/// Returns the stride of the axes from `first` up to `end` counted as one, if they are evenly spaced.
std::optional<std::int64_t> joint_stride(const tensor_layout& layout, int first, int end);
std::optional<std::int64_t> pixel_stride(const image& of);

/// Returns whether each group's channels can be read in whole packs.
bool has_whole_packs(const image& of, std::int64_t groups);

/// Returns a dense image with those channels, which lie last.
inline image dense_like(image of, data_type type, std::int64_t channels) {
  of.channels = channels;
  return of.dense(type);
}

/// The same with its own channels, after which each pixel has room up to a whole pack.
inline image padded_like(const image& of, element_type type) {
  image made = dense_like(of, type, round_up(of.channels, type.per_pack()));
  made.channels = of.channels;
  return made;
}

/// What a correlation leaves in the workspace: `parts` sums for each weight.
struct correlation_sums {
  place at;
  std::int64_t parts, part_stride;
  filter weights;
  /// If it has merged groups, `weights` has the strides of the whole ones, and this many lie on each one's diagonal.
  std::int64_t merged = 1;
};

/// Picks one of the configs that can run a GEMM, which come sorted by cost. Tests use this to run each of them.
using config_chooser = std::function<gemm_config(const std::vector<gemm_config>&)>;

class convolution_steps {
 public:
  using action = std::function<void(const context&, const run_memory&)>;

  void add(const std::vector<launch_report>& launches, action run);
  void add(const placed_convolution& part, const bound_launch<convolution>& kernel);
  void add_copy(const tensor_layout& from, place from_at, const tensor_layout& to, place to_at);

  /// Copies the image, with zeros up to `width` channels in each group, and leaves the copy in its place.
  void replace_by_copy(image& of, place& at, std::int64_t groups, data_type type, std::int64_t width);

  /// Does that for the weights, with `width` inputs for each tap.
  void replace_weights_by_copy(placed_convolution& part, data_type type, std::int64_t width);

  /// Adds up `parts` tensors like `part` into `to`.
  void add_sum(planner& plan, const tensor_layout& part, place part_at, std::int64_t parts, std::int64_t part_stride,
               const tensor_layout& to, place to_at);
  /// Adds up the parts into the caller's weights, which are those of `into`.
  void add_sum_of_parts(planner& plan, const correlation_sums& sums, const placed_convolution& into);

  /// Notes that a kernel takes this tensor in packs. If it is the caller's, its pointer must then be aligned.
  void rely_on_alignment(place at) { needs_alignment.at(static_cast<std::size_t>(at.in)) = true; }

  place reserve(std::int64_t bytes);
  place reserve(data_type type, std::int64_t count, bool clears);
  place reserve(const image& dense) { return reserve(bytes_of(dense.type, dense.batches * dense.batch_stride)); }

  void run(const context& on, const run_memory& memory) const;
  [[nodiscard]] std::size_t workspace_bytes() const noexcept { return workspace_bytes_; }
  [[nodiscard]] std::vector<launch_report> launches() const { return launches_; }

  bool copies_operands = false;
  std::array<bool, 4> needs_alignment{};  ///< By place::memory.

 private:
  struct step {
    action run;
    bool is_kernel;
  };

  std::vector<step> steps_;
  std::vector<launch_report> launches_;
  std::int64_t workspace_bytes_ = 0;
};

inline void note_copied_image(planner& plan) {
  plan.rule_out("an image is copied first; put its channels last, in whole packs of 16 bytes and the weights' type");
}

convolution_steps general_steps(planner& plan, const convolution& shape);

/// There are none if only the general kernel fits. With a chooser, small groups take a GEMM too.
std::optional<convolution_steps> tuned_steps(planner& plan, const convolution& shape, config_chooser choose = {});

}  // namespace gantry::detail
