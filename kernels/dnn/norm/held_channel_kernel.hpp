// Batch norm where a channel's positions lie in planes, and are few enough for the registers of one team. It reads them
// once, and needs neither a workspace nor a grid barrier.
#pragma once

#include "kernels/dnn/norm/channel_norm_kernel.hpp"

namespace gantry::detail {

constexpr int held_edges = 4;
constexpr int held_packs(bool is_backward) { return is_backward ? 6 : 8; }

/// A thread's share of its team's channel. A plane is cut into aligned packs, and the elements before and after those
/// are its edges. The team deals out each kind by itself, so no warp diverges for them. The tensors must be aligned
/// alike.
template <class T, bool IsBackward>
class held_channel {
 public:
  __device__ __forceinline__ held_channel(const channel_norm_problem& problem, std::int64_t channel)
      : problem_(problem), channel_(channel) {
#pragma unroll
    for (int t = 0; t < tensors; ++t) {
      const channel_tensor& from = t == 0 ? problem.src : problem.diff_dst;
      packs_[t] =
          run_of<pack, packs>([&](int i) { return load_if(pack_at(i).exists, address<pack>(from, pack_at(i))); });
      if (!has_edges()) continue;
      edges_[t] = run_of<std::uint32_t, held_edges>(
          [&](int i) { return load_code_if(edge_at(i).exists, address<code>(from, edge_at(i))); });
    }
  }

  [[nodiscard]] __device__ __forceinline__ fragment<2> sums_from(float origin) const {
    fragment<2> sums{};
    for_each([&](place at, const auto& x, const auto& dy) GANTRY_INLINE_LAMBDA {
      const fragment<2> own = sums_of_run<IsBackward>(x, dy, origin);
      if (at.exists) sums = {sums[0] + own[0], sums[1] + own[1]};
    });
    return sums;
  }

  __device__ __forceinline__ void rewrite(const channel_formula& formula) const {
    for_each([&]<std::size_t N>(place at, const std::array<float, N>& x, const auto& dy) GANTRY_INLINE_LAMBDA {
      const auto outputs = run_of<float, N>([&](int e) { return rewritten<IsBackward>(formula, x[e], dy[e]); });
      if constexpr (N == 1) {
        store_if(at.exists, address<code>(problem_.output, at), std::bit_cast<code>(T(outputs[0])));
      } else if (at.exists) {
        store_pack(address<pack>(problem_.output, at), access::narrow(outputs));
      }
    });
  }

 private:
  using access = vectorized_access<T>;
  using code = code_of_type<T>;
  static constexpr int width = access::width, packs = held_packs(IsBackward), tensors = IsBackward ? 2 : 1;

  struct place {
    std::uint32_t plane, first;
    bool exists;
  };

  __device__ static std::uint32_t slot_of(int i) { return (i * gridDim.x + blockIdx.x) * blockDim.x + threadIdx.x; }
  [[nodiscard]] __device__ bool has_edges() const { return problem_.planes.edges.value() > 1; }

  /// Counts the elements before a plane's first pack.
  [[nodiscard]] __device__ std::uint32_t head_of(std::uint32_t plane) const {
    const channel_tensor& of = problem_.src;
    return -static_cast<std::uint32_t>(channel_ * of.columns.strides[0] + plane * of.rows.strides[1]) % width;
  }

  [[nodiscard]] __device__ __forceinline__ place pack_at(int i) const {
    const held_planes& planes = problem_.planes;
    const std::uint32_t plane = slot_of(i) / planes.packs, first = head_of(plane) + slot_of(i) % planes.packs * width;
    return {plane, first, plane < planes.count && first + width <= planes.length};
  }

  [[nodiscard]] __device__ __forceinline__ place edge_at(int i) const {
    const held_planes& planes = problem_.planes;
    const std::uint32_t plane = slot_of(i) / planes.edges, edge = slot_of(i) % planes.edges, head = head_of(plane);
    const std::uint32_t first = edge + (edge < head ? 0 : (planes.length - head) / width * width);
    return {plane, first, plane < planes.count && first < planes.length};
  }

  template <class Unit>
  [[nodiscard]] __device__ __forceinline__ Unit* address(const channel_tensor& in, place at) const {
    return reinterpret_cast<Unit*>(static_cast<T*>(in.data) + channel_ * in.columns.strides[0] +
                                   (at.plane * in.rows.strides[1] + at.first));
  }

  /// Calls `visit(place, src, diff_dst)` for each pack and each edge.
  template <class Visit>
  __device__ __forceinline__ void for_each(Visit visit) const {
#pragma unroll
    for (int i = 0; i < packs; ++i)
      visit(pack_at(i), access::widen(packs_[0][i]), access::widen(packs_[tensors - 1][i]));
    if (!has_edges()) return;
#pragma unroll
    for (int i = 0; i < held_edges; ++i) {
      const auto value_in = [&](int t) { return widen_working(data_type_of<T>, code_run<1>{edges_[t][i]}); };
      visit(edge_at(i), value_in(0), value_in(tensors - 1));
    }
  }

  const channel_norm_problem& problem_;
  std::int64_t channel_;
  std::array<pack, packs> packs_[tensors];
  code_run<held_edges> edges_[tensors] = {};
};

template <class T, bool IsBackward>
__global__ void __launch_bounds__(channel_norm_threads, IsBackward ? 2 : 3)
    normalise_held_channel(const GANTRY_GRID_CONSTANT channel_norm_problem given) {
  const channel_norm_problem& problem = in_place(&given);
  const std::int64_t channel = team_index();
  if (channel >= problem.channels) return;
  const team_reduction<fragment<2>, true> across_team({});
  const auto sum_across_team = [&](const fragment<2>& own) {
    return across_team(own, [](const fragment<2>& part) { return fragment<2>{warp_sum(part[0]), warp_sum(part[1])}; });
  };
  wait_and_allow_next_launch();

  const bool is_first = blockIdx.x == 0 && threadIdx.x == 0;
  if (is_first) {
    for (const listed_numbers* numbers : {&problem.gamma, IsBackward ? &problem.variance : &problem.beta})
      prefetch_number(*numbers, channel);
  }
  const auto count = static_cast<float>(problem.positions);
  group_statistics found{};

  // Where f32 lacks the range, the team starts over with exact statistics. Holding its values meanwhile would spill
  // them.
#pragma unroll 1
  for (bool is_found = false;; is_found = true) {
    const held_channel<T, IsBackward> held(problem, channel);
    if (!is_found) {
      const channel_tensor& src = problem.src;
      float origin = IsBackward ? number_at(problem.mean, channel)
                                : float(static_cast<const T*>(src.data)[channel * src.columns.strides[0]]);
      moments whole{};
#pragma unroll 1
      for (int attempt = 0; attempt < 2; ++attempt) {
        const fragment<2> sums = sum_across_team(held.sums_from(origin));
        whole = moments_of<IsBackward>(count, origin, sums[0], sums[1]);
        // From an origin that lies far from the mean, most of the squares cancel.
        if (IsBackward || sums[1] <= 4 * whole.sum) break;
        origin = whole.mean;
      }
      std::tie(found, is_found) = statistics_of<IsBackward>(problem, whole, channel);
    }
    if (is_found) [[likely]] {
      held.rewrite(formula_of<IsBackward>(problem, channel, found));
      break;
    }
    found = exact_statistics<IsBackward>(problem, channel);
    sum_across_team({});  // In place, no warp may rewrite what another is still reading.
  }

  if (!is_first) return;
  if (!IsBackward) return report_group(problem, channel, found);
  store_number(problem.diff_beta, channel, found.mean * count);
  store_number(problem.diff_gamma, channel, found.variance * count);
}

}  // namespace gantry::detail
