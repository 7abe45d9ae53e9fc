// The parts of an operand, whether or not it may be absent.
#pragma once

#include <gantry/core/tensor.hpp>

#include <optional>

namespace gantry::detail {

inline data_type type_of(const std::optional<tensor_layout>& layout) {
  return layout ? layout->type() : data_type::undef;
}

template <class View>
auto layout_in(const View& view) {
  return view.layout;
}

template <class View>
std::optional<tensor_layout> layout_in(const std::optional<View>& view) {
  return view ? std::optional(view->layout) : std::nullopt;
}

template <class View>
auto data_in(const View& view) {
  return view.data;
}

template <class View>
auto data_in(const std::optional<View>& view) {
  return view ? view->data : nullptr;
}

}  // namespace gantry::detail
