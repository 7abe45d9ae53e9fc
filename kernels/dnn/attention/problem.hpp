// Attention as its kernels see it.
#pragma once

#include <gantry/dnn/attention.hpp>

#include "kernels/core/bound_launch.hpp"
#include "kernels/product/product.hpp"

namespace gantry::detail {

inline constexpr int max_head_width = 256;

/// Which keys the queries of one batch see.
struct sight {
  int queries, keys;
  int diagonal;  ///< Query q sees no key past q + diagonal.

  [[nodiscard]] constexpr int end_for(int query) const { return std::max(std::min(query + diagonal + 1, keys), 0); }

  /// Of all that these queries see together.
  [[nodiscard]] constexpr int end_for(int first, int last) const {
    return first < queries ? end_for(std::min(last, queries - 1)) : 0;
  }
};

/// In each view a row is a position, the first batch stride is the heads', and the second the batches'.
struct attention {
  int batches, heads, group;  ///< `group` heads of the query share one of the key and the value.
  int queries, keys, width, value_width;
  float scale;  ///< Times log2(e), so that powers of 2 give the softmax.
  dnn::causal_mask causal;

  /// The tuned kernels find the largest score before they scale it, which needs a positive scale and no mask. Otherwise
  /// they scale first.
  bool scales_first;

  matrix_view query, key, value, output, mask;
  matrix_view query_lengths, key_lengths;  ///< Each has a row for each batch.

  [[nodiscard]] __device__ sight sight_of(int batch) const {
    const auto length = [&](const matrix_view& lengths, int extent) {
      if (!lengths.exists()) return extent;
      return std::clamp(static_cast<const std::int32_t*>(lengths.data)[batch * lengths.row_stride], 0, extent);
    };
    const int own_queries = length(query_lengths, queries), own_keys = length(key_lengths, keys);
    return {own_queries, own_keys,
            causal == dnn::causal_mask::none       ? own_keys
            : causal == dnn::causal_mask::top_left ? 0
                                                   : own_keys - own_queries};
  }

  /// Whether all four have one 16-bit type, and rows that are whole packs, given aligned pointers.
  [[nodiscard]] bool is_packed() const {
    const auto suits = [&](const matrix_view& view, int rows) {
      return view.type == query.type && arrangement_of({rows, view}) == arrangement::along_k;
    };
    return query.type.bits == 16 && keys > 0 && width > 0 && (width | value_width) % 8 == 0 && suits(query, queries) &&
           suits(key, keys) && suits(value, keys) && suits(output, queries);
  }
};

struct query_place {
  int batch, head, position;  ///< The position may be past the end.
};

constexpr std::int64_t start_of_row(const matrix_view& view, int batch, int head, int position) {
  return batch * view.batch_strides[1] + head * view.batch_strides[0] + position * view.row_stride;
}

/// Calls `make<T, Width>()` for a packed attention's type, and the least of 64, 128 and 256 that holds its heads.
template <class Make>
auto with_head_type(const attention& shape, Make make) {
  const auto with_width = [&]<class T>(T) {
    const int width = std::max(shape.width, shape.value_width);
    if (width <= 64) return make.template operator()<T, 64>();
    return width <= 128 ? make.template operator()<T, 128>() : make.template operator()<T, 256>();
  };  // NOLINT(clang-analyzer-cplusplus.NewDeleteLeaks): it takes what a std::function owns for a leak
  return shape.query.type == data_type::f16 ? with_width(f16()) : with_width(bf16());
}

/// For any types and strides, on any device.
bound_launch<attention> plan_attention_by_fma(const attention& shape);

/// In f64, for any count of keys and any width. One that `repairs` keeps the rows that are finite and not all zeros.
bound_launch<attention> plan_exact_attention(const attention& shape, bool repairs);

// For a packed attention. None where the device or the build lacks what the kernel needs.

std::optional<bound_launch<attention>> plan_attention_by_mma(const attention& shape);
std::optional<bound_launch<attention>> plan_attention_by_wgmma(const attention& shape);

/// Follows an attention that was composed of matmuls, and mends the rows that an overflow or a hidden NaN spoiled.
class attention_repair_plan : public plan {
 public:
  attention_repair_plan(const dnn::attention_attributes& attributes, const dnn::attention_layouts& layouts);

  void run(const context& on, const dnn::attention_pointers& pointers) const;
};

}  // namespace gantry::detail
