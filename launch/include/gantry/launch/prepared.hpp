#pragma once

#include <gantry/launch/declared_kernel.hpp>
#include <gantry/launch/detail/route.hpp>
#include <gantry/launch/launch.hpp>
#include <gantry/launch/report.hpp>

#include <memory>

namespace gantry {

namespace detail {

class untyped_prepared_launch {
 public:
  /// What became of each option, and why.
  [[nodiscard]] launch_report report() const;

  [[nodiscard]] int device() const noexcept;

 protected:
  untyped_prepared_launch(const config& options, const kernel_ref& kernel, std::shared_ptr<const void> module = {});
  untyped_prepared_launch(const untyped_prepared_launch& base, const config& changes);

  launch_handle enqueue(stream_ref stream, void** arguments) const;

 private:
  std::shared_ptr<const config> declared_;  // A copy of what the kernel declares, if it declares anything.
  config options_;
  route route_;
  std::shared_ptr<const void> module_;  // Keeps a module loaded.
};

}  // namespace detail

template <class Signature>
class module_function;

/// A kernel and a config, checked and routed once for one device. Threads may share it.
template <class... Parameters>
class prepared_launch : public detail::untyped_prepared_launch {
 public:
  prepared_launch(const config& options, void (*kernel)(Parameters...)) : untyped_prepared_launch(options, kernel) {}

  prepared_launch(const config& options, const declared_kernel<Parameters...>& kernel)
      : untyped_prepared_launch(options, kernel) {}

  prepared_launch(const config& options, const module_function<void(Parameters...)>& function)
      : untyped_prepared_launch(options, function, function.record_) {}

  /// The same kernel on the same device, checked anew with these options added or replaced.
  [[nodiscard]] prepared_launch with(const config& changes) const { return {*this, changes}; }

  /// Another device's stream is refused.
  template <class... Arguments>
  launch_handle operator()(stream_ref stream, Arguments&&... arguments) const {
    return detail::argument_packer<Parameters...>::pack([&](void** addresses) { return enqueue(stream, addresses); },
                                                        std::forward<Arguments>(arguments)...);
  }

 private:
  prepared_launch(const prepared_launch& base, const config& changes) : untyped_prepared_launch(base, changes) {}
};

/// For the current device.
template <class... Parameters>
[[nodiscard]] prepared_launch<Parameters...> prepare(const config& options, void (*kernel)(Parameters...)) {
  return {options, kernel};
}

template <class... Parameters>
[[nodiscard]] prepared_launch<Parameters...> prepare(const config& options,
                                                     const declared_kernel<Parameters...>& kernel) {
  return {options, kernel};
}

}  // namespace gantry
