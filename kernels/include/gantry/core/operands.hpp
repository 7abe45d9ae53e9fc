/// \file
/// Each operation names its operands once, in a struct template whose parameter `As` is one of the kinds below. A plan
/// takes that struct as layouts, its `run` takes it as pointers, and the one-line call takes it as tensors.
#pragma once

#include <gantry/core/pointer.hpp>
#include <gantry/core/tensor.hpp>

#include <array>
#include <optional>
#include <vector>

namespace gantry {

/// An optional operand that is absent is `std::nullopt`. In every kind, an optional list that is absent is empty.
struct as_layouts {
  using input = tensor_layout;
  using output = tensor_layout;
  using optional_input = std::optional<tensor_layout>;
  using optional_output = std::optional<tensor_layout>;
  using inputs = std::vector<tensor_layout>;
  using outputs = inputs;
  using optional_outputs = outputs;
};

/// An optional operand that is absent is null.
struct as_pointers {
  using input = input_pointer;
  using output = output_pointer;
  using optional_input = input_pointer;
  using optional_output = output_pointer;
  using inputs = std::vector<input_pointer>;
  using outputs = std::vector<output_pointer>;
  using optional_outputs = outputs;
};

/// An optional operand that is absent is `std::nullopt`.
struct as_tensors {
  using input = const_tensor_view;
  using output = tensor_view;
  using optional_input = std::optional<const_tensor_view>;
  using optional_output = std::optional<tensor_view>;
  using inputs = std::vector<const_tensor_view>;
  using outputs = std::vector<tensor_view>;
  using optional_outputs = outputs;
};

/// The operands of every operation that has one input and one output.
template <class As>
struct unary_operands {
  typename As::input src;
  typename As::output dst;
  static constexpr std::array names{"src", "dst"};
};

namespace detail {

/// What an operation's kernels receive, once the plan has checked the pointers.
struct as_addresses {
  using input = void*;
  using output = void*;
  using optional_input = void*;
  using optional_output = void*;
  using inputs = std::span<const input_pointer>;
  using outputs = std::span<const output_pointer>;
  using optional_outputs = outputs;
};

/// The parameter through which a one-line call takes a tensor. An optional one also accepts `{pointer, shape}`.
template <class Tensor>
struct tensor_parameter {
  using type = Tensor;
};
template <class View>
struct tensor_parameter<std::optional<View>> {
  struct type : std::optional<View> {
    using std::optional<View>::optional;
    type(const std::optional<View>& given) : std::optional<View>(given) {}
    template <element T>
    type(T* data, const dimensions& shape, const dimensions& strides = {})
        : std::optional<View>(View(data, shape, strides)) {}
    type(decltype(View::data) data, const tensor_layout& layout) : std::optional<View>(View(data, layout)) {}
  };
};

// These turn an operand of one kind into another.

struct to_layout {
  template <class Void>
  const tensor_layout& operator()(const basic_tensor_view<Void>& view) const {
    return view.layout;
  }
  template <class View>
  std::optional<tensor_layout> operator()(const std::optional<View>& view) const {
    return view ? std::optional(view->layout) : std::nullopt;
  }
  template <class View>
  std::vector<tensor_layout> operator()(const std::vector<View>& views) const {
    std::vector<tensor_layout> layouts;
    layouts.reserve(views.size());
    for (const View& each : views) layouts.push_back(each.layout);
    return layouts;
  }
};

struct to_pointer {
  template <class Void>
  Void* operator()(const basic_tensor_view<Void>& view) const {
    return view.data;
  }
  template <class View>
  auto operator()(const std::optional<View>& view) const {
    return view ? view->data : nullptr;
  }
  template <class Void>
  std::vector<typed_pointer<Void>> operator()(const std::vector<basic_tensor_view<Void>>& views) const {
    std::vector<typed_pointer<Void>> pointers;
    pointers.reserve(views.size());
    for (const auto& each : views) pointers.emplace_back(each.data);
    return pointers;
  }
};

struct to_address {
  template <class Void>
  void* operator()(typed_pointer<Void> pointer) const {
    return const_cast<void*>(pointer.address);
  }
  template <class Pointer>
  std::span<const Pointer> operator()(const std::vector<Pointer>& pointers) const {
    return pointers;
  }
};

}  // namespace detail
}  // namespace gantry
