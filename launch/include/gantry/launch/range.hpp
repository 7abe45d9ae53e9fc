#pragma once

#include <string>

namespace gantry {

/// Names a stretch of this thread's time for a profiler: an NVTX range on CUDA, and a ROCTx range on ROCm.
class scoped_range {
 public:
  explicit scoped_range(const std::string& name);
  scoped_range(const scoped_range&) = delete;
  scoped_range& operator=(const scoped_range&) = delete;
  ~scoped_range();
};

}  // namespace gantry
