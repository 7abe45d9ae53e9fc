// Whole files in and out. Failures are errc::bad_file, and name the path and the cause.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace gantry::detail {

/// Nothing where there is no such file. One larger than the limit is refused unread.
std::optional<std::string> read_file(const std::string& path, std::uintmax_t limit_bytes);

/// Replaces the file with what `contents()` returns, so that a reader, or a crash, finds the old one or the new one.
/// Other callers, in any process, wait from before `contents` runs, so it can read the file and lose nobody's change.
void replace_file(const std::string& path, const std::function<std::string()>& contents);

std::string_view without_byte_order_mark(std::string_view text);

}  // namespace gantry::detail
