// The descriptors that say what to compute: the tensor and the operation graph.
#include <gantry/dnn/matmul.hpp>

#include "bindings/backend/descriptors.hpp"
#include "bindings/backend/operations/lowering.hpp"
#include "kernels/core/checks.hpp"

namespace gantry::detail::backend {
namespace {

using named_type = std::pair<gantryDataType_t, data_type>;

constexpr named_type data_types[]{{GANTRY_DATA_FLOAT, data_type::f32},
                                  {GANTRY_DATA_DOUBLE, data_type::f64},
                                  {GANTRY_DATA_HALF, data_type::f16},
                                  {GANTRY_DATA_INT8, data_type::s8},
                                  {GANTRY_DATA_INT32, data_type::s32},
                                  {GANTRY_DATA_UINT8, data_type::u8},
                                  {GANTRY_DATA_BFLOAT16, data_type::bf16},
                                  {GANTRY_DATA_FP8_E4M3, data_type::f8_e4m3},
                                  {GANTRY_DATA_FP8_E5M2, data_type::f8_e5m2},
                                  {GANTRY_DATA_FP8_E8M0, data_type::e8m0},
                                  {GANTRY_DATA_FP4_E2M1, data_type::f4_e2m1},
                                  {GANTRY_DATA_INT4, data_type::s4},
                                  {GANTRY_DATA_BOOLEAN, data_type::u8},
                                  {GANTRY_DATA_FP8_E4M3_FNUZ, data_type::f8_e4m3_fnuz},
                                  {GANTRY_DATA_FP8_E5M2_FNUZ, data_type::f8_e5m2_fnuz},
                                  {GANTRY_DATA_UINT4, data_type::u4},
                                  {GANTRY_DATA_FP4_E3M0, data_type::f4_e3m0}};

data_type supported_type(std::int64_t given) {
  const named_type* found = std::ranges::find(data_types, given, &named_type::first);
  if (found == std::end(data_types))
    refuse_as(GANTRY_STATUS_NOT_SUPPORTED, "GANTRY_ATTR_TENSOR_DATA_TYPE = ", given,
              " is FP6 or INT64, which no kernel takes");
  return found->second;
}

attribute_value list_value(const dimensions& values) { return {.integers = {values.begin(), values.end()}}; }

}  // namespace

void tensor_descriptor::build() {
  const descriptor& given = *this;
  const std::int64_t reordering = integer(GANTRY_ATTR_TENSOR_REORDERING_MODE);
  const bool has_strides = has(GANTRY_ATTR_TENSOR_STRIDES);
  facts_ = {.id = integer(GANTRY_ATTR_TENSOR_UNIQUE_ID),
            .name = given[GANTRY_ATTR_TENSOR_NAME].bytes,
            .type = supported_type(integer(GANTRY_ATTR_TENSOR_DATA_TYPE)),
            .has_own_strides = has_strides || reordering != GANTRY_TENSOR_REORDERING_NONE,
            .is_virtual = flag(GANTRY_ATTR_TENSOR_IS_VIRTUAL)};
  if (!has(GANTRY_ATTR_TENSOR_DIMENSIONS)) {
    if (facts_.has_own_strides)
      bad_param(facts_.label(), " has strides or a reordering, and so needs GANTRY_ATTR_TENSOR_DIMENSIONS");
    return;
  }

  const dimensions shape = given[GANTRY_ATTR_TENSOR_DIMENSIONS].integers,
                   strides = given[GANTRY_ATTR_TENSOR_STRIDES].integers;
  if (has_strides && reordering != GANTRY_TENSOR_REORDERING_NONE)
    bad_param(facts_.label(), " has strides, and a reordering that would choose them");
  if (has_strides && strides.size() != shape.size())
    bad_param(facts_.label(), " has shape ", shape, " and strides ", strides, "; give one an axis");
  if (std::ranges::any_of(strides, [](std::int64_t stride) { return stride < 0; }))
    bad_param(facts_.label(), " has strides ", strides, ", and none may be negative");
  try {
    tensor_layout layout(facts_.type, shape, strides);
    if (reordering == GANTRY_TENSOR_REORDERING_MATMUL_WEIGHTS) layout = dnn::prepacked_layout({}, layout);
    if (reordering == GANTRY_TENSOR_REORDERING_CONVOLUTION_WEIGHTS)
      layout = {facts_.type, shape, channels_last_strides(shape)};
    facts_.layout = layout;
  } catch (const error&) {
    rethrow_within(facts_.label());
  }
}

std::optional<attribute_value> tensor_descriptor::result(attribute_name name) {
  if (name == GANTRY_ATTR_TENSOR_IS_VIRTUAL || name == GANTRY_ATTR_TENSOR_REORDERING_MODE) return one_integer(0);
  if (!facts_.layout) return std::nullopt;
  if (name == GANTRY_ATTR_TENSOR_STRIDES) return list_value(facts_.layout->strides());
  if (name == GANTRY_ATTR_TENSOR_SIZE_BYTES) return one_integer(static_cast<std::int64_t>(facts_.layout->size_bytes()));
  return std::nullopt;
}

std::shared_ptr<descriptor> tensor_descriptor::describing(const graph_tensor& tensor) {
  const tensor_layout& layout = tensor.inferred().layout;
  return finalized<tensor_descriptor>(
      {{GANTRY_ATTR_TENSOR_UNIQUE_ID, one_integer(tensor.id)},
       {GANTRY_ATTR_TENSOR_DATA_TYPE,
        one_integer(std::ranges::find(data_types, tensor.type, &named_type::second)->first)},
       {GANTRY_ATTR_TENSOR_DIMENSIONS, list_value(layout.shape())},
       {GANTRY_ATTR_TENSOR_STRIDES, list_value(layout.strides())},
       {GANTRY_ATTR_TENSOR_IS_VIRTUAL, one_integer(tensor.is_virtual ? 1 : 0)},
       {GANTRY_ATTR_TENSOR_NAME, {.bytes = tensor.name}}});
}

void graph_descriptor::build() {
  graph_ = std::make_unique<operation_graph>(handle(GANTRY_ATTR_OPERATIONGRAPH_HANDLE)->device,
                                             (*this)[GANTRY_ATTR_OPERATIONGRAPH_OPS].children);
  programs_[unfused_engine] = std::make_shared<const program>(program::inferring(*graph_));
  fused_ = fused_nodes(*graph_);
}

std::span<const node> graph_descriptor::nodes_of(int engine) const {
  return engine_styles.at(engine).fuses ? fused_ : graph_->nodes;
}

std::shared_ptr<const program> graph_descriptor::program_of(int engine) {
  const std::scoped_lock lock(programs_mutex_);
  std::shared_ptr<const program>& known = programs_.at(engine);
  if (known) return known;
  const auto planned_anew = [&] {
    return std::make_shared<const program>(*graph_, nodes_of(engine), engine_styles.at(engine));
  };
  if (engine == fused_engine)
    return known = fused_.size() == graph_->nodes.size() ? programs_[unfused_engine] : planned_anew();

  const std::shared_ptr<const program> usual = program_of(fused_engine);
  const auto multiplies = [](const node& each) {
    return each.kind->type == GANTRY_OPERATION_MATMUL || each.kind->type == GANTRY_OPERATION_SDPA_FORWARD;
  };
  const bool may_differ = engine == plain_engine ? usual->has().numerical[GANTRY_NUMERICAL_NOTE_TENSOR_CORE]
                                                 : std::ranges::any_of(fused_, multiplies);
  const std::shared_ptr<const program> own = may_differ ? planned_anew() : usual;
  return known = own->has().numerical == usual->has().numerical ? usual : own;
}

std::optional<attribute_value> graph_descriptor::result(attribute_name name) {
  if (name == GANTRY_ATTR_OPERATIONGRAPH_ENGINE_GLOBAL_COUNT) return one_integer(engine_styles.size());
  attribute_value tensors;
  for (const graph_tensor& tensor : graph_->tensors) tensors.children.push_back(tensor_descriptor::describing(tensor));
  return tensors;
}

}  // namespace gantry::detail::backend
