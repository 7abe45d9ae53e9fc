// Finds which steps must follow which, from the memory that each reads and writes.
//
// The steps are dealt into chains, in each of which every step follows the one before it. "This step and all that it
// follows" is then one number for each chain: a vector clock. That makes adding a step cost the same however many came
// before, and shows at once which edges others already imply.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <span>
#include <vector>

namespace gantry::detail {

class step_order {
 public:
  /// A GPU seldom runs so many kernels at once. A step that would need one more chain waits for the oldest.
  static constexpr int max_chains = 64;

  using ranges = std::span<const std::span<const std::byte>>;

  /// Steps are numbered from 0, in the order in which they are added.
  void add(ranges reads, ranges writes);

  /// The steps that this one follows directly.
  [[nodiscard]] const std::vector<int>& predecessors(int step) const { return steps_[step].predecessors; }

  /// The steps that nothing follows.
  [[nodiscard]] std::vector<int> last_steps() const;

  /// Whether `later` is `earlier`, or follows it by some path.
  [[nodiscard]] bool follows(int later, int earlier) const {
    return steps_[later].clock[steps_[earlier].chain] > earlier;
  }

  [[nodiscard]] int chain_count() const { return static_cast<int>(tails_.size()); }

 private:
  /// Steps of which none follows another. So it has at most one of each chain.
  using step_set = std::vector<int>;

  struct step_node {
    step_set predecessors;
    int chain = 0;
    std::array<int, max_chains> clock{};  ///< It follows the steps of each chain whose numbers are below these.
  };

  /// A run of bytes that have the same history. It ends where the next one starts.
  struct segment {
    step_set writers;  ///< A reader must follow these,
    step_set users;    ///< and a writer these.
  };
  using segment_map = std::map<std::uintptr_t, segment>;

  void insert(step_set& set, int step) const;
  void insert(step_set& set, const step_set& more) const;
  step_node placed_in_chain(step_set predecessors);

  /// Cuts the segments at both ends of the range, and returns those in it.
  std::pair<segment_map::iterator, segment_map::iterator> segments_in(std::span<const std::byte> range);

  std::vector<step_node> steps_;
  std::vector<int> tails_;  ///< The last step of each chain.
  segment_map segments_{{0, {}}};
};

}  // namespace gantry::detail
