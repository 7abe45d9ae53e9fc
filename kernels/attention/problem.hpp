// Attention as its kernels see it.
#pragma once

#include <gantry/dnn/attention.hpp>

#include "kernels/attention/kv_addressing.hpp"
#include "kernels/attention/variant.hpp"
#include "kernels/planning/planned_launch.hpp"

namespace gantry::detail {

/// Latent attention has the widest keys. Only the kernel for decoding takes heads past `most_tuned_head_dim` on the
/// tensor cores.
inline constexpr int max_head_dim = 576, max_value_dim = 512, most_tuned_head_dim = 256;

/// What happens to the scores besides the band and the scale: nothing, addends that can be staged, or anything. Hopper
/// has a kernel for each, because a loop that only jumps over the other code was a fifth slower on an H100.
enum class score_path { plain, masked, general };

struct attention {
  int batches, heads;  ///< Packed sequences are one batch here, whose queries and keys are all their tokens.
  int queries, keys, head_dim, value_dim;
  float scale;  ///< It includes a factor of log2(e), so that the softmax can use powers of 2.

  /// The tensor-core kernels find the largest score before they scale it, and mask only the tiles that need it. With
  /// addends, a variant that changes scores, or a scale that is not positive, they instead scale every tile first.
  bool scales_first;

  matrix_view query, output;
  kv_addressing kv;
  attention_mask mask;
  attention_variant variant;
  matrix_view log_sum_exp;  ///< It is optional, and its rows have one f32.
  void* workspace = nullptr;

  [[nodiscard]] constexpr mask_bounds bounds_of(int batch) const { return mask.bounds_of(batch, queries, keys); }

  [[nodiscard]] constexpr int key_heads() const { return heads / kv.group; }
  [[nodiscard]] constexpr bool is_packed() const { return mask.query_offsets.exist(); }
  [[nodiscard]] constexpr int sequences() const { return is_packed() ? mask.query_offsets.count : batches; }

  [[nodiscard]] constexpr bool can_stage_addends() const {
    return mask.addends.type.has_bits(8) || mask.addends.type == query.type;
  }
  [[nodiscard]] constexpr score_path path() const {
    if (variant.drops() || variant.changes_scores()) return score_path::general;
    return !scales_first ? score_path::plain : can_stage_addends() ? score_path::masked : score_path::general;
  }

  /// The keys that need no masking for any of these queries.
  [[nodiscard]] __device__ key_range plain_keys(const mask_bounds& bounds, int first_query, int last_query) const {
    return scales_first ? key_range{0, 0} : bounds.seen_by_all(first_query, last_query);
  }

  /// Finds a query by its index among those of all batches and heads, where each head has `rows` of them.
  [[nodiscard]] __device__ query_place place_at(std::int64_t index, int rows) const {
    const auto head = static_cast<int>(index / rows), position = static_cast<int>(index % rows);
    return {is_packed() ? mask.query_offsets.sequence_of(position) : head / heads, head % heads, position};
  }

  // The planners ask these.

  [[nodiscard]] int usual_queries() const {
    return is_packed() ? static_cast<int>(divide_up(queries, std::max(sequences(), 1))) : queries;
  }
  [[nodiscard]] bool has_runs_of_addends() const {
    const matrix_view& of = mask.addends;
    return of.exists() && of.column_stride == 1 &&
           (keys | of.row_stride | of.batch_strides[0] | of.batch_strides[1]) % 8 == 0;
  }
  [[nodiscard]] bool has_wide_heads() const { return std::max(head_dim, value_dim) > most_tuned_head_dim; }

  /// Returns the most keys that a tile of up to 64 queries sees.
  [[nodiscard]] int most_keys_seen() const {
    return static_cast<int>(
        std::min<std::int64_t>(keys, std::int64_t{mask.band.upper} - mask.band.lower + std::min(queries, 64)));
  }

  [[nodiscard]] bool are_values_in_keys() const {
    return kv.key.data == kv.value.data && value_dim <= head_dim && kv.key.row_stride == kv.value.row_stride &&
           std::ranges::equal(kv.key.batch_strides, kv.value.batch_strides);
  }

  [[nodiscard]] bool suits(const matrix_view& view, int rows) const {
    return view.type == query.type && arrangement_of({rows, view}) == arrangement::along_k;
  }

  /// Returns whether query, key, value and output have one 16-bit type, and rows that are whole packs if the pointers
  /// are aligned. A paged cache may also have 8 bits.
  [[nodiscard]] bool is_vectorizable() const {
    const auto is_cached = [&](matrix_view view) {
      if (view.type.bits == 8) view.type = query.type;
      return suits(view, kv.table.exists() ? static_cast<int>(kv.table.page_size.value()) : keys);
    };
    return query.type.bits == 16 && keys > 0 && head_dim > 0 && (head_dim | value_dim) % 8 == 0 &&
           suits(query, queries) && is_cached(kv.key) && is_cached(kv.value) && suits(output, queries);
  }
};

constexpr std::int64_t start_of_row(const matrix_view& view, const query_place& at) {
  return start_of_row(view, at.batch, at.head, at.position);
}

/// This stands for f16 and bf16 in a general kernel, where little of the code depends on which of them it is.
struct either_half {};

/// Calls `use<U>()`, where U is T or, if that is either_half, the problem's own type.
template <class T, class Use>
__device__ __forceinline__ auto with_half(const attention& problem, Use use) {
  if constexpr (std::is_same_v<T, either_half>) {
    return problem.query.type == data_type::bf16 ? use.template operator()<bf16>() : use.template operator()<f16>();
  } else {
    return use.template operator()<T>();
  }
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

/// A kernel, and the one that merges its splits if they pass through the workspace. A first launch may prepare the
/// workspace for it, with balanced shares.
struct attention_launches {
  bound_launch<attention> attend;
  std::optional<bound_launch<attention>> merge{}, prepare{};
  std::size_t state_bytes = 0;

  [[nodiscard]] std::size_t workspace_bytes() const { return state_bytes; }
  [[nodiscard]] std::vector<launch_report> launches() const { return reports_of(prepare, attend, merge); }
};

/// This kernel takes any types and strides, on any device.
attention_launches plan_f32_attention(planner& plan, const attention& shape, std::size_t workspace_limit);

/// This kernel computes in f64, for any count of keys and any head dimension. With `repairs`, it keeps the rows that
/// are finite and not all zeros.
bound_launch<attention> plan_exact_attention(const attention& shape, bool repairs);

// These need a vectorisable problem. They give nothing where their tiles do not fit, their loads cannot reach the
// tensors, or MFMA's large tiles would not fill the device.
std::optional<attention_launches> plan_mma_attention(planner& plan, const attention& shape);
std::optional<bound_launch<attention>> plan_wgmma_attention(const attention& shape);
std::optional<bound_launch<attention>> plan_mfma_attention(const attention& shape);

struct banded_attention_attributes {
  dnn::attention_attributes given;
  bool is_top_left = false;  ///< The diagonal starts there even without a causal mask.
  /// It follows an attention that was composed of matmuls, and redoes the rows that an overflow or a hidden NaN
  /// spoiled.
  bool repairs = false;
};

// The backend uses these two, since its windows may count from either corner.

struct banded_attention_op : tensor_operation<banded_attention_attributes, dnn::attention_operands> {
  static constexpr const char* name = "attention";
};

struct banded_attention_backward_op : tensor_operation<banded_attention_attributes, dnn::attention_backward_operands> {
  static constexpr const char* name = "attention_backward";
};

}  // namespace gantry::detail
