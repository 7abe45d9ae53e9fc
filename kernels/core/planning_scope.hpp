// Lets a caller that tunes fix what the cost models would choose, and learn what the plans that it made will do.
#pragma once

#include <algorithm>
#include <vector>

namespace gantry::detail {

/// One way to run an operation. 0 stands for what it has no choice of or, in a wish, for what is left open.
struct kernel_shape {
  int tile_rows = 0, tile_columns = 0;
  int splits = 0;        ///< Blocks that each take a part of a sum.
  int cluster_size = 0;  ///< Blocks that share a row.

  [[nodiscard]] bool agrees_with(const kernel_shape& wish) const;
  friend bool operator==(const kernel_shape&, const kernel_shape&) = default;
};

/// It holds for the plans that this thread makes while it lives. Scopes do not nest.
class planning_scope {
 public:
  struct findings {
    std::vector<kernel_shape> offered;  ///< By the last choice, cheapest first.
    kernel_shape taken;
    bool uses_matrix_cores = false, copies_operands = false, rounds_inputs = false, sums_coarsely = false;
  };

  planning_scope(const kernel_shape& wish, bool allows_matrix_cores);
  planning_scope(const planning_scope&) = delete;
  planning_scope& operator=(const planning_scope&) = delete;
  ~planning_scope();

  [[nodiscard]] const findings& found() const noexcept { return found_; }

  // For planners, with or without a scope.

  static bool allows_matrix_cores() noexcept;
  static void note(bool findings::* fact, bool holds = true) noexcept;

  /// The first that agrees with the wish, or else the first.
  template <class Candidate, class ShapeOf>
  static Candidate choose(const std::vector<Candidate>& cheapest_first, ShapeOf shape_of) {
    planning_scope* scope = current();
    if (scope == nullptr) return cheapest_first.at(0);
    std::vector<kernel_shape> shapes(cheapest_first.size());
    std::ranges::transform(cheapest_first, shapes.begin(), shape_of);
    return cheapest_first.at(scope->take_one_of(std::move(shapes)));
  }

  /// Where all there is to choose is a count of blocks: the modelled one, or a power of two up to `most`.
  static int choose_blocks(int kernel_shape::* count, int modelled, int most);

 private:
  static planning_scope*& current() noexcept;
  std::size_t take_one_of(std::vector<kernel_shape> shapes);

  kernel_shape wish_;
  bool allows_matrix_cores_;
  findings found_;
};

}  // namespace gantry::detail
