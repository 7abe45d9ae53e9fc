#include "platform/cuda/helper_kernels.hpp"

#include <mutex>

#include "platform/outside_capture.hpp"

namespace gantry::detail::platform {
namespace {

constexpr const char* helper_ptx = R"(
.version 8.3
.target sm_75
.address_size 64
.extern .func cudaGraphSetConditional(.param .b64 handle, .param .b32 value);

.visible .entry set_condition(.param .b64 handle, .param .b64 flag, .param .b32 is_true) {
  .reg .b64 %handle, %flag;
  .reg .b32 %value, %is_true;
  .reg .pred %is_unchanged;
  .param .b64 handle_argument;
  .param .b32 value_argument;
  ld.param.b64 %handle, [handle];
  ld.param.b64 %flag, [flag];
  ld.param.b32 %is_true, [is_true];
  ld.b32 %value, [%flag];
  min.u32 %value, %value, 1;
  and.b32 %is_true, %is_true, %value;
  setp.ne.b32 %is_unchanged, %is_true, 0;
  @%is_unchanged ret;
  st.param.b64 [handle_argument], %handle;
  st.param.b32 [value_argument], %value;
  call.uni cudaGraphSetConditional, (handle_argument, value_argument);
  ret;
}

.visible .entry use_value(.param .b64 address, .param .b64 value, .param .b32 bytes, .param .b32 action) {
  .reg .b64 %address, %value, %found;
  .reg .b32 %bytes, %action;
  .reg .pred %is_wide, %waits, %accepts_more, %is_done;
  ld.param.b64 %address, [address];
  ld.param.b64 %value, [value];
  ld.param.b32 %bytes, [bytes];
  ld.param.b32 %action, [action];
  setp.eq.u32 %is_wide, %bytes, 8;
  setp.ne.u32 %waits, %action, 0;
  setp.eq.u32 %accepts_more, %action, 2;
  @!%is_wide and.b64 %value, %value, 0xFFFFFFFF;
  @%waits bra poll;
  @%is_wide st.release.sys.u64 [%address], %value;
  @!%is_wide st.release.sys.u32 [%address], %value;
  ret;
poll:
  @%is_wide ld.acquire.sys.u64 %found, [%address];
  @!%is_wide ld.acquire.sys.u32 %found, [%address];
  setp.gt.and.u64 %is_done, %found, %value, %accepts_more;
  setp.eq.or.u64 %is_done, %found, %value, %is_done;
  @!%is_done bra poll;
  ret;
})";

}  // namespace

cudaError_t find_helper_kernels(helper_kernels& found) {
  static constinit std::mutex mutex;
  static helper_kernels loaded{};  // A library belongs to no context, so it serves every device.
  const std::scoped_lock lock(mutex);
  if (loaded.use_value == nullptr) {
    const outside_capture allowed;
    cudaLibrary_t library = nullptr;
    if (const auto status = cudaLibraryLoadData(&library, helper_ptx, nullptr, nullptr, 0, nullptr, nullptr, 0))
      return status;
    if (const auto status = cudaLibraryGetKernel(&loaded.set_condition, library, "set_condition")) return status;
    if (const auto status = cudaLibraryGetKernel(&loaded.use_value, library, "use_value")) return status;
  }
  found = loaded;
  return cudaSuccess;
}

}  // namespace gantry::detail::platform
