#include <gantry/dnn/softmax.hpp>

#include "kernels/dnn/row_plan.hpp"
#include "kernels/dnn/softmax_rule.hpp"

namespace gantry::detail {

struct log_softmax_rule : softmax_rule {
  [[nodiscard]] __device__ static auto finish(summary whole, std::int64_t /*row*/, std::int64_t /*columns*/) {
    return [from = origin(whole.max), less = logf(whole.sum)](float x) { return x - from - less; };
  }

  __device__ static void rewrite_exactly(const auto& row) { row.store(finish(summarise_exactly(row), 0, 0)); }
};

}  // namespace gantry::detail

namespace gantry::dnn {
namespace {

using log_softmax_state = detail::row_plan<detail::log_softmax_rule>;

auto plan_log_softmax(const log_softmax_attributes& attributes, const tensor_layout& src, const tensor_layout& dst) {
  constexpr detail::tensor_checks require{"log_softmax"};
  const int axis = require.axis("axis", attributes.axis, src.rank());
  return std::make_shared<log_softmax_state>(require, detail::log_softmax_rule{}, src, dst, axis, axis + 1);
}

}  // namespace

log_softmax_plan::log_softmax_plan(const log_softmax_attributes& attributes, const tensor_layout& src,
                                   const tensor_layout& dst)
    : plan(plan_log_softmax(attributes, src, dst)) {}

void log_softmax_plan::run(const context& on, input_pointer src, output_pointer dst) const {
  state<log_softmax_state>().run(on, src, dst);
}

void log_softmax(const context& on, const log_softmax_attributes& attributes, const const_tensor_view& src,
                 const tensor_view& dst) {
  detail::plan_and_run<log_softmax_plan>(on, attributes, src, dst);
}

}  // namespace gantry::dnn
