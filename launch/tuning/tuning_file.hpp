// Tuning results as text. docs/tuning.md has the format.
#pragma once

#include <optional>
#include <string>

namespace gantry::detail {

struct tuning_key {
  std::string kernel, problem, device;

  friend bool operator==(const tuning_key&, const tuning_key&) = default;
};

struct tuning_entry {
  double microseconds = 0;
  std::string config;  ///< As describe() spells it.
};

// Both refuse a file that is damaged or newer, and leave it as it is. One that does not exist is empty.

std::optional<tuning_entry> look_up_tuning(const std::string& path, const tuning_key& key);

/// Every other line stays as it is, comments too.
void store_tuning(const std::string& path, const tuning_key& key, const tuning_entry& entry);

}  // namespace gantry::detail
