#include "tests/conformance/onnx_case.hpp"

#include <onnx/onnx_pb.h>

#include <algorithm>
#include <cstring>
#include <fstream>

#include "kernels/core/codes.hpp"

namespace gantry::test {
namespace {

template <class Message>
Message parsed(const std::filesystem::path& path) {
  Message message;
  std::ifstream file(path, std::ios::binary);
  if (!file || !message.ParseFromIstream(&file)) throw std::runtime_error("cannot read " + path.string());
  return message;
}

/// By number, since the system's ONNX library may be older than the narrow types.
data_type type_of(const onnx::TensorProto& tensor) {
  using enum data_type;
  static const std::map<int, data_type> types{
      {1, f32},  {2, u8},    {3, s8},       {6, s32},           {9, u8},       {10, f16},
      {11, f64}, {16, bf16}, {17, f8_e4m3}, {18, f8_e4m3_fnuz}, {19, f8_e5m2}, {20, f8_e5m2_fnuz},
      {21, u4},  {22, s4},   {23, f4_e2m1}, {24, e8m0}};
  return types.contains(tensor.data_type()) ? types.at(tensor.data_type()) : undef;
}

onnx_tensor decoded(const onnx::TensorProto& tensor) {
  if (tensor.dims_size() > max_rank) throw not_offered("a tensor has more than 8 axes");
  onnx_tensor result{type_of(tensor), indices(tensor.dims().begin(), tensor.dims().end()), {}};
  const bool is_int64 = tensor.data_type() == onnx::TensorProto::INT64;  // Axes and shapes, which stay on the host.
  if (result.type == data_type::undef && !is_int64) return result;
  const tensor_layout layout(is_int64 ? data_type::f64 : result.type, result.shape);

  std::vector<double>& values = result.values;
  values.assign(tensor.float_data().begin(), tensor.float_data().end());
  values.insert(values.end(), tensor.double_data().begin(), tensor.double_data().end());
  values.insert(values.end(), tensor.int64_data().begin(), tensor.int64_data().end());

  // Each int32 holds one element's code, or one byte of 4-bit ones.
  std::string bytes = tensor.raw_data();
  for (const std::int32_t word : tensor.int32_data())
    bytes.append(reinterpret_cast<const char*>(&word), std::min<std::size_t>(detail::bytes_of(layout.type(), 1), 4));
  for (std::int64_t i = 0; bytes.size() == layout.size_bytes() && i < layout.element_count(); ++i) {
    std::int64_t whole = 0;
    if (is_int64) std::memcpy(&whole, bytes.data() + 8 * i, 8);
    values.push_back(is_int64 ? static_cast<double>(whole) : detail::load_value(bytes.data(), result.type, i));
  }
  if (std::ssize(values) != layout.element_count())
    throw std::runtime_error("the data of tensor '" + tensor.name() + "' does not fill its shape");
  return result;
}

onnx_case without_data(const onnx::ModelProto& model) {
  const onnx::GraphProto& graph = model.graph();
  if (graph.node_size() != 1) throw not_offered("the graph has " + std::to_string(graph.node_size()) + " nodes");
  const auto is_standard = [](const auto& of) { return of.domain().empty() || of.domain() == "ai.onnx"; };
  const auto is_tensor = [](const onnx::ValueInfoProto& value) { return value.type().has_tensor_type(); };
  if (!is_standard(graph.node(0))) throw not_offered("the operator is of " + graph.node(0).domain());
  if (!std::ranges::all_of(graph.input(), is_tensor) || !std::ranges::all_of(graph.output(), is_tensor))
    throw not_offered("an operand is not a tensor");

  onnx_case made;
  made.op_type = graph.node(0).op_type();
  for (const auto& set : model.opset_import()) {
    if (is_standard(set)) made.opset = set.version();
  }
  for (const onnx::AttributeProto& given : graph.node(0).attribute()) {
    onnx_attribute& attribute = made.attributes[given.name()] = {{given.ints().begin(), given.ints().end()}, given.s()};
    if (given.type() == onnx::AttributeProto::INT || given.has_i())
      attribute.numbers = {static_cast<double>(given.i())};
    if (given.type() == onnx::AttributeProto::FLOAT || given.has_f()) attribute.numbers = {given.f()};
  }
  return made;
}

tensor_layout layout_of(const onnx_tensor& tensor) {
  if (tensor.type == data_type::undef) throw not_offered("an operand's type is not one of Gantry's");
  return {tensor.type, tensor.shape};
}

}  // namespace

std::vector<onnx_case> load_onnx_cases(const std::filesystem::path& folder) {
  const auto model = parsed<onnx::ModelProto>(folder / "model.onnx");
  const onnx::GraphProto& graph = model.graph();
  std::vector<onnx_case> cases;
  for (const std::filesystem::path& set : std::filesystem::directory_iterator(folder)) {
    if (!set.filename().string().starts_with("test_data_set_")) continue;
    onnx_case& next = cases.emplace_back(without_data(model));
    std::map<std::string, onnx_tensor> named;
    for (const onnx::TensorProto& tensor : graph.initializer()) named.emplace(tensor.name(), decoded(tensor));
    const auto load = [&](const std::string& stem, const auto& values, const auto& operands, auto& into) {
      int files = 0;
      for (const onnx::ValueInfoProto& value : values) {
        if (named.contains(value.name())) continue;
        named.emplace(value.name(), decoded(parsed<onnx::TensorProto>(set / (stem + std::to_string(files++) + ".pb"))));
      }
      for (const std::string& name : operands)
        into.push_back(named.contains(name) ? std::optional(named.at(name)) : std::nullopt);
    };
    load("input_", graph.input(), graph.node(0).input(), next.inputs);
    load("output_", graph.output(), graph.node(0).output(), next.expected);
  }
  if (cases.empty()) throw std::runtime_error("it has no test_data_set_ folder");
  return cases;
}

const onnx_attribute* onnx_case::find(const std::string& name) {
  read_.insert(name);
  return attributes.contains(name) ? &attributes.at(name) : nullptr;
}

double onnx_case::number(const std::string& name, double otherwise) {
  const onnx_attribute* found = find(name);
  return found != nullptr ? found->numbers.at(0) : otherwise;
}

std::int64_t onnx_case::integer(const std::string& name, std::int64_t otherwise) {
  return std::llround(number(name, static_cast<double>(otherwise)));
}

indices onnx_case::integers(const std::string& name) {
  const onnx_attribute* found = find(name);
  return found != nullptr ? indices(found->numbers.begin(), found->numbers.end()) : indices();
}

std::string onnx_case::text(const std::string& name, const std::string& otherwise) {
  const onnx_attribute* found = find(name);
  return found != nullptr ? found->text : otherwise;
}

void onnx_case::require_no_other_attributes() const {
  for (const auto& [name, value] : attributes) {
    if (!read_.contains(name)) throw not_offered(op_type + "'s attribute " + name);
  }
}

const onnx_tensor& onnx_case::input(std::size_t index) const {
  if (const auto& found = inputs.at(index)) return *found;
  throw std::runtime_error("input " + std::to_string(index) + " is missing");
}

onnx_tensor& onnx_case::wanted(std::size_t index) {
  if (auto& found = expected.at(index)) return *found;
  throw std::runtime_error("output " + std::to_string(index) + " is missing");
}

tensor_view onnx_case::source(std::size_t index) {
  return sources_.try_emplace(index, layout_of(input(index)), input(index).values).first->second.view();
}

tensor_view onnx_case::result(std::size_t index) {
  return results_.try_emplace(index, layout_of(wanted(index))).first->second.view();
}

testing::AssertionResult onnx_case::matches(double tolerance) {
  for (std::size_t index = 0; index < expected.size(); ++index) {
    if (!has_output(index)) continue;
    if (!results_.contains(index)) throw not_offered(op_type + "'s output " + std::to_string(index));
    std::vector<expectation> values;
    for (const double value : wanted(index).values)
      values.push_back({value, std::isfinite(value) ? tolerance * (1 + std::abs(value)) : 0});
    if (auto outcome = results_.at(index).matches(values); !outcome) return outcome << " in output " << index;
  }
  return testing::AssertionSuccess();
}

}  // namespace gantry::test
