#include "platform/host/checker/findings.hpp"

#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <fstream>
#include <span>

#include "launch/core/message.hpp"
#include "platform/host/checker/timeline.hpp"
#include "platform/host/execution/symbols.hpp"
#include "platform/host/runtime/device_model.hpp"
#include "platform/host/subprocess.hpp"

namespace gantry::detail::host {
namespace {

struct instruction {
  std::uint32_t site;
  std::string file{};
  std::uintptr_t offset = 0;
};

int find_instruction(dl_phdr_info* library, std::size_t /*size*/, void* state) {
  auto& wanted = *static_cast<instruction*>(state);
  for (const ElfW(Phdr) & segment : std::span(library->dlpi_phdr, library->dlpi_phnum)) {
    const std::uint32_t distance = wanted.site - static_cast<std::uint32_t>(library->dlpi_addr + segment.p_vaddr);
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_X) == 0 || distance >= segment.p_memsz) continue;
    wanted.file = library->dlpi_name[0] != '\0' ? library->dlpi_name : concatenate("/proc/", getpid(), "/exe");
    wanted.offset = segment.p_vaddr + distance - 1;  // A site is a return address, and so lies after its call.
    return 1;
  }
  return 0;
}

bool is_in_a_library(const std::string& line) {
  return std::ranges::any_of(std::array{"/include/gantry/", "/include/hip/", "/include/c++/"},
                             [&](const char* folder) { return line.find(folder) != std::string::npos; });
}

/// Of the calls that were inlined there, this takes the innermost that the user wrote.
std::string source_line_of(std::uint32_t site) {
  instruction wanted{site};
  dl_iterate_phdr(find_instruction, &wanted);
  const std::string offset = concatenate("0x", std::hex, wanted.offset);
  const int output = memfd_create("addr2line", 0);
  std::string line;
  try {
    run_program({"addr2line", "--inlines", "--exe", wanted.file, offset}, output);
    std::ifstream lines(concatenate("/proc/self/fd/", output));
    for (std::string next; std::getline(lines, next) && is_in_a_library(line = next);) {
    }
  } catch (const std::system_error& failure) {
    line = concatenate(offset, " (", failure.what(), ")");
  }
  close(output);
  return line.substr(0, line.find(" (discriminator"));
}

struct held_finding {
  int device;
  std::string text;
};

constinit std::atomic<const held_finding*> held = nullptr;

}  // namespace

std::string describe(described_access made) {
  const access& record = made.record;
  const char* const kind = record.kind() == access_kind::plain         ? ""
                           : record.kind() == access_kind::is_volatile ? "volatile "
                                                                       : "atomic ";
  const operation maker = timeline::find(record.serial()).value_or(operation{"earlier work"});
  std::string text = concatenate("\n  ", kind, made.is_write ? "write" : "read", " by ");
  if (maker.kernel == nullptr) {
    text += maker.what;
  } else {
    text += concatenate("thread ", describe(coordinates(record.thread(), maker.shape.block)), " of block ",
                        describe(maker.shape.block_index(static_cast<std::int64_t>(record.serial() - maker.first))),
                        " of kernel ", name_of_kernel(maker.kernel));
  }
  return record.site != 0 ? text + " at " + source_line_of(record.site) : text;
}

std::string describe_race(const std::string& place, described_access earlier, described_access later,
                          const std::string& advice) {
  return "a race on " + place + describe(earlier) + describe(later) + "\n  " + advice;
}

void report(int device, const std::string& finding) { raise_fault(device, hipErrorLaunchFailure, finding); }

bool is_holding_back() { return held != nullptr; }

void hold_back(int device, const std::string& finding) {
  static const held_finding* const first = new held_finding{device, finding};
  held = first;
}

void report_held_back() {
  if (const held_finding* const finding = held) report(finding->device, finding->text);
}

}  // namespace gantry::detail::host
