// From a call's arguments to the array of addresses that the runtime takes.
#pragma once

#include <type_traits>
#include <utility>

namespace gantry::detail {

template <class... Parameters>
struct argument_packer {
  /// Converts each argument to its parameter's type, and returns `use(addresses)`.
  template <class Use, class... Arguments>
  static std::invoke_result_t<Use, void**> pack(Use use, Arguments&&... arguments) {
    // Nested, so that a mistake gets one message of ours and no noise after it.
    constexpr bool is_count_right = sizeof...(Arguments) == sizeof...(Parameters);
    static_assert(is_count_right, "gantry: the number of arguments is not the number of the kernel's parameters");
    if constexpr (is_count_right) {
      constexpr bool all_convert = (std::is_convertible_v<Arguments, Parameters> && ...);
      constexpr bool all_copy = (std::is_trivially_copyable_v<Parameters> && ...);
      static_assert(all_convert,
                    "gantry: an argument does not convert to the kernel's parameter type "
                    "(pass a buffer as .data(), and a null pointer as nullptr)");
      static_assert(all_copy,
                    "gantry: a kernel's parameters are copied as bytes, so each must be trivially copyable "
                    "and none a reference");
      if constexpr (all_convert && all_copy) {
        return with_addresses(use, static_cast<Parameters>(std::forward<Arguments>(arguments))...);
      }
    }
  }

 private:
  template <class Use>
  static auto with_addresses(Use use, Parameters... values) {
    void* addresses[] = {static_cast<void*>(__builtin_addressof(values))..., nullptr};
    return use(addresses);
  }
};

}  // namespace gantry::detail
