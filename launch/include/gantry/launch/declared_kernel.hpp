/// \file
/// A kernel together with the options that it needs, so that no call site repeats them.
#pragma once

#include <gantry/launch/config.hpp>
#include <gantry/launch/detail/arguments.hpp>
#include <gantry/launch/detail/kernel_ref.hpp>

namespace gantry {

/// Declare one beside the kernel's definition, and use it wherever a kernel is taken:
///
///     constexpr gantry::declared_kernel row_sums(sum_rows, gantry::block(256), gantry::cluster(4));
///     gantry::launch(stream, gantry::grid(rows * 4), row_sums, x, sums);
///
/// A launch that gives another block or cluster, less shared memory, or `cooperative(false)` is refused. A declared
/// hint or grid is a default, which a launch may replace.
template <class... Parameters>
class declared_kernel {
 public:
  /// \cond
  using packer = detail::argument_packer<Parameters...>;

  operator detail::kernel_ref() const noexcept {
    detail::kernel_ref kernel = function_;
    kernel.declared = &options_;
    return kernel;
  }
  /// \endcond

  template <class... Options>
  constexpr explicit declared_kernel(void (*function)(Parameters...), const Options&... options)
      : function_(function), options_(options...) {}

  [[nodiscard]] constexpr const config& options() const noexcept { return options_; }

 private:
  void (*function_)(Parameters...);
  config options_;
};

}  // namespace gantry
