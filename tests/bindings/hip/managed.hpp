#pragma once

#include <gtest/gtest.h>
#include <hip/hip_runtime.h>

#include <algorithm>
#include <vector>

#define EXPECT_OK(call) EXPECT_EQ(call, hipSuccess)

namespace gantry::test {

/// An array that kernels and the host can both reach. It starts as NaN or -1, as does a guard on each side.
template <class T>
class managed {
 public:
  explicit managed(std::size_t size) : size_(size) {
    EXPECT_OK(hipMallocManaged(&memory_, 2 * guard_bytes + size * sizeof(T)));
    std::fill_n(memory_, 2 * guard_bytes + size * sizeof(T), 0xFF);
  }

  explicit managed(const std::vector<T>& values) : managed(values.size()) { std::ranges::copy(values, data()); }

  managed(const managed&) = delete;
  managed& operator=(const managed&) = delete;

  ~managed() {
    EXPECT_OK(hipDeviceSynchronize());
    for (const unsigned char* guard : {memory_, memory_ + guard_bytes + size_ * sizeof(T)})
      EXPECT_EQ(std::count(guard, guard + guard_bytes, 0xFF), guard_bytes);
    EXPECT_OK(hipFree(memory_));
  }

  [[nodiscard]] T* data() const { return reinterpret_cast<T*>(memory_ + guard_bytes); }

  /// Waits for the launches so far, all of which must have succeeded.
  [[nodiscard]] std::vector<T> read() const {
    EXPECT_OK(hipGetLastError());
    EXPECT_OK(hipDeviceSynchronize());
    return {data(), data() + size_};
  }

 private:
  static constexpr int guard_bytes = 256;

  std::size_t size_;
  unsigned char* memory_ = nullptr;
};

template <class Function>
auto tabulate(int count, Function function) {
  std::vector<decltype(function(0))> values(count);
  for (int i = 0; i < count; ++i) values[i] = function(i);
  return values;
}

inline int lanes_in_a_warp() {
  int lanes = 0;
  EXPECT_OK(hipDeviceGetAttribute(&lanes, hipDeviceAttributeWarpSize, 0));
  return lanes;
}

}  // namespace gantry::test
