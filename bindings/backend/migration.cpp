#include "bindings/backend/saving.hpp"

#include <cmath>
#include <limits>

#include "bindings/backend/operations/operation_kind.hpp"

namespace gantry::detail::backend {
namespace {

using namespace attribute;

/// The data types that had the values from 12 on in version 1. The earlier values have not changed.
constexpr std::array later_data_types{GANTRY_DATA_UINT4, GANTRY_DATA_FP4_E3M0, GANTRY_DATA_FP8_E4M3_FNUZ,
                                      GANTRY_DATA_FP8_E5M2_FNUZ};

// clang-format off
/// The operation types that had the values from 4 on in version 1.
constexpr std::array later_operation_types{
    GANTRY_OPERATION_MATMUL, GANTRY_OPERATION_SDPA_FORWARD, GANTRY_OPERATION_ROTARY_EMBEDDING,
    GANTRY_OPERATION_POINTWISE, GANTRY_OPERATION_BIAS_ADD, GANTRY_OPERATION_BIAS_ADD_BACKWARD, GANTRY_OPERATION_PRELU,
    GANTRY_OPERATION_PRELU_BACKWARD, GANTRY_OPERATION_BATCH_NORM, GANTRY_OPERATION_BATCH_NORM_BACKWARD,
    GANTRY_OPERATION_GEN_STATS, GANTRY_OPERATION_BN_FINALIZE_STATS, GANTRY_OPERATION_LAYER_NORM,
    GANTRY_OPERATION_LAYER_NORM_BACKWARD, GANTRY_OPERATION_GROUP_NORM, GANTRY_OPERATION_RMS_NORM,
    GANTRY_OPERATION_SOFTMAX, GANTRY_OPERATION_SOFTMAX_BACKWARD, GANTRY_OPERATION_LOG_SOFTMAX,
    GANTRY_OPERATION_LOG_SOFTMAX_BACKWARD, GANTRY_OPERATION_POOL, GANTRY_OPERATION_POOL_BACKWARD,
    GANTRY_OPERATION_RESAMPLE, GANTRY_OPERATION_RESAMPLE_BACKWARD, GANTRY_OPERATION_REDUCTION, GANTRY_OPERATION_RESHAPE,
    GANTRY_OPERATION_TRANSPOSE, GANTRY_OPERATION_CONCAT, GANTRY_OPERATION_QUANTIZE, GANTRY_OPERATION_DEQUANTIZE,
    GANTRY_OPERATION_QUANTIZE_TO_FIT, GANTRY_OPERATION_RNG, GANTRY_OPERATION_SIGNAL};
// clang-format on

}  // namespace

void migrate_from_version_1(attribute_map& attributes) {
  const auto renumber = [&](attribute_name name, std::int64_t first, const auto& values) {
    if (!attributes.contains(name)) return;
    for (std::int64_t& number : attributes[name].integers) {
      if (number >= first) number = number - first < std::ssize(values) ? values.at(number - first) : -1;
    }
  };
  const auto is_set_to = [&](attribute_name name, std::int64_t value) {
    return attributes.contains(name) && attributes[name].integers == std::vector{value};
  };
  renumber(GANTRY_ATTR_TENSOR_DATA_TYPE, 12, later_data_types);
  renumber(TYPE_EXT, 4, later_operation_types);

  // An alignment made attention causal.
  if (attributes.contains(DIAGONAL_ALIGNMENT)) attributes[RIGHT_BOUND] = one_integer(0);

  // The momentum was the share of the old value, and the running variance was biased.
  if (attributes.contains(MOMENTUM)) {
    for (double& momentum : attributes[MOMENTUM].reals) momentum = 1 - double{static_cast<float>(momentum)};
  }
  if (attributes.contains(RUNNING_VARIANCE) &&
      !is_set_to(BN_FINALIZE_STATS_MODE, GANTRY_BN_FINALIZE_STATISTICS_INFERENCE))
    attributes[BIASED_RUNNING_VARIANCE_EXT] = one_integer(1);

  // A bounded ReLU's gradient was 0 at the upper bound itself, even where that was infinite.
  if (is_set_to(POINTWISE_MODE, GANTRY_POINTWISE_RELU_BWD) &&
      (attributes.contains(LOWER) || attributes.contains(UPPER))) {
    constexpr float infinity = std::numeric_limits<float>::infinity();
    const auto bound = [&](attribute_name name, float otherwise) {
      return attributes.contains(name) && !attributes[name].reals.empty()
                 ? static_cast<float>(attributes[name].reals[0])
                 : otherwise;
    };
    const float upper = bound(UPPER, infinity);
    if (upper > bound(LOWER, 0)) attributes[UPPER].reals = {std::nextafter(upper, -infinity)};
  }

  // Factors gave the extents, and no more.
  if (attributes.contains(FACTORS)) attributes[RECOMPUTE_FACTORS_EXT] = one_integer(1);
}

}  // namespace gantry::detail::backend
