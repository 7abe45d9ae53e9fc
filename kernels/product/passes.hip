// The passes that fill a product's workspace.
#include "kernels/core/take_turn.hpp"
#include "kernels/core/team.hpp"
#include "kernels/product/main_loops.hpp"
#include "kernels/product/operand_reader.hpp"

namespace gantry::detail {

constexpr int pass_threads = 256;

/// A block takes a patch of lines by packs. Its shape follows the source: what lies together is read together.
struct pass_problem {
  operand_pass pass;
  int patch_packs;
  std::uint32_t patches_across, patches_down;
  std::int64_t patches;  ///< Over all batches.
};

struct patch_position {
  std::uint32_t batch;
  std::int64_t line;
  int pack;  ///< Within the patch.
  std::uint32_t across;
};

constexpr int packs_per_thread = 4;

__device__ __forceinline__ patch_position position_in(const pass_problem& problem, std::int64_t patch) {
  const std::int64_t down = patch / problem.patches_across;
  const int own_line = static_cast<int>(threadIdx.x) / problem.patch_packs;
  return {static_cast<std::uint32_t>(down / problem.patches_down),
          down % problem.patches_down * (pass_threads / problem.patch_packs) + own_line,
          static_cast<int>(threadIdx.x) % problem.patch_packs, static_cast<std::uint32_t>(patch % problem.patches_across)};
}

__global__ void __launch_bounds__(pass_threads, 4) repack_operand(const GANTRY_GRID_CONSTANT pass_problem problem) {
  const operand_pass& pass = problem.pass;
  if (index_along_yz() >= problem.patches) return;
  const patch_position own = position_in(problem, index_along_yz());
  if (own.line >= pass.operand().lines) return;
  const operand_reader reader(pass.problem, pass.operand(), pass.batches, own.batch);
  const int width = 128 / pass.result.type.bits;
  const auto depth_of = [&](int i) {
    return ((std::int64_t{own.across} * packs_per_thread + i) * problem.patch_packs + own.pack) * width;
  };
  take_turn();

  pack packs[packs_per_thread];
#pragma unroll
  for (int i = 0; i < packs_per_thread; ++i) packs[i] = reader.gather(pass.result.type, own.line, depth_of(i));
  const std::int64_t first = pass.result.offset_of(pass.batches, own.batch) + own.line * pass.result.row_stride;
#pragma unroll
  for (int i = 0; i < packs_per_thread; ++i) {
    if (depth_of(i) >= pass.problem.k) return;
    store_pack_for_reuse(static_cast<std::byte*>(pass.result.data) + (first + depth_of(i)) * (pass.result.type.bits / 8), packs[i]);
  }
}

/// Here a patch is as long as k.
__global__ void __launch_bounds__(pass_threads) sum_operand_lines(const GANTRY_GRID_CONSTANT pass_problem problem) {
  const operand_pass& pass = problem.pass;
  if (index_along_yz() >= problem.patches) return;
  const patch_position own = position_in(problem, index_along_yz());
  const operand_reader reader(pass.problem, pass.operand(), pass.batches, own.batch);
  const element_type type = pass.operand().values.type;
  take_turn();

  std::uint32_t sum = 0;
  for (std::int64_t depth = own.pack * 16; depth < pass.problem.k; depth += problem.patch_packs * 16) {
    const pack bytes = reader.gather(type, own.line, depth);
#pragma unroll
    for (int i = 0; i < 16; ++i) sum += integer_of(type, bytes.words[i / 4] >> i % 4 * 8 & 0xFF);
  }
  for (int distance = 1; distance < problem.patch_packs; distance *= 2) sum += exchange(sum, distance);
  if (own.pack > 0 || own.line >= pass.operand().lines) return;
  static_cast<std::uint32_t*>(pass.result.data)[pass.result.offset_of(pass.batches, own.batch) + own.line] = sum;
}

bound_launch<operand_pass> plan_pass(const operand_pass& shape) {
  const bool repacks = shape.does == operand_pass::task::repack;
  const std::int64_t packs = divide_up(bytes_of(repacks ? shape.result.type : shape.operand().values.type, shape.problem.k), 16);
  const int patch_packs = shape.operand().values.column_stride == 1 && packs >= 32 ? 32 : 2;
  const std::int64_t across = repacks ? divide_up(packs, patch_packs * packs_per_thread) : 1;
  const std::int64_t down = divide_up(shape.operand().lines, pass_threads / patch_packs);
  const std::int64_t patches = across * down * shape.batches.count();
  return {clusters_along_yz(patches, 1).with(block(pass_threads)), repacks ? repack_operand : sum_operand_lines,
          [=](const operand_pass& pass) {
            return pass_problem{pass, patch_packs, static_cast<std::uint32_t>(across), static_cast<std::uint32_t>(down), patches};
          }};
}

}  // namespace gantry::detail
