// Runs one operation of oneDNN Graph on the CPU, as the oracle for one of ours.
#pragma once

#include <oneapi/dnnl/dnnl_graph_types.h>

#include <map>
#include <random>
#include <variant>

#include "tests/kernels/dnn/tensor_cases.hpp"

/// By the spec's own name.
#define ATTRIBUTE(name) dnnl_graph_op_attr_##name

namespace gantry::test {

using onednn_value = std::variant<bool, std::int64_t, float, std::string, dimensions, std::vector<float>>;
using onednn_attributes = std::map<dnnl_graph_op_attr_t, onednn_value>;
using tensor_list = std::vector<std::reference_wrapper<const guarded_tensor>>;

/// That `outputs`, which Gantry has written, have the shapes that oneDNN infers and the values that it computes from
/// the first values of `inputs`. A u8 is a truth value.
[[nodiscard]] testing::AssertionResult matches_onednn(dnnl_graph_op_kind_t kind, const onednn_attributes& attributes,
                                                      const tensor_list& inputs, const tensor_list& outputs);

/// Seeded choices.
class dice {
 public:
  explicit dice(unsigned seed) : random_(seed) {}

  std::int64_t between(std::int64_t low, std::int64_t high) {
    return low + static_cast<std::int64_t>(random_() % (high - low + 1));
  }
  bool heads() { return between(0, 1) == 1; }
  float real(float low, float high) { return low + (high - low) * static_cast<float>(between(0, 16)) / 16; }

  indices each_between(std::int64_t count, std::int64_t low, std::int64_t high) {
    indices values(count);
    for (std::int64_t& value : values) value = between(low, high);
    return values;
  }

  guarded_tensor tensor(const dimensions& shape, double low = -2, double high = 2) {
    return guarded_tensor::random({data_type::f32, shape}, low, high, random_());
  }

  dnn::data_format format() { return heads() ? dnn::data_format::ncx : dnn::data_format::nxc; }

 private:
  std::mt19937 random_;
};

inline void for_each_seed(unsigned count, const std::function<void(dice&, unsigned)>& check) {
  for (unsigned seed = 0; seed < count; ++seed) {
    SCOPED_TRACE(seed);
    dice random(seed);
    check(random, seed);
  }
}

inline std::string name_in_onednn(dnn::data_format format) { return format == dnn::data_format::ncx ? "NCX" : "NXC"; }

inline dimensions image_shape(dnn::data_format format, std::int64_t batches, std::int64_t channels, indices extents) {
  extents.insert(format == dnn::data_format::ncx ? extents.begin() : extents.end(), channels);
  extents.insert(extents.begin(), batches);
  return extents;
}

inline const dimensions& shape_of(const guarded_tensor& tensor) { return tensor.layout().shape(); }

}  // namespace gantry::test
