// A convolution held to its definition. Inputs are small integers, so every sum is exact in f32.
#pragma once

#include <set>

#include "kernels/dnn/conv/checks.hpp"
#include "kernels/dnn/conv/steps.hpp"
#include "tests/kernels/dnn/tensor_cases.hpp"

namespace gantry::test {

using dnn::data_format, dnn::weights_format, dnn::padding_rule;

using arrangement = std::function<tensor_layout(const dimensions&)>;

inline guarded_tensor small_integers(const tensor_layout& layout, unsigned seed, int offset = 0) {
  std::vector<double> values = random_values(layout.element_count(), seed, 3.5);
  for (double& value : values) value = std::round(value) + (layout.type() == data_type::u8 ? 200 : 0);
  return guarded_tensor(layout, values, offset);
}

inline arrangement dense(data_type of) {
  return [=](const dimensions& shape) { return tensor_layout(of, shape); };
}

/// Axis 1 is the fastest.
inline arrangement second_axis_last(data_type of) {
  return [=](const dimensions& shape) {
    indices strides(shape.size(), 1);
    std::int64_t step = shape[1];
    for (int axis = shape.size() - 1; axis >= 0; --axis) {
      if (axis != 1) strides[axis] = std::exchange(step, step * shape[axis]);
    }
    return tensor_layout(of, shape, strides);
  };
}

struct sizes {
  std::int64_t batches, inputs, outputs;  ///< The channels of one group.
  indices extents, kernel;
};

/// A convolution with all five tensors' values, and its three results by the definition.
class convolution_case {
 public:
  convolution_case(const dnn::convolution_attributes& attributes, const sizes& size, const arrangement& of_images,
                   const arrangement& of_weights, int offset = 0)
      : given(attributes),
        src(small_integers(of_images(src_shape(size)), 1, offset)),
        weights(small_integers(of_weights(weights_shape(size)), 2)),
        diff_dst(small_integers(
            of_images(dnn::convolution_shape(given, src.layout().shape(), weights.layout().shape())), 3)),
        size_(size) {}

  /// In row-major order: dst, diff_src and diff_weights.
  [[nodiscard]] std::array<std::vector<double>, 3> reference(double src_zp = 0, double weight_zp = 0) const {
    const std::vector<double> x = src.read(), w = weights.read(), dy = diff_dst.read();
    std::vector<double> y(dy.size()), dx(x.size()), dw(w.size());
    const int rank = static_cast<int>(size_.kernel.size()), first = is_ncx() ? 2 : 1, channel = is_ncx() ? 1 : rank + 1;
    const tensor_layout of_x(data_type::f32, src.layout().shape()), of_y(data_type::f32, diff_dst.layout().shape());
    const tensor_layout of_w(data_type::f32, weights.layout().shape());
    const std::int64_t of_all = of_w.strides()[is_kernel_first() ? rank + 1 : 0],
                       of_one = of_w.strides()[is_kernel_first() ? rank : 1];
    const auto number = [](const dimensions& list, int axis, int otherwise) {
      return list.size() > 0 ? list[axis] : otherwise;
    };

    // A window belongs to an element of dst, and lies on src. Transposed, it is the other way round.
    const tensor_layout &owner = given.transposed ? of_x : of_y, &covered = given.transposed ? of_y : of_x;
    indices links(owner.shape().begin() + first, owner.shape().begin() + first + rank);
    links.insert(links.end(), size_.kernel.begin(), size_.kernel.end());
    links.insert(links.end(), {size_.batches, given.groups});
    for_each_index(links, [&](const indices& at) {
      const std::int64_t batch = at[2 * rank], group = at[2 * rank + 1];
      std::int64_t window = batch * owner.strides()[0], pixel = batch * covered.strides()[0], tap = 0;
      for (int axis = 0; axis < rank; ++axis) {
        const std::int64_t coordinate = at[axis] * number(given.strides, axis, 1) - number(given.pads_begin, axis, 0) +
                                        at[rank + axis] * number(given.dilations, axis, 1);
        if (coordinate < 0 || coordinate >= covered.shape()[first + axis]) return;
        window += at[axis] * owner.strides()[first + axis];
        pixel += coordinate * covered.strides()[first + axis];
        tap += at[rank + axis] * of_w.strides()[(is_kernel_first() ? 0 : 2) + axis];
      }
      for (std::int64_t o = 0; o < size_.outputs; ++o) {
        for (std::int64_t i = 0; i < size_.inputs; ++i) {
          const std::int64_t input = group * size_.inputs + i, output = group * size_.outputs + o;
          const std::int64_t a = (given.transposed ? window : pixel) + input * of_x.strides()[channel];
          const std::int64_t b = tap + (given.transposed ? input * of_all + o * of_one : output * of_all + i * of_one);
          const std::int64_t c = (given.transposed ? pixel : window) + output * of_y.strides()[channel];
          y[c] += (x[a] - src_zp) * (w[b] - weight_zp);
          dx[a] += dy[c] * w[b];
          dw[b] += dy[c] * x[a];
        }
      }
    });
    return {y, dx, dw};
  }

  void expect_right(const plan_options& options = {}) const {
    const auto [y, dx, dw] = reference();
    const guarded_tensor dst(diff_dst.layout()), diff_src(src.layout()), diff_weights(weights.layout());
    dnn::convolution({}, given, {src.view(), weights.view(), dst.view()}, options);
    dnn::convolution_backward_data({}, given, {diff_dst.view(), weights.view(), diff_src.view()}, options);
    dnn::convolution_backward_weights({}, given, {src.view(), diff_dst.view(), diff_weights.view()}, options);
    EXPECT_TRUE(dst.matches(rounded(y)));
    EXPECT_TRUE(diff_src.matches(rounded(dx)));
    EXPECT_TRUE(diff_weights.matches(rounded(dw)));
  }

  /// Of a convolution that is not transposed.
  void expect_right_by_every_config() const {
    const auto [y, dx, dw] = reference();
    const bool is_integer = bits_of(src.layout().type()) == 8;
    const tensor_layout dst = is_integer ? tensor_layout(data_type::s32, diff_dst.layout().shape()) : diff_dst.layout();
    try_every_config(detail::checked_forward(given, {src.layout(), weights.layout(), dst}), dst, y,
                     [&](void* result) { return std::array{src.data(), weights.data(), result}; });
    if (is_integer) return;
    try_every_config(detail::checked_backward_data(given, dst, weights.layout(), src.layout()), src.layout(), dx,
                     [&](void* result) { return std::array{diff_dst.data(), weights.data(), result}; });
    try_every_config(detail::checked_backward_weights(given, src.layout(), dst, weights.layout()), weights.layout(), dw,
                     [&](void* result) { return std::array{src.data(), result, diff_dst.data()}; });
  }

  static std::vector<expectation> rounded(const std::vector<double>& values) {
    std::vector<expectation> expected = exactly(values);
    for (expectation& each : expected) each.slack = 1e-9;
    return expected;
  }

  dnn::convolution_attributes given;
  guarded_tensor src, weights, diff_dst;

 private:
  [[nodiscard]] bool is_ncx() const { return given.data_format == data_format::ncx; }

  [[nodiscard]] bool is_kernel_first() const {
    return given.weights_format != weights_format::oix && given.weights_format != weights_format::iox;
  }

  [[nodiscard]] dimensions src_shape(const sizes& size) const {
    indices shape = size.extents;
    shape.insert(is_ncx() ? shape.begin() : shape.end(), given.groups * size.inputs);
    shape.insert(shape.begin(), size.batches);
    return shape;
  }

  [[nodiscard]] dimensions weights_shape(const sizes& size) const {
    const std::int64_t all = given.groups * (given.transposed ? size.inputs : size.outputs);
    const std::int64_t one = given.transposed ? size.outputs : size.inputs;
    indices shape = size.kernel;
    is_kernel_first() ? shape.insert(shape.end(), {one, all}) : shape.insert(shape.begin(), {all, one});
    return shape;
  }

  /// One of each kind of main loop and tile, whether or not the cost model would pick it. Where a CPU plays the device,
  /// of each loop and tile alone.
  static void try_every_config(detail::convolution shape, const tensor_layout& written,
                               const std::vector<double>& values,
                               const std::function<std::array<void*, 3>(void*)>& pointers_with) {
    const bool is_thorough = !capabilities().is_emulated;
    std::set<std::string> tried;
    for (std::string chosen = "none"; !chosen.empty(); tried.insert(chosen)) {
      chosen.clear();
      detail::planner plan("convolution", {.allow_tf32 = true});  // It holds small integers exactly.
      const auto steps = detail::tuned_steps(plan, shape, [&](const auto& configs) {
        for (const detail::gemm_config& config : configs) {
          detail::gemm_config kind{config.loop, config.tile_rows, config.tile_columns};
          if (is_thorough) kind = config;
          kind.stages = 0;
          kind.splits = std::min(kind.splits, 2);
          const std::string name = detail::concatenate(kind);
          if (tried.contains(name) || (!chosen.empty() && name != chosen)) continue;
          chosen = name;
          return config;
        }
        return configs.front();
      });
      if (!steps) FAIL() << "it has no tuned kernel";
      if (chosen.empty()) break;
      const guarded_tensor result(written);
      const buffer workspace(std::vector(steps->workspace_bytes(), std::byte{0xFF}));
      const auto [input, filter, output] = pointers_with(result.data());
      std::tie(shape.input.data, shape.weights.data, shape.output.data) = std::tie(input, filter, output);
      steps->run({}, {shape, workspace.data()});
      EXPECT_TRUE(result.matches(rounded(values))) << chosen << " in task " << static_cast<int>(shape.task);
    }
    EXPECT_GT(tried.size(), 0);
  }

  sizes size_;
};

inline dnn::convolution_plan plan_of(const convolution_case& made, const plan_options& options = {}) {
  return {made.given, {made.src.layout(), made.weights.layout(), made.diff_dst.layout()}, options};
}

inline dnn::convolution_backward_weights_plan weights_plan_of(const convolution_case& made,
                                                              const plan_options& options = {}) {
  return {made.given, {made.src.layout(), made.diff_dst.layout(), made.weights.layout()}, options};
}

}  // namespace gantry::test
