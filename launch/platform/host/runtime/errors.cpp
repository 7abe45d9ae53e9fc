#include <gantry/platform/hip/runtime_api.hpp>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdio>
#include <mutex>
#include <utility>

#include "platform/host/runtime/controls.hpp"
#include "platform/host/runtime/device_model.hpp"

namespace gantry::detail::host {
namespace {

thread_local hipError_t last_error = hipSuccess;
std::atomic<int> calls_until_failure = 0;

std::array<std::atomic<hipError_t>, device_count> faults{};
std::atomic<const std::string*> fault_reason{nullptr};

struct error_text {
  hipError_t status;
  const char* name;
  const char* meaning;
};

const error_text& text_of(hipError_t status) {
  static constexpr error_text texts[]{
      {hipSuccess, "hipSuccess", "no error"},
#define GANTRY_ERROR(name, value, cuda_name, meaning) {hipError##name, "hipError" #name, meaning},
#include <gantry/platform/errors.def>
#undef GANTRY_ERROR
  };
  const auto* found = std::ranges::find(texts, status, &error_text::status);
  return found != std::end(texts) ? *found : text_of(hipErrorUnknown);
}

}  // namespace

hipError_t fail(hipError_t status) {
  if (status != hipSuccess) last_error = status;
  return status;
}

void fail_call(int number) { calls_until_failure = number; }

bool is_failure_pending() { return calls_until_failure > 0; }

hipError_t injected_failure() {
  return is_failure_pending() && --calls_until_failure == 0 ? fail(hipErrorIllegalState) : hipSuccess;
}

void raise_fault(int device, hipError_t status, const std::string& reason) {
  static std::once_flag first;
  std::call_once(first, [&] {
    fault_reason = new std::string(reason);
    std::fprintf(stderr, "gantry: %s\n", reason.c_str());
  });
  hipError_t none = hipSuccess;
  faults.at(device).compare_exchange_strong(none, status);
}

hipError_t fault_status(int device) { return fail(faults.at(device)); }

}  // namespace gantry::detail::host

using namespace gantry::detail::host;

const char* hipGetErrorName(hipError_t status) { return text_of(status).name; }

const char* hipGetErrorString(hipError_t status) {
  const bool is_fault =
      status != hipSuccess && std::ranges::count(faults, status, [](const auto& each) { return each.load(); }) > 0;
  return is_fault ? fault_reason.load()->c_str() : text_of(status).meaning;
}

hipError_t hipGetLastError() { return std::exchange(last_error, hipSuccess); }

hipError_t hipPeekAtLastError() { return last_error; }
