#pragma once

#include <cstddef>
#include <type_traits>

namespace gantry::detail::platform {

/// What a GPU's runtime reads from a code object: how large each parameter is, and how to pass them.
struct kernel_signature {
  const std::size_t* parameter_bytes;
  std::size_t parameter_count;
  void (*call)(const void* kernel, const std::byte* arguments);  ///< The arguments lie back to back, unaligned.
};

/// A GPU copies an argument as bytes, and runs neither a constructor nor a destructor. The ABI passes a class that has
/// one by its address, so that is the address of a copy of its bytes.
template <class T>
inline constexpr bool is_passed_by_value =
    std::is_trivially_copy_constructible_v<T> && std::is_trivially_destructible_v<T>;

template <class T>
using passed_as = std::conditional_t<is_passed_by_value<T>, T, T&>;

/// A reference travels as a pointer.
template <class T>
using stored_as = std::conditional_t<std::is_reference_v<T>, std::add_pointer_t<T>, T>;

/// Neither this nor call_kernel uses std::tuple. Once that has asked whether a lambda can be assigned, g++ 12 takes the
/// lambda for not trivially copyable, and neither std::bit_cast nor a later launch would accept it.
template <class T>
class unpacked_argument {
 public:
  [[gnu::always_inline]] explicit unpacked_argument(const std::byte*& arguments)
      : copy_(*reinterpret_cast<const bytes*>(arguments)) {
    arguments += sizeof copy_;
  }

  [[gnu::always_inline]] T& value() {
    auto* const stored = __builtin_launder(reinterpret_cast<stored_as<T>*>(&copy_));
    if constexpr (std::is_reference_v<T>) {
      return **stored;
    } else {
      return *stored;
    }
  }

 private:
  struct [[gnu::may_alias]] bytes {
    std::byte all[sizeof(stored_as<T>)];  // NOLINT(bugprone-sizeof-expression)
  };

  alignas(stored_as<T>) bytes copy_;
};

/// The checker would take longer over the arguments than over a short kernel.
template <class... Parameters>
__attribute__((no_sanitize("thread"))) void call_kernel(const void* kernel,
                                                        [[maybe_unused]] const std::byte* arguments) {
  using function = void (*)(passed_as<Parameters>...);
  // Braces take the arguments left to right, which a call's parentheses do not promise.
  struct caller {
    [[gnu::always_inline]] explicit caller(function called, Parameters&... values) { called(values...); }
  };
  caller{reinterpret_cast<function>(const_cast<void*>(kernel)), unpacked_argument<Parameters>(arguments).value()...};
}

template <class... Parameters>
const kernel_signature* signature_of() noexcept {
  static constexpr std::size_t bytes[]{sizeof(stored_as<Parameters>)..., 0};  // NOLINT(bugprone-sizeof-expression)
  static constexpr kernel_signature signature{bytes, sizeof...(Parameters), &call_kernel<Parameters...>};
  return &signature;
}

}  // namespace gantry::detail::platform
