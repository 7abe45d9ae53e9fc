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
};

/// Picks one of the configs that can run a GEMM, which come sorted by cost. Tests use this to run each of them.
using config_chooser = std::function<gemm_config(const std::vector<gemm_config>&)>;

class convolution_steps {
 public:
  using action = std::function<void(const context&, const run_memory&)>;

  void add(const std::vector<launch_report>& launches, action run);
  void add(const placed_convolution& part, const bound_launch<convolution>& kernel);
  void add_clearing(place at, std::int64_t bytes);
  void add_copy(const tensor_layout& from, place from_at, const tensor_layout& to, place to_at);

  /// Adds up the first axis of `parts`, whose other axes are those of the weights.
  void add_sum_of_parts(planner& plan, const tensor_layout& parts, place parts_at, const placed_convolution& into);

  place reserve(std::int64_t bytes);

  void run(const context& on, const run_memory& memory) const;
  [[nodiscard]] std::size_t workspace_bytes() const noexcept { return workspace_bytes_; }
  [[nodiscard]] std::vector<launch_report> launches() const { return launches_; }

  bool copies_operands = false;

 private:
  struct step {
    action run;
    bool is_kernel;
  };

  std::vector<step> steps_;
  std::vector<launch_report> launches_;
  std::int64_t workspace_bytes_ = 0;
};

convolution_steps general_steps(planner& plan, const convolution& shape);

/// These steps need pointers that are aligned to 16 bytes. There are none if only the general kernel fits.
std::optional<convolution_steps> tuned_steps(planner& plan, const convolution& shape, const config_chooser& choose);

}  // namespace gantry::detail
