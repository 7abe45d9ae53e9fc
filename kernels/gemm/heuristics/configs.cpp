// Lists the kernel configs that can compute a GEMM.
#include "kernels/arch/common/loaded_code.hpp"
#include "kernels/gemm/epilogues/wgmma_routes.hpp"
#include "kernels/gemm/heuristics/cost_model.hpp"
#include "kernels/gemm/heuristics/dequantising_tiles.hpp"
#include "kernels/gemm/heuristics/f64_mma_tiles.hpp"
#include "kernels/gemm/heuristics/mfma_tiles.hpp"
#include "kernels/gemm/heuristics/mma_tiles.hpp"
#include "kernels/gemm/heuristics/streaming_tile.hpp"
#include "kernels/gemm/loaders/tma_limits.hpp"
#include "kernels/gemm/schedulers/persistent.hpp"
#include "kernels/planning/planner.hpp"

#include <limits>

namespace gantry::detail {
namespace {

constexpr std::int64_t most_steps = 1 << 30;  // Steps are counted in an int.

/// TMA's strides are 40 bits.
bool fits_tensor_maps(const gemm_description& shape) {
  const auto fits = [&](const matrix_view& view) {
    const bool are_strides_short = std::max(view.row_stride, view.column_stride) < std::int64_t{1} << 37;
    return are_strides_short && sm90::batch_axis(shape.batches, view).fits();
  };
  if (shape.has_windows() && !sm90::can_fetch(shape.im2col, shape.left.values.type)) return false;
  return std::max({shape.m(), shape.n(), shape.k}) <= sm90::most_rows && fits(shape.left.values) &&
         fits(shape.right.values);
}

class config_list {
 public:
  config_list(const arch_traits& arch, bool allows_tf32, const gemm_description& shape, std::int64_t workspace_limit)
      : shape_(shape),
        workspace_limit_(workspace_limit),
        lds_stages_(arch.can_load_to_lds ? 2 : 1),
        model_(device_, *arch.costs) {
    const data_type type = shape.left.values.type;
    const bool needs_f64_loop = bits_of(type) > 32 || shape.triangles.written != triangle::both;
    const bool suits_f64_loop =
        type == data_type::f32 && type == shape.output.type && shape.is_plain() && !shape.has_windows();
    if (needs_f64_loop || suits_f64_loop) {
      add_tiles_of({.loop = main_loop::f64_fma});
      if (arch.has_f64_mma) add_tiles_of({.loop = main_loop::f64_mma});
    }
    if (needs_f64_loop) return;
    if (shape.taps.exist()) {
      if (allows_tf32 || type != data_type::f32) add_tiles_of({.loop = main_loop::wgmma});
      return;
    }

    if (shape.block_scales.exist()) {
      add_preparations_of(main_loop::wgmma);
      return;
    }

    if (!shape.has_windows()) add_tiles_of({.loop = main_loop::general_fma});
    if (shape.k == 0 || !tile_order::fits(shape, 64, 64)) return;
    if (shape.k <= shallow_tile::most_depth && is_working(type) && is_working(shape.right.values.type) &&
        !shape.has_windows() && !shape.quantization.left.scales.exists() && !shape.quantization.right.scales.exists() &&
        shape.part_depth == 0)
      add_preparations_of(main_loop::shallow);
    const bool suits_matrix_cores = type != data_type::f32 || allows_tf32;
    if (suits_matrix_cores && arch.has_wgmma) add_preparations_of(main_loop::wgmma);
    if (suits_matrix_cores && arch.has_mma(type)) {
      add_preparations_of(main_loop::mma);
      const bool is_scattered =
          arrangement_of(shape.left) == arrangement::scattered || arrangement_of(shape.right) == arrangement::scattered;
      if ((is_scattered || shape.k <= gathering_tile::side) && bits_of(type) == 16 && type == shape.right.values.type &&
          !shape.has_windows())
        add_preparations_of(main_loop::gathering);
      if (shape.right.values.type.bits == 4) add_preparations_of(main_loop::streaming);
      if (shape.right.values.type.bits == 4 && shape.quantization.right.block_size % 32 == 0)
        add_preparations_of(main_loop::mma_4_bit);
    }
    if (arch.has_wgmma && shape.right.is_dequantised && dequantising_tile::spans_in_step(shape) > 0)
      add_preparations_of(main_loop::wgmma_dequantising);
    if (arch.matrix == matrix_instructions::mfma) add_mfma_loop(arch.mfma_f8);
    const bool suits_vectorized_fma =
        shape.has_windows() ? type == data_type::f32 : std::ranges::count(working_types, type) > 0;
    if (suits_vectorized_fma && type == shape.right.values.type) add_preparations_of(main_loop::vectorized_fma);
  }

  std::vector<gemm_config> cheapest_first() && { return std::move(configs_); }

 private:
  void add_mfma_loop(f8_family native) {
    const std::array<data_type, 2> types{shape_.left.values.type, shape_.right.values.type};
    if (std::ranges::count(types, data_type::u8) > 0 || types[0] == data_type::f32) return;
    const bool are_native =
        native != f8_family::none && std::ranges::all_of(types, native == f8_family::ocp ? is_ocp_f8 : is_fnuz_f8);
    add_preparations_of(are_native ? main_loop::mfma_f8 : main_loop::mfma);
  }

  /// An operand that a loop cannot copy as it lies is repacked first. The MMA loop can also gather it as it goes.
  void add_preparations_of(main_loop loop) {
    const auto choices_for = [&](const gemm_operand& operand) -> std::vector<bool> {
      if (loop == main_loop::gathering || loop == main_loop::shallow) return {false};
      if (loop == main_loop::vectorized_fma) return {arrangement_of(operand) == arrangement::scattered};
      if (loop == main_loop::wgmma_dequantising && !operand.is_dequantised) return {true};
      if (is_copied_whole(shape_, operand, loop))
        return loop == main_loop::wgmma && sm90::has_ragged_boxes(shape_, operand) ? std::vector{false, true}
                                                                                   : std::vector{false};
      if (dequantises(loop) && operand.is_dequantised) return {};
      if (loop == main_loop::wgmma && sm90::is_turned(operand))
        return shape_.is_windowed(operand) ? std::vector{false} : std::vector{false, true};
      if (shape_.is_windowed(operand)) return {};
      return loop == main_loop::mma || loop == main_loop::mma_4_bit ? std::vector{false, true} : std::vector{true};
    };
    for (const bool transposes : {false, true}) {
      if (transposes &&
          (shape_.right.is_dequantised || shape_.block_scales.exist() || loop == main_loop::vectorized_fma))
        continue;
      for (const bool repacks_left : choices_for(transposes ? shape_.right : shape_.left)) {
        for (const bool repacks_right : choices_for(transposes ? shape_.left : shape_.right)) {
          add_tiles_of(
              {.loop = loop, .transposes = transposes, .repacks_left = repacks_left, .repacks_right = repacks_right});
        }
      }
    }
  }

  void add_tiles_of(gemm_config config) {
    const prepared_gemm prepared(shape_, config);
    if (prepared.workspace_bytes > workspace_limit_) return;
    double pass_clocks = 0;
    for (const operand_pass& pass : prepared.passes()) pass_clocks += model_.estimated_clocks(pass);

    const gemm_description& problem = prepared.problem;
    const auto add = [&](int rows, int columns) {
      if (!tile_order::fits(problem, rows, columns)) return;
      config.tile_rows = rows;
      config.tile_columns = columns;
      config.clocks = pass_clocks + model_.estimated_clocks(problem, config);
      configs_.insert(std::ranges::upper_bound(configs_, config.clocks, {}, &gemm_config::clocks), config);
    };

    const auto add_splits = [&](int rows, int columns, std::int64_t steps) {
      const std::int64_t most = std::clamp<std::int64_t>(steps, 1, most_splits_);
      for (config.splits = 1; config.splits <= most && steps <= most_steps; config.splits *= 2) add(rows, columns);
    };

    if (config.loop == main_loop::general_fma || config.loop == main_loop::vectorized_fma) {
      const bool is_vectorized = config.loop == main_loop::vectorized_fma;
      const std::int64_t steps = divide_up(problem.depth(), fma_depth);
      if (is_vectorized && !problem.has_windows()) add_splits(128, 128, steps);
      if (!is_vectorized || problem.left.values.type == data_type::f32) add_splits(64, 64, steps);
      return;
    }
    if (config.loop == main_loop::f64_mma || config.loop == main_loop::f64_fma) {
      for (const int size : {f64_mma_tile::medium, f64_mma_tile::large, f64_mma_tile::small}) {
        if (!f64_mma_tile::is_offered(size, is_complex(problem.output.type), config.loop == main_loop::f64_mma,
                                      device_.warp_size))
          continue;
        const f64_mma_tile tile = f64_mma_tile::of(problem.output.type, config.mma_tile = size);
        add_splits(tile.rows, tile.columns, divide_up(problem.depth(), tile.depth()));
      }
      return;
    }
    if (config.loop == main_loop::shallow) return add(shallow_tile::rows, shallow_tile::columns);
    if (config.loop == main_loop::gathering) {
      constexpr int side = gathering_tile::side;
      const std::int64_t steps = divide_up(problem.depth(), side);
      if (problem.k / side > most_steps) return;
      if (problem.part_depth % (2 * side) == 0) add(2 * side, 2 * side);
      for (; config.warps <= std::min<std::int64_t>(steps, gathering_tile::most_warps); config.warps *= 2)
        add(side, side);
      return;
    }
    if (config.loop == main_loop::streaming) {
      if (!streaming_tile::suits(problem) || streaming_tile::shared_bytes(device_.warp_size) > device_.max_shared_bytes)
        return;
      return add_splits(streaming_tile::rows, streaming_tile::columns,
                        divide_up(problem.k, streaming_tile::depth(problem, device_.warp_size)));
    }
    if (is_mfma(config.loop)) {
      config.stages = lds_stages_;
      if (!cdna::fits_buffers(problem)) return;
      for (const int size : {cdna::small_tile, cdna::large_tile}) add(size, size);
      return;
    }
    if (config.loop == main_loop::wgmma) {
      if (!fits_tensor_maps(sm90::in_whole_box_rows(problem))) return;
      if (sm90::is_turned(problem.right) && !sm90::is_turned(problem.left)) return;
      for (const tile_pairing pairing : {tile_pairing::stacked, tile_pairing::side_by_side, tile_pairing::apart}) {
        // The blocks of a cluster go in step, and so need batches of one length.
        if (pairing == tile_pairing::apart && problem.taps.exist()) return;
        config.pairing = pairing;
        for (const int columns : {256, 192, 128, 64}) {
          if (columns < 256 || !problem.block_scales.exist()) add(sm90::tile_rows, columns);
        }
        if (sm90::suits_odd_tile(problem, device_.multiprocessors)) add(sm90::tile_rows, sm90::odd_tile_columns);
      }
      if (problem.left.values.type.bits != 16) return;
      config.pairing = tile_pairing::along_k;
      const std::int64_t most = std::min<std::int64_t>(sm90::steps_of(problem), most_splits_);
      for (const int columns : {sm90::most_split_columns, sm90::fewest_tile_columns}) {
        const std::int64_t tiles = tile_order(problem, sm90::tile_rows, columns).count();
        for (config.splits = 2; config.splits <= most && tiles * config.splits <= device_.multiprocessors;
             ++config.splits)
          add(sm90::tile_rows, columns);
      }
      return;
    }
    if (config.loop == main_loop::wgmma_dequantising) {
      if (!fits_tensor_maps(problem) || !has_near_factors(problem)) return;
      for (const dequantising_tile& tile : dequantising_tiles) {
        config.mma_tile = static_cast<int>(&tile - dequantising_tiles.data());
        add_splits(tile.rows, tile.columns, divide_up(problem.k, dequantising_tile::depth));
      }
      return;
    }
    const std::int64_t chunks = problem.k / 32;  // The 4-bit loop counts chunks in an int too.
    if (config.loop == main_loop::mma_4_bit && (chunks > most_steps || !has_near_factors(problem))) return;
    for (const mma_tile& tile : mma_tiles) {
      if (tile.has_4_bits != (config.loop == main_loop::mma_4_bit)) continue;
      config.mma_tile = static_cast<int>(&tile - mma_tiles.data());
      const int most_stages = tile.has_4_bits ? 2 : 5;  // Decoding is its limit, and each more was slower on an H100.
      for (config.stages = 2;
           config.stages <= most_stages && tile.shared_bytes(config.stages) <= device_.max_shared_bytes;
           ++config.stages) {
        add_splits(tile.rows, tile.columns, tile.steps(problem));
      }
    }
  }

  const device_capabilities& device_ = capabilities();
  const gemm_description& shape_;
  std::int64_t workspace_limit_;
  int lds_stages_;
  cost_model model_;
  int most_splits_ = most_splits(device_);
  std::vector<gemm_config> configs_;
};

}  // namespace

std::vector<gemm_config> gemm_configs_for(const planner& plan, const gemm_description& shape,
                                          std::int64_t workspace_limit) {
  const bool allows_tf32 = shape.allows_tf32 || plan.options.allow_tf32;
  const auto limit = static_cast<std::int64_t>(std::min<std::size_t>(workspace_limit, plan.options.workspace_limit));
  return config_list(plan.arch(), allows_tf32, shape, limit).cheapest_first();
}

double least_clocks(const planner& plan, const gemm_description& shape) {
  const std::vector<gemm_config> configs = gemm_configs_for(plan, shape, max_elements);
  return configs.empty() ? std::numeric_limits<double>::infinity() : configs.front().clocks;
}

gemm_config chosen_of(planner& plan, const std::vector<gemm_config>& configs) {
  return plan.choose(configs, [](const gemm_config& config) {
    return kernel_config{config.tile_rows, config.tile_columns, config.splits};
  });
}

std::ostream& operator<<(std::ostream& out, const gemm_config& config) {
  constexpr std::array names{"general_fma", "vectorized_fma", "mma",    "mma_4_bit",          "streaming",
                             "gathering",   "shallow",        "wgmma",  "wgmma_dequantising", "f64_mma",
                             "f64_fma",     "mfma",           "mfma_f8"};
  constexpr std::array pairings{"", ", side by side", ", apart", ", along k"};
  out << names.at(static_cast<std::size_t>(config.loop)) << ' ' << config.tile_rows << 'x' << config.tile_columns;
  if (config.stages > 0) out << ", " << config.stages << " stages";
  if (config.warps > 1) out << ", " << config.warps << " warps";
  if (config.splits > 1) out << ", " << config.splits << " splits";
  return out << pairings.at(static_cast<std::size_t>(config.pairing)) << (config.transposes ? ", transposed" : "")
             << (config.repacks_left ? ", left repacked" : "") << (config.repacks_right ? ", right repacked" : "");
}

}  // namespace gantry::detail
