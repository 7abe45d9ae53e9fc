/// \file
/// Kernels that are loaded at run time. They take the same configs as those that are compiled in.
#pragma once

#include <gantry/launch/prepared.hpp>

#include <array>
#include <cstddef>
#include <memory>
#include <span>
#include <string>

namespace gantry {

/// A kernel of a module, with its declared signature. It keeps the module loaded.
template <class... Parameters>
class module_function<void(Parameters...)> {
 public:
  using packer = detail::argument_packer<Parameters...>;

  operator detail::kernel_ref() const noexcept { return {nullptr, "", record_.get()}; }

 private:
  friend class code_module;
  friend class prepared_launch<Parameters...>;

  explicit module_function(std::shared_ptr<detail::kernel_record> record) noexcept : record_(std::move(record)) {}

  static std::span<const std::size_t> parameter_bytes() noexcept {
    static constexpr std::array<std::size_t, sizeof...(Parameters)> bytes{sizeof(Parameters)...};  // NOLINT(*-sizeof-*)
    return bytes;
  }

  std::shared_ptr<detail::kernel_record> record_;
};

/// Code for the current device. It stays loaded as long as a copy of it, one of its functions, a prepared launch or a
/// graph needs it. The last of those to end waits for the device, and then unloads it.
class code_module {
 public:
  /// A code object, a cubin, a fatbin or PTX, such as hiprtc and NVRTC give. It is copied.
  explicit code_module(std::span<const char> image);

  [[nodiscard]] static code_module from_file(const std::string& path);

  /// `function<void(float*, int)>("scale")`. A kernel that is not extern "C" goes by its mangled name.
  /// On CUDA, the count and the sizes of the parameters are checked against the kernel's.
  template <class Signature>
  [[nodiscard]] module_function<Signature> function(const std::string& symbol) const {
    return module_function<Signature>(find(symbol, module_function<Signature>::parameter_bytes()));
  }

  /// \cond
  /// For a binding to another language, which knows a signature only at run time.
  [[nodiscard]] std::shared_ptr<detail::kernel_record> find(const std::string& symbol,
                                                            std::span<const std::size_t> parameter_bytes) const;
  /// \endcond

 private:
  struct state;

  code_module(std::string image, std::string name);

  std::shared_ptr<state> state_;
};

template <class... Parameters>
[[nodiscard]] prepared_launch<Parameters...> prepare(const config& options,
                                                     const module_function<void(Parameters...)>& function) {
  return {options, function};
}

}  // namespace gantry
