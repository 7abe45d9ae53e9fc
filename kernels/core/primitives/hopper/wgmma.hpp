// Hopper's matrix instruction. Four warps issue it together, and it reads both operands from shared memory.
#pragma once

#include <gantry/formats.hpp>

#include "kernels/core/primitives/hopper/tma.hpp"

namespace gantry::detail::hopper {

inline constexpr int warpgroup_threads = 128;

// A block starts with the same registers in every thread. These move them between its warpgroups.

template <int Registers>
__device__ __forceinline__ void shrink_registers() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(Registers));
}

template <int Registers>
__device__ __forceinline__ void grow_registers() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(Registers));
}

/// 64 by 64 elements of an operand. Its lines run along k, or across it.
struct alignas(swizzle_period_bytes) operand_box {
  static constexpr int extent = 64;
  std::byte bytes[extent * line_bytes];
};

/// How wgmma finds the `slice`-th 16 of k in consecutive boxes.
template <bool IsKContiguous>
__device__ __forceinline__ std::uint64_t describe(const operand_box* boxes, int slice) {
  constexpr std::uint64_t next_box = sizeof(operand_box) >> 4, next_8_lines = swizzle_period_bytes >> 4,
                          swizzle_128 = 1;
  constexpr int slice_bytes = IsKContiguous ? 16 * 2 : 16 * line_bytes;
  const std::uint32_t start = ((shared_address(boxes) & 0x3FFFF) + slice * slice_bytes) >> 4;
  return start | next_box << 16 | next_8_lines << 32 | swizzle_128 << 62;
}

// Inline assembly wants each of up to 128 registers spelled out, and the type in its text.
// clang-format off
#define GANTRY_NAMES_32 \
  "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15" \
  ", %16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31"
#define GANTRY_NAMES_64 GANTRY_NAMES_32 \
  ", %32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47" \
  ", %48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
#define GANTRY_NAMES_128 GANTRY_NAMES_64 \
  ", %64, %65, %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79" \
  ", %80, %81, %82, %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95" \
  ", %96, %97, %98, %99, %100, %101, %102, %103, %104, %105, %106, %107, %108, %109, %110, %111" \
  ", %112, %113, %114, %115, %116, %117, %118, %119, %120, %121, %122, %123, %124, %125, %126, %127"
#define GANTRY_VALUES_4(i) "+f"(values[i]), "+f"(values[i + 1]), "+f"(values[i + 2]), "+f"(values[i + 3])
#define GANTRY_VALUES_16(i) GANTRY_VALUES_4(i), GANTRY_VALUES_4(i + 4), GANTRY_VALUES_4(i + 8), GANTRY_VALUES_4(i + 12)
#define GANTRY_VALUES_32(i) GANTRY_VALUES_16(i), GANTRY_VALUES_16(i + 16)
#define GANTRY_VALUES_64(i) GANTRY_VALUES_32(i), GANTRY_VALUES_32(i + 32)
#define GANTRY_VALUES_128(i) GANTRY_VALUES_64(i), GANTRY_VALUES_64(i + 64)
#define GANTRY_WGMMA(columns, registers, type, descriptors, flag, transposes)                                     \
  asm volatile("{ .reg .pred keeps; setp.ne.b32 keeps, " flag ", 0;\n"                                            \
               "wgmma.mma_async.sync.aligned.m64n" #columns "k16.f32." type "." type                              \
               " {" GANTRY_NAMES_##registers "}, " descriptors ", keeps, 1, 1, " transposes "; }"                 \
               : GANTRY_VALUES_##registers(0)                                                                     \
               : "l"(left), "l"(right), "r"(int{keeps}), "n"(int{!IsLeftKContiguous}), "n"(int{!IsRightKContiguous}))
#define GANTRY_WGMMA_OF(type)                                                                 \
  if constexpr (Columns == 64) GANTRY_WGMMA(64, 32, type, "%32, %33", "%34", "%35, %36");     \
  if constexpr (Columns == 128) GANTRY_WGMMA(128, 64, type, "%64, %65", "%66", "%67, %68");   \
  if constexpr (Columns == 256) GANTRY_WGMMA(256, 128, type, "%128, %129", "%130", "%131, %132")
// clang-format on

/// A warpgroup's sums, 64 rows by `Columns`. Warp w has rows 16 w to 16 w + 15. Of each 8 columns j, lane l has columns
/// 2 (l % 4) and the next: in row l / 4 as values 4 j and 4 j + 1, and 8 rows down as 4 j + 2 and 4 j + 3.
template <int Columns>
struct accumulator {
  static_assert(Columns == 64 || Columns == 128 || Columns == 256);

  float values[Columns / 2];

  /// Before the first multiply_add of a batch.
  __device__ void begin_batch() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }

  /// Adds 64 by 16 times 16 by `Columns`, or with `keeps` off starts afresh. It returns before the work is done.
  template <class T, bool IsLeftKContiguous, bool IsRightKContiguous>
  __device__ __forceinline__ void multiply_add(std::uint64_t left, std::uint64_t right, bool keeps) {
    if constexpr (std::is_same_v<T, bf16>) {
      GANTRY_WGMMA_OF("bf16");
    } else {
      GANTRY_WGMMA_OF("f16");
    }
  }

  __device__ void end_batch() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

  /// Waits for all batches but the latest.
  __device__ void wait_for_previous() { asm volatile("wgmma.wait_group.sync.aligned 1;" ::: "memory"); }

  /// Only after this may the values be read.
  __device__ void wait_for_all() {
    asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
    // This keeps reads from moving above the wait. By index: a range-for can send the array to local memory.
#pragma unroll
    for (int i = 0; i < Columns / 2; ++i) asm volatile("" : "+f"(values[i])::"memory");
  }
};

/// The warp stores four 8 by 8 matrices of 16-bit elements, laid out as in an accumulator. Lane l gives the address
/// of row l % 8 of matrix l / 8.
__device__ __forceinline__ void store_matrices(std::uint32_t row_address, const std::uint32_t (&pairs)[4]) {
  asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(row_address), "r"(pairs[0]),
               "r"(pairs[1]), "r"(pairs[2]), "r"(pairs[3])
               : "memory");
}

}  // namespace gantry::detail::hopper
