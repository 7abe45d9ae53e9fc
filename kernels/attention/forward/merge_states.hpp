// Merges the softmax states of split keys, in a fixed order, and stores the output.
#pragma once

#include "kernels/attention/online_softmax.hpp"

namespace gantry::detail {

/// One tile's rows, each of which has `parts` states. The merge is shared by `blocks` blocks, of which this is `block`.
struct split_rows {
  int rows, row_packs, parts;
  int blocks, block;

  /// Calls `use(row, column, state)` in one thread for each 8 columns, with the merge of `load(part, row, column)`.
  /// Where threads are to spare, a team of lanes shares those loads.
  template <class Load, class Use>
  __device__ __forceinline__ void merge(Load load, Use use) const {
    const int packs = rows * row_packs, threads = static_cast<int>(blockDim.x) * blocks;
    int team_bits = 0;
    while (2 << team_bits <= min(parts, 32) && packs * (2 << team_bits) <= threads) ++team_bits;
    const int team = 1 << team_bits, member = static_cast<int>(threadIdx.x) & (team - 1);
    for (int first = 0; first < packs; first += threads >> team_bits) {
      const int i = first + static_cast<int>(threadIdx.x >> team_bits) * blocks + block;
      const int row = min(i / row_packs, rows - 1), column = i % row_packs * 8;
      softmax_state<8> merged;
#pragma unroll 2
      for (int part = member; part < parts; part += team) merged.merge(load(part, row, column));
#pragma unroll 1
      for (int distance = 1; distance < team; distance *= 2) merged.merge(exchange(merged, distance));
      if (member == 0 && i < packs) use(row, column, merged);
    }
  }
};

/// Stores 8 columns of a row whose state is complete. Returns the row's bit if it is spoiled and these are its first.
/// The state's sums have been multiplied by `scale`. If T is float, the output may have any type and strides.
template <class T>
__device__ __forceinline__ std::uint64_t store_merged(const attention& problem, const grouped_rows& tile,
                                                      const mask_bounds& bounds, int row, int column,
                                                      const softmax_state<8>& state, float scale) {
  const query_place at = tile.place_of(problem, row);
  const normaliser normalised(state.sum, state.maximum - log2f(scale), problem, bounds, at);
  if (normalised.is_spoiled) return column == 0 ? std::uint64_t{1} << row : 0;
  if (column == 0) normalised.store_log_sum_exp(problem, at);
  const auto outputs = run_of<float, 8>([&](int e) { return normalised(state.output[e]); });
  const matrix_view& to = problem.output;
  if constexpr (std::is_same_v<T, float>) {
    run_place(to.data, to.type, start_of_row(to, at) + column * to.column_stride, to.column_stride,
              present_from(column, problem.value_dim))
        .store(outputs);
  } else {
    store_pack_for_reuse(static_cast<std::uint16_t*>(to.data) + start_of_row(to, at) + column,
                         with_half<T>(problem, [&]<class U>() { return vectorized_access<U>::narrow(outputs); }));
  }
  return 0;
}

/// The states of blocks that are not one cluster. They pass through the workspace to a second launch.
struct workspace_states {
  static constexpr int max_splits = 256;

  int count = 0;  ///< Each holds a piece of a tile. It is 0 if the workspace is not used.
  int tile_rows = 0;
  std::size_t first_byte = 0;

  /// This includes the bytes before them.
  [[nodiscard]] constexpr std::size_t bytes(const attention& problem) const {
    return first_byte + sizeof(softmax_state<8>) * count * tile_rows * (problem.value_dim / 8);
  }

  /// A block's states lie together, so that its writes cover whole sectors.
  [[nodiscard]] __device__ softmax_state<8>& at(const attention& problem, int piece, int row, int column) const {
    auto* const all = reinterpret_cast<softmax_state<8>*>(static_cast<std::byte*>(problem.workspace) + first_byte);
    return all[(piece * tile_rows + row) * (problem.value_dim / 8) + column / 8];
  }

  /// The sums are made smaller, so that finite ones cannot overflow where they are merged.
  __device__ void store(const attention& problem, int piece, int row, int column, softmax_state<8> state) const {
    state.sum /= max_splits;
    for (float& sum : state.output) sum /= max_splits;
    at(problem, piece, row, column) = state;
  }
};

}  // namespace gantry::detail
