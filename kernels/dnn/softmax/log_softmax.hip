#include <gantry/dnn/softmax.hpp>

#include "kernels/dnn/rows/row_plan.hpp"
#include "kernels/dnn/softmax/softmax_rule.hpp"

namespace gantry::detail {

struct log_softmax_rule : softmax_rule {
  [[nodiscard]] __device__ static auto finish(summary whole, std::int64_t /*row*/, std::int64_t /*columns*/) {
    return [from = origin(whole.max), less = logf(whole.sum)](float x) { return x - from - less; };
  }

  __device__ static void rewrite_exactly(const auto& row) { row.store(finish(summarise_exactly(row), 0, 0)); }
};

template <>
auto builder<dnn::log_softmax_op>::build(planner& plan, const attributes& given, const layouts& of) -> implementation {
  const int axis = plan.axis("axis", given.axis, of.src.rank());
  return row_plan(plan, log_softmax_rule{}, of, axis, axis + 1);
}

}  // namespace gantry::detail
