#include "bench/contest.hpp"

#include <algorithm>

#include "bench/stopwatch.hpp"

namespace gantry::bench {

double contest::play_round() {
  for (std::size_t turn = 0, first = times_[0].size(); turn < contenders_.size(); ++turn) {
    const std::size_t who = (first + turn) % contenders_.size();
    times_[who].push_back(contenders_[who]());
  }
  return times_[0].back();
}

void contest::play_the_least() {
  while (times_[0].size() < 30) play_round();
}

double contest::over_the_first(std::size_t who) const {
  std::vector<double> ratios(times_[0].size());
  std::ranges::transform(times_[who], times_[0], ratios.begin(), std::divides());
  return median(ratios);
}

double median_ratio(const trial& numerator, const trial& denominator) {
  contest pair({denominator, numerator});
  pair.play_the_least();
  return pair.over_the_first(1);
}

}  // namespace gantry::bench
