#include "launch/tuning/tuning_file.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cmath>
#include <iomanip>
#include <vector>

#include "launch/core/message.hpp"
#include "launch/runtime/files.hpp"

namespace gantry::detail {
namespace {

constexpr std::string_view format_name = "gantry-tuning";
constexpr int format_version = 1;
constexpr std::uintmax_t largest_file_bytes = 16 << 20;

// A character, and the letter that stands for it after a backslash. A space is escaped only at a field's ends.
constexpr std::string_view special = "\\\t\n\r# ", letters = "\\tnr#s";

std::string escape(std::string_view text) {
  std::string escaped;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const std::size_t which = special.find(text[i]);
    const bool is_plain = which == std::string_view::npos || (text[i] == ' ' && i > 0 && i + 1 < text.size());
    escaped += is_plain ? std::string{text[i]} : std::string{'\\', letters[which]};
  }
  return escaped;
}

std::string_view trim(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t\r"), text.size()));
  return text.substr(0, text.find_last_not_of(" \t\r") + 1);
}

/// Calls `visit(part)` for each piece between separators. CRLF counts as one.
template <class Visit>
void for_each_part(std::string_view text, std::string_view separators, Visit visit) {
  for (std::size_t end = 0; end != std::string_view::npos;) {
    end = text.find_first_of(separators);
    visit(text.substr(0, end));
    if (end != std::string_view::npos) text.remove_prefix(end + (text.substr(end).starts_with("\r\n") ? 2 : 1));
  }
}

template <class Number>
bool parse(std::string_view text, Number& number) {
  const auto [end, failure] = std::from_chars(text.data(), text.data() + text.size(), number);
  return failure == std::errc() && end == text.data() + text.size();
}

/// One pass over a file checks every line, and keeps only the last entry for one key. So it takes no more memory than
/// the text does, however many lines that has.
class tuning_file {
 public:
  std::string text;  ///< With LF after each line, and no empty lines at the end.
  bool has_heading = false;

  std::optional<tuning_entry> found;
  std::size_t found_at = 0, found_length = 0;  ///< Of its line in `text`.

  tuning_file(const std::string& path, const tuning_key& wanted) : path_(path) {
    const std::string contents = read_file(path, largest_file_bytes).value_or("");

    for_each_part(without_byte_order_mark(contents), "\r\n", [&](std::string_view line) {
      ++line_number_;
      if (const std::string_view content = trim(line); !content.empty() && !content.starts_with('#')) {
        if (!has_heading) {
          read_heading(content);
        } else if (auto [key, entry] = read_entry(content); key == wanted) {
          found = std::move(entry);
          found_at = text.size();
          found_length = line.size();
        }
      }
      text.append(line).push_back('\n');
    });
    const std::size_t last = text.find_last_not_of('\n');
    text.resize(last == std::string::npos ? 0 : last + 2);
  }

 private:
  template <class... Parts>
  [[noreturn]] void reject(const Parts&... parts) const {
    refuse(errc::bad_file, path_, ':', std::max<std::size_t>(line_number_, 1), ": ", parts...,
           ". The file is left as it is");
  }

  void read_heading(std::string_view line) {
    const auto is_same_letter = [](unsigned char a, unsigned char b) { return std::tolower(a) == b; };
    int version = 0;
    if (!std::ranges::equal(line.substr(0, format_name.size()), format_name, is_same_letter) ||
        !parse(trim(line.substr(format_name.size())), version) || version < 1) {
      reject("this is no tuning file, which begins with '", format_name, ' ', format_version,
             "' in UTF-8; choose another path");
    }
    if (version > format_version) {
      reject("its version is ", version, ", and this Gantry reads up to ", format_version,
             "; upgrade, or choose another path");
    }
    has_heading = true;
  }

  [[nodiscard]] std::pair<tuning_key, tuning_entry> read_entry(std::string_view line) const {
    std::array<std::string_view, 5> fields;
    if (const std::size_t count = std::ranges::count(line, '\t') + 1; count != fields.size())
      reject("an entry is 5 fields with tabs between, and this has ", count, "; mend or remove the line");
    for_each_part(line, "\t", [next = fields.begin()](std::string_view field) mutable { *next++ = field; });

    tuning_entry entry;
    double& time = entry.microseconds;
    if (!parse(trim(fields[3]), time) || !std::isfinite(time) || time < 0) {
      reject("'", fields[3].substr(0, 40), "' is not a time in microseconds; mend or remove the line");
    }
    entry.config = unescape(fields[4]);
    return {{unescape(fields[0]), unescape(fields[1]), unescape(fields[2])}, entry};
  }

  [[nodiscard]] std::string unescape(std::string_view field) const {
    field = trim(field);
    std::string plain;
    for (std::size_t i = 0; i < field.size(); ++i) {
      if (field[i] != '\\') {
        plain += field[i];
        continue;
      }
      const std::size_t which = ++i < field.size() ? letters.find(field[i]) : std::string_view::npos;
      if (which == std::string_view::npos) reject("a backslash here begins no escape; write it as two");
      plain += special[which];
    }
    return plain;
  }

  std::string path_;
  std::size_t line_number_ = 0;
};

}  // namespace

std::optional<tuning_entry> look_up_tuning(const std::string& path, const tuning_key& key) {
  return tuning_file(path, key).found;
}

void store_tuning(const std::string& path, const tuning_key& key, const tuning_entry& entry) {
  replace_file(path, [&] {
    tuning_file file(path, key);
    std::string contents = std::move(file.text);
    if (!file.has_heading)
      contents += concatenate(format_name, ' ', format_version, "\n# kernel\tproblem\tdevice\tmicroseconds\tconfig\n");
    const std::string line =
        concatenate(escape(key.kernel), '\t', escape(key.problem), '\t', escape(key.device), '\t', std::fixed,
                    std::setprecision(3), entry.microseconds, '\t', escape(entry.config));
    file.found ? contents.replace(file.found_at, file.found_length, line) : contents.append(line + '\n');
    if (contents.size() > largest_file_bytes)
      refuse(errc::bad_file, path, ": it would exceed the limit of ", largest_file_bytes, " bytes");
    return contents;
  });
}

}  // namespace gantry::detail
