#pragma once

#include <gantry/launch/device.hpp>
#include <gantry/launch/error.hpp>

namespace gantry::detail {

/// For a destructor that puts a setting back, and has nobody to tell of a failure: it tries twice, and leaves no error
/// behind. Not for releasing anything, since a runtime may release and yet report an earlier error.
template <class Restore>
void insist(const Restore& restore) noexcept {
  if (restore() == hipSuccess) return;
  static_cast<void>(restore());
  static_cast<void>(hipGetLastError());
}

/// The same, with that device current.
template <class Restore>
void insist_on(int device, const Restore& restore) noexcept {
  insist([&] {
    try {
      const scoped_device on_device(device);
      return restore();
    } catch (const std::exception&) {
      return hipErrorInvalidDevice;
    }
  });
}

}  // namespace gantry::detail
