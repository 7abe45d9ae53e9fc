#pragma once

#include <gantry/platform/hip.hpp>

#include <stdexcept>
#include <string>
#include <string_view>

namespace gantry {

enum class errc {
  invalid_argument = 1,  ///< A value is wrong, or past a limit.
  unsupported,           ///< The device lacks something that was required.
  wrong_device,          ///< The stream is another device's than the one that was prepared for.
  capture,               ///< Not possible while the stream is being captured.
  no_device,
  no_kernel_image,
  out_of_memory,
  bad_file,      ///< A file cannot be read or written, or is damaged, or is of a newer version.
  device_fault,  ///< A kernel died. The process cannot use the device again.
  runtime,       ///< Any other failure of the runtime; see native_code().
};

class error : public std::runtime_error {
 public:
  error(errc code, const std::string& message, hipError_t native_code = hipSuccess)
      : std::runtime_error(message), code_(code), native_code_(native_code) {}

  [[nodiscard]] errc code() const noexcept { return code_; }

  /// The runtime's own code, or hipSuccess where Gantry refused before asking it.
  [[nodiscard]] hipError_t native_code() const noexcept { return native_code_; }

  [[nodiscard]] bool is_fatal() const noexcept { return code_ == errc::device_fault; }

 private:
  errc code_;
  hipError_t native_code_;
};

namespace detail {
[[noreturn]] void throw_runtime_error(hipError_t status, std::string_view action);
}

/// Turns the failure of a runtime call into an error: `check(hipMemset(...), "clearing the totals")`.
inline void check(hipError_t status, std::string_view action) {
  if (status != hipSuccess) detail::throw_runtime_error(status, action);
}

}  // namespace gantry
