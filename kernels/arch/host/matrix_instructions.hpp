// The host platform's model of mma.sync, ldmatrix and MFMA: which lane holds which element, as the vendors document it.
// The same tests pass on an H100, which bears out NVIDIA's. AMD's agree with its Matrix Instruction Calculator
// and, for f64, with Composable Kernel's tables.
//
// Lanes lay their registers out as whole matrices, meet, and each then computes the results that are its own.
// The instructions are not inlined: an unrolled loop of hundreds of them would take minutes to compile.
#pragma once

#include <gantry/launch/in_kernel.hpp>

#include "kernels/core/codes.hpp"

namespace gantry::detail::host {

/// Each matrix is rows by K. The warps of a block run one at a time and never yield inside an instruction, so one pair
/// serves them all.
inline thread_local float left_matrix[16][32], right_matrix[16][32];

template <data_type Type>
inline constexpr int per_register = 32 / bits_of(Type);

/// Unpacks the elements of one register, from the lowest bits up. tf32 ignores the low 13 bits of an f32.
template <data_type Type>
void spread(float* to, std::uint32_t word) {
  constexpr int bits = 32 / per_register<Type>;
  for (int i = 0; i < per_register<Type>; ++i) {
    to[i] = widen<1>(Type, {Type == data_type::f32 ? word & ~0x1FFFu : word >> i * bits & ~0u >> (32 - bits)})[0];
  }
}

/// Even 32 products of 8-bit integers add up exactly in a float.
template <class Sum>
void add_gemm(Sum& sum, int row, int column, int k) {
  float gemm_problem = 0;
  for (int i = 0; i < k; ++i) gemm_problem += left_matrix[row][i] * right_matrix[column][i];
  if constexpr (std::is_same_v<Sum, float>) {
    sum += gemm_problem;
  } else {
    sum += static_cast<Sum>(static_cast<std::int32_t>(gemm_problem));
  }
}

/// m16n8k16 for 16 bits, m16n8k32 for 8, and m16n8k8 for tf32.
template <data_type Left, data_type Right, class Sum>
[[gnu::noinline]] void mma_sync(Sum* d, const std::array<std::uint32_t, 4>& a, const std::array<std::uint32_t, 2>& b) {
  const int group = lane() / 4, in_group = lane() % 4;
  for (int i = 0; i < 4; ++i)
    spread<Left>(&left_matrix[group + i % 2 * 8][(in_group + i / 2 * 4) * per_register<Left>], a[i]);
  for (int i = 0; i < 2; ++i) spread<Right>(&right_matrix[group][(in_group + i * 4) * per_register<Left>], b[i]);
  __syncwarp();
  for (int i = 0; i < 4; ++i) add_gemm(d[i], group + i / 2 * 8, 2 * in_group + i % 2, 8 * per_register<Left>);
  __syncwarp();
}

/// ldmatrix.x4. Lane 8 m + r points to row r of matrix m. Of each matrix, transposed or not, a lane gets the elements
/// 2 (lane % 4) and the next in row lane / 4.
[[gnu::noinline]] inline std::array<std::uint32_t, 4> load_matrices(const void* own_row, bool transposes) {
  static thread_local std::uint16_t rows[32][8];
  std::memcpy(rows[lane()], own_row, sizeof rows[0]);
  __syncwarp();
  const auto words = run_of<std::uint32_t, 4>([&](int matrix) {
    const auto element = [&](int row, int column) -> std::uint32_t {
      return transposes ? rows[8 * matrix + column][row] : rows[8 * matrix + row][column];
    };
    return element(lane() / 4, lane() % 4 * 2) | element(lane() / 4, lane() % 4 * 2 + 1) << 16;
  });
  __syncwarp();
  return words;
}

/// v_mfma_*_16x16x16 for 16 bits, and v_mfma_*_16x16x32 for 8.
template <data_type Left, data_type Right, class Sum>
[[gnu::noinline]] void mfma(std::array<Sum, 4>& d, const std::array<std::uint32_t, 2>& a,
                            const std::array<std::uint32_t, 2>& b) {
  const int row = lane() % 16, quarter = lane() / 16;
  for (int i = 0; i < 2; ++i) {
    spread<Left>(&left_matrix[row][(2 * quarter + i) * per_register<Left>], a[i]);
    spread<Right>(&right_matrix[row][(2 * quarter + i) * per_register<Left>], b[i]);
  }
  __syncwarp();
  for (int i = 0; i < 4; ++i) add_gemm(d[i], 4 * quarter + i, row, 8 * per_register<Left>);
  __syncwarp();
}

inline thread_local double left_f64[16][8], right_f64[16][8];

inline void add_f64_product(double& sum, int row, int column, int k) {
  for (int i = 0; i < k; ++i) sum += left_f64[row][i] * right_f64[column][i];
}

/// m16n8k8
[[gnu::noinline]] inline void mma_sync_f64(double* d, const std::array<double, 4>& a, const std::array<double, 2>& b) {
  const int group = lane() / 4, in_group = lane() % 4;
  for (int i = 0; i < 4; ++i) left_f64[group + i % 2 * 8][in_group + i / 2 * 4] = a[i];
  for (int i = 0; i < 2; ++i) right_f64[group][in_group + i * 4] = b[i];
  __syncwarp();
  for (int i = 0; i < 4; ++i) add_f64_product(d[i], group + i / 2 * 8, 2 * in_group + i % 2, 8);
  __syncwarp();
}

/// v_mfma_f64_16x16x4
[[gnu::noinline]] inline void mfma_f64(std::array<double, 4>& d, double a, double b) {
  const int row = lane() % 16, quarter = lane() / 16;
  left_f64[row][quarter] = a;
  right_f64[row][quarter] = b;
  __syncwarp();
  for (int i = 0; i < 4; ++i) add_f64_product(d[i], 4 * i + quarter, row, 4);
  __syncwarp();
}

}  // namespace gantry::detail::host
