// The passes that repack an operand, or sum its rows, into a GEMM's workspace.
#include "kernels/core/dependent_launch.hpp"
#include "kernels/core/division.hpp"
#include "kernels/core/team.hpp"
#include "kernels/gemm/kernels.hpp"
#include "kernels/gemm/loaders/dequantize.hpp"
#include "kernels/gemm/loaders/operand_reader.hpp"

namespace gantry::detail {

constexpr int pass_threads = 256;

/// A block takes a patch of some rows by some packs. The patch's shape follows the source, so that contiguous bytes are
/// read together.
struct pass_problem {
  int patch_packs;
  divisor patches_across, patches_down;
  std::int64_t patches;  ///< The patches of all batches.
  operand_pass pass;
  bool runs_beside_previous = false;
};

struct patch_position {
  std::uint32_t batch;
  std::int64_t row;
  int pack;  ///< Its index within the patch.
  std::uint32_t across;
};

constexpr int packs_per_thread = 4;

__device__ __forceinline__ patch_position position_in(const pass_problem& problem) {
  const auto patch = static_cast<std::uint32_t>(index_along_yz());
  const std::uint32_t down = patch / problem.patches_across;
  const int shift = __ffs(problem.patch_packs) - 1, thread = static_cast<int>(threadIdx.x);
  return {down / problem.patches_down,
          std::int64_t{down % problem.patches_down} * (pass_threads >> shift) + (thread >> shift),
          thread & (problem.patch_packs - 1), patch % problem.patches_across};
}

__global__ void __launch_bounds__(pass_threads, 4) repack_operand(const GANTRY_GRID_CONSTANT pass_problem problem) {
  const operand_pass& pass = problem.pass;
  if (index_along_yz() >= problem.patches) return;
  const patch_position own = position_in(problem);
  if (own.row >= pass.operand().rows) return;
  const operand_reader reader(pass.problem, pass.operand(), pass.batches, own.batch);
  const int width = pass.result.type.per_pack();
  const auto depth_of = [&](int i) {
    return ((std::int64_t{own.across} * packs_per_thread + i) * problem.patch_packs + own.pack) * width;
  };
  const launch_order order(problem.runs_beside_previous);

  const std::int64_t first = pass.result.offset_of(pass.batches, own.batch) + own.row * pass.result.row_stride;
  const auto store = [&](int i, const pack& gathered) {
    std::byte* to = static_cast<std::byte*>(pass.result.data) + (first + depth_of(i)) * (pass.result.type.bits / 8);
    if (depth_of(i) < pass.problem.k) store_pack_for_reuse(to, gathered);
  };
  if (pass.operand().values.type.bits == 16) {  // The usual case has all of its loads under way at once.
    const auto packs =
        run_of<pack, packs_per_thread>([&](int i) { return reader.gather_codes<std::uint16_t>(own.row, depth_of(i)); });
#pragma unroll
    for (int i = 0; i < packs_per_thread; ++i) store(i, packs[i]);
  } else {
#pragma unroll 1
    for (int i = 0; i < packs_per_thread; ++i) store(i, reader.gather(pass.result.type, own.row, depth_of(i)));
  }
}

/// Orders each chunk of 32 activations as the dequantising wgmma loop's lanes hold its weights. A thread writes one
/// pack of a chunk, which takes elements i and i + 4 from each of the chunk's four.
__global__ void __launch_bounds__(pass_threads, 4)
    interleave_activations(const GANTRY_GRID_CONSTANT pass_problem problem) {
  static_assert(interleaved_depth == 32);
  const operand_pass& pass = problem.pass;
  if (index_along_yz() >= problem.patches) return;
  const patch_position own = position_in(problem);
  const operand_reader reader(pass.problem, pass.operand(), pass.batches, own.batch);
  auto* const to = static_cast<std::uint16_t*>(pass.result.data) + pass.result.offset_of(pass.batches, own.batch) +
                   own.row * pass.result.row_stride;
  const auto depth_of = [&](int i) {
    return ((std::int64_t{own.across} * packs_per_thread + i) * problem.patch_packs + own.pack) * 8;
  };
  wait_and_allow_next_launch();

  const auto loaded =
      run_of<pack, packs_per_thread>([&](int i) { return reader.gather_codes<std::uint16_t>(own.row, depth_of(i)); });
#pragma unroll
  for (int i = 0; i < packs_per_thread; ++i) {
    // The four lanes of a chunk transpose their words, in two rounds of swaps.
    pack words = in_order_of_weights(loaded[i]);
#pragma unroll
    for (int swap = 0; swap < 4; ++swap) {
      const int distance = 1 << swap / 2, low = swap < 2 ? 2 * swap : swap - 2;
      std::uint32_t &first = words.words[low], &second = words.words[low + distance];
      const bool is_upper = (own.pack & distance) != 0;
      const std::uint32_t theirs = exchange(is_upper ? first : second, distance);
      first = is_upper ? theirs : first;
      second = is_upper ? second : theirs;
    }
    if (own.row < pass.operand().rows && depth_of(i) < round_up(pass.problem.k, interleaved_depth))
      store_pack_for_reuse(to + depth_of(i), words);
  }
}

/// A thread takes the same 8 weights from each of a few rows, so that they all belong to one block of scales.
template <class T>
__global__ void __launch_bounds__(pass_threads, 4) dequantise_words(const GANTRY_GRID_CONSTANT pass_problem problem) {
  const operand_pass& pass = problem.pass;
  const gemm_operand& weights = pass.problem.right;
  if (index_along_yz() >= problem.patches) return;
  const patch_position own = position_in(problem);
  const std::int64_t row = own.row * packs_per_thread;
  const std::int64_t depth = (std::int64_t{own.across} * problem.patch_packs + own.pack) * 8;
  if (row >= weights.rows || depth >= pass.problem.k) return;
  const auto offset_in = [&](const matrix_view& view) {
    return view.offset_of(pass.batches, own.batch) + row * view.row_stride + depth;
  };
  const int words_each = weights.values.type.bits / 4;
  const std::uint32_t* from =
      static_cast<const std::uint32_t*>(weights.values.data) + offset_in(weights.values) / 8 * words_each;
  T* to = static_cast<T*>(pass.result.data) + offset_in(pass.result);
  factor_prefetch<packs_per_thread, 1> prefetch(pass.problem, pass.batches, own.batch, row);
  wait_and_allow_next_launch();

  const auto words = run_of<std::uint32_t, 2 * packs_per_thread>([&](int i) {
    const bool exists = row + i / 2 < weights.rows && i % 2 < words_each;
    return exists ? from[i / 2 * (weights.values.row_stride / 8 * words_each) + i % 2] : 0;
  });
  prefetch.fetch(static_cast<int>(depth / pass.problem.quantization.right.block_size));
  const auto factors = prefetch.template factors<T>(weights.values.type);
  with_weight_type(weights.values.type, [&]<data_type Weights>(type_constant<Weights>) GANTRY_INLINE_LAMBDA {
#pragma unroll
    for (int i = 0; i < packs_per_thread; ++i) {
      const pack values = in_order(dequantised<T, Weights>(words[2 * i], words[2 * i + 1], factors[i]));
      if (row + i < weights.rows) store_pack_for_reuse(to + i * pass.result.row_stride, values);
    }
  });
}

/// Here a patch is as long as k.
__global__ void __launch_bounds__(pass_threads) sum_operand_rows(const GANTRY_GRID_CONSTANT pass_problem problem) {
  const operand_pass& pass = problem.pass;
  if (index_along_yz() >= problem.patches) return;
  const patch_position own = position_in(problem);
  const operand_reader reader(pass.problem, pass.operand(), pass.batches, own.batch);
  const bool is_signed = pass.operand().values.type == data_type::s8;
  wait_and_allow_next_launch();

  std::uint32_t sum = 0;
#pragma unroll 2
  for (std::int64_t depth = own.pack * 16; depth < pass.problem.k; depth += problem.patch_packs * 16) {
    const pack bytes = reader.gather_codes<std::uint8_t>(own.row, depth);
    for (const std::uint32_t word : bytes.words) sum += sum_of_bytes(word, is_signed);
  }
  sum = warp_sum(sum, problem.patch_packs);
  if (own.pack > 0 || own.row >= pass.operand().rows) return;
  static_cast<std::uint32_t*>(pass.result.data)[pass.result.offset_of(pass.batches, own.batch) + own.row] = sum;
}

bound_launch<operand_pass> plan_pass(const operand_pass& shape) {
  const bool repacks = shape.copies(), by_words = shape.dequantises_by_words();
  const auto kernel = shape.does == operand_pass::task::interleave ? interleave_activations
                      : !by_words                                  ? (repacks ? repack_operand : sum_operand_rows)
                      : shape.result.type == data_type::f16        ? dequantise_words<f16>
                                                                   : dequantise_words<bf16>;
  const int rows_each = by_words ? packs_per_thread : 1;
  const std::int64_t packs =
      divide_up(bytes_of(repacks ? shape.result.type : shape.operand().values.type, shape.problem.k), 16);
  const int fewest_packs = shape.does == operand_pass::task::interleave ? 4 : 2;
  const auto covering =
      static_cast<int>(packs >= 32 ? 32 : std::bit_ceil<std::uint64_t>(divide_up(packs, packs_per_thread)));
  const int patch_packs = std::max(shape.operand().values.column_stride == 1 ? covering : 0, fewest_packs);
  const std::int64_t across = repacks ? divide_up(packs, patch_packs * packs_per_thread / rows_each) : 1;
  const std::int64_t down = divide_up(shape.operand().rows, pass_threads / patch_packs * rows_each);
  const std::int64_t patches = across * down * shape.batches.count();
  return {blocks_along_yz(patches, block(pass_threads)), kernel, [=](const operand_pass& pass) {
            return pass_problem{patch_packs, divisor(across), divisor(down), patches, pass};
          }};
}

}  // namespace gantry::detail
