#include "platform/host/checker/shadow.hpp"

#include <link.h>
#include <sys/mman.h>

#include <mutex>
#include <new>
#include <span>
#include <vector>

#include "platform/host/execution/symbols.hpp"

namespace gantry::detail::host {
namespace {

struct segment_search {
  std::uintptr_t address;
  std::optional<window> found{};
  bool is_writable = false;
};

int search_segments(dl_phdr_info* library, std::size_t /*size*/, void* state) {
  auto& search = *static_cast<segment_search*>(state);
  for (const ElfW(Phdr) & segment : std::span(library->dlpi_phdr, library->dlpi_phnum)) {
    const std::uintptr_t begin = segment.p_type == PT_TLS ? reinterpret_cast<std::uintptr_t>(library->dlpi_tls_data)
                                                          : library->dlpi_addr + segment.p_vaddr;
    if (begin == 0 || search.address - begin >= segment.p_memsz) continue;
    const bool is_loaded = segment.p_type == PT_LOAD;
    if (is_loaded && (segment.p_flags & PF_W) != 0) {
      search.is_writable = true;
    } else if (is_loaded || segment.p_type == PT_TLS || segment.p_type == PT_GNU_RELRO) {
      search.found = window{begin, segment.p_memsz};
    }
  }
  return search.found || search.is_writable ? 1 : 0;
}

/// The rewriter declares each device variable, but not a template's, or one that is local to a function.
std::optional<window> undeclared_variable_at(const void* address) {
  const elf_symbol symbol = symbol_at(address);
  if (!symbol.is_inline && !symbol.name.starts_with("_ZZ") && !symbol.name.starts_with("_ZGV")) return std::nullopt;
  return window{reinterpret_cast<std::uintptr_t>(symbol.begin), symbol.bytes};
}

}  // namespace

window window_of(memory_region& region) {
  const auto begin = reinterpret_cast<std::uintptr_t>(region.begin);
  const std::size_t words = region.bytes / 4 + 2 + 80;  // The 80 keep a word's three records in different cache sets.
  const std::size_t length = words * (3 * sizeof(access) + sizeof(bool));

  static auto& mutex = *new std::mutex;
  const std::scoped_lock lock(mutex);
  if (!region.shadow) {
    void* const memory =
        mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED) throw std::bad_alloc();
    if (region.kind != memory_kind::shared && region.bytes >= 1 << 18) madvise(memory, length, MADV_HUGEPAGE);
    region.shadow.reset(memory, [length](void* mapped) { munmap(mapped, length); });
  }
  auto* const records = static_cast<access*>(region.shadow.get());
  return {begin,
          region.bytes,
          region.kind,
          records,
          records + words,
          records + 2 * words,
          reinterpret_cast<bool*>(records + 3 * words),
          begin / 4,
          region.shadow};
}

std::optional<window> unchecked_window_at(const void* address) {
  thread_local std::vector<window> seen;  // Looking a symbol up takes longer than many a launch.
  segment_search search{reinterpret_cast<std::uintptr_t>(address)};
  for (const window& each : seen) {
    if (each.holds(search.address, 1)) return each;
  }
  dl_iterate_phdr(search_segments, &search);
  if (!search.found && search.is_writable) search.found = undeclared_variable_at(address);
  if (search.found) seen.push_back(*search.found);
  return search.found;
}

}  // namespace gantry::detail::host
