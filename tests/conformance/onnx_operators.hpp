#pragma once

#include "tests/conformance/onnx_case.hpp"

namespace gantry::test {

/// Runs the node through Gantry's operation of the same meaning, and compares. Throws not_offered where there is none.
testing::AssertionResult run_onnx_case(onnx_case& node);

}  // namespace gantry::test
