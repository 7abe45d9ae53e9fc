#pragma once

#include <gantry/platform/hip.hpp>

#include <cstdint>

namespace gantry::detail {

constexpr std::int64_t volume(dim3 size) { return std::int64_t{size.x} * size.y * size.z; }

}  // namespace gantry::detail
