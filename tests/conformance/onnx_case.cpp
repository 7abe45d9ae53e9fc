#include "tests/conformance/onnx_case.hpp"

#include <onnx/onnx_pb.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "kernels/core/codes.hpp"

namespace gantry::test {
namespace {

template <class Message>
Message parsed(const std::filesystem::path& path) {
  Message message;
  std::ifstream file(path, std::ios::binary);
  if (!message.ParseFromIstream(&file)) throw std::runtime_error("cannot parse " + path.string());
  return message;
}

/// By number, since the system's ONNX library may be older than the narrow types.
data_type type_of(const onnx::TensorProto& tensor) {
  using enum data_type;
  static const std::map<int, data_type> types{
      {1, f32},           {2, u8},    {3, s8},       {6, s32},           {10, f16},
      {11, f64},          {16, bf16}, {17, f8_e4m3}, {18, f8_e4m3_fnuz}, {19, f8_e5m2},
      {20, f8_e5m2_fnuz}, {21, u4},   {22, s4},      {23, f4_e2m1},      {24, e8m0}};
  return types.contains(tensor.data_type()) ? types.at(tensor.data_type()) : undef;
}

onnx_tensor decoded(const onnx::TensorProto& tensor) {
  const data_type type = type_of(tensor);
  onnx_tensor result{{type, std::vector<std::int64_t>(tensor.dims().begin(), tensor.dims().end())},
                     {tensor.float_data().begin(), tensor.float_data().end()}};
  result.values.insert(result.values.end(), tensor.double_data().begin(), tensor.double_data().end());
  if (!result.values.empty()) return result;

  // Each int32 holds one element's code, or one byte of 4-bit ones.
  std::string bytes = tensor.raw_data();
  for (const std::int32_t word : tensor.int32_data())
    bytes.append(reinterpret_cast<const char*>(&word), detail::bytes_of(type, 1));
  for (std::int64_t i = 0; i < result.layout.element_count(); ++i)
    result.values.push_back(detail::load_value(bytes.data(), type, i));
  return result;
}

}  // namespace

std::vector<onnx_case> onnx_cases(const std::string& prefix, const std::string& op_type) {
  std::vector<onnx_case> cases;
  for (const std::filesystem::path& folder : std::filesystem::directory_iterator(GANTRY_ONNX_CASES)) {
    if (!folder.filename().string().starts_with(prefix)) continue;
    const auto model = parsed<onnx::ModelProto>(folder / "model.onnx");
    if (model.graph().node_size() != 1 || model.graph().node(0).op_type() != op_type) continue;

    std::vector tensors{parsed<onnx::TensorProto>(folder / "test_data_set_0/output_0.pb")};
    for (int i = 0; i < model.graph().input_size(); ++i) {
      tensors.push_back(parsed<onnx::TensorProto>(folder / ("test_data_set_0/input_" + std::to_string(i) + ".pb")));
    }
    if (std::ranges::count(tensors, data_type::undef, type_of) > 0) continue;

    onnx_case& next = cases.emplace_back(onnx_case{.name = folder.filename(), .expected = decoded(tensors[0])});
    for (const onnx::TensorProto& tensor : std::span(tensors).subspan(1)) {
      const onnx_tensor input = decoded(tensor);
      next.inputs.emplace_back(input.layout, input.values);
    }
    for (const onnx::AttributeProto& attribute : model.graph().node(0).attribute()) {
      if (attribute.has_i()) next.integers[attribute.name()] = attribute.i();
      if (attribute.has_s()) next.strings[attribute.name()] = attribute.s();
    }
  }
  return cases;
}

}  // namespace gantry::test
