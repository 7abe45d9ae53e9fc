// The tile for evenly spaced rows of one 16-bit type, of any length and alignment, such as the logits of a vocabulary.
//
// It is an aligned_tile over the whole packs of the row that is written. The few elements before and after those are
// the row's edges, and go one each to the team's first lanes. So no warp diverges for them.
#pragma once

#include "kernels/arch/common/predicated.hpp"
#include "kernels/dnn/rows/aligned_tile.hpp"

namespace gantry::detail {

/// It offers what aligned_tile does, for a rule with no operands of its own. It must hold the whole row, which spares
/// the registers of a loop.
template <class T, int Steps>
class edged_tile : public aligned_tile<vectorized_access<T>, Steps, Steps == 2> {
  using access = vectorized_access<T>;
  using packs = aligned_tile<access, Steps, Steps == 2>;

 public:
  using row_type = row_ref<access>;
  static constexpr int width = access::width;

  /// Finding the head by head_before() doubles the spills of the backward's largest tile, and costs it a tenth.
  __device__ explicit edged_tile(const row_type& written, int /*spacing_bits*/ = 0)
      : packs(written, 0),
        head_(static_cast<int>(-reinterpret_cast<std::uintptr_t>(written.template address_of<T>(0)) / sizeof(T) %
                               width)) {}

  __device__ static constexpr bool is_last(std::int64_t /*tile_start*/, std::int64_t /*columns*/) { return true; }

  __device__ __forceinline__ void load(const row_type& row, std::int64_t /*tile_start*/, std::int64_t columns,
                                       float padding) {
    const int end = head_ + ((static_cast<int>(columns) - head_) & -width);
    const auto own = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
    edge_columns_ = {own < head_ ? own : -1, end + own < static_cast<int>(columns) ? end + own : -1};
    const auto codes = run_of<std::uint32_t, 2>([&](int i) {
      return load_code_if(edge_columns_[i] >= 0, row.template address_of<std::uint16_t>(edge_columns_[i]));
    });

    this->move_to(head_, end);
    const T* const first = row.template address_of<T>(this->column(0));
    if (reinterpret_cast<std::uintptr_t>(first) % sizeof(pack) == 0) {
      this->load_packs(row, padding);
    } else {
      const auto loaded = load_misaligned_packs<Steps>(
          first, this->step(), [&](int i) { return this->is_in_row(i); }, narrow_pair<T>(padding, padding));
#pragma unroll
      for (int i = 0; i < Steps; ++i) this->held_[i] = loaded[i];
    }
    edges_ = run_of<float, 2>(
        [&](int i) { return edge_columns_[i] >= 0 ? widen_from<data_type_of<T>>(codes[i]) : padding; });
  }

  template <class Visit>
  __device__ __forceinline__ void for_each(Visit visit) const {
    packs::for_each(visit);
    visit(edges_[0]), visit(edges_[1]);
  }

  template <class Visit>
  __device__ __forceinline__ int for_each_in_row(Visit visit) const {
    int count = packs::for_each_in_row(visit);
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      if (edge_columns_[i] >= 0) visit(edges_[i]), ++count;
    }
    return count;
  }

  /// Calls `visit(values, others)` for each of its packs, and for its edges, with those of a tile in the same place.
  template <class Visit>
  __device__ __forceinline__ void for_each_beside(const edged_tile& other, Visit visit) const {
#pragma unroll
    for (int i = 0; i < Steps; ++i) visit(access::widen(this->held_[i]), access::widen(other.held_[i]));
    visit(edges_, other.edges_);
  }

  [[nodiscard]] __device__ bool holds(std::int64_t column) const {
    return packs::holds(column) || column == edge_columns_[0] || column == edge_columns_[1];
  }

  [[nodiscard]] __device__ float max() const { return fmaxf(packs::max(), fmaxf(edges_[0], edges_[1])); }

  template <int AffineOperands, class OutputOf>
  __device__ __forceinline__ void store(const row_type& row, OutputOf output_of, const row_type& weights,
                                        const row_type& biases) const {
    static_assert(AffineOperands == 0);
    store_edges(row, {output_of(edges_[0]), output_of(edges_[1])});
    packs::template store<0>(row, output_of, weights, biases);
  }

  /// Writes `outputs_of(values, others)`, which takes what for_each_beside() gives.
  template <class OutputsOf>
  __device__ __forceinline__ void store_beside(const edged_tile& other, const row_type& row,
                                               OutputsOf outputs_of) const {
    store_edges(row, outputs_of(edges_, other.edges_));
#pragma unroll
    for (int i = 0; i < Steps; ++i) {
      if (!this->is_in_row(i)) return;
      row.store(this->column(i), outputs_of(access::widen(this->held_[i]), access::widen(other.held_[i])));
    }
  }

 private:
  __device__ __forceinline__ void store_edges(const row_type& row, const fragment<2>& values) const {
    const std::uint32_t pair = narrow_pair<T>(values[0], values[1]);
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      store_if(edge_columns_[i] >= 0, row.template address_of<std::uint16_t>(edge_columns_[i]),
               static_cast<std::uint16_t>(pair >> 16 * i));
    }
  }

  int head_;                         ///< The columns before the first pack.
  std::array<int, 2> edge_columns_;  ///< Each is -1 unless this thread has an element of that edge.
  fragment<2> edges_;
};

/// Returns `make(tile)` with the type_identity of the edged_tile that has that type and those steps.
template <int FewestSteps, int MostSteps, class Make>
auto with_edged_tile(data_type type, int steps, Make make) {
  if constexpr (FewestSteps < MostSteps) {
    if (steps > FewestSteps) return with_edged_tile<2 * FewestSteps, MostSteps>(type, steps, make);
  }
  return type == data_type::f16 ? make(std::type_identity<edged_tile<f16, FewestSteps>>())
                                : make(std::type_identity<edged_tile<bf16, FewestSteps>>());
}

}  // namespace gantry::detail
