#pragma once

#include <string>

namespace gantry::detail {

/// What messages call a kernel, such as "scale<float>". Its symbol may be mangled, or empty.
std::string kernel_name(const std::string& symbol, const void* address);

}  // namespace gantry::detail
