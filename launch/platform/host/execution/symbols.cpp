#include "platform/host/execution/symbols.hpp"
#include "launch/core/kernel_name.hpp"

#include <elf.h>
#include <link.h>

#include <fstream>
#include <map>
#include <mutex>
#include <utility>
#include <vector>

#include "launch/core/loaded_libraries.hpp"

namespace gantry::detail::host {
namespace {

struct symbol_table {
  std::vector<ElfW(Sym)> symbols;
  std::vector<char> names;

  [[nodiscard]] std::string_view name_of(const ElfW(Sym) & symbol) const {
    return symbol.st_name < names.size() ? &names[symbol.st_name] : "";
  }
};

template <class T>
std::vector<T> read_array(std::ifstream& file, std::size_t offset, std::size_t count) {
  std::vector<T> items(count);
  file.seekg(static_cast<std::streamoff>(offset));
  file.read(reinterpret_cast<char*>(items.data()), static_cast<std::streamsize>(count * sizeof(T)));
  return file ? items : std::vector<T>();
}

symbol_table read_symbols(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  const auto header = read_array<ElfW(Ehdr)>(file, 0, 1);
  if (header.empty()) return {};
  const auto sections = read_array<ElfW(Shdr)>(file, header[0].e_shoff, header[0].e_shnum);
  for (const auto& section : sections) {
    if (section.sh_type != SHT_SYMTAB || section.sh_link >= sections.size()) continue;
    const auto& strings = sections[section.sh_link];
    return {read_array<ElfW(Sym)>(file, section.sh_offset, section.sh_size / sizeof(ElfW(Sym))),
            read_array<char>(file, strings.sh_offset, strings.sh_size)};
  }
  return {};
}

}  // namespace

elf_symbol symbol_at(const void* address) {
  const link_map* object = library_of(address);
  if (object == nullptr) return {};
  const std::string path = object->l_name[0] != '\0' ? object->l_name : "/proc/self/exe";

  static auto& mutex = *new std::mutex;
  static auto& tables = *new std::map<std::string, symbol_table>;
  const std::scoped_lock lock(mutex);
  // Another file may have come to have the path of a library that was unloaded.
  static std::uint64_t unloads_seen = 0;
  if (const std::uint64_t unloads = unloaded_library_count(); std::exchange(unloads_seen, unloads) != unloads)
    tables.clear();
  if (!tables.contains(path)) tables[path] = read_symbols(path);
  const symbol_table& table = tables[path];

  const std::uintptr_t offset = reinterpret_cast<std::uintptr_t>(address) - object->l_addr;
  for (const auto& symbol : table.symbols) {
    const int type = ELF64_ST_TYPE(symbol.st_info), binding = ELF64_ST_BIND(symbol.st_info);
    if ((type != STT_FUNC && type != STT_OBJECT) || offset - symbol.st_value >= symbol.st_size) continue;
    return {std::string(table.name_of(symbol)), static_cast<const std::byte*>(address) - (offset - symbol.st_value),
            symbol.st_size, binding == STB_WEAK || binding == STB_GNU_UNIQUE};
  }
  return {};
}

std::string name_of_kernel(const void* kernel) { return kernel_name(symbol_at(kernel).name, kernel); }

}  // namespace gantry::detail::host
