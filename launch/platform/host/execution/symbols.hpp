// Names from the ELF symbol table of the file that holds an address. dladdr would see only exported symbols.
#pragma once

#include <cstddef>
#include <string>

namespace gantry::detail::host {

struct elf_symbol {
  std::string name;  ///< It is mangled, and empty where the binary is stripped.
  const std::byte* begin = nullptr;
  std::size_t bytes = 0;
  bool is_inline = false;  ///< An inline variable or a template's is defined in every file that uses it.
};

/// The function or variable that holds the address.
elf_symbol symbol_at(const void* address);

std::string name_of_kernel(const void* kernel);

}  // namespace gantry::detail::host
