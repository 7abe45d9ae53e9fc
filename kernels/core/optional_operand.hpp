// The parts of an operand that may be absent.
#pragma once

#include <gantry/core/tensor.hpp>

#include <optional>

namespace gantry::detail {

inline data_type type_of(const std::optional<tensor_layout>& layout) {
  return layout ? layout->type() : data_type::undef;
}

inline std::optional<tensor_layout> layout_of(const std::optional<const_tensor_view>& view) {
  return view ? std::optional(view->layout) : std::nullopt;
}

inline const void* data_of(const std::optional<const_tensor_view>& view) { return view ? view->data : nullptr; }

}  // namespace gantry::detail
