// Turns HIP into C++, in terms of <gantry/platform/host/language.hpp>.
#pragma once

#include <string>
#include <string_view>

namespace gantry::detail::host {

/// Rewrites preprocessed source. What it cannot make sense of is left for the compiler to refuse.
std::string rewrite(std::string_view preprocessed);

/// Rewrites only `<<<>>>`, which is enough for a tool that reads C++. The source need not be preprocessed.
std::string rewrite_launches(std::string_view source);

}  // namespace gantry::detail::host
