// What can be told of a module's image without the runtime.
#pragma once

#include <string>
#include <string_view>

namespace gantry::detail {

/// Whether its own header says that it is longer. A runtime takes no size, and would read past the end.
bool is_truncated(std::string_view image);

/// "sm_80, sm_90a": the architectures that it names in plain text. A compressed one may name none.
std::string architectures_in(std::string_view image);

}  // namespace gantry::detail
