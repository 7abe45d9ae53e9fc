#include "tests/bindings/backend/fuzz/fuzzing.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  gantry::test::GANTRY_FUZZED({data, size});
  return 0;
}
