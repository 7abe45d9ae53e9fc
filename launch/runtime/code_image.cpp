#include "launch/runtime/code_image.hpp"

#include <elf.h>

#include <algorithm>
#include <cctype>
#include <cstdint>
#include <set>

#include "launch/core/message.hpp"

namespace gantry::detail {
namespace {

struct fatbin_header {
  std::uint32_t magic;
  std::uint16_t version, header_bytes;
  std::uint64_t body_bytes;
};

template <class Header>
Header header_of(std::string_view image) {
  Header header{};
  image.copy(reinterpret_cast<char*>(&header), sizeof header);
  return header;
}

}  // namespace

bool is_truncated(std::string_view image) {
  const auto lacks = [&](std::uint64_t offset, std::uint64_t bytes) {
    return offset > image.size() || bytes > image.size() - offset;
  };
  if (image.starts_with(ELFMAG)) {
    const auto elf = header_of<Elf64_Ehdr>(image);
    return lacks(0, sizeof elf) || lacks(elf.e_shoff, std::uint64_t{elf.e_shnum} * elf.e_shentsize) ||
           lacks(elf.e_phoff, std::uint64_t{elf.e_phnum} * elf.e_phentsize);
  }
  const auto fatbin = header_of<fatbin_header>(image);
  return fatbin.magic == 0xBA55ED50 && (lacks(0, sizeof fatbin) || lacks(fatbin.header_bytes, fatbin.body_bytes));
}

std::string architectures_in(std::string_view image) {
  std::set<std::string_view> found;
  for (const std::string_view prefix : {"sm_", "gfx"}) {
    for (auto at = image.find(prefix); at != std::string_view::npos; at = image.find(prefix, at + 1)) {
      const auto end = std::min(image.find_first_not_of("0123456789abcdef", at + prefix.size()), image.size());
      const std::string_view name = image.substr(at, end - at);
      if (name.size() >= prefix.size() + 2 && std::isdigit(name[prefix.size()]) != 0) found.insert(name);
    }
  }
  return join(found, ", ");
}

}  // namespace gantry::detail
