#include <gantry/launch/range.hpp>

#include "platform/services.hpp"

namespace gantry {

scoped_range::scoped_range(const std::string& name) { detail::platform::push_range(name.c_str()); }

scoped_range::~scoped_range() { detail::platform::pop_range(); }

}  // namespace gantry
