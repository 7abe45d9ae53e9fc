#pragma once

namespace gantry::dnn {

/// The order of a shape's axes: N is the batch, C the channels, and X the spatial axes. Strides may be anything.
enum class data_format { nxc, ncx };

}  // namespace gantry::dnn
