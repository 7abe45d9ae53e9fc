#pragma once

#include <array>
#include <cstddef>
#include <cstring>
#include <new>
#include <span>

namespace gantry::detail::platform {

/// What a GPU's runtime reads from a code object: how large each parameter is, and how to pass them.
struct kernel_signature {
  std::span<const std::size_t> parameter_bytes;
  void (*call)(const void* kernel, const std::byte* arguments);  ///< The arguments lie back to back, unaligned.
};

/// Neither this nor call_kernel uses std::tuple. Once that has asked whether a lambda can be assigned, g++ 12 takes the
/// lambda for not trivially copyable, and neither std::bit_cast nor a later launch would accept it.
template <class T>
T take_argument(const std::byte*& arguments) {
  alignas(T) std::byte bytes[sizeof(T)];  // NOLINT(bugprone-sizeof-expression): T may well be a pointer
  std::memcpy(bytes, arguments, sizeof bytes);
  arguments += sizeof bytes;
  return *std::launder(reinterpret_cast<T*>(bytes));
}

template <class... Parameters>
void call_kernel(const void* kernel, [[maybe_unused]] const std::byte* arguments) {
  // Braces take the arguments left to right, which a call's parentheses do not promise.
  struct caller {
    explicit caller(void (*function)(Parameters...), Parameters... values) { function(values...); }
  };
  caller{reinterpret_cast<void (*)(Parameters...)>(const_cast<void*>(kernel)), take_argument<Parameters>(arguments)...};
}

template <class... Parameters>
const kernel_signature* signature_of() noexcept {
  // NOLINTNEXTLINE(bugprone-sizeof-expression)
  static constexpr std::array<std::size_t, sizeof...(Parameters)> bytes{sizeof(Parameters)...};
  static constexpr kernel_signature signature{bytes, &call_kernel<Parameters...>};
  return &signature;
}

}  // namespace gantry::detail::platform
