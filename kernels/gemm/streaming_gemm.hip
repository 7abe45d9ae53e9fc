// The GEMM of up to 16 rows of activations with 4-bit weights.
//
// A block's warps split K, and each copies just what it multiplies, so the loop has no barrier. In a step, a warp holds
// its part of the activations in registers, while 64 rows of weights pass through its pipeline, 16 at a time. Loads
// return in order, so the scales and the next activations take that pipeline too, and never wait behind it.
#include "kernels/arch/sm80/cp_async_pipeline.hpp"
#include "kernels/core/dependent_launch.hpp"
#include "kernels/gemm/epilogues/shared_epilogue.hpp"
#include "kernels/gemm/kernels.hpp"
#include "kernels/gemm/main_loops/line_products.hpp"
#include "kernels/gemm/schedulers/split_k.hpp"

namespace gantry::detail {
namespace streaming {

constexpr int threads = streaming_tile::threads, parts = streaming_tile::columns / line_rows;

struct problem {
  split_k_scheduler scheduler;
  gemm_description common;
};

/// One warp's activations for a step.
struct kept_activations {
  static constexpr int row_packs = 4 * line_packs;
  pack rows[streaming_tile::rows][row_packs];

  /// The swizzle stays within 128 bytes. If a line's packs landed further apart, each would be a request of its own.
  __device__ pack* at(int row, int index) { return &rows[row][index ^ (index / 8 % 2 + row % 2 * 2)]; }
};

/// Copies what one warp multiplies. Past the end of K it is zeros, and past that of N it repeats the last row.
template <class Core, bool IsMx>
class warp_loader {
 public:
  __device__ warp_loader(const gemm_description& common, tile_origin tile)
      : common_(common),
        lines_(static_cast<int>(common.k / 256)),
        activations_(start_of<pack>(common.left.values, tile.batch, 0) + Core::lane() % 32),
        weights_(start_of<pack>(common.right.values, tile.batch, tile.column) + Core::lane() % line_packs),
        scales_(start_of<std::uint32_t>(common.quantization.right.scales, tile.batch, tile.column) +
                Core::lane() / line_rows) {
    const int last_row = static_cast<int>(min(common.n() - tile.column, std::int64_t{streaming_tile::columns})) - 1;
    const auto weight_stride = static_cast<int>(common.right.values.row_stride / 32),
               scale_stride = static_cast<int>(common.quantization.right.scales.row_stride / (2 * scale_words));
    weight_offsets_ = run_of<int, parts * copies>([&](int i) { return min(row_of(i), last_row) * weight_stride; });
    scale_offsets_ = run_of<int, parts>(
        [&](int part) { return min(part * line_rows + Core::lane() % line_rows, last_row) * scale_stride; });
  }

  __device__ __forceinline__ void copy_activations(kept_activations& to, int step) const {
    const bool exists = line_of(step) < lines_;
    const std::int64_t stride = common_.left.values.row_stride / 8;
    const pack* const first = activations_ + (exists ? line_of(step) * kept_activations::row_packs : 0);
#pragma unroll 4
    for (int row = Core::lane() / 32; row < static_cast<int>(common_.m()); row += Core::lanes / 32) {
      start_partial_copy(to.at(row, Core::lane() % 32), reinterpret_cast<const std::byte*>(first + row * stride),
                         exists ? 16 : 0);
    }
  }

  __device__ __forceinline__ void copy_weights(weight_lines& to, int step, int part) const {
    const bool exists = line_of(step) < lines_;
    const int line = exists ? line_of(step) : 0;
    const pack* const first = weights_ + line * line_packs;
#pragma unroll
    for (int i = 0; i < copies; ++i)
      start_last_line_copy(to.at(row_of(i), Core::lane() % line_packs), first + weight_offsets_[part * copies + i],
                           exists);
    if (Core::lane() < scale_words * line_rows) {
      start_element_copy(&to.scales[Core::lane() / line_rows][Core::lane() % line_rows],
                         scales_ + (scale_offsets_[part] + line * scale_words), exists);
    }
  }

 private:
  static constexpr int scale_words = IsMx ? 2 : 1, copies = line_rows * line_packs / Core::lanes;

  __device__ static int row_of(int copy) { return (copy * Core::lanes + Core::lane()) / line_packs; }

  __device__ static int line_of(int step) {
    return step * (threads / Core::lanes) + static_cast<int>(threadIdx.x / Core::lanes);
  }

  template <class Unit>
  [[nodiscard]] __device__ const Unit* start_of(const matrix_view& view, std::uint32_t batch, std::int64_t row) const {
    return reinterpret_cast<const Unit*>(
        static_cast<const std::byte*>(view.data) +
        bytes_of(view.type, view.offset_of(common_.batches, batch) + row * view.row_stride));
  }

  const gemm_description& common_;
  int lines_;
  const pack *activations_, *weights_;
  const std::uint32_t* scales_;
  std::array<int, parts * copies> weight_offsets_;
  std::array<int, parts> scale_offsets_;
};

template <class Core, class T, data_type Weights, bool IsMx = false>
__global__ void __launch_bounds__(threads, 1) gemm(const GANTRY_GRID_CONSTANT problem parameter) {
  using kept = kept_activations;
  constexpr int warps = threads / Core::lanes, lane_sums = 256 / Core::lanes;
  constexpr int stages = streaming_tile::stages(Core::lanes), ahead = stages - 1;
  static_assert(ahead <= parts, "a step's activations are requested one step before it, and must have landed by then");
  static_assert(warps * (stages * sizeof(weight_lines) + sizeof(kept)) == streaming_tile::shared_bytes(Core::lanes));
  const problem& given = in_place(&parameter);
  const gemm_description& common = given.common;
  if (!given.scheduler.has_tile()) return;
  const tile_origin tile = given.scheduler.tile();
  const step_range steps = given.scheduler.steps(common, tile);
  const int warp = static_cast<int>(threadIdx.x / Core::lanes);
  const warp_loader<Core, IsMx> loader(common, tile);
  cp_async_pipeline pipeline(shared_memory<weight_lines>() + warp, stages, warps);
  kept& activations = reinterpret_cast<kept*>(shared_memory<weight_lines>() + stages * warps)[warp];
  const auto refill = [&](int step, int part) GANTRY_INLINE_LAMBDA {
    if (step < steps.end) loader.copy_weights(*pipeline.producer_stage(), step, part);
    pipeline.commit();
  };
  wait_and_allow_next_launch();

  if (steps.first < steps.end) loader.copy_activations(activations, steps.first);
#pragma unroll
  for (int part = 0; part < ahead; ++part, pipeline.advance()) refill(steps.first, part);

  // While the first weights are under way, there is time to wait for the epilogue's arguments.
  using output_type = shared_epilogue<float, streaming_tile::rows, streaming_tile::columns, warps>;
  const epilogue_terms of_column = output_type::load_terms(common, tile);

  typename Core::template sums<float> sums[parts] = {};
#pragma unroll 1
  for (int step = steps.first; step < steps.end; ++step) {
    std::array<typename Core::slab, kept::row_packs / 4> slabs;
#pragma unroll
    for (int part = 0; part < parts; ++part, pipeline.advance()) {
      pipeline.wait_in_warp();
      if (part == 0) {
        slabs = run_of<typename Core::slab, kept::row_packs / 4>([&](int i) {
          return run_of<pack, Core::packs>([&](int held) {
            const int row = min(Core::row_of(held), static_cast<int>(common.m()) - 1);
            return in_order_of_weights(load_pack(activations.at(row, i / 4 * 16 + 4 * Core::chunk() + i % 4)));
          });
        });
        warp_sync();
        if (step + 1 < steps.end) loader.copy_activations(activations, step + 1);
      }
      refill(step + (part + ahead) / parts, (part + ahead) % parts);
      multiply_lines<Core, T, Weights, IsMx, lane_sums>(sums[part], *pipeline.consumer_stage(),
                                                        [&](int i) { return slabs[i]; });
    }
  }

  block_sync();
  auto& output = *shared_memory<output_type>();
#pragma unroll
  for (int i = 0; i < parts * lane_sums; ++i) {
    const sum_position at = Core::position_of(i % lane_sums);
    output.store(warp, at.column, i / lane_sums * line_rows + at.row, sums[i / lane_sums][i % lane_sums]);
  }
  output.finish(common, tile, of_column);
}

}  // namespace streaming

bound_launch<gemm_description> plan_streaming_gemm(const gemm_description& shape, const gemm_config& config) {
  using namespace streaming;
  const device_capabilities& device = capabilities();
  const auto kernel = with_matrix_cores(arch_of(device), [&]<class Core>(Core, auto /*f64_core*/) {
    if (streaming_tile::is_mx(shape)) return gemm<Core, bf16, data_type::f4_e2m1, true>;
    return shape.left.values.type == data_type::f16 ? gemm<Core, f16, data_type::s4> : gemm<Core, bf16, data_type::s4>;
  });
  const split_k_scheduler scheduler(shape, streaming_tile::rows, streaming_tile::columns,
                                    streaming_tile::depth(shape, device.warp_size));
  return {scheduler.grid_of(config.splits)
              .with(block(threads), dynamic_shared(streaming_tile::shared_bytes(device.warp_size))),
          kernel, [=](const gemm_description& common) { return problem{scheduler, common}; }};
}

}  // namespace gantry::detail
