// With atomics, the blocks that own keys also compute dQ, and add it to sums in the workspace. That takes five GEMMs
// for each step in place of seven. It is offered for heads of up to 128 on Hopper.
#pragma once

#include "kernels/attention/backward/weights.hpp"
#include "kernels/attention/wgmma_problem.hpp"
#include "kernels/core/dependent_launch.hpp"
#include "kernels/core/team.hpp"

namespace gantry::detail::sm90 {

/// Each warpgroup computes half the columns of dQ from the dS of both. It does so one step late, so that neither waits
/// for the other.
///
/// A warp that has waited for the previous step's dS knows that all have finished with the one two steps before that.
/// So three stages need no empty barriers.
struct query_sums_storage {
  static constexpr int stages = 3;

  operand_box diff_scores[stages][2];  ///< By warpgroup. A row is a key.
  mbarrier are_written[stages];
};

/// One warp's part in that.
template <class T, int HeadDim>
class query_sums_adder {
 public:
  __device__ query_sums_adder(query_sums_storage& shared, const operand_box (&own)[2][2][HeadDim / 64], int warp)
      : shared_(shared), keys_(own[0][0]), warp_(warp) {
    keys_.start += warp / 4 * (HeadDim > 64 ? box_address::box_size : box_row_bytes / 2 >> 4);
  }

  /// Starts the previous step's product. In the first step it multiplies whatever lies there, to no effect.
  __device__ __forceinline__ void start_previous() {
    shared_.are_written[previous_.stage].wait(previous_.phase);
    const box_address left(shared_.diff_scores[previous_.stage]);
    wgmma_fence();
#pragma unroll
    for (int slice = 0; slice < 2 * slices_per_box; ++slice) {
      const int half = slice / slices_per_box;
      sums_.template multiply_add<HeadDim / 2, data_type_of<T>, data_type_of<T>, false, false>(
          (left + half).describe<false>(slice % slices_per_box),
          (keys_ + HeadDim / 32 * half).describe<false>(slice % slices_per_box), slice > 0);
    }
    wgmma_commit();
  }

  /// Call this after start_previous().
  __device__ __forceinline__ void publish(const std::uint32_t (&diff_scores)[16]) {
    previous_.advance();
    auto* const of_warps = reinterpret_cast<output_box*>(shared_.diff_scores[previous_.stage]);
    tma_store_buffer::stage(run_of<std::uint32_t, 16>([&](int i) { return diff_scores[i]; }), of_warps[warp_]);
    tma_store_fence();
    shared_.are_written[previous_.stage].arrive();
  }

  /// Adds that product, once it has ended. `next` is where the next one will go.
  __device__ __forceinline__ void add_previous(float4* next) {
    pin(sums_.values);
    if (to_ != nullptr) {
#pragma unroll
      for (int i = 0; i < HeadDim / 16; ++i)
        add_atomically(to_ + 2 * HeadDim * warp_ + 32 * i + threadIdx.x % 32, &sums_.values[4 * i]);
    }
    to_ = next;
  }

 private:
  query_sums_storage& shared_;
  box_address keys_;
  int warp_;
  pipeline_state previous_{query_sums_storage::stages, query_sums_storage::stages - 1, 1};
  accumulator<float, HeadDim / 2> sums_;
  float4* to_ = nullptr;
};

/// The sums of a step's 64 queries lie as the eight warps hold them. A thread takes 8 columns of two rows.
template <class T, int HeadDim>
__global__ void __launch_bounds__(4 * HeadDim) round_query_sums(const __grid_constant__ attention_gradient problem) {
  const std::int64_t first = index_along_yz() * attention_gradient::step;
  if (first >= problem.all_statistics()) return;
  constexpr int in_half = HeadDim / 16;
  const int eighth = threadIdx.x % (2 * in_half), row = threadIdx.x / (2 * in_half) % 8, warp = threadIdx.x / HeadDim;
  const float4* const from =
      problem.sums_of(first) + 32 * (in_half * (eighth / in_half * 4 + warp) + eighth % in_half) + 4 * row;
  const auto head = static_cast<int>(first / problem.padded_queries());
  wait_and_allow_next_launch();

  const auto loaded = run_of<pack, 4>([&](int i) { return load_pack(from + i); });
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    const query_place at{head / problem.heads, head % problem.heads,
                         static_cast<int>(first % problem.padded_queries()) + 16 * warp + 8 * half + row};
    if (at.position >= problem.queries || 8 * eighth >= problem.head_dim) return;
    float sums[8];
#pragma unroll
    for (int i = 0; i < 8; ++i)
      sums[i] = __uint_as_float(loaded[i / 2].words[2 * half + i % 2]) * (problem.scale / log2_e);
    check_gradient(problem, sums);
    store_pack_for_reuse(static_cast<T*>(problem.diff_query.data) + start_of_row(problem.diff_query, at) + 8 * eighth,
                         vectorized_access<T>::narrow(std::to_array(sums)));
  }
}

}  // namespace gantry::detail::sm90
