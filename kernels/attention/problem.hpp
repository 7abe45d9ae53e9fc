// Attention as its kernels see it.
#pragma once

#include <gantry/dnn/attention.hpp>

#include "kernels/attention/kv_addressing.hpp"
#include "kernels/attention/mask.hpp"
#include "kernels/planning/planned_launch.hpp"

namespace gantry::detail {

inline constexpr int max_head_dim = 256;

struct attention {
  int batches, heads;
  int queries, keys, head_dim, value_dim;
  float scale;  ///< It includes a factor of log2(e), so that the softmax can use powers of 2.

  /// The tensor-core kernels find the largest score before they scale it, and mask only the tiles that need it. With
  /// addends, a lower bound or a scale that is not positive, they instead scale every tile first.
  bool scales_first;

  matrix_view query, output;
  kv_addressing kv;
  attention_mask mask;
  matrix_view log_sum_exp;  ///< It is optional, and its rows have one f32.
  void* workspace = nullptr;

  [[nodiscard]] __device__ mask_bounds bounds_of(int batch) const { return mask.bounds_of(batch, queries, keys); }

  /// Keys below this need no masking for this query or any later one.
  [[nodiscard]] __device__ int unmasked_end(const mask_bounds& bounds, int query_position) const {
    return scales_first ? 0 : bounds.end_for(query_position);
  }

  [[nodiscard]] bool suits(const matrix_view& view, int rows) const {
    return view.type == query.type && arrangement_of({rows, view}) == arrangement::along_k;
  }

  /// Returns whether query, key, value and output have one 16-bit type, and rows that are whole packs if the pointers
  /// are aligned.
  [[nodiscard]] bool is_vectorizable() const {
    return query.type.bits == 16 && keys > 0 && head_dim > 0 && (head_dim | value_dim) % 8 == 0 &&
           suits(query, queries) && suits(kv.key, keys) && suits(kv.value, keys) && suits(output, queries);
  }
};

struct query_place {
  int batch, head, position;  ///< The position may be past the end.
};

constexpr std::int64_t start_of_row(const matrix_view& view, const query_place& at) {
  return start_of_row(view, at.batch, at.head, at.position);
}

/// Calls `make<T, HeadDim>()` with a vectorisable problem's type, and the least of 64, 128 and 256 that holds its
/// heads.
template <class Make>
auto with_head_type(const attention& shape, Make make) {
  const auto with_head_dim = [&]<class T>(T) {
    const int head_dim = std::max(shape.head_dim, shape.value_dim);
    if (head_dim <= 64) return make.template operator()<T, 64>();
    return head_dim <= 128 ? make.template operator()<T, 128>() : make.template operator()<T, 256>();
  };  // NOLINT(clang-analyzer-cplusplus.NewDeleteLeaks): it takes what a std::function owns for a leak
  return shape.query.type == data_type::f16 ? with_head_dim(f16()) : with_head_dim(bf16());
}

/// A kernel, and the one that merges its splits if they pass through the workspace.
struct attention_launches {
  bound_launch<attention> attend;
  std::optional<bound_launch<attention>> merge{};
  std::size_t state_bytes = 0;
  std::optional<bound_launch<attention>>
      find_spans{};  ///< If there is this launch, the workspace holds its spans instead.

  [[nodiscard]] std::size_t workspace_bytes() const { return state_bytes; }
  [[nodiscard]] std::vector<launch_report> launches() const { return reports_of(find_spans, attend, merge); }
};

bound_launch<attention> plan_mask_spans(const attention& shape);

/// This kernel takes any types and strides, on any device.
bound_launch<attention> plan_fma_attention(const attention& shape);

/// This kernel computes in f64, for any count of keys and any head dimension. With `repairs`, it keeps the rows that
/// are finite and not all zeros.
bound_launch<attention> plan_exact_attention(const attention& shape, bool repairs);

// These need a vectorisable problem. The last two give nothing where their loads cannot reach the tensors, or MFMA's
// large tiles would not fill the device.
attention_launches plan_mma_attention(planner& plan, const attention& shape);
std::optional<bound_launch<attention>> plan_wgmma_attention(const attention& shape);
std::optional<bound_launch<attention>> plan_mfma_attention(const attention& shape);

struct banded_attention_attributes {
  std::optional<float> scale;
  diagonal_band band;
  /// It follows an attention that was composed of matmuls, and redoes the rows that an overflow or a hidden NaN
  /// spoiled.
  bool repairs = false;
};

/// Attention within any band of diagonals. The backend uses it, and dnn::attention is its causal case.
struct banded_attention_op : tensor_operation<banded_attention_attributes, dnn::attention_operands> {
  static constexpr const char* name = "attention";
};

}  // namespace gantry::detail
