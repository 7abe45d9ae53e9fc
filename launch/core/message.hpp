// How messages are put together. All of it is off the path of a launch that succeeds.
#pragma once

#include <gantry/launch/error.hpp>
#include <gantry/launch/options.hpp>

#include <locale>
#include <sstream>
#include <string>

namespace gantry::detail {

/// "128", "32x8" or "32x1x2"
inline std::ostream& operator<<(std::ostream& out, const extent& size) {
  out << size.x;
  if (size.y != 1 || size.z != 1) out << 'x' << size.y;
  if (size.z != 1) out << 'x' << size.z;
  return out;
}

template <class... Parts>
[[gnu::cold, gnu::noinline]] std::string concatenate(const Parts&... parts) {
  std::ostringstream text;
  text.imbue(std::locale::classic());
  (text << ... << parts);
  return text.str();
}

/// "a, b, c" or, with a `last` separator, "a, b or c".
template <class Range>
[[gnu::cold, gnu::noinline]] std::string join(const Range& items, const char* separator, const char* last = nullptr) {
  std::string text;
  auto left = std::size(items);
  for (const auto& item : items) {
    --left;
    text += concatenate(item, left == 0 ? "" : left == 1 && last != nullptr ? last : separator);
  }
  return text;
}

template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void refuse(errc code, const Parts&... parts) {
  throw error(code, concatenate(parts...));
}

}  // namespace gantry::detail
