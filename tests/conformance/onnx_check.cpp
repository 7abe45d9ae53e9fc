// gantry-onnx-check CASE_DIR...: runs ONNX's test cases through Gantry's kernels.
#include <iostream>

#include "tests/conformance/onnx_operators.hpp"

namespace {

/// A write outside an output is reported through GoogleTest.
int broken_guards() { return testing::UnitTest::GetInstance()->ad_hoc_test_result().total_part_count(); }

void check_folder(const std::filesystem::path& folder) {
  const int before = broken_guards();
  for (gantry::test::onnx_case& node : gantry::test::load_onnx_cases(folder)) {
    if (const auto outcome = run_onnx_case(node); !outcome) throw std::runtime_error(outcome.message());
  }
  if (broken_guards() > before) throw std::runtime_error("a kernel wrote outside its output");
}

}  // namespace

int main(int argc, char** argv) {
  const std::vector<std::string_view> folders(argv + 1, argv + argc);
  if (folders.empty() || folders[0].starts_with("-")) {
    const bool asks = !folders.empty() && (folders[0] == "--help" || folders[0] == "-h");
    (asks ? std::cout : std::cerr) << "usage: gantry-onnx-check CASE_DIR...\n"
                                      "Each folder holds a model.onnx of one node, and its test_data_set_N folders.\n";
    return asks ? 0 : 2;
  }
  int passed = 0, failed = 0, skipped = 0;
  for (const std::string_view folder : folders) {
    try {
      check_folder(folder);
      std::cout << "passed  " << folder << '\n';
      ++passed;
    } catch (const gantry::test::not_offered& reason) {
      std::cout << "skipped " << folder << ": " << reason.what() << '\n';
      ++skipped;
    } catch (const std::exception& failure) {
      std::cout << "FAILED  " << folder << ": " << failure.what() << '\n';
      ++failed;
    }
  }
  std::cout << passed << " passed, " << failed << " failed, " << skipped << " skipped\n";
  return failed > 0 ? 1 : 0;
}
