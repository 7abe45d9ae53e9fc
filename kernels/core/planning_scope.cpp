#include "kernels/core/planning_scope.hpp"

namespace gantry::detail {

bool kernel_shape::agrees_with(const kernel_shape& wish) const {
  const auto agrees = [](int own, int wished) { return own == 0 || wished == 0 || own == wished; };
  return agrees(tile_rows, wish.tile_rows) && agrees(tile_columns, wish.tile_columns) && agrees(splits, wish.splits) &&
         agrees(cluster_size, wish.cluster_size);
}

planning_scope::planning_scope(const kernel_shape& wish, bool allows_matrix_cores)
    : wish_(wish), allows_matrix_cores_(allows_matrix_cores) {
  current() = this;
}

planning_scope::~planning_scope() { current() = nullptr; }

planning_scope*& planning_scope::current() noexcept {
  thread_local planning_scope* scope = nullptr;
  return scope;
}

bool planning_scope::allows_matrix_cores() noexcept { return current() == nullptr || current()->allows_matrix_cores_; }

void planning_scope::note(bool findings::* fact, bool holds) noexcept {
  if (current() != nullptr && holds) current()->found_.*fact = true;
}

int planning_scope::choose_blocks(int kernel_shape::* count, int modelled, int most) {
  if (current() == nullptr) return modelled;
  std::vector<int> counts{modelled};
  for (int blocks = 1; blocks <= most; blocks *= 2) counts.push_back(blocks);
  return choose(counts, [&](int blocks) {
    kernel_shape shape;
    shape.*count = blocks;
    return shape;
  });
}

std::size_t planning_scope::take_one_of(std::vector<kernel_shape> shapes) {
  auto taken = std::ranges::find_if(shapes, [&](const kernel_shape& shape) { return shape.agrees_with(wish_); });
  if (taken == shapes.end()) taken = shapes.begin();
  const std::size_t index = taken - shapes.begin();
  found_.taken = shapes.at(index);
  found_.offered = std::move(shapes);
  return index;
}

}  // namespace gantry::detail
