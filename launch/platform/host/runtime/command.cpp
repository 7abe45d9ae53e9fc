#include "platform/host/runtime/command.hpp"

#include <cstring>
#include <thread>

#include "platform/host/execution/grid_run.hpp"
#include "platform/host/runtime/device_model.hpp"
#include "platform/host/runtime/replay.hpp"

namespace gantry::detail::host {
namespace {

/// Calls `use` with an atomic reference to the memory, and the value in the same type.
template <class Use>
void with_word(const platform::stream_value& of, Use use) {
  if (of.bytes == 8) return use(std::atomic_ref(*static_cast<std::uint64_t*>(of.address)), of.value);
  use(std::atomic_ref(*static_cast<std::uint32_t*>(of.address)), static_cast<std::uint32_t>(of.value));
}

struct executor {
  int device;
  history& past;
  work_observer* watcher;

  void operator()(const kernel_call& call) const { run_kernel(call, device, watcher); }
  void operator()(const free_bytes& freed) const { release_allocation(freed.memory); }
  void operator()(const host_call& call) const { call.function(call.argument); }
  void operator()(const std::shared_ptr<timestamp>& time) const { *time = std::chrono::steady_clock::now(); }
  void operator()(const std::shared_ptr<const graph>& replayed) const { replayed->replay(device, past); }

  void operator()(const milestone& other) const {
    other.wait();
    if (other.past) past.wait_for(other.past->ended);
  }

  void operator()(const copy_bytes& copy) const {
    for (std::size_t row = 0; row < copy.height; ++row) std::memmove(copy.to[row], copy.from[row], copy.width);
  }

  void operator()(const fill_bytes& fill) const {
    for (std::size_t row = 0; row < fill.height; ++row) {
      if (fill.value_bytes == 1) {
        std::memset(fill.to[row], static_cast<int>(fill.value), fill.width);
        continue;
      }
      for (std::size_t at = 0; at < fill.width; at += fill.value_bytes)
        std::memcpy(fill.to[row] + at, &fill.value, fill.value_bytes);
    }
  }

  void operator()(const platform::stream_value& written) const {
    with_word(written, [](auto word, auto value) { word = value; });
  }

  void operator()(const value_wait& wait) const {
    with_word(wait.wanted, [&](auto word, auto value) {
      while (is_alive() && (wait.accepts_more ? word < value : word != value))
        std::this_thread::sleep_for(std::chrono::microseconds(20));
    });
  }

  void operator()(const conditional_run& conditional) const {
    while (is_alive() && std::atomic_ref(*const_cast<int*>(conditional.flag)) != 0) {
      conditional.body->replay(device, past);
      if (!conditional.repeats) return;
    }
  }

  [[nodiscard]] bool is_alive() const { return fault_status(device) == hipSuccess; }
};

}  // namespace

runtime_observer*& observer() {
  static runtime_observer* installed = nullptr;
  return installed;
}

void execute(const command& work, int device, history& past) {
  if (fault_status(device) != hipSuccess) return;
  const auto watcher = observer() != nullptr ? observer()->begin(work, device, past) : nullptr;
  if (fault_status(device) == hipSuccess) std::visit(executor{device, past, watcher.get()}, work);
}

}  // namespace gantry::detail::host
