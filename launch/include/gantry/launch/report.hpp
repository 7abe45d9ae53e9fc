#pragma once

#include <iosfwd>
#include <string>
#include <string_view>
#include <vector>

namespace gantry {

enum class outcome {
  applied,
  clamped,  ///< Applied, at the nearest value that the device has.
  dropped,
  ineffective,  ///< Applied, but it does nothing as things stand.
};

/// What becomes of each option of one config, for one kernel on one device.
struct launch_report {
  struct entry {
    std::string option;  ///< As it is spelled in code: "access_window".
    std::string value;
    gantry::outcome outcome;
    std::string reason;  ///< Empty where there is nothing to explain.
  };

  std::string kernel;
  std::string geometry;  ///< "grid 128, block 32x8"
  int device = 0;
  std::vector<entry> entries;

  /// Null where the config has no such option.
  [[nodiscard]] const entry* find(std::string_view option) const noexcept;
};

/// A heading, and a line for each entry.
std::ostream& operator<<(std::ostream& out, const launch_report& report);

}  // namespace gantry
