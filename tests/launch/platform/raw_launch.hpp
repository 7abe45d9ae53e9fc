#pragma once

#include "platform/attributes.hpp"
#include "tests/launch/fixture.hpp"

namespace gantry::test {

/// What the runtime itself answers.
inline hipError_t raw_launch(void (*kernel)(), std::vector<hipLaunchAttribute> attributes, dim3 blocks = 16,
                             dim3 threads = 32, std::size_t shared_bytes = 0) {
  std::ignore = prepare({grid(1), block(1)}, kernel);  // The host platform learns of kernels from Gantry.
  const hipLaunchConfig_t raw{blocks, threads, shared_bytes, nullptr, attributes.data(), unsigned(attributes.size())};
  const hipError_t answer = hipLaunchKernelExC(&raw, reinterpret_cast<const void*>(kernel), nullptr);
  static_cast<void>(hipGetLastError());
  check(hipDeviceSynchronize(), "running a raw launch");
  return answer;
}

}  // namespace gantry::test
