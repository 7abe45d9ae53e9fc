#include <gantry/launch/module.hpp>

#include <algorithm>
#include <map>
#include <mutex>

#include "launch/core/insist.hpp"
#include "launch/core/kernel_record.hpp"
#include "launch/graph/graph_resources.hpp"
#include "launch/runtime/code_image.hpp"
#include "launch/runtime/files.hpp"
#include "launch/runtime/side_work.hpp"
#include "platform/modules.hpp"
#include "platform/outside_capture.hpp"

namespace gantry {
namespace {

namespace platform = detail::platform;

constexpr std::uintmax_t largest_image_bytes = std::uintmax_t{1} << 31;

std::string list(std::span<const std::size_t> sizes) {
  return detail::concatenate('(', detail::join(sizes, ", "), ')');
}

}  // namespace

struct code_module::state {
  std::string name;
  std::string image;  ///< A runtime that loads lazily goes on reading it. As a string, it ends in the 0 that PTX needs.
  std::string architectures;
  int device = current_device();
  std::unique_ptr<void, void (*)(void*)> loaded{nullptr, platform::unload_module};

  std::mutex mutex;
  std::map<std::string, detail::kernel_record> functions;

  state() = default;
  state(const state&) = delete;
  state& operator=(const state&) = delete;

  /// Its kernels may still be running.
  ~state() {
    if (!loaded) return;
    const detail::outside_capture allowed;
    detail::insist_on(device, detail::wait_for_device);
    loaded.reset();
  }
};

code_module::code_module(std::span<const char> image)
    : code_module(std::string(image.begin(), image.end()), "code_module") {}

code_module code_module::from_file(const std::string& path) {
  std::optional<std::string> image = detail::read_file(path, largest_image_bytes);
  if (!image) detail::refuse(errc::bad_file, path, ": there is no such file");
  return {std::move(*image), path};
}

code_module::code_module(std::string image, std::string name) : state_(std::make_shared<state>()) {
  image.erase(0, image.size() - detail::without_byte_order_mark(image).size());
  state_->name = std::move(name);
  state_->image = std::move(image);
  state_->architectures = detail::architectures_in(state_->image);

  const detail::named_subject owner(state_->name, state_->device);
  if (state_->image.empty()) owner.refuse(errc::invalid_argument, "the image is empty");
  if (detail::is_truncated(state_->image)) {
    owner.refuse(errc::invalid_argument, "the image is cut short: its header describes more than its ",
                 state_->image.size(), " bytes");
  }
  detail::free_released_resources();
  const detail::outside_capture allowed;
  void* loaded = nullptr;
  const hipError_t status = platform::load_module(state_->image.data(), loaded);
  if (status == hipErrorNotSupported && owner.device().is_emulated) {
    owner.refuse(errc::unsupported,
                 "the host platform cannot run a GPU's code; compile the kernel in, with gantry_kernel_sources");
  }
  detail::check_has_code(owner, status, state_->architectures);
  owner.check(status, "loading the image");
  state_->loaded.reset(loaded);
}

std::shared_ptr<detail::kernel_record> code_module::find(const std::string& symbol,
                                                         std::span<const std::size_t> parameter_bytes) const {
  if (!state_) detail::refuse(errc::invalid_argument, "code_module: it has been moved from; use its new owner");
  const detail::named_subject owner(state_->name, state_->device);
  const scoped_device on_device(state_->device);

  const void* function = nullptr;
  const hipError_t status = platform::find_function(state_->loaded.get(), symbol.c_str(), function);
  detail::check_has_code(owner, status, state_->architectures);
  owner.check(status, "looking for a kernel");
  if (function == nullptr) {
    owner.refuse(errc::invalid_argument, "it has no kernel '", symbol,
                 "'; declare it extern \"C\", or give its mangled name");
  }

  const std::scoped_lock lock(state_->mutex);
  const detail::kernel_ref kernel(function, state_->architectures.c_str(), nullptr);
  detail::kernel_record& record =
      state_->functions.try_emplace(symbol, kernel, state_->device, symbol, state_).first->second;
  if (const auto actual = platform::parameter_bytes_of(function);
      actual && !std::ranges::equal(*actual, parameter_bytes)) {
    record.refuse(errc::invalid_argument, "the declared signature has parameters of ", list(parameter_bytes),
                  " bytes, and the kernel's are of ", list(*actual), "; declare it as it is defined");
  }
  return {state_, &record};
}

}  // namespace gantry
