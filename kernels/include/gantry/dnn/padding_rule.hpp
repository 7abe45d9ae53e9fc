#pragma once

namespace gantry::dnn {

/// Any rule but `none` takes the place of the pads. The last two give ceil(extent / stride) outputs. Where the padding
/// is odd, `same_upper` puts the extra element at the end, and `same_lower` at the start.
enum class padding_rule { none, valid, same_upper, same_lower };

}  // namespace gantry::dnn
