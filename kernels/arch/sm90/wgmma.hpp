// wgmma is Hopper's matrix instruction. A warpgroup of four warps issues it together, and it reads its operands from
// shared memory. The left operand may be in registers instead.
#pragma once

#include <gantry/formats.hpp>

#include "kernels/arch/sm90/tma.hpp"

namespace gantry::detail::sm90 {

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

/// A box holds 64 rows of an operand by 128 bytes of K. With 16-bit elements it may also lie across K.
struct alignas(swizzle_period_bytes) operand_box {
  static constexpr int rows = 64;
  std::byte bytes[rows * box_row_bytes];
};

/// One instruction takes 32 bytes of k, whatever the type.
inline constexpr int slices_per_box = 4;

/// The address of a box, in the units of 16 bytes that wgmma counts in.
struct box_address {
  static constexpr std::uint32_t box_size = sizeof(operand_box) >> 4, row_size = box_row_bytes >> 4;

  std::uint32_t start;

  __device__ explicit box_address(const operand_box* box) : start((shared_address(box) & 0x3FFFF) >> 4) {}

  __device__ box_address operator+(int boxes) const {
    box_address next = *this;
    next.start += boxes * box_size;
    return next;
  }

  /// The swizzle goes by the address alone, so an operand may start at any row of what TMA has written.
  [[nodiscard]] __device__ box_address below(int rows) const {
    box_address next = *this;
    next.start += rows * row_size;
    return next;
  }

  /// Returns the descriptor by which wgmma finds a slice of K, in this box and those after it. Each 8 rows begin
  /// `group_rows` after the last 8. Across K, each box begins `box_rows` after the last.
  template <bool IsAlongK>
  [[nodiscard]] __device__ std::uint64_t describe(int slice, std::uint32_t group_rows = 8,
                                                  std::uint32_t box_rows = operand_box::rows) const {
    constexpr std::uint64_t swizzle_128 = 1;
    const std::uint32_t slice_size = IsAlongK ? row_size / slices_per_box : 2 * group_rows * row_size;
    return (start + slice * slice_size + (box_rows * row_size << 16)) | std::uint64_t{group_rows * row_size} << 32 |
           swizzle_128 << 62;
  }
};

/// Returns true in exactly one lane, in a way that the compiler understands.
__device__ __forceinline__ bool is_elected() {
  std::uint32_t elected;
  asm volatile("{ .reg .pred elected; elect.sync _|elected, 0xFFFFFFFF; selp.b32 %0, 1, 0, elected; }" : "=r"(elected));
  return elected != 0;
}

// wgmmas return before their work is done. A fence goes before each group of them, and a commit after it.

__device__ __forceinline__ void wgmma_fence() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
__device__ __forceinline__ void wgmma_commit() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

/// Waits until at most the latest `Pending` groups are still running.
template <int Pending>
__device__ __forceinline__ void wgmma_wait() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(Pending) : "memory");
}

/// Keeps any read or write of these registers from moving past this point, and so past a wgmma fence or wait.
template <class Word, int Size>
__device__ __forceinline__ void pin(Word (&words)[Size]) {
#pragma unroll
  for (int i = 0; i < Size; ++i) {  // A range-for could send the array to local memory.
    if constexpr (std::is_same_v<Word, float>) {
      asm volatile("" : "+f"(words[i])::"memory");
    } else {
      asm volatile("" : "+r"(words[i])::"memory");
    }
  }
}

/// Waits for the other warps of warpgroup 0 or 1. It uses the block's named barriers 3 and 4.
__device__ __forceinline__ void warpgroup_sync(int own) {
  asm volatile("bar.sync %0, %1;" ::"r"(3 + own), "n"(warpgroup_threads) : "memory");
}

/// Waits for the warps of all that multiply. It uses the block's named barrier 5.
template <int Warpgroups = 2>
__device__ __forceinline__ void warpgroups_sync() {
  asm volatile("bar.sync 5, %0;" ::"n"(Warpgroups * warpgroup_threads) : "memory");
}

/// Ping-pong scheduling: two warpgroups alternate on the tensor cores. It uses the block's named barriers 1 and 2,
/// and a second pair uses 3 and 4.
struct ping_pong {
  int own;  ///< This warpgroup's index, which is 0 or 1.
  int pair = 0;

  __device__ void begin() const {
    if (own == 1) pass();
  }
  __device__ void await() const {
    asm volatile("bar.sync %0, %1;" ::"r"(2 * pair + 1 + own), "n"(2 * warpgroup_threads));
  }
  __device__ void pass() const {
    asm volatile("bar.arrive %0, %1;" ::"r"(2 * pair + 2 - own), "n"(2 * warpgroup_threads));
  }
};

// Inline assembly wants each of up to 128 registers spelled out, and the types in its text.
// clang-format off
#define GANTRY_NAMES_8 "%0, %1, %2, %3, %4, %5, %6, %7"
#define GANTRY_NAMES_16 GANTRY_NAMES_8 ", %8, %9, %10, %11, %12, %13, %14, %15"
#define GANTRY_NAMES_32 GANTRY_NAMES_16 \
  ", %16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31"
#define GANTRY_NAMES_64 GANTRY_NAMES_32 \
  ", %32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47" \
  ", %48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
#define GANTRY_NAMES_80 GANTRY_NAMES_64 \
  ", %64, %65, %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79"
#define GANTRY_NAMES_96 GANTRY_NAMES_80 \
  ", %80, %81, %82, %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95"
#define GANTRY_NAMES_128 GANTRY_NAMES_96 \
  ", %96, %97, %98, %99, %100, %101, %102, %103, %104, %105, %106, %107, %108, %109, %110, %111" \
  ", %112, %113, %114, %115, %116, %117, %118, %119, %120, %121, %122, %123, %124, %125, %126, %127"
#define GANTRY_VALUES_4(c, i) c(values[i]), c(values[i + 1]), c(values[i + 2]), c(values[i + 3])
#define GANTRY_VALUES_8(c, i) GANTRY_VALUES_4(c, i), GANTRY_VALUES_4(c, i + 4)
#define GANTRY_VALUES_16(c, i) GANTRY_VALUES_8(c, i), GANTRY_VALUES_8(c, i + 8)
#define GANTRY_VALUES_32(c, i) GANTRY_VALUES_16(c, i), GANTRY_VALUES_16(c, i + 16)
#define GANTRY_VALUES_64(c, i) GANTRY_VALUES_32(c, i), GANTRY_VALUES_32(c, i + 32)
#define GANTRY_VALUES_80(c, i) GANTRY_VALUES_64(c, i), GANTRY_VALUES_16(c, i + 64)
#define GANTRY_VALUES_96(c, i) GANTRY_VALUES_64(c, i), GANTRY_VALUES_32(c, i + 64)
#define GANTRY_VALUES_128(c, i) GANTRY_VALUES_64(c, i), GANTRY_VALUES_64(c, i + 64)
#define GANTRY_WGMMA(columns, registers, types, kind, descriptors, flag, tail)                                \
  asm volatile("{ .reg .pred keeps; setp.ne.b32 keeps, " flag ", 0;\n"                                        \
               "wgmma.mma_async.sync.aligned.m64n" #columns types                                             \
               " {" GANTRY_NAMES_##registers "}, " descriptors ", keeps" tail "; }"                           \
               : GANTRY_VALUES_##registers(kind, 0)                                                           \
               : "l"(left), "l"(right), "r"(int{keeps}), "n"(int{!IsLeftAlongK}), "n"(int{!IsRightAlongK}))
#define GANTRY_WGMMA_OF(left_type, right_type, types, kind, tail)                                             \
  if constexpr (Left == data_type::left_type && Right == data_type::right_type) {                             \
    if constexpr (Width == 32) GANTRY_WGMMA(32, 16, types, kind, "%16, %17", "%18", tail("%19, %20"));        \
    if constexpr (Width == 64) GANTRY_WGMMA(64, 32, types, kind, "%32, %33", "%34", tail("%35, %36"));        \
    if constexpr (Width == 128) GANTRY_WGMMA(128, 64, types, kind, "%64, %65", "%66", tail("%67, %68"));      \
    if constexpr (Width == 160) GANTRY_WGMMA(160, 80, types, kind, "%80, %81", "%82", tail("%83, %84"));      \
    if constexpr (Width == 192) GANTRY_WGMMA(192, 96, types, kind, "%96, %97", "%98", tail("%99, %100"));     \
    if constexpr (Width == 256) GANTRY_WGMMA(256, 128, types, kind, "%128, %129", "%130", tail("%131, %132"));\
  }
#define GANTRY_WGMMA_HELD(columns, registers, types, operands, flag, tail)                                    \
  asm volatile("{ .reg .pred keeps; setp.ne.b32 keeps, " flag ", 0;\n"                                        \
               "wgmma.mma_async.sync.aligned.m64n" #columns types                                             \
               " {" GANTRY_NAMES_##registers "}, " operands ", keeps" tail "; }"                              \
               : GANTRY_VALUES_##registers("+f", 0)                                                           \
               : "r"(left[0]), "r"(left[1]), "r"(left[2]), "r"(left[3]), "l"(right), "r"(int{keeps}),         \
                 "n"(int{!IsRightAlongK}))
#define GANTRY_WGMMA_HELD_OF(type, types, tail)                                                               \
  if constexpr (Type == data_type::type) {                                                                    \
    if constexpr (Width == 16) GANTRY_WGMMA_HELD(16, 8, types, "{%8,%9,%10,%11}, %12", "%13", tail("%14"));   \
    if constexpr (Width == 64)                                                                                \
      GANTRY_WGMMA_HELD(64, 32, types, "{%32,%33,%34,%35}, %36", "%37", tail("%38"));                         \
    if constexpr (Width == 128)                                                                               \
      GANTRY_WGMMA_HELD(128, 64, types, "{%64,%65,%66,%67}, %68", "%69", tail("%70"));                        \
    if constexpr (Width == 192)                                                                               \
      GANTRY_WGMMA_HELD(192, 96, types, "{%96,%97,%98,%99}, %100", "%101", tail("%102"));                     \
    if constexpr (Width == 256)                                                                               \
      GANTRY_WGMMA_HELD(256, 128, types, "{%128,%129,%130,%131}, %132", "%133", tail("%134"));                \
  }
// Only floats take signs for their operands, and only 16-bit ones take transposes.
#define GANTRY_TRANSPOSES(transposes) ", 1, 1, " transposes
#define GANTRY_SIGNS(transposes) ", 1, 1"
#define GANTRY_NEITHER(transposes) ""
// clang-format on

/// A warpgroup's sums, 64 rows by `Columns`. Warp w has rows 16 w to 16 w + 15. Of each 8 columns j, lane
/// l has columns 2 (l % 4) and the next: in row l / 4 as values 4 j and 4 j + 1, and 8 rows down as 4 j + 2 and 4 j
/// + 3.
template <class Sum, int Columns>
struct accumulator {
  static constexpr int size = Columns / 2;

  Sum values[size];

  /// Adds the product of one slice to the first `Width` columns. Without `keeps`, it overwrites them.
  template <int Width, data_type Left, data_type Right, bool IsLeftAlongK, bool IsRightAlongK>
  __device__ __forceinline__ void multiply_add(std::uint64_t left, std::uint64_t right, bool keeps) {
    static_assert(Width <= Columns && (Width == 32 || Width == 160 || Width % 64 == 0));
    GANTRY_WGMMA_OF(f16, f16, "k16.f32.f16.f16", "+f", GANTRY_TRANSPOSES)
    GANTRY_WGMMA_OF(bf16, bf16, "k16.f32.bf16.bf16", "+f", GANTRY_TRANSPOSES)
    GANTRY_WGMMA_OF(f32, f32, "k8.f32.tf32.tf32", "+f", GANTRY_SIGNS)
    GANTRY_WGMMA_OF(f8_e4m3, f8_e4m3, "k32.f32.e4m3.e4m3", "+f", GANTRY_SIGNS)
    GANTRY_WGMMA_OF(f8_e4m3, f8_e5m2, "k32.f32.e4m3.e5m2", "+f", GANTRY_SIGNS)
    GANTRY_WGMMA_OF(f8_e5m2, f8_e4m3, "k32.f32.e5m2.e4m3", "+f", GANTRY_SIGNS)
    GANTRY_WGMMA_OF(f8_e5m2, f8_e5m2, "k32.f32.e5m2.e5m2", "+f", GANTRY_SIGNS)
    GANTRY_WGMMA_OF(s8, s8, "k32.s32.s8.s8", "+r", GANTRY_NEITHER)
    GANTRY_WGMMA_OF(s8, u8, "k32.s32.s8.u8", "+r", GANTRY_NEITHER)
    GANTRY_WGMMA_OF(u8, s8, "k32.s32.u8.s8", "+r", GANTRY_NEITHER)
    GANTRY_WGMMA_OF(u8, u8, "k32.s32.u8.u8", "+r", GANTRY_NEITHER)
  }

  /// The same, with the left operand in four words of registers. In 16 bits, those lie as 16 columns of another
  /// accumulator do once they are rounded in pairs.
  template <data_type Type, bool IsRightAlongK, int Width = Columns>
  __device__ __forceinline__ void multiply_add_held(const std::uint32_t* left, std::uint64_t right, bool keeps = true) {
    static_assert(Width <= Columns && (Width == 16 || Width % 64 == 0));
    GANTRY_WGMMA_HELD_OF(f16, "k16.f32.f16.f16", GANTRY_TRANSPOSES)
    GANTRY_WGMMA_HELD_OF(bf16, "k16.f32.bf16.bf16", GANTRY_TRANSPOSES)
    GANTRY_WGMMA_HELD_OF(f32, "k8.f32.tf32.tf32", GANTRY_SIGNS)
  }

  /// The values may be read only after this.
  __device__ void wait_for_all() {
    wgmma_wait<0>();
    pin(values);
  }
};

/// This is assembly so that the compiler does not merge the stores of different registers into one indexed copy.
template <class Sum>
__device__ __forceinline__ void store_shared_pair(std::uint32_t address, Sum low, Sum high) {
  if constexpr (std::is_same_v<Sum, float>) {
    asm volatile("st.shared.v2.f32 [%0], {%1, %2};" ::"r"(address), "f"(low), "f"(high) : "memory");
  } else {
    asm volatile("st.shared.v2.b32 [%0], {%1, %2};" ::"r"(address), "r"(low), "r"(high) : "memory");
  }
}

/// Adds four sums to global memory in one atomic instruction.
__device__ __forceinline__ void add_atomically(float4* to, const float* sums) {
  asm volatile("red.global.add.v4.f32 [%0], {%1, %2, %3, %4};" ::"l"(to), "f"(sums[0]), "f"(sums[1]), "f"(sums[2]),
               "f"(sums[3])
               : "memory");
}

/// This is assembly so that a choice among the pieces of an accumulator is one branch, and not a select for every sum.
template <class Sum>
__device__ __forceinline__ float scaled_sum(Sum sum, float scale) {
  float scaled;
  if constexpr (std::is_same_v<Sum, float>) {
    asm volatile("mul.f32 %0, %1, %2;" : "=f"(scaled) : "f"(sum), "f"(scale));
  } else {
    asm volatile("cvt.rn.f32.s32 %0, %1; mul.f32 %0, %0, %2;" : "=&f"(scaled) : "r"(sum), "f"(scale));
  }
  return scaled;
}

/// The warp stores four 8 by 8 matrices of 16-bit elements, laid out as in an accumulator. Lane l gives the address
/// of row l % 8 of matrix l / 8.
__device__ __forceinline__ void store_matrices(std::uint32_t row_address, const std::uint32_t* pairs) {
  asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(row_address), "r"(pairs[0]),
               "r"(pairs[1]), "r"(pairs[2]), "r"(pairs[3])
               : "memory");
}

}  // namespace gantry::detail::sm90
