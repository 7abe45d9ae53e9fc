#pragma once

#include <functional>
#include <vector>

namespace gantry::bench {

/// Runs something once, and returns the seconds that it took.
using trial = std::function<double()>;

/// Rounds in which everyone runs once. Who goes first rotates, so that nobody always inherits another's heat.
class contest {
 public:
  explicit contest(std::vector<trial> contenders) : contenders_(std::move(contenders)), times_(contenders_.size()) {}

  /// Returns the first contender's time.
  double play_round();

  /// Goes on until there have been 30.
  void play_the_least();

  [[nodiscard]] const std::vector<double>& times(std::size_t who) const { return times_[who]; }

  /// The median, over the rounds, of that contender's time over the first one's.
  [[nodiscard]] double over_the_first(std::size_t who) const;

 private:
  std::vector<trial> contenders_;
  std::vector<std::vector<double>> times_;
};

/// That, for a contest of two.
double median_ratio(const trial& numerator, const trial& denominator);

}  // namespace gantry::bench
