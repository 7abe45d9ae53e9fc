// What convolution and pooling share.
#pragma once

#include <gantry/dnn/data_format.hpp>
#include <gantry/dnn/padding_rule.hpp>

#include "bindings/backend/operations/lowering.hpp"

namespace gantry::detail::backend {

inline attribute_names window_settings_and(attribute_names others) {
  using namespace attribute;
  others.insert(others.end(), {STRIDES, DILATIONS, PRE_PADDINGS, POST_PADDINGS, AUTO_PAD});
  return others;
}

template <class Attributes>
Attributes windows_of(lowering& op) {
  using namespace attribute;
  op.notes().layouts.set(GANTRY_LAYOUT_TYPE_PREFERRED_NHWC);
  return {.strides = op.list(STRIDES),
          .pads_begin = op.list(PRE_PADDINGS),
          .pads_end = op.list(POST_PADDINGS),
          .dilations = op.list(DILATIONS),
          .auto_pad = op.choice<dnn::padding_rule>(AUTO_PAD, {"none", "valid", "same_upper", "same_lower"}),
          .data_format = dnn::data_format::ncx};
}

}  // namespace gantry::detail::backend
