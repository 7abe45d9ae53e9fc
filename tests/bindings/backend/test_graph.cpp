#include "tests/bindings/backend/test_graph.hpp"

namespace gantry::test {
namespace {

const std::map<gantryDataType_t, data_type> data_types{
    {GANTRY_DATA_FLOAT, data_type::f32},        {GANTRY_DATA_HALF, data_type::f16},
    {GANTRY_DATA_BFLOAT16, data_type::bf16},    {GANTRY_DATA_INT8, data_type::s8},
    {GANTRY_DATA_UINT8, data_type::u8},         {GANTRY_DATA_INT32, data_type::s32},
    {GANTRY_DATA_FP8_E4M3, data_type::f8_e4m3}, {GANTRY_DATA_INT4, data_type::s4},
    {GANTRY_DATA_UINT4, data_type::u4},         {GANTRY_DATA_DOUBLE, data_type::f64}};

template <class Element>
void set_as(const backend::operation& operation, gantryBackendAttributeType_t type, const setting& given) {
  const std::vector<Element> elements(given.numbers.begin(), given.numbers.end());
  const std::int64_t count = std::ssize(elements) / (type == GANTRY_TYPE_FRACTION ? 2 : 1);
  backend::check(gantryBackendSetAttribute(operation.get(), given.attribute, type, count, elements.data()));
}

}  // namespace

backend::knob knob_of(gantryBackendKnobType_t type, std::int64_t value, std::optional<int> operation) {
  backend::knob made;
  if (operation) made.set<GANTRY_ATTR_KNOB_OPERATION>(*operation);
  return made.set<GANTRY_ATTR_KNOB_TYPE>(type).set<GANTRY_ATTR_KNOB_VALUE>(value).finalize();
}

testing::AssertionResult fails_with(gantryStatus_t status, const std::function<void()>& attempt,
                                    const fragments& wanted) {
  try {
    attempt();
  } catch (const backend::error& failure) {
    if (failure.status() == status) return mentions(failure.what(), wanted);
    return testing::AssertionFailure() << gantryGetErrorString(failure.status()) << ": " << failure.what();
  }
  return testing::AssertionFailure() << "it was accepted";
}

testing::AssertionResult are_close(const std::vector<double>& found, const std::vector<double>& expected,
                                   double tolerance) {
  if (found.size() != expected.size() || found.empty())
    return testing::AssertionFailure() << found.size() << " values for " << expected.size();
  for (std::size_t i = 0; i < found.size(); ++i) {
    if (std::abs(found[i] - expected[i]) <= tolerance * (1 + std::abs(expected[i]))) continue;
    return testing::AssertionFailure() << "value " << i << " is " << found[i] << ", and should be " << expected[i];
  }
  return testing::AssertionSuccess();
}

tensor_id test_graph::add_tensor(data_type type, bool is_virtual) {
  const tensor_id id = std::ssize(tensors) + 1;
  tensors[id].set<GANTRY_ATTR_TENSOR_UNIQUE_ID>(id).set<GANTRY_ATTR_TENSOR_IS_VIRTUAL>(is_virtual);
  for (const auto& [c_type, own] : data_types) {
    if (own == type) tensors[id].set<GANTRY_ATTR_TENSOR_DATA_TYPE>(c_type);
  }
  return id;
}

tensor_id test_graph::stated(tensor_id id, const dimensions& shape, const dimensions& strides) {
  tensors.at(id).set<GANTRY_ATTR_TENSOR_DIMENSIONS>(shape);
  if (strides.size() > 0) tensors.at(id).set<GANTRY_ATTR_TENSOR_STRIDES>(strides);
  return id;
}

tensor_id test_graph::input(const tensor_layout& layout, const std::vector<double>& values) {
  const tensor_id id = stated(output(layout.type()), layout.shape(), layout.strides());
  values_[id] = values.empty() ? random_values(layout.element_count(), id) : values;
  return id;
}

void test_graph::add(gantryOperationType_t type, const settings& given) {
  backend::operation operation;
  operation.set<TYPE_EXT>(type);
  for (const setting& each : given) {
    const gantryBackendAttributeType_t of = detail::backend::row_of(each.attribute).type;
    if (of == GANTRY_TYPE_BACKEND_DESCRIPTOR) {
      std::vector<gantryBackendDescriptor_t> tokens;
      tokens.reserve(each.numbers.size());
      for (const long double id : each.numbers)
        tokens.push_back(tensors.at(static_cast<tensor_id>(id)).finalize().get());
      backend::check(gantryBackendSetAttribute(operation.get(), each.attribute, of, std::ssize(tokens), tokens.data()));
    } else if (of == GANTRY_TYPE_CHAR) {
      backend::check(
          gantryBackendSetAttribute(operation.get(), each.attribute, of, std::ssize(each.text), each.text.data()));
    } else {
      const auto set = of == GANTRY_TYPE_INT64 || of == GANTRY_TYPE_FRACTION ? set_as<std::int64_t>
                       : of == GANTRY_TYPE_FLOAT                             ? set_as<float>
                       : of == GANTRY_TYPE_DOUBLE                            ? set_as<double>
                       : of == GANTRY_TYPE_BOOLEAN                           ? set_as<std::uint8_t>
                                                                             : set_as<std::int32_t>;
      set(operation, of, each);
    }
  }
  operations.push_back(operation.finalize());
}

tensor_id test_graph::into(tensor_id y, gantryOperationType_t type, settings given) {
  given.emplace_back(Y, y);
  add(type, given);
  return y;
}

tensor_id test_graph::pointwise(tensor_id y, gantryPointwiseMode_t mode, tensor_id x, std::optional<tensor_id> b) {
  settings given{{POINTWISE_MODE, mode}, {X, x}};
  if (b) given.emplace_back(B, *b);
  return into(y, GANTRY_OPERATION_POINTWISE, given);
}

backend::operation_graph test_graph::finalized() const {
  return backend::operation_graph()
      .set<GANTRY_ATTR_OPERATIONGRAPH_HANDLE>(handle)
      .set<GANTRY_ATTR_OPERATIONGRAPH_OPS>(operations)
      .finalize();
}

backend::engine test_graph::engine(int index) const {
  return backend::engine()
      .set<GANTRY_ATTR_ENGINE_OPERATION_GRAPH>(finalized())
      .set<GANTRY_ATTR_ENGINE_GLOBAL_INDEX>(index)
      .finalize();
}

backend::execution_plan test_graph::plan(int engine_index, const std::vector<backend::knob>& knobs) const {
  return plan_of(backend::engine_config()
                     .set<GANTRY_ATTR_ENGINECFG_ENGINE>(engine(engine_index))
                     .set<GANTRY_ATTR_ENGINECFG_KNOB_CHOICES>(knobs)
                     .finalize());
}

backend::execution_plan test_graph::plan_of(const backend::engine_config& config) const {
  return backend::execution_plan()
      .set<GANTRY_ATTR_EXECUTION_PLAN_HANDLE>(handle)
      .set<GANTRY_ATTR_EXECUTION_PLAN_ENGINE_CONFIG>(config)
      .finalize();
}

backend::variant_pack test_graph::pack_for(const backend::execution_plan& planned,
                                           const std::map<tensor_id, void*>& moved) {
  const auto graph = planned.get<GANTRY_ATTR_EXECUTION_PLAN_ENGINE_CONFIG>()
                         .get<GANTRY_ATTR_ENGINECFG_ENGINE>()
                         .get<GANTRY_ATTR_ENGINE_OPERATION_GRAPH>();
  std::vector<tensor_id> ids;
  std::vector<void*> pointers;
  for (const backend::tensor& each : graph.get<GANTRY_ATTR_OPERATIONGRAPH_TENSORS>()) {
    if (each.get<GANTRY_ATTR_TENSOR_IS_VIRTUAL>()) continue;
    const tensor_id id = ids.emplace_back(each.get<GANTRY_ATTR_TENSOR_UNIQUE_ID>());
    const tensor_layout layout(data_types.at(each.get<GANTRY_ATTR_TENSOR_DATA_TYPE>()),
                               each.get<GANTRY_ATTR_TENSOR_DIMENSIONS>(), each.get<GANTRY_ATTR_TENSOR_STRIDES>());
    memory_.erase(id);
    memory_.emplace(id, guarded_tensor(layout, values_[id]));
    pointers.push_back(moved.contains(id) ? moved.at(id) : memory_.at(id).data());
  }
  workspace_ =
      buffer<std::byte>(std::vector(planned.get<GANTRY_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE>(), std::byte{0xFF}));
  return backend::variant_pack()
      .set<GANTRY_ATTR_VARIANT_PACK_UNIQUE_IDS>(ids)
      .set<GANTRY_ATTR_VARIANT_PACK_DATA_POINTERS>(pointers)
      .set<GANTRY_ATTR_VARIANT_PACK_WORKSPACE>(workspace_.data())
      .finalize();
}

void test_graph::run(const backend::execution_plan& planned) {
  backend::execute(handle, planned, pack_for(planned));
  stream.wait();
}

std::vector<double> test_graph::result(tensor_id id, const backend::execution_plan& planned) {
  run(planned);
  return memory_.at(id).read();
}

}  // namespace gantry::test
