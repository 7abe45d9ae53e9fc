#pragma once

#include <gantry/dnn/reduce.hpp>

#include "kernels/core/index_map.hpp"
#include "kernels/core/run_walk.hpp"
#include "kernels/planning/planner.hpp"

namespace gantry::detail {

struct reduction_options {
  bool propagates_nan = true;  ///< This applies to max and min.
  /// This is for the sums behind a variance. All arithmetic is then in f64, dst may be f64 too, and l2 takes no root.
  bool gives_moments = false;
  bool adds_to_dst = false;
  bool has_padded_src = false;  ///< The last outputs may be read as a whole pack.
};

/// One launch of a reduction. Its maps lead from an output's number, or a term's, to an offset.
struct reduction_pass {
  dnn::reduce_function function;
  reduction_options options;
  bool is_last;         ///< There are one or two passes. The first of two leaves its rule's states for the second.
  bool is_along_terms;  ///< Whether neighbouring threads share an output.
  const void* src;
  void* dst;
  element_type src_type, dst_type;
  std::int64_t outputs, terms;
  index_map src_of_output, src_of_term, dst_of_output;
  run_walk<1> runs;  ///< The same terms, as runs.
  std::int64_t parts;
  double all_terms;  ///< The mean divides by this.
  double factor;     ///< Unless it is 0, an output is just its state times this.
  /// With by_columns, a thread's outputs are that many apart, and their terms that many elements.
  std::int64_t output_spacing = 1, src_spacing = 1;
  bool runs_beside_previous = false;
};

class planned_reduction {
 public:
  /// dst has src's rank, and 1 on each axis that is reduced.
  planned_reduction(const planner& plan, dnn::reduce_function function, const named_layout& src,
                    const named_layout& dst, const reduction_options& options = {});

  void run(const context& on, const void* src, void* dst) const;
  /// This is for an operation that holds the workspace already.
  void run(const context& on, const void* src, void* dst, void* workspace) const;

  [[nodiscard]] std::size_t workspace_bytes() const noexcept;
  [[nodiscard]] std::vector<launch_report> launches() const;

 private:
  checks require_;
  reduction_pass first_{}, second_{};
  kernel_choice<planned_launch<reduction_pass>> first_kernels_;
  std::optional<planned_launch<reduction_pass>> second_kernel_;
};

/// Writes the outputs of a norm that have elements even though its input has none. As in `reduce`, a sum is then 0 and
/// a mean is NaN.
class empty_statistics {
 public:
  void add(const planner& plan, dnn::reduce_function function, const char* field,
           const std::optional<tensor_layout>& layout);

  /// It takes one pointer for each call of `add`.
  void run(const context& on, std::span<void* const> outputs) const;

  [[nodiscard]] std::vector<launch_report> launches() const { return reports_of(reductions_); }

 private:
  std::vector<std::optional<planned_reduction>> reductions_;  ///< There is none for an output that is absent.
};

}  // namespace gantry::detail
