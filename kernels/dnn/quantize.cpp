#include <gantry/dnn/quantize.hpp>

#include <gantry/launch/scopes.hpp>

#include "kernels/convert/conversion_launch.hpp"
#include "kernels/convert/quantization.hpp"
#include "kernels/core/optional_operand.hpp"
#include "launch/graph_resources.hpp"

namespace gantry::detail {
namespace {

using dnn::quantization_attributes;

constexpr checks checks_for(conversion_kind kind) {
  return {kind == conversion_kind::quantize ? "quantize" : "dequantize"};
}

/// The device's copy of scales and zero points that were given as attributes.
using listed_factors = std::pair<buffer<float>, buffer<std::int32_t>>;

class rescaling_state final : public plan_state {
 public:
  rescaling_state(conversion_kind kind, const quantization_attributes& attributes, const tensor_layout& src,
                  const tensor_layout& dst, const std::optional<tensor_layout>& scales,
                  const std::optional<tensor_layout>& zps)
      : shape_(checked_quantization(checks_for(kind), kind, attributes, src, dst, scales, zps)),
        scales_type_(type_of(scales)),
        zps_type_(type_of(zps)) {
    if (shape_.count == 0) return;
    launch_.emplace(shape_);
    operands_ = {operand_memory("src", src).in_place(),
                 operand_memory("dst", dst).written().in_place(),
                 {"scales", scales},
                 {"zps", zps}};
    if (attributes.scales.size() == 1) {
      shape_.only_scale = attributes.scales[0];
      shape_.only_zero_point = attributes.zps.empty() ? 0 : static_cast<std::int32_t>(attributes.zps[0]);
    } else if (!scales) {
      listed_ =
          std::make_shared<listed_factors>(buffer<float>(attributes.scales), buffer<std::int32_t>(attributes.zps));
      shape_.scales.data = listed_->first.data();
      shape_.zero_points.data = listed_->second.data();
    }
  }

  void run(const context& on, input_pointer src, output_pointer dst, input_pointer scales, input_pointer zps) const {
    if (!launch_) return;
    const checks require = checks_for(shape_.kind);
    conversion problem = shape_;
    problem.src.data = const_cast<void*>(require.pointer("src", src, problem.src.type));
    problem.dst.data = require.pointer("dst", dst, problem.dst.type);
    if (const void* given = require.optional_pointer("scales", scales, scales_type_))
      problem.scales.data = const_cast<void*>(given);
    if (const void* given = require.optional_pointer("zps", zps, zps_type_))
      problem.zero_points.data = const_cast<void*>(given);
    check_overlaps(require, on, {src.address, dst.address, scales.address, zps.address});
    if (listed_) keep_alive_in_capture(on.stream(), listed_);
    (*launch_)(on, problem);
  }

  [[nodiscard]] std::vector<launch_report> launches() const override { return reports_of(launch_); }

 private:
  conversion shape_;
  data_type scales_type_, zps_type_;        ///< Of those that a run is given.
  std::shared_ptr<listed_factors> listed_;  ///< Freeing them waits for the device, and a graph shares them.
  std::optional<conversion_launch> launch_;
};

void rescale(conversion_kind kind, const context& on, const quantization_attributes& attributes,
             const const_tensor_view& src, const tensor_view& dst, const std::optional<const_tensor_view>& scales,
             const std::optional<const_tensor_view>& zps) {
  const scoped_device on_device(on.stream().device());
  const rescaling_state state(kind, attributes, src.layout, dst.layout, layout_in(scales), layout_in(zps));
  state.run(on, src.data, dst.data, data_in(scales), data_in(zps));
}

class fitting_state final : public plan_state {
 public:
  fitting_state(const quantization_attributes& attributes, const tensor_layout& src, const tensor_layout& dst,
                const tensor_layout& scales)
      : shape_(checked_quantization(require, conversion_kind::quantize, attributes, src, dst, scales, {})) {
    if (is_unsigned(dst.type()) || dst.type() == data_type::s32) {
      require.refuse("dst's type = ", name_of(dst.type()), " is not offered; use s8, s4 or a float of 8 or 4 bits");
    }
    if (scales.element_count() > 1 && scales.strides() != tensor_layout(scales.type(), scales.shape()).strides()) {
      require.refuse("scales has strides ", scales.strides(), ", and must be dense");
    }
    operands_ = {{"src", src}, operand_memory("dst", dst).written(), operand_memory("scales", scales).written()};

    // Even an empty src may have scales to write: those of groups with no element.
    if (scales.element_count() > 0) launch_.emplace(shape_, scales.element_count());
  }

  void run(const context& on, input_pointer src, output_pointer dst, output_pointer scales) const {
    if (!launch_ || (shape_.count == 0 && scales.address == nullptr)) return;
    conversion problem = shape_;
    if (problem.count > 0) {
      problem.src.data = const_cast<void*>(require.pointer("src", src, problem.src.type));
      problem.dst.data = require.pointer("dst", dst, problem.dst.type);
    }
    problem.scales.data = require.pointer("scales", scales, problem.scales.type);
    check_overlaps(require, on, {src.address, dst.address, scales.address});
    (*launch_)(on, require, problem);
  }

  [[nodiscard]] std::size_t workspace_bytes() const noexcept override {
    return launch_ ? launch_->workspace_bytes() : 0;
  }

  [[nodiscard]] std::vector<launch_report> launches() const override { return reports_of(launch_); }

 private:
  static constexpr checks require{"quantize_to_fit"};

  conversion shape_;
  std::optional<fitting_launch> launch_;
};

}  // namespace
}  // namespace gantry::detail

namespace gantry::dnn {

using detail::conversion_kind;
using detail::rescaling_state;

dimensions scales_shape(const quantization_attributes& attributes, const dimensions& src_shape) {
  return detail::checked_scales_shape({"scales_shape"}, attributes, src_shape);
}

quantize_plan::quantize_plan(const quantization_attributes& attributes, const tensor_layout& src,
                             const tensor_layout& dst, const std::optional<tensor_layout>& scales,
                             const std::optional<tensor_layout>& zps)
    : plan(std::make_shared<rescaling_state>(conversion_kind::quantize, attributes, src, dst, scales, zps)) {}

void quantize_plan::run(const context& on, input_pointer src, output_pointer dst, input_pointer scales,
                        input_pointer zps) const {
  state<rescaling_state>().run(on, src, dst, scales, zps);
}

dequantize_plan::dequantize_plan(const quantization_attributes& attributes, const tensor_layout& src,
                                 const tensor_layout& dst, const std::optional<tensor_layout>& scales,
                                 const std::optional<tensor_layout>& zps)
    : plan(std::make_shared<rescaling_state>(conversion_kind::dequantize, attributes, src, dst, scales, zps)) {}

void dequantize_plan::run(const context& on, input_pointer src, output_pointer dst, input_pointer scales,
                          input_pointer zps) const {
  state<rescaling_state>().run(on, src, dst, scales, zps);
}

quantize_to_fit_plan::quantize_to_fit_plan(const quantization_attributes& attributes, const tensor_layout& src,
                                           const tensor_layout& dst, const tensor_layout& scales)
    : plan(std::make_shared<detail::fitting_state>(attributes, src, dst, scales)) {}

void quantize_to_fit_plan::run(const context& on, input_pointer src, output_pointer dst, output_pointer scales) const {
  state<detail::fitting_state>().run(on, src, dst, scales);
}

void quantize(const context& on, const quantization_attributes& attributes, const const_tensor_view& src,
              const tensor_view& dst, const std::optional<const_tensor_view>& scales,
              const std::optional<const_tensor_view>& zps) {
  detail::rescale(conversion_kind::quantize, on, attributes, src, dst, scales, zps);
}

void dequantize(const context& on, const quantization_attributes& attributes, const const_tensor_view& src,
                const tensor_view& dst, const std::optional<const_tensor_view>& scales,
                const std::optional<const_tensor_view>& zps) {
  detail::rescale(conversion_kind::dequantize, on, attributes, src, dst, scales, zps);
}

void quantize_to_fit(const context& on, const quantization_attributes& attributes, const const_tensor_view& src,
                     const tensor_view& dst, const tensor_view& scales) {
  const scoped_device on_device(on.stream().device());
  quantize_to_fit_plan(attributes, src.layout, dst.layout, scales.layout).run(on, src.data, dst.data, scales.data);
}

}  // namespace gantry::dnn
