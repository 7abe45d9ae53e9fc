#pragma once

namespace gantry::detail::host {

/// Makes the checker the runtime's observer. A finding then also makes the process exit with a failure.
void install_checker();

}  // namespace gantry::detail::host
