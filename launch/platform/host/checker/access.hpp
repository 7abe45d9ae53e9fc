// What the checker remembers of an access to one 4-byte word.
#pragma once

#include <cstddef>
#include <cstdint>

#include "platform/host/execution/thread_role.hpp"

namespace gantry::detail::host {

enum class access_kind : unsigned {
  plain,
  is_volatile,
  atomic,
  conditional,  ///< An atomic that a plain read may precede: a compare-and-swap, or one whose thread has just looked.
};

/// Every block of every launch has a serial number, and so has every copy and every stretch of the host's own code. The
/// first is 1, so a record of zeros is empty.
struct alignas(16) access {
  static constexpr int thread_shift = 8, serial_shift = 18;

  /// In a word's second read, this bit says that two blocks of that launch have read the whole word, and that none has
  /// written it. A third reader then has nothing to find, and nothing to add.
  static constexpr std::uint64_t is_common_input = 64;

  std::uint64_t who;   ///< From the top: the serial, the thread in its block, the kind, and a bit for each byte.
  std::uint32_t time;  ///< It counts the barriers, warp functions and fences that the block had passed.
  std::uint32_t site;  ///< The low half of the instruction's address.

  static constexpr std::uint64_t actor(std::uint64_t serial, int thread = 0) {
    return serial << serial_shift | static_cast<std::uint64_t>(thread) << thread_shift;
  }

  static access by(std::uint64_t actor, access_kind kind, std::uint32_t time, const void* site) {
    return {actor | static_cast<unsigned>(kind) << 4, time,
            static_cast<std::uint32_t>(reinterpret_cast<std::uintptr_t>(site))};
  }

  [[nodiscard]] std::uint64_t serial() const { return who >> serial_shift; }
  [[nodiscard]] int thread() const { return static_cast<int>(who >> thread_shift) & 1023; }
  [[nodiscard]] access_kind kind() const { return static_cast<access_kind>(who >> 4 & 3); }
  [[nodiscard]] unsigned bytes() const { return who & 15; }
};

/// Seats share records with no lock. Each is moved by one vector instruction, so none is seen half written.
using access_bits [[gnu::vector_size(16), gnu::may_alias]] = std::uint64_t;

inline access load_access(const access& from) {
  return __builtin_bit_cast(access, *reinterpret_cast<const volatile access_bits*>(&from));
}

inline std::uint64_t actor_of(const access& record) { return __atomic_load_n(&record.who, __ATOMIC_RELAXED); }

inline void store_access(access& to, const access& value) {
  *reinterpret_cast<volatile access_bits*>(&to) = access_bits{value.who, value.time | std::uint64_t{value.site} << 32};
}

/// Calls `use(word, part)` for each word that the bytes touch. `word` is its address over 4, and `part` is `whole` with
/// the bits of those bytes set.
template <class Use>
[[gnu::always_inline]] inline void for_each_word(std::uintptr_t address, std::size_t bytes, const access& whole,
                                                 Use use) {
  const std::uintptr_t last = (address + bytes - 1) / 4;
  unsigned mask = 15u << address % 4 & 15;
  for (std::uintptr_t word = address / 4; word <= last; ++word, mask = 15) {
    if (word == last) mask &= 15u >> (3 - (address + bytes - 1) % 4);
    use(word, access{whole.who | mask, whole.time, whole.site});
  }
}

/// Whether a write and another access are a race, given that nothing orders them.
inline bool can_race(const access& write, const access& other, bool other_writes) {
  if ((write.bytes() & other.bytes()) == 0) return false;
  if (write.kind() == access_kind::conditional && !other_writes) return false;
  return write.kind() == access_kind::plain || other.kind() == access_kind::plain;
}

}  // namespace gantry::detail::host
