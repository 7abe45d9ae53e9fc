// A program that links counted_new.cpp has its operator new replaced.
#pragma once

#include <cstddef>

namespace gantry::test {

std::size_t allocations_on_this_thread();

}  // namespace gantry::test
