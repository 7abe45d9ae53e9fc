#include "kernels/dnn/pointwise/pointwise.hpp"

#include "kernels/core/access.hpp"
#include "kernels/core/dependent_launch.hpp"
#include "kernels/core/team.hpp"
#include "kernels/dnn/pointwise/functions.hpp"

namespace gantry::detail {

constexpr int pointwise_threads = 256;
constexpr int run_size = 8;  ///< A thread takes this many neighbours along the walk's fastest axis.

using run_values = std::array<float, run_size>;

/// Where an operand's run lies. Only `count` of its elements exist.
class run_place {
 public:
  __device__ run_place(const pointwise_problem::operand& operand, std::int64_t offset, int count)
      : operand_(operand),
        first_(static_cast<std::byte*>(operand.data) + offset * (operand.type.bits / 8)),
        count_(count) {}

  [[nodiscard]] __device__ __forceinline__ code_run<run_size> load() const {
    if (!is_vectorized())
      return load_codes<run_size>(first_, operand_.type, [&](int i) { return min(i, count_ - 1) * operand_.stride; });
    const pack low = load_pack(first_);
    if (operand_.type.has_bits(16))
      return run_of<std::uint32_t, run_size>([&](int i) { return low.words[i / 2] >> i % 2 * 16 & 0xFFFF; });
    const pack high = load_pack(first_ + sizeof(pack));
    return run_of<std::uint32_t, run_size>([&](int i) { return i < 4 ? low.words[i % 4] : high.words[i % 4]; });
  }

  [[nodiscard]] __device__ __forceinline__ run_values values_of(const code_run<run_size>& codes) const {
    return operand_.type.has_bits(8) ? widen(data_type::u8, codes) : widen_scales(operand_.type, codes);
  }

  __device__ __forceinline__ void store(const run_values& values) const {
    const element_type type = operand_.type;
    if (!is_vectorized()) {
      const auto codes = type.has_bits(16)
                             ? type == data_type::f16 ? narrow(data_type::f16, values) : narrow(data_type::bf16, values)
                         : type.has_bits(8) ? narrow(data_type::u8, values)
                                            : narrow(data_type::f32, values);
      return store_codes(first_, type, 0, operand_.stride, count_, codes);
    }
    if (type.has_bits(16)) {
      return store_pack(first_, type == data_type::f16 ? vectorized_access<f16>::narrow(values)
                                                       : vectorized_access<bf16>::narrow(values));
    }
    store_pack(first_, vectorized_access<float>::narrow({values[0], values[1], values[2], values[3]}));
    store_pack(first_ + sizeof(pack), vectorized_access<float>::narrow({values[4], values[5], values[6], values[7]}));
  }

 private:
  [[nodiscard]] __device__ bool is_vectorized() const {
    return operand_.stride == 1 && count_ == run_size && !operand_.type.has_bits(8) &&
           reinterpret_cast<std::uintptr_t>(first_) % sizeof(pack) == 0;
  }

  const pointwise_problem::operand& operand_;
  std::byte* first_;
  int count_;
};

/// Each operand moves 16 bytes at a time where its own strides and alignment allow that, whatever the others' do.
__global__ void __launch_bounds__(pointwise_threads, 4)
    map_elements(const GANTRY_GRID_CONSTANT pointwise_problem given) {
  const pointwise_problem& problem = in_place(&given);
  const std::int64_t run = index_along_yz() * pointwise_threads + threadIdx.x;
  if (run >= problem.runs) return;
  const std::int64_t row = problem.runs_per_row == problem.runs ? 0 : run / problem.runs_per_row;
  const std::int64_t column = (run - row * problem.runs_per_row) * run_size;
  const int count = static_cast<int>(min(problem.row_length - column, std::int64_t{run_size}));
  const auto offsets = problem.walk.offsets(row * problem.row_length + column);
  const run_place dst(problem.operands[0], offsets[0], count), a(problem.operands[1], offsets[1], count),
      b(problem.operands[2], offsets[2], count), c(problem.operands[3], offsets[3], count);
  wait_and_allow_next_launch();

  // Every load is under way before the first is looked at.
  code_run<run_size> of_b{}, of_c{};
  const code_run<run_size> of_a = a.load();
  if (problem.inputs > 1) of_b = b.load();
  if (problem.inputs > 2) of_c = c.load();
  dst.store(evaluate(problem.function, a.values_of(of_a), problem.inputs > 1 ? b.values_of(of_b) : run_values{},
                     problem.inputs > 2 ? c.values_of(of_c) : run_values{}));
}

planned_pointwise::planned_pointwise(const checks& require, const pointwise_function& function,
                                     const named_layouts& inputs, const named_layout& dst, const dimensions& shape) {
  problem_.function = function;
  problem_.inputs = static_cast<int>(inputs.size());
  std::array<walked_tensor, 4> tensors;
  for (int i = 0; i <= problem_.inputs; ++i) {
    const auto& [field, layout] = i == 0 ? dst : inputs[i - 1];
    constexpr data_type truth[] = {data_type::u8};
    require.type(concatenate(field, "'s type").c_str(), layout.type(),
                 function.holds_truths(i) ? std::span<const data_type>(truth) : working_types);
    if (i == 0) require.output(field, layout, shape);
    tensors.at(i) = require.broadcast(field, layout, shape);
    problem_.operands[i].type = layout.type();
  }
  if (dst.layout.element_count() == 0) return;

  problem_.walk = {shape, tensors};
  problem_.row_length = problem_.walk.row_length();
  problem_.runs_per_row = divide_up(problem_.row_length, run_size);
  problem_.runs = dst.layout.element_count() / problem_.row_length * problem_.runs_per_row;
  for (int i = 0; i < 4; ++i)
    problem_.operands[i].stride = problem_.walk.offsets(1).at(i) - problem_.walk.offsets(0).at(i);
  launch_.emplace(blocks_along_yz(divide_up(problem_.runs, pointwise_threads), block(pointwise_threads)), map_elements);
}

}  // namespace gantry::detail
