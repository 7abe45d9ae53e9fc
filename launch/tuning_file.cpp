#include "launch/tuning_file.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <iomanip>
#include <vector>

#include "launch/files.hpp"
#include "launch/message.hpp"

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

std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> parts;
  for (std::size_t end = 0; end != std::string_view::npos;) {
    end = text.find_first_of(separators);
    parts.push_back(text.substr(0, end));
    if (end != std::string_view::npos) text.remove_prefix(end + (text.substr(end).starts_with("\r\n") ? 2 : 1));
  }
  return parts;
}

template <class Number>
bool parse(std::string_view text, Number& number) {
  const auto [end, failure] = std::from_chars(text.data(), text.data() + text.size(), number);
  return failure == std::errc() && end == text.data() + text.size();
}

class tuning_file {
 public:
  struct line {
    std::string text;
    std::optional<tuning_key> key;  ///< Only an entry has one.
    tuning_entry entry;
  };

  std::vector<line> lines;
  bool has_heading = false;

  explicit tuning_file(const std::string& path) : path_(path) {
    const std::string contents = read_file(path, largest_file_bytes).value_or("");
    if (contents.starts_with("\xFF\xFE") || contents.starts_with("\xFE\xFF")) reject("it is UTF-16; save it as UTF-8");
    for (const std::string_view text : split(without_byte_order_mark(contents), "\r\n")) {
      line& added = lines.emplace_back(line{std::string(text)});
      const std::string_view content = trim(text);
      if (content.empty() || content.starts_with('#')) continue;
      if (has_heading) {
        read_entry(content, added);
      } else {
        read_heading(content);
      }
    }
    while (!lines.empty() && lines.back().text.empty()) lines.pop_back();
  }

  line* find(const tuning_key& key) {
    line* last = nullptr;
    for (line& each : lines) {
      if (each.key == key) last = &each;
    }
    return last;
  }

 private:
  template <class... Parts>
  [[noreturn]] void reject(const Parts&... parts) const {
    refuse(errc::bad_file, path_, ':', std::max<std::size_t>(lines.size(), 1), ": ", parts...,
           ". The file is left as it is");
  }

  void read_heading(std::string_view text) {
    const auto is_same_letter = [](unsigned char a, unsigned char b) { return std::tolower(a) == b; };
    int version = 0;
    if (!std::ranges::equal(text.substr(0, format_name.size()), format_name, is_same_letter) ||
        !parse(trim(text.substr(format_name.size())), version) || version < 1) {
      reject("this is no tuning file, which begins with '", format_name, ' ', format_version, "'; choose another path");
    }
    if (version > format_version) {
      reject("its version is ", version, ", and this Gantry reads up to ", format_version,
             "; upgrade, or choose another path");
    }
    has_heading = true;
  }

  void read_entry(std::string_view text, line& into) const {
    const std::vector<std::string_view> fields = split(text, "\t");
    if (fields.size() != 5)
      reject("an entry is 5 fields with tabs between, and this has ", fields.size(), "; mend or remove the line");
    double& time = into.entry.microseconds;
    if (!parse(trim(fields[3]), time) || !std::isfinite(time) || time < 0) {
      reject("'", fields[3].substr(0, 40), "' is not a time in microseconds; mend or remove the line");
    }
    into.key = {unescape(fields[0]), unescape(fields[1]), unescape(fields[2])};
    into.entry.config = unescape(fields[4]);
  }

  [[nodiscard]] std::string unescape(std::string_view field) const {
    field = trim(field);
    std::string text;
    for (std::size_t i = 0; i < field.size(); ++i) {
      if (field[i] != '\\') {
        text += field[i];
        continue;
      }
      const std::size_t which = ++i < field.size() ? letters.find(field[i]) : std::string_view::npos;
      if (which == std::string_view::npos) reject("a backslash here begins no escape; write it as two");
      text += special[which];
    }
    return text;
  }

  std::string path_;
};

}  // namespace

std::optional<tuning_entry> look_up_tuning(const std::string& path, const tuning_key& key) {
  tuning_file file(path);
  const tuning_file::line* found = file.find(key);
  return found != nullptr ? std::optional(found->entry) : std::nullopt;
}

void store_tuning(const std::string& path, const tuning_key& key, const tuning_entry& entry) {
  replace_file(path, [&] {
    tuning_file file(path);
    if (!file.has_heading) {
      file.lines.push_back({concatenate(format_name, ' ', format_version)});
      file.lines.push_back({"# kernel\tproblem\tdevice\tmicroseconds\tconfig"});
    }
    tuning_file::line* own = file.find(key);
    (own != nullptr ? *own : file.lines.emplace_back()).text =
        concatenate(escape(key.kernel), '\t', escape(key.problem), '\t', escape(key.device), '\t', std::fixed,
                    std::setprecision(3), entry.microseconds, '\t', escape(entry.config));

    std::string contents;
    for (const tuning_file::line& each : file.lines) contents += each.text + '\n';
    if (contents.size() > largest_file_bytes)
      refuse(errc::bad_file, path, ": it would exceed the limit of ", largest_file_bytes, " bytes");
    return contents;
  });
}

}  // namespace gantry::detail
