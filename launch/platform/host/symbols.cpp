#include "platform/host/symbols.hpp"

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

/// How the mangled name of a variable that is local to the function begins.
std::string prefix_of_locals(const std::string& function) {
  const bool is_mangled = function.starts_with("_Z");
  return "_ZZ" + (is_mangled ? function.substr(2) : std::to_string(function.size()) + function) + "E";
}

}  // namespace

function_symbol find_function(const void* function) {
  const link_map* object = library_of(function);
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

  function_symbol found;
  const std::uintptr_t offset = reinterpret_cast<std::uintptr_t>(function) - object->l_addr;
  for (const auto& symbol : table.symbols) {
    if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_value == offset) found.name = table.name_of(symbol);
  }
  if (found.name.empty()) return found;

  const std::string prefix = prefix_of_locals(found.name);
  for (const auto& symbol : table.symbols) {
    if (ELF64_ST_TYPE(symbol.st_info) == STT_TLS && table.name_of(symbol).starts_with(prefix)) {
      found.thread_local_bytes += static_cast<std::int64_t>(symbol.st_size);
    }
  }
  return found;
}

}  // namespace gantry::detail::host
