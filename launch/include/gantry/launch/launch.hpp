#pragma once

#include <gantry/launch/config.hpp>
#include <gantry/launch/detail/arguments.hpp>
#include <gantry/launch/detail/kernel_ref.hpp>
#include <gantry/launch/error.hpp>
#include <gantry/launch/stream.hpp>

#include <optional>
#include <utility>

namespace gantry {

/// An enqueued launch. It holds no resource, and may be ignored.
class launch_handle {
 public:
  launch_handle(stream_ref stream, int device, const detail::kernel_record* kernel = nullptr,
                std::optional<sync_policy> policy = {}) noexcept
      : stream_(stream), device_(device), kernel_(kernel), policy_(policy) {}

  /// Waits for the whole stream, under the launch's sync policy if it has one. Refused during capture.
  void wait() const;

 private:
  stream_ref stream_;
  int device_;
  const detail::kernel_record* kernel_;  // For messages. Null where the record could end before the handle does.
  std::optional<sync_policy> policy_;
};

/// An enqueued launch, or the reason why there is none.
class [[nodiscard]] launch_result {
 public:
  launch_result(launch_handle handle) noexcept : handle_(handle) {}
  launch_result(const gantry::error& failure) noexcept : failure_(failure) {}

  [[nodiscard]] bool has_value() const noexcept { return handle_.has_value(); }
  explicit operator bool() const noexcept { return has_value(); }

  /// Throws the error, where there is one.
  [[nodiscard]] launch_handle value() const;

  /// Throws std::bad_optional_access, where there is none.
  [[nodiscard]] const gantry::error& error() const { return failure_.value(); }  // NOLINT(*-optional-access)

  void wait() const { value().wait(); }

 private:
  std::optional<launch_handle> handle_;
  std::optional<gantry::error> failure_;
};

namespace detail {
launch_handle enqueue(stream_ref stream, const config& options, const kernel_ref& kernel, void** arguments);
launch_result try_enqueue(stream_ref stream, const config& options, const kernel_ref& kernel, void** arguments);
}  // namespace detail

/// Checks the config against the kernel and the stream's device, then enqueues. Arguments convert as in a call.
/// It never waits for the device, and a refusal throws gantry::error with nothing enqueued.
template <class... Parameters, class... Arguments>
launch_handle launch(stream_ref stream, const config& options, void (*kernel)(Parameters...),
                     Arguments&&... arguments) {
  return detail::argument_packer<Parameters...>::pack(
      [&](void** addresses) { return detail::enqueue(stream, options, kernel, addresses); },
      std::forward<Arguments>(arguments)...);
}

/// The same, with the error returned instead of thrown.
template <class... Parameters, class... Arguments>
launch_result try_launch(stream_ref stream, const config& options, void (*kernel)(Parameters...),
                         Arguments&&... arguments) {
  return detail::argument_packer<Parameters...>::pack(
      [&](void** addresses) { return detail::try_enqueue(stream, options, kernel, addresses); },
      std::forward<Arguments>(arguments)...);
}

/// Launches a gantry::declared_kernel, or a module's function.
template <detail::kernel_object Kernel, class... Arguments>
launch_handle launch(stream_ref stream, const config& options, const Kernel& kernel, Arguments&&... arguments) {
  return Kernel::packer::pack([&](void** addresses) { return detail::enqueue(stream, options, kernel, addresses); },
                              std::forward<Arguments>(arguments)...);
}

template <detail::kernel_object Kernel, class... Arguments>
launch_result try_launch(stream_ref stream, const config& options, const Kernel& kernel, Arguments&&... arguments) {
  return Kernel::packer::pack([&](void** addresses) { return detail::try_enqueue(stream, options, kernel, addresses); },
                              std::forward<Arguments>(arguments)...);
}

#if GANTRY_COMPILES_KERNELS

namespace detail {

template <class Function>
concept device_function = std::is_class_v<Function> && !kernel_object<Function>;

template <class Function, class... Arguments>
__global__ void call_on_device(Function function, Arguments... arguments) {
  function(arguments...);
}

}  // namespace detail

/// Launches a `__device__` lambda, or any other function object. Each thread calls a copy of it with the arguments, so
/// it must capture by value.
template <detail::device_function Function, class... Arguments>
launch_handle launch(stream_ref stream, const config& options, Function function, Arguments... arguments) {
  return launch(stream, options, &detail::call_on_device<Function, Arguments...>, function, arguments...);
}

template <detail::device_function Function, class... Arguments>
launch_result try_launch(stream_ref stream, const config& options, Function function, Arguments... arguments) {
  return try_launch(stream, options, &detail::call_on_device<Function, Arguments...>, function, arguments...);
}

#endif

}  // namespace gantry
