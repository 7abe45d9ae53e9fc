// A kernel is known by its address, and after dlclose another library's kernel may come to lie there.
#pragma once

#include <dlfcn.h>
#include <link.h>

#include <cstddef>
#include <cstdint>

namespace gantry::detail {

/// How many shared libraries the process has unloaded so far. It takes the loader's lock for a moment.
inline std::uint64_t unloaded_library_count() {
  std::uint64_t count = 0;
  const auto read_first = [](dl_phdr_info* library, std::size_t /*size*/, void* result) {
    *static_cast<std::uint64_t*>(result) = library->dlpi_subs;
    return 1;
  };
  dl_iterate_phdr(read_first, &count);
  return count;
}

/// The program or the shared library that holds an address, or null.
inline const link_map* library_of(const void* address) {
  Dl_info unused{};
  link_map* library = nullptr;
  return dladdr1(address, &unused, reinterpret_cast<void**>(&library), RTLD_DL_LINKMAP) != 0 ? library : nullptr;
}

}  // namespace gantry::detail
