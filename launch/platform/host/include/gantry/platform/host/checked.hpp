// A checked source includes this before anything else.
//
// The compiler reports each access of its own, but not those of memcpy, memmove and memset. So these are given a body,
// in the way that glibc fortifies them. The memory that a kernel takes from malloc is a device's, too.
#pragma once

// NOLINTBEGIN(readability-identifier-naming, readability-redundant-declaration)
extern "C" {

void gantry_check_range(const void* address, __SIZE_TYPE__ bytes, bool is_write) noexcept;
void* gantry_checked_malloc(__SIZE_TYPE__ bytes) noexcept;
void gantry_checked_free(void* memory) noexcept;

#define GANTRY_WRAPPER extern inline __attribute__((always_inline, gnu_inline, artificial))

// A size that fits one register becomes a plain access, which the compiler reports, or none at all.
GANTRY_WRAPPER void gantry_check_bytes(const void* address, __SIZE_TYPE__ bytes, bool is_write) noexcept {
  const bool is_one_access = __builtin_constant_p(bytes) && bytes <= 8 && (bytes & (bytes - 1)) == 0;
  if (!is_one_access) gantry_check_range(address, bytes, is_write);
}

GANTRY_WRAPPER void* memcpy(void* __restrict to, const void* __restrict from, __SIZE_TYPE__ bytes) noexcept {
  gantry_check_bytes(from, bytes, false);
  gantry_check_bytes(to, bytes, true);
  return __builtin_memcpy(to, from, bytes);
}

GANTRY_WRAPPER void* memmove(void* to, const void* from, __SIZE_TYPE__ bytes) noexcept {
  gantry_check_bytes(from, bytes, false);
  gantry_check_bytes(to, bytes, true);
  return __builtin_memmove(to, from, bytes);
}

GANTRY_WRAPPER void* memset(void* to, int byte, __SIZE_TYPE__ bytes) noexcept {
  gantry_check_range(to, bytes, true);
  return __builtin_memset(to, byte, bytes);
}

GANTRY_WRAPPER void* malloc(__SIZE_TYPE__ bytes) noexcept { return gantry_checked_malloc(bytes); }
GANTRY_WRAPPER void free(void* memory) noexcept { gantry_checked_free(memory); }

#undef GANTRY_WRAPPER
}
// NOLINTEND(readability-identifier-naming, readability-redundant-declaration)

#define __builtin_memcpy(...) ::memcpy(__VA_ARGS__)
#define __builtin_memmove(...) ::memmove(__VA_ARGS__)
#define __builtin_memset(...) ::memset(__VA_ARGS__)
