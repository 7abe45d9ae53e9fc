// What each command of a stream or a graph means to the checker.
#include "platform/host/checker/checker.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <iostream>

#include "platform/host/checker/findings.hpp"
#include "platform/host/checker/launch_checker.hpp"
#include "platform/host/checker/serial_checker.hpp"
#include "platform/host/runtime/command.hpp"
#include "platform/host/runtime/device_model.hpp"

namespace gantry::detail::host {
namespace {

void mark_filled(const window& in, std::uintptr_t address, std::size_t bytes) {
  std::fill(in.is_filled + (address / 4 - in.first_word), in.is_filled + ((address + bytes + 3) / 4 - in.first_word),
            true);
}

/// When a command ends, it takes what it may have learnt by waiting.
class learns_at_end final : public work_observer {
 public:
  learns_at_end(history& past, vector_clock (*source)()) : past_(past), source_(source) {}

  ~learns_at_end() override {
    const unwatched inside;
    past_.wait_for(source_());
  }

 private:
  history& past_;
  vector_clock (*source_)();
};

struct command_checker {
  using result = std::unique_ptr<work_observer>;

  int device;
  history& past;

  struct touched_rows {
    pitched_rows rows;
    bool is_written;
  };

  /// Nothing can race with a copy that follows all earlier work, if the host submits no more until it has ended.
  void touch(const char* what, std::initializer_list<touched_rows> sides, std::size_t width, std::size_t height,
             bool is_recorded) const {
    const bool needs_check = is_recorded || !timeline::is_all_in(past.ended);
    known_past known(past.ended);
    const access made = access::by(access::actor(timeline::start({what}, past).first), access_kind::plain, 0, nullptr);
    for (const auto& [rows, is_written] : sides) {
      const std::shared_ptr<memory_region> region = look_up(rows.first).region;
      if (!region || !region->holds(rows.first, (height - 1) * rows.pitch + width)) continue;
      const window in = window_of(*region);
      for (std::size_t row = 0; row < height; ++row) {
        const auto address = reinterpret_cast<std::uintptr_t>(rows[row]);
        if (needs_check) check_serial_access(in, address, width, made, is_written, known, device, is_recorded);
        if (is_written) mark_filled(in, address, width);
      }
    }
  }

  result operator()(const copy_bytes& copy) const {
    touch("a copy", {{copy.from, false}, {copy.to, true}}, copy.width, copy.height, !copy.is_awaited);
    return nullptr;
  }

  result operator()(const fill_bytes& fill) const {
    touch("a fill", {{fill.to, true}}, fill.width, fill.height, true);
    return nullptr;
  }

  result operator()(const free_bytes& freed) const {
    touch("hipFreeAsync", {{{static_cast<std::byte*>(freed.memory), 0}, true}}, freed.bytes, 1, false);
    return nullptr;
  }

  // A kernel that is not checked may write any allocation that its arguments point into, and may wait for any flag.
  result operator()(const kernel_call& call) const {
    if (call.is_checked) return std::make_unique<launch_checker>(call, device, past);
    timeline::start({"a kernel", call.kernel, call}, past);
    for (std::size_t at = 0; at + sizeof(void*) <= call.argument_size(); at += sizeof(int)) {
      const void* address = nullptr;
      std::memcpy(static_cast<void*>(&address), call.argument_bytes() + at, sizeof address);
      const std::shared_ptr<memory_region> region = look_up(address).region;
      if (!region || region->kind != memory_kind::device) continue;
      const window in = window_of(*region);
      mark_filled(in, in.begin, in.bytes);
    }
    return nullptr;
  }

  // A callback is the host's own code, and can tell the host's threads what it knows in ways that are not seen here.
  result operator()(const host_call& /*call*/) const {
    timeline::tell_host(past.ended);
    return std::make_unique<learns_at_end>(past, timeline::host_clock);
  }

  result operator()(const value_wait& /*wait*/) const {
    return std::make_unique<learns_at_end>(past, timeline::everything);
  }

  result operator()(const platform::stream_value& written) const {
    timeline::publish(past.ended);
    if (const std::shared_ptr<memory_region> region = look_up(written.address).region)
      mark_filled(window_of(*region), reinterpret_cast<std::uintptr_t>(written.address), written.bytes);
    return nullptr;
  }

  template <class Other>
  result operator()(const Other& /*other*/) const {
    return nullptr;
  }
};

void settle_findings() {
  if (!is_holding_back()) return;
  timeline::let_work_end();
  report_held_back();
}

class checker final : public runtime_observer {
 public:
  std::shared_ptr<history> submit() override { return timeline::submit(); }
  void retire() override { timeline::retire(); }

  std::unique_ptr<work_observer> begin(const command& work, int device, history& past) override {
    const unwatched inside;
    return std::visit(command_checker{device, past}, work);
  }

  void host_waited_for(const history& past) override {
    const unwatched inside;
    if (fault_status(current_device()) == hipSuccess) settle_findings();
    timeline::tell_host(past.ended);
  }
};

// A program may end without waiting for its last launch, or without looking at any status.
void fail_at_exit(int status, void* /*argument*/) {
  const unwatched inside;
  timeline::let_work_end();
  report_held_back();
  bool has_fault = false;
  for (int device = 0; device < device_count; ++device) has_fault |= fault_status(device) != hipSuccess;
  if (status != EXIT_SUCCESS || !has_fault) return;
  std::cout.flush();
  std::fflush(nullptr);
  _exit(EXIT_FAILURE);
}

}  // namespace

void install_checker() {
  if (observer() != nullptr) return;
  observer() = new checker;
  on_exit(fail_at_exit, nullptr);
}

}  // namespace gantry::detail::host
