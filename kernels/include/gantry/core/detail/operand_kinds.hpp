// An operation with many operands takes them in a struct: of layouts to plan, of pointers to run, or of tensors to do
// both. One that is optional is left out, or null.
#pragma once

#include <gantry/core/pointer.hpp>
#include <gantry/core/tensor.hpp>

#include <optional>

namespace gantry::detail {

struct as_layouts {
  using input = tensor_layout;
  using output = tensor_layout;
  using optional_input = std::optional<tensor_layout>;
  using optional_output = std::optional<tensor_layout>;
};

struct as_pointers {
  using input = input_pointer;
  using output = output_pointer;
  using optional_input = input_pointer;
  using optional_output = output_pointer;
};

struct as_tensors {
  using input = const_tensor_view;
  using output = tensor_view;
  using optional_input = std::optional<const_tensor_view>;
  using optional_output = std::optional<tensor_view>;
};

}  // namespace gantry::detail
