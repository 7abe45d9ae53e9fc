// Lists the methods that can compute a product.
#include "kernels/core/loaded_code.hpp"
#include "kernels/product/cost_model.hpp"
#include "kernels/product/main_loops.hpp"
#include "kernels/product/mma_tiles.hpp"
#include "kernels/product/wgmma_schedule.hpp"
#include "kernels/product/wide_tiles.hpp"

namespace gantry::detail {
namespace {

constexpr std::int64_t most_steps = 1 << 30;  // They are counted in an int.

/// TMA's strides are 40 bits.
bool fits_tensor_maps(const product& shape) {
  const auto fits = [&](const matrix_view& view) {
    const bool are_strides_short = std::max(view.row_stride, view.column_stride) < std::int64_t{1} << 37;
    return are_strides_short && hopper::batch_axis(shape.batches, view).fits();
  };
  if (shape.has_windows() && !hopper::can_fetch(shape.windows, shape.left.values.type)) return false;
  return std::max({shape.left.lines, shape.right.lines, shape.k}) <= hopper::most_lines && fits(shape.left.values) &&
         fits(shape.right.values);
}

class method_list {
 public:
  method_list(const device_capabilities& device, const product& shape, std::int64_t workspace_limit)
      : device_(device), shape_(shape), workspace_limit_(workspace_limit) {
    const data_type type = shape.left.values.type;
    const bool needs_wide_loop = bits_of(type) > 32 || shape.written != triangle::both;
    const bool suits_wide_loop = type == data_type::f32 && type == shape.output.type && shape.is_plain() &&
                                 !shape.has_windows() && shape.part_depth == 0;
    if (needs_wide_loop || suits_wide_loop) {
      add_tiles_of({.loop = main_loop::wide_fma});
      if (has_f64_cores(device)) add_tiles_of({.loop = main_loop::wide_mma});
    }
    if (needs_wide_loop) return;

    if (!shape.has_windows()) add_tiles_of({.loop = main_loop::general_fma});
    if (shape.k == 0 || !tile_order::fits(shape, 64, 64)) return;
    const bool suits_matrix_cores = type != data_type::f32 || shape.allows_tf32;
    if (suits_matrix_cores && has_wgmma_loop(device)) add_preparations_of(main_loop::wgmma);
    if (suits_matrix_cores && has_mma_loop(device, type)) {
      add_preparations_of(main_loop::mma);
      if (shape.right.is_packed()) add_preparations_of(main_loop::mma_4_bit);
    }
    const bool suits_packed_fma =
        shape.has_windows() ? type == data_type::f32 : std::ranges::count(working_types, type) > 0;
    if (suits_packed_fma && type == shape.right.values.type) add_preparations_of(main_loop::packed_fma);
  }

  std::vector<product_method> cheapest_first() && { return std::move(methods_); }

 private:
  /// An operand that a loop cannot copy whole is repacked first or, by the mma loop, gathered as it goes.
  void add_preparations_of(main_loop loop) {
    const auto choices_for = [&](const product_operand& operand) -> std::vector<bool> {
      if (loop == main_loop::packed_fma) return {arrangement_of(operand) == arrangement::scattered};
      if (is_copied_whole(shape_, operand, loop)) return {false};
      if (loop == main_loop::mma_4_bit && operand.is_packed()) return {};
      return loop == main_loop::wgmma ? std::vector{true} : std::vector{false, true};
    };
    for (const bool transposes : {false, true}) {
      if (transposes && (shape_.right.is_packed() || loop == main_loop::packed_fma)) continue;
      for (const bool repacks_left : choices_for(transposes ? shape_.right : shape_.left)) {
        for (const bool repacks_right : choices_for(transposes ? shape_.left : shape_.right)) {
          add_tiles_of(
              {.loop = loop, .transposes = transposes, .repacks_left = repacks_left, .repacks_right = repacks_right});
        }
      }
    }
  }

  void add_tiles_of(product_method method) {
    const prepared_product prepared(shape_, method);
    if (prepared.workspace_bytes > workspace_limit_) return;
    double pass_clocks = 0;
    for (const operand_pass& pass : prepared.passes()) pass_clocks += estimated_clocks(device_, pass);

    const product& problem = prepared.problem;
    const auto add = [&](int rows, int columns) {
      if (!tile_order::fits(problem, rows, columns)) return;
      method.tile_rows = rows;
      method.tile_columns = columns;
      method.clocks = pass_clocks + estimated_clocks(device_, problem, method);
      methods_.insert(std::ranges::upper_bound(methods_, method.clocks, {}, &product_method::clocks), method);
    };

    const auto add_splits = [&](int rows, int columns, std::int64_t steps) {
      const std::int64_t most = std::clamp<std::int64_t>(steps, 1, most_splits_);
      for (method.splits = 1; method.splits <= most && steps <= most_steps; method.splits *= 2) add(rows, columns);
    };

    if (method.loop == main_loop::general_fma || method.loop == main_loop::packed_fma) {
      const bool is_packed = method.loop == main_loop::packed_fma;
      const std::int64_t steps = divide_up(problem.depth(), fma_depth);
      if (is_packed && !problem.has_windows()) add_splits(128, 128, steps);
      if (!is_packed || problem.left.values.type == data_type::f32) add_splits(64, 64, steps);
      return;
    }
    if (method.loop == main_loop::wide_mma || method.loop == main_loop::wide_fma) {
      for (const bool is_large : {false, true}) {
        const wide_tile tile = wide_tile::of(problem.output.type, is_large);
        if (is_large && (method.loop != main_loop::wide_mma || !wide_tile::can_be_large(device_.warp_size))) continue;
        method.has_large_tile = is_large;
        add_splits(tile.rows, tile.columns, divide_up(problem.k, tile.depth()));
      }
      return;
    }
    if (method.loop == main_loop::wgmma) {
      if (!fits_tensor_maps(hopper::in_whole_lines(problem))) return;
      for (const tile_pairing pairing : {tile_pairing::stacked, tile_pairing::side_by_side, tile_pairing::apart}) {
        method.pairing = pairing;
        for (const int columns : {256, 192, 128, 64}) add(hopper::tile_rows, columns);
      }
      if (problem.left.values.type.bits != 16) return;
      method.pairing = tile_pairing::along_k;
      const std::int64_t most = std::min<std::int64_t>(hopper::steps_of(problem), most_splits_);
      for (const int columns : {hopper::most_split_columns, hopper::fewest_tile_columns}) {
        const std::int64_t tiles = tile_order(problem, hopper::tile_rows, columns).count();
        for (method.splits = 2; method.splits <= most && tiles * method.splits <= device_.multiprocessors;
             method.splits *= 2)
          add(hopper::tile_rows, columns);
      }
      return;
    }
    const std::int64_t chunks = problem.k / 32;  // The 4-bit loop counts them as it does steps.
    if (method.loop == main_loop::mma_4_bit && (chunks > most_steps || !has_near_factors(problem))) return;
    for (const mma_tile& tile : mma_tiles) {
      if (tile.has_4_bits != (method.loop == main_loop::mma_4_bit)) continue;
      method.mma_tile = static_cast<int>(&tile - mma_tiles.data());
      for (method.stages = 2; method.stages <= 5 && tile.shared_bytes(method.stages) <= device_.max_shared_bytes;
           ++method.stages) {
        add_splits(tile.rows, tile.columns, tile.steps(problem));
      }
    }
  }

  const device_capabilities& device_;
  const product& shape_;
  std::int64_t workspace_limit_;
  int most_splits_ = most_splits(device_);
  std::vector<product_method> methods_;
};

}  // namespace

std::vector<product_method> methods_for(const device_capabilities& device, const product& shape,
                                        std::int64_t workspace_limit) {
  return method_list(device, shape, workspace_limit).cheapest_first();
}

product_method chosen_of(const std::vector<product_method>& methods) {
  return planning_scope::choose(methods, [](const product_method& method) {
    return kernel_shape{method.tile_rows, method.tile_columns, method.splits};
  });
}

std::ostream& operator<<(std::ostream& out, const product_method& method) {
  constexpr std::array names{"general_fma", "packed_fma", "mma", "mma_4_bit", "wgmma", "wide_mma", "wide_fma"};
  constexpr std::array pairings{"", ", side by side", ", apart", ", along k"};
  out << names.at(static_cast<std::size_t>(method.loop)) << ' ' << method.tile_rows << 'x' << method.tile_columns;
  if (method.stages > 0) out << ", " << method.stages << " stages";
  if (method.splits > 1) out << ", " << method.splits << " splits";
  return out << pairings.at(static_cast<std::size_t>(method.pairing)) << (method.transposes ? ", transposed" : "")
             << (method.repacks_left ? ", left repacked" : "") << (method.repacks_right ? ", right repacked" : "");
}

}  // namespace gantry::detail
