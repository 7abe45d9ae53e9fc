#pragma once

#include <gtest/gtest.h>

#include <gantry/launch.hpp>

#include <functional>
#include <sstream>
#include <string>
#include <vector>

#define SKIP_UNLESS(condition) \
  if (const bool holds = (condition); !holds) GTEST_SKIP() << "needs " #condition

namespace gantry::test {

using fragments = std::vector<std::string>;

/// Under an emulator of a real GPU, the device is emulated too, but the runtime is the vendor's.
inline bool is_host_platform() { return capabilities().name.starts_with("CPU playing"); }
inline bool is_amds_runtime() { return capabilities().architecture.starts_with("gfx"); }

inline testing::AssertionResult mentions(const std::string& text, const fragments& wanted) {
  for (const std::string& fragment : wanted) {
    if (text.find(fragment) == std::string::npos)
      return testing::AssertionFailure() << "no '" << fragment << "' in: " << text;
  }
  return testing::AssertionSuccess();
}

inline testing::AssertionResult is_refused(const std::function<void()>& attempt, const fragments& wanted,
                                           errc code = errc::invalid_argument) {
  try {
    attempt();
  } catch (const error& failure) {
    if (failure.code() == code) return mentions(failure.what(), wanted);
    return testing::AssertionFailure() << "code " << static_cast<int>(failure.code()) << ": " << failure.what();
  }
  return testing::AssertionFailure() << "it was accepted";
}

inline testing::AssertionResult is_unsupported(const std::function<void()>& attempt, const fragments& wanted) {
  return is_refused(attempt, wanted, errc::unsupported);
}

/// It reads a geometry such as "grid 4x30, block 256".
inline std::int64_t blocks_of(const launch_report& launch) {
  std::istringstream text(launch.geometry.substr(launch.geometry.find(' ')));
  std::int64_t blocks = 1, extent = 1;
  for (char mark = 'x'; mark == 'x' && text >> extent >> mark;) blocks *= extent;
  return blocks;
}

/// Captures through the runtime's own calls, in the mode that forbids the most.
class raw_graph {
 public:
  raw_graph(stream_ref stream, const std::function<void()>& enqueue) {
    check(hipStreamBeginCapture(stream.get(), hipStreamCaptureModeGlobal), "beginning a capture");
    enqueue();
    check(hipStreamEndCapture(stream.get(), &graph_), "ending a capture");
    check(hipGraphInstantiateWithFlags(&executable_, graph_, 0), "instantiating a graph");
  }

  raw_graph(const raw_graph&) = delete;
  raw_graph& operator=(const raw_graph&) = delete;

  ~raw_graph() {
    EXPECT_EQ(hipGraphExecDestroy(executable_), hipSuccess);
    EXPECT_EQ(hipGraphDestroy(graph_), hipSuccess);
  }

  [[nodiscard]] hipGraph_t get() const { return graph_; }

  void replay(stream_ref stream) const {
    check(hipGraphLaunch(executable_, stream.get()), "launching a graph");
    stream.wait();
  }

 private:
  hipGraph_t graph_ = nullptr;
  hipGraphExec_t executable_ = nullptr;
};

}  // namespace gantry::test
