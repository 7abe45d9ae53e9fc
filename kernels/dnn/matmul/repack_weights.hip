#include <gantry/dnn/repack_weights.hpp>

#include "kernels/core/dependent_launch.hpp"
#include "kernels/core/strided_matrix.hpp"
#include "kernels/core/team.hpp"
#include "kernels/planning/planner.hpp"

namespace gantry::detail {

struct checkpoint_problem {
  dnn::checkpoint_format format;
  std::int64_t columns, words, blocks;                   ///< N, and what each of the results' rows has of both.
  strided_matrix qweight, qzeros, weights, zero_points;  ///< Of the first three, an element is a word.
};

constexpr int checkpoint_threads = 256;

/// A thread writes one word of weights, or one zero point. Neighbours take neighbouring N, along which both formats
/// lie.
__global__ void __launch_bounds__(checkpoint_threads) repack_checkpoint(const checkpoint_problem problem) {
  const std::int64_t own = index_along_yz() * checkpoint_threads + threadIdx.x;
  const std::int64_t n = own % problem.columns, word = own / problem.columns, block = word - problem.words;
  if (block >= problem.blocks) return;
  const bool is_awq = problem.format == dnn::checkpoint_format::awq;
  const auto place = static_cast<int>(is_awq ? n % 2 * 4 + n % 8 / 2 : n % 8);
  const auto code_in = [&](const strided_matrix& packed, std::int64_t row) {
    return packed.at<std::uint32_t>(row, n / 8) >> 4 * place & 0xF;
  };
  wait_and_allow_next_launch();

  if (block >= 0) {
    const std::uint32_t missing = problem.format == dnn::checkpoint_format::gptq ? 1 : 0;
    problem.zero_points.at<std::uint8_t>(n, block) = (code_in(problem.qzeros, block) + missing) & 0xF;
    return;
  }
  std::uint32_t codes = is_awq ? 0 : problem.qweight.at<std::uint32_t>(word, n);
  for (int i = 0; is_awq && i < 8; ++i) codes |= code_in(problem.qweight, 8 * word + i) << 4 * i;
  problem.weights.at<std::uint32_t>(n, word) = codes;
}

template <>
auto builder<dnn::repack_weights_op>::build(planner& plan, const attributes& given, const layouts& of)
    -> implementation {
  const dimensions shape = dnn::repack_weights_shape(given, of.qweight.shape()), &zeros = of.qzeros.shape();
  plan.type_of("qweight", of.qweight.type(), std::array{data_type::s32});
  plan.type("qzeros' type", of.qzeros.type(), std::array{data_type::s32});
  plan.type("weights' type", of.weights.type(), std::array{data_type::u4});
  plan.type("weight_zps' type", of.weight_zps.type(), std::array{data_type::u8});
  if (zeros.size() != 2 || 8 * zeros[1] != shape[0])
    plan.refuse("qzeros has shape ", zeros, ", and must have [blocks, N / 8], where N = ", shape[0], "; check format");
  if (shape[1] % 8 != 0) plan.refuse_unsupported("K = ", shape[1], " is not a multiple of 8");
  plan.output("weights", of.weights, shape);
  plan.output("weight_zps", of.weight_zps, {shape[0], zeros[0]});
  const dimensions& strides = of.weights.strides();
  if (strides[1] != 1 || strides[0] % 8 != 0)
    plan.refuse_unsupported("weights has strides ", strides, ", and needs dense rows that start on 4 bytes");
  const std::int64_t threads = shape[0] * (shape[1] / 8 + zeros[0]);
  if (threads == 0) return no_launches();

  const planned_launch kernel(blocks_along_yz(divide_up(threads, checkpoint_threads), block(checkpoint_threads)),
                              repack_checkpoint);
  return {kernel, [given, of](const auto& launch, const context& on, const addresses& at) {
            if (reinterpret_cast<std::uintptr_t>(at.weights) % 4 != 0)
              checks{dnn::repack_weights_op::name}.refuse("weights = ", at.weights, " does not start on 4 bytes");
            strided_matrix words = strided_matrix(of.weights).bound_to(at.weights);
            words.row_stride /= 8;
            launch(on, {.format = given.format,
                        .columns = of.weights.shape()[0],
                        .words = of.weights.shape()[1] / 8,
                        .blocks = of.qzeros.shape()[0],
                        .qweight = strided_matrix(of.qweight).bound_to(at.qweight),
                        .qzeros = strided_matrix(of.qzeros).bound_to(at.qzeros),
                        .weights = words,
                        .zero_points = strided_matrix(of.weight_zps).bound_to(at.weight_zps)});
          }};
}

}  // namespace gantry::detail

gantry::dimensions gantry::dnn::repack_weights_shape(const repack_weights_attributes& attributes,
                                                     const dimensions& qweight) {
  constexpr detail::checks require{repack_weights_op::name};
  require.choice("format", attributes.format, {"awq", "gptq", "gptq_v2"});
  if (qweight.size() != 2) require.refuse("qweight has shape ", qweight, ", and needs two axes");
  return attributes.format == checkpoint_format::awq ? dimensions{8 * qweight[1], qweight[0]}
                                                     : dimensions{qweight[1], 8 * qweight[0]};
}
