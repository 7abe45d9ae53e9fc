#pragma once

namespace gantry::detail::host {

/// From now on, a stray access, a trap or a division by zero in a kernel on this OS thread faults the device, and the
/// process lives. Outside a kernel, the signal goes where it went before.
void catch_faults_of_kernels();

}  // namespace gantry::detail::host
