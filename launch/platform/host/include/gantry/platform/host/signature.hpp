#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstring>
#include <span>
#include <tuple>

namespace gantry::detail::platform {

/// What a GPU's runtime reads from a code object: how large each parameter is, and how to pass them.
struct kernel_signature {
  std::span<const std::size_t> parameter_bytes;
  void (*call)(const void* kernel, const std::byte* arguments);  ///< The arguments lie back to back, unaligned.
};

template <class T>
T take_argument(const std::byte*& arguments) {
  std::array<std::byte, sizeof(T)> bytes;  // NOLINT(bugprone-sizeof-expression): T may well be a pointer
  std::memcpy(bytes.data(), arguments, bytes.size());
  arguments += bytes.size();
  return std::bit_cast<T>(bytes);
}

template <class... Parameters>
void call_kernel(const void* kernel, [[maybe_unused]] const std::byte* arguments) {
  // Braces take the arguments left to right, which a call's parentheses do not promise.
  std::apply(reinterpret_cast<void (*)(Parameters...)>(const_cast<void*>(kernel)),
             std::tuple<Parameters...>{take_argument<Parameters>(arguments)...});
}

template <class... Parameters>
const kernel_signature* signature_of() noexcept {
  // NOLINTNEXTLINE(bugprone-sizeof-expression)
  static constexpr std::array<std::size_t, sizeof...(Parameters)> bytes{sizeof(Parameters)...};
  static constexpr kernel_signature signature{bytes, &call_kernel<Parameters...>};
  return &signature;
}

}  // namespace gantry::detail::platform
