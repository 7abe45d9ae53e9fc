// gantry-hostcc runs a C++ compiler on HIP source: it preprocesses, rewrites, and compiles the result.
//
//   gantry-hostcc COMPILER FLAGS... -DGANTRY_KERNEL_SOURCE -o OBJECT -c SOURCE
//   gantry-hostcc --launches SOURCE
//
// It is CMake's compiler launcher for a whole target, so a command without that definition is run as it is. The second
// form prints the source with its launches as plain C++, for a linter.
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <sstream>
#include <string>
#include <vector>

#include "platform/host/compiler/rewrite.hpp"
#include "platform/host/subprocess.hpp"

namespace {

using namespace gantry::detail::host;
using words = std::vector<std::string>;

std::string read_source(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) throw std::runtime_error("cannot read " + path);
  return (std::ostringstream() << file.rdbuf()).str();
}

bool has(const words& command, std::string_view word) { return std::ranges::count(command, word) > 0; }

words preprocessing(words command, const std::string& object, const std::string& output) {
  std::ranges::replace(command, std::string("-c"), std::string("-E"));
  *(std::ranges::find(command, "-o") + 1) = output;
  command.emplace_back("-DGANTRY_REWRITES");
  if (has(command, "-D__HIP_PLATFORM_AMD__")) command.emplace_back("-D__HIPCC__");  // It has <hip/hip_runtime.h>.
  if (has(command, "-MD") || has(command, "-MMD")) {  // The defaults would follow from the wrong output.
    if (!has(command, "-MT") && !has(command, "-MQ")) command.insert(command.end(), {"-MQ", object});
    if (!has(command, "-MF"))
      command.insert(command.end(), {"-MF", std::filesystem::path(object).replace_extension(".d")});
  }
  return command;
}

words compilation(const words& command, const std::string& input) {
  words kept;
  for (auto word = command.begin(); word < command.end() - 1; ++word) {
    if (has({"-MT", "-MQ", "-MF", "-include", "-imacros", "-isystem", "-I", "-D", "-U", "-x"}, *word)) {
      ++word;
    } else if (!has({"-M", "-I", "-D", "-U", "-x"}, word->substr(0, 2))) {
      kept.push_back(*word);
    }
  }
  const auto is_flag = [](const std::string& word) { return word.starts_with('-'); };
  // The checker needs line tables. They are asked for first, so that the user's own -g decides.
  if (has(command, "-DGANTRY_CHECK")) kept.insert(std::ranges::find_if(kept, is_flag), "-g1");
  // These warnings go by comments and macros, which are gone.
  kept.insert(kept.end(), {"-Wno-implicit-fallthrough", "-Wno-parentheses", "-Wno-unused-value", input});
  return kept;
}

int compile(const words& command) {
  if (!has(command, "-DGANTRY_KERNEL_SOURCE") || !has(command, "-c")) return run_program(command);
  const auto flag = std::ranges::find(command, "-o");
  if (command.end() - flag < 3) throw std::runtime_error("the command must have -o OBJECT, and end with the source");

  const std::string& object = flag[1];
  const std::string rewritten = object + ".ii";  // A name that repeats lets ccache find the object again.
  int status = run_program(preprocessing(command, object, rewritten));
  if (status == 0) {
    const std::string text = rewrite(read_source(rewritten));
    if (!(std::ofstream(rewritten, std::ios::binary) << text << std::flush))
      throw std::runtime_error("cannot write " + rewritten);
    status = run_program(compilation(command, rewritten));
  }
  if (!has(command, "-save-temps")) std::filesystem::remove(rewritten);
  return status;
}

}  // namespace

int main(int count, char** arguments) try {
  const words command(arguments + 1, arguments + count);
  if (command.empty()) throw std::runtime_error("give it a compiler's command line, or --launches SOURCE");
  if (command.size() != 2 || command[0] != "--launches") return compile(command);
  std::cout << rewrite_launches(read_source(command[1]));
  return 0;
} catch (const std::exception& failure) {
  std::cerr << "gantry-hostcc: " << failure.what() << '\n';
  return 1;
}
