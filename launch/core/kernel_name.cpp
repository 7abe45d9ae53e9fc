#include "launch/core/kernel_name.hpp"

#include <cxxabi.h>

#include <cstdlib>
#include <memory>

#include "launch/core/message.hpp"

namespace gantry::detail {
namespace {

/// "void (anonymous namespace)::scale<float>(float*, long)" becomes "scale<float>".
std::string shorten(std::string name) {
  constexpr std::string_view anonymous = "(anonymous namespace)::";
  for (auto at = name.find(anonymous); at != std::string::npos; at = name.find(anonymous)) {
    name.erase(at, anonymous.size());
  }
  if (name.starts_with("void ")) name.erase(0, 5);
  int depth = 0;
  for (std::size_t at = name.size(); name.ends_with(')') && at-- > 0;) {
    if (name[at] == ')') ++depth;
    if (name[at] == '(' && --depth == 0) return name.substr(0, at);
  }
  return name;
}

}  // namespace

std::string kernel_name(const std::string& symbol, const void* address) {
  if (symbol.empty()) return concatenate("the kernel at ", address);
  if (!symbol.starts_with("_Z")) return symbol;  // Or an extern "C" kernel named f would become "float".
  const std::unique_ptr<char, void (*)(void*)> demangled(abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr),
                                                         std::free);
  return demangled ? shorten(demangled.get()) : symbol;
}

}  // namespace gantry::detail
