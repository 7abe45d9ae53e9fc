#pragma once

#include <gantry/launch/device.hpp>

#include <string>
#include <string_view>

#include "launch/core/message.hpp"

namespace gantry::detail {

/// What a check is made for, on which device. Its name opens each message.
class subject {
 public:
  subject(const subject&) = delete;
  subject& operator=(const subject&) = delete;

  [[nodiscard]] const device_capabilities& device() const noexcept { return device_; }

  /// It may be slow: for messages only.
  [[nodiscard]] virtual std::string name() const = 0;

  /// Whether it is a kernel whose loaded code has neither clusters nor dependent launch, whatever the device has.
  [[nodiscard]] virtual bool predates_hopper() const noexcept { return false; }

  /// By value, so that a check that passes need not put its operands in memory.
  template <class... Parts>
  [[noreturn, gnu::cold, gnu::noinline]] void refuse(errc code, Parts... parts) const {  // NOLINT(*-value-param)
    detail::refuse(code, name(), ": ", parts...);
  }

  void check(hipError_t status, const char* action) const {
    if (status != hipSuccess) fail(status, action);
  }

 protected:
  explicit subject(const device_capabilities& device) noexcept : device_(device) {}
  ~subject() = default;

 private:
  [[noreturn, gnu::cold, gnu::noinline]] void fail(hipError_t status, const char* action) const {
    throw_runtime_error(status, concatenate(name(), ": ", action));
  }

  const device_capabilities& device_;
};

class named_subject final : public subject {
 public:
  /// The name is borrowed.
  named_subject(std::string_view name, int device) : subject(capabilities(device)), name_(name) {}

  [[nodiscard]] std::string name() const override { return std::string(name_); }

 private:
  std::string_view name_;
};

}  // namespace gantry::detail
