#include "tests/conformance/f77_call.hpp"

#include <cctype>
#include <cstdio>
#include <cstring>
#include <map>
#include <string>

/// The caller's own. Netlib's testers replace it to see the error exits.
extern "C" void xerbla_(const char* routine, const int* position, std::size_t name_length);

namespace gantry::f77 {
namespace {

void require(bool has_succeeded, const char* action) {
  if (has_succeeded) return;
  static_cast<void>(std::fprintf(stderr, "gantry_f77blas: FAILED %s: %s\n", action, gantryHipblasLastError()));
  std::_Exit(1);
}

/// A symbol that is missing here would fall back to the system's BLAS, and pass. This says which calls were ours.
struct call_counts : std::map<std::string_view, long> {
  ~call_counts() {
    for (const auto& [name, count] : *this)
      static_cast<void>(std::fprintf(stderr, "gantry_f77blas: %s %ld\n", std::string(name).c_str(), count));
  }
};

std::byte* arena = nullptr;
std::size_t arena_bytes = 0;

}  // namespace

int enumerator(char letter, std::string_view letters, int first) {
  const std::size_t found = letters.find(static_cast<char>(std::toupper(static_cast<unsigned char>(letter))));
  return found == std::string_view::npos ? 0 : first + static_cast<int>(found);
}

void staging::add(const void* data, std::size_t bytes) {
  if (std::ranges::count(entries_, data, &entry::data) > 0) return;
  entries_.push_back({data, bytes_.size(), bytes});
  bytes_.resize(bytes_.size() + bytes / 16 * 16 + 16);
  std::copy_n(static_cast<const std::byte*>(data), bytes, &bytes_[entries_.back().offset]);
}

void* staging::find(const void* data) const { return arena + std::ranges::find(entries_, data, &entry::data)->offset; }

void staging::upload() {
  if (bytes_.size() > arena_bytes) {
    arena_bytes = 2 * bytes_.size();
    require(hipFree(arena) == hipSuccess && hipMalloc(reinterpret_cast<void**>(&arena), arena_bytes) == hipSuccess,
            "to allocate");
  }
  require(hipblasSetVector(static_cast<int>(bytes_.size() / 16), 16, bytes_.data(), 1, arena, 1) == 0, "to upload");
}

void staging::download() {
  const std::vector<std::byte> before = bytes_;
  require(hipblasGetVector(static_cast<int>(bytes_.size() / 16), 16, arena, 1, bytes_.data(), 1) == 0, "to download");
  for (const auto& [data, offset, bytes] : entries_) {
    if (std::memcmp(&before[offset], &bytes_[offset], bytes) != 0)
      std::memcpy(const_cast<void*>(data), &bytes_[offset], bytes);
  }
}

hipblasHandle_t begin(const routine& called) {
  static call_counts counts;
  static hipblasHandle_t handle = nullptr;
  if (handle == nullptr) require(hipblasCreate(&handle) == 0, "to create a handle");
  ++counts[called.name];
  return handle;
}

void fail(const routine& called, hipblasStatus_t status) {
  require(status == HIPBLAS_STATUS_INVALID_VALUE || status == HIPBLAS_STATUS_INVALID_ENUM, called.name);

  // The word before a refusal's first " = " is the argument's name.
  std::string field = std::string(" ") + gantryHipblasLastError();
  field = field.substr(0, field.find(" = "));
  field = field.substr(field.rfind(' '));
  const std::size_t found = (std::string(called.parameters) + ',').find(field + ',');
  require(found != std::string::npos, called.name);
  const int position = 1 + static_cast<int>(std::ranges::count(called.parameters.substr(0, found), ','));

  std::string name = called.name;
  for (char& letter : name) letter = static_cast<char>(std::toupper(letter));
  name.resize(6, ' ');
  xerbla_(name.c_str(), &position, name.size());
}

}  // namespace gantry::f77
