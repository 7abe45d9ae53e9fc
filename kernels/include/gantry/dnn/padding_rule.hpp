#pragma once

namespace gantry::dnn {

/// Any but `none` takes the place of the pads. The last two give ceil(extent / stride) outputs, and put an odd unit of
/// padding at the end, or at the start.
enum class padding_rule { none, valid, same_upper, same_lower };

}  // namespace gantry::dnn
