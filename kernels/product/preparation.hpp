// What is done before a main loop runs: transposing the product, and passes that fill the workspace.
#pragma once

#include <array>
#include <span>

#include "kernels/product/method.hpp"

namespace gantry::detail {

/// One pass over the matrices of an operand, each once however often it is broadcast.
struct operand_pass {
  enum class task { repack, sum_lines };

  task does;
  bool reads_left;
  product problem;      ///< As it stood before the pass.
  batch_shape batches;  ///< With 1 for each axis along which the operand repeats.
  matrix_view result;
  std::int64_t bytes;  ///< Of the result.

  [[nodiscard]] constexpr const product_operand& operand() const { return reads_left ? problem.left : problem.right; }

  /// Any other conversion goes element by element.
  [[nodiscard]] bool dequantises_by_words() const;
};

/// Whether the offsets of 4-bit weights' scales and zero points fit an int, as factor_prefetch needs.
bool has_near_factors(const product& shape);

class prepared_product {
 public:
  /// With a null workspace, this gives the shapes alone.
  prepared_product(const product& given, const product_method& method, std::byte* workspace = nullptr);

  [[nodiscard]] std::span<const operand_pass> passes() const { return {passes_.data(), pass_count_}; }

  product problem;  ///< As the main loop sees it.
  std::int64_t workspace_bytes = 0;

 private:
  std::array<operand_pass, 4> passes_{};  ///< Either task for either operand. A run makes these, and must not allocate.
  std::size_t pass_count_ = 0;
};

/// Marks the operands that L2 could not keep until the next run, and that this run is soon done with.
void mark_streamed(product& problem, const device_capabilities& device);

/// Of an operand's values, each counted once.
std::int64_t bytes_of(const product& shape, const product_operand& operand);

/// Of both operands and the output. No method takes more workspace than this.
std::int64_t bytes_of(const product& shape);

}  // namespace gantry::detail
