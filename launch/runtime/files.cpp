#include "launch/runtime/files.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <fstream>
#include <system_error>

#include "launch/core/message.hpp"

namespace gantry::detail {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail(const std::string& path, const char* action,
                       std::error_code cause = {errno, std::system_category()}) {
  refuse(errc::bad_file, path, ": cannot ", action, ": ", cause.message());
}

struct descriptor {
  int number;

  explicit descriptor(int opened) noexcept : number(opened) {}
  descriptor(const descriptor&) = delete;
  descriptor& operator=(const descriptor&) = delete;

  ~descriptor() {
    if (number >= 0) close(number);
  }
};

bool write_durably(const descriptor& file, std::string_view text) {
  while (!text.empty()) {
    const ssize_t written = write(file.number, text.data(), text.size());
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) text.remove_prefix(static_cast<std::size_t>(written));
  }
  return fsync(file.number) == 0;
}

}  // namespace

std::optional<std::string> read_file(const std::string& path, std::uintmax_t limit_bytes) {
  std::error_code cause;
  const std::uintmax_t bytes = fs::file_size(path, cause);
  if (cause == std::errc::no_such_file_or_directory) return std::nullopt;
  if (cause) fail(path, "read it", cause);
  if (bytes > limit_bytes) refuse(errc::bad_file, path, ": its ", bytes, " bytes exceed the limit of ", limit_bytes);

  std::ifstream file(path, std::ios::binary);
  if (!file) fail(path, "read it");
  return std::string(std::istreambuf_iterator<char>(file), {});  // To its end: it may have been replaced just now.
}

void replace_file(const std::string& path, const std::function<std::string()>& contents) {
  std::error_code cause;
  const fs::path target = fs::weakly_canonical(fs::absolute(path), cause);  // Through a link, which then stays one.
  if (!cause) fs::create_directories(target.parent_path(), cause);
  if (cause) fail(path, "create its folder", cause);

  // The folder is what is locked, since the file itself is about to be replaced. Where a file system has no such
  // locks the replacement is still whole, though it may then drop a change made at the same moment.
  const descriptor folder(open(target.parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (folder.number < 0) fail(path, "open its folder");
  while (flock(folder.number, LOCK_EX) != 0 && errno == EINTR) {
  }

  const std::string text = contents();
  const std::string temporary = concatenate(target.string(), '.', getpid(), ".new");
  const descriptor file(open(temporary.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0666));
  if (file.number < 0) fail(path, "write beside it");
  struct stat old{};
  if (stat(target.c_str(), &old) == 0) fchmod(file.number, old.st_mode);
  if (!write_durably(file, text) || rename(temporary.c_str(), target.c_str()) != 0) {
    cause = {errno, std::system_category()};
    unlink(temporary.c_str());
    fail(path, "write it", cause);
  }
}

std::string_view without_byte_order_mark(std::string_view text) {
  return text.starts_with("\xEF\xBB\xBF") ? text.substr(3) : text;
}

}  // namespace gantry::detail
