#pragma once

#include <cstdint>
#include <string>

namespace gantry::detail::host {

struct function_symbol {
  std::string name;                     ///< Mangled; empty where the binary is stripped.
  std::int64_t thread_local_bytes = 0;  ///< Of the variables declared in its own body: a kernel's __shared__ ones.
};

/// Reads the ELF symbol table of the file that holds the function. dladdr would see only exported symbols.
function_symbol find_function(const void* function);

}  // namespace gantry::detail::host
