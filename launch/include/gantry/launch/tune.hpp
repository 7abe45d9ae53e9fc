/// \file
/// Finds the fastest of several configs for a kernel, by running them.
#pragma once

#include <gantry/launch/launch.hpp>

#include <functional>
#include <iosfwd>
#include <optional>
#include <string>
#include <vector>

namespace gantry {

struct tuning {
  std::vector<config> candidates;

  /// Called before each run and after the last, for a kernel that changes its own inputs. It is not timed.
  std::function<void()> restore;

  /// Timed runs of each candidate, after one to warm up. The median counts.
  int repeats = 11;

  /// Where results are kept, if anywhere. They are looked up by kernel, device and `problem`, which is any text that
  /// tells one size or kind of input from another.
  std::string file;
  std::string problem;
};

struct tuning_result {
  struct row {
    config candidate;
    std::optional<double> microseconds;
    std::string refusal;  ///< Why it was skipped, if it was.
  };

  config best;
  double microseconds = 0;
  bool is_from_file = false;  ///< Then nothing was run, and the table has only the best one's time.
  std::vector<row> table;     ///< In the order of the candidates.
};

/// A line a candidate.
std::ostream& operator<<(std::ostream& out, const tuning_result& result);

/// The base with one choice from each list, in every way. A choice is an option, a std::optional of one, or a config
/// of several that go together, such as a block and its grid.
template <class... Choices>
[[nodiscard]] std::vector<config> combinations(const config& base, const std::vector<Choices>&... lists) {
  std::vector<config> all{base};
  [[maybe_unused]] const auto multiply_by = [&all](const auto& list) {
    std::vector<config> product;
    for (const config& so_far : all) {
      for (const auto& choice : list) product.push_back(so_far.with(choice));
    }
    all = std::move(product);
  };
  (multiply_by(lists), ...);
  return all;
}

namespace detail {
tuning_result tune(stream_ref stream, const tuning& what, const kernel_ref& kernel,
                   const std::function<void(const config&)>& run);
}

/// Times each candidate that would not be refused, and waits while it does. One with a persisting window is timed
/// under a reservation for it.
template <class Kernel, class... Arguments>
tuning_result tune(stream_ref stream, const tuning& what, const Kernel& kernel, const Arguments&... arguments) {
  return detail::tune(stream, what, kernel,
                      [&](const config& candidate) { launch(stream, candidate, kernel, arguments...); });
}

}  // namespace gantry
