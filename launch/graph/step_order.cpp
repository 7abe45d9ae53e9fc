#include "launch/graph/step_order.hpp"

#include <algorithm>

namespace gantry::detail {
namespace {

/// A range with more segments becomes one. Later readers of a part then wait for the writers of all of it, but many
/// readers of a buffer that many steps wrote no longer take quadratic time.
constexpr std::ptrdiff_t most_segments = 128;

}  // namespace

void step_order::add(ranges reads, ranges writes) {
  const auto step = static_cast<int>(steps_.size());
  step_set predecessors;
  const auto follow = [&](ranges used, step_set segment::* earlier) {
    for (const auto range : used) {
      for (auto [at, end] = segments_in(range); at != end; ++at) insert(predecessors, at->second.*earlier);
    }
  };
  follow(reads, &segment::writers);
  follow(writes, &segment::users);
  steps_.push_back(placed_in_chain(std::move(predecessors)));

  for (const auto range : reads) {
    for (auto [at, end] = segments_in(range); at != end; ++at) insert(at->second.users, step);
  }
  for (const auto range : writes) {
    const auto [first, end] = segments_in(range);
    if (first == end) continue;
    first->second = {{step}, {step}};
    segments_.erase(std::next(first), end);
  }
}

std::vector<int> step_order::last_steps() const {
  step_set last;
  insert(last, tails_);
  return last;
}

void step_order::insert(step_set& set, int step) const {
  if (std::ranges::any_of(set, [&](int other) { return follows(other, step); })) return;
  std::erase_if(set, [&](int other) { return follows(step, other); });
  set.push_back(step);
}

void step_order::insert(step_set& set, const step_set& more) const {
  for (const int step : more) insert(set, step);
}

/// It continues the chain whose last step is the latest that it follows anyway.
step_order::step_node step_order::placed_in_chain(step_set predecessors) {
  step_node node;
  const auto follow = [&](int earlier) {
    std::ranges::transform(node.clock, steps_[earlier].clock, node.clock.begin(), std::ranges::max);
  };
  std::ranges::for_each(predecessors, follow);

  node.chain = -1;
  for (int chain = 0; chain < chain_count(); ++chain) {
    if (node.clock[chain] > tails_[chain] && (node.chain < 0 || tails_[chain] > tails_[node.chain])) node.chain = chain;
  }
  if (node.chain < 0 && chain_count() < max_chains) {
    node.chain = chain_count();
    tails_.emplace_back();
  } else if (node.chain < 0) {
    node.chain = static_cast<int>(std::ranges::min_element(tails_) - tails_.begin());
    follow(tails_[node.chain]);
    insert(predecessors, tails_[node.chain]);
  }
  tails_[node.chain] = static_cast<int>(steps_.size());
  node.clock[node.chain] = tails_[node.chain] + 1;
  std::ranges::sort(predecessors);  // An update in place needs the same order, wherever the buffers lie.
  node.predecessors = std::move(predecessors);
  return node;
}

auto step_order::segments_in(std::span<const std::byte> range)
    -> std::pair<segment_map::iterator, segment_map::iterator> {
  if (range.empty()) return {segments_.end(), segments_.end()};
  const auto cut_at = [&](std::uintptr_t address) {
    return segments_.try_emplace(address, std::prev(segments_.upper_bound(address))->second).first;
  };
  const auto start = reinterpret_cast<std::uintptr_t>(range.data());
  const auto first = cut_at(start), end = cut_at(start + range.size());
  if (std::distance(first, end) > most_segments) {
    for (auto at = std::next(first); at != end; at = segments_.erase(at)) {
      insert(first->second.writers, at->second.writers);
      insert(first->second.users, at->second.users);
    }
  }
  return {first, end};
}

}  // namespace gantry::detail
