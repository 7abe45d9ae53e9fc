#include "platform/host/compiler/token_list.hpp"

#include <algorithm>
#include <cctype>

namespace gantry::detail::host {
namespace {

bool is_digit(char each) { return each >= '0' && each <= '9'; }

/// A byte of a UTF-8 sequence counts as a letter.
bool is_word_character(char each) {
  const auto byte = static_cast<unsigned char>(each);
  return std::isalnum(byte) != 0 || each == '_' || each == '$' || byte >= 0x80;
}

std::size_t length_through(std::string_view text, std::string_view end, std::size_t from) {
  const std::size_t found = text.find(end, from);
  return found == std::string_view::npos ? text.size() : found + end.size();
}

/// Up to the first `end` that no backslash escapes, or else to the end of the line.
std::size_t escaped_length(std::string_view text, char end) {
  std::size_t at = 1;
  while (at < text.size() && text[at] != end && text[at] != '\n') at += text[at] == '\\' ? 2 : 1;
  return std::min(at + 1, text.size());
}

/// Of the space, comment or directive that the text starts with, if any.
std::size_t blank_length(std::string_view text) {
  if (std::isspace(static_cast<unsigned char>(text[0])) != 0) return 1;
  if (text[0] == '#' || text.starts_with("//")) return escaped_length(text, '\n');
  return text.starts_with("/*") ? length_through(text, "*/", 2) : 0;
}

std::size_t token_length(std::string_view text) {
  if (text[0] == '"' || text[0] == '\'') return escaped_length(text, text[0]);
  if (text.starts_with("::") || text.starts_with("->")) return 2;
  if (text.starts_with("...")) return 3;
  if (!is_word_character(text[0])) return 1;

  const auto continues = [&](char each) {
    return is_word_character(each) || (is_digit(text[0]) && (each == '.' || each == '\''));
  };
  const std::size_t word = std::ranges::find_if_not(text, continues) - text.begin();
  const bool opens_raw_string = word <= 3 && text[word - 1] == 'R' && text.substr(word).starts_with('"');
  if (!opens_raw_string) return word;
  const std::string_view delimiter = text.substr(word + 1, text.find('(') - word - 1);
  return length_through(text, std::string(")").append(delimiter).append("\""), word + 1);
}

}  // namespace

token_list::token_list(std::string_view source) : source_(source) {
  while (!source.empty()) {
    std::size_t length = blank_length(source);
    if (length == 0) {
      length = token_length(source);
      tokens_.push_back(source.substr(0, length));
    }
    source.remove_prefix(length);
  }
  match_brackets();
}

// A bracket with no match is left for the compiler to complain of.
void token_list::match_brackets() {
  std::vector<int> open;
  for (int at = 0; at < size(); ++at) {
    partners_.push_back(at);
    if (is(at, {"(", "[", "{"})) {
      open.push_back(at);
    } else if (is(at, {")", "]", "}"}) && !open.empty()) {
      std::swap(partners_[at], partners_[open.back()]);
      open.pop_back();
    }
  }
}

bool token_list::is(int at, std::initializer_list<std::string_view> choices) const {
  return std::ranges::find(choices, (*this)[at]) != choices.end();
}

bool token_list::is_word(int at) const {
  const std::string_view token = (*this)[at];
  return !token.empty() && is_word_character(token[0]) && !is_digit(token[0]);
}

std::string token_list::spelling(token_range range) const {
  std::string text;
  for (int at = range.first; at < range.last; ++at) {
    if (at > range.first && tokens_[at - 1].end() != tokens_[at].begin()) text += ' ';
    text += tokens_[at];
  }
  return text;
}

// With spaces, so that the rest of the line keeps its columns.
void token_list::erase(token_range range) {
  for (int at = range.first; at < range.last; ++at) replace(at, std::string((*this)[at].size(), ' '));
}

std::string token_list::text() const {
  std::string result;
  const char* copied = source_.begin();
  for (const auto& [at, replacement] : edits_) {
    if (at < 0 || at >= size()) continue;  // The source ends in the middle of a construct.
    result.append(copied, tokens_[at].begin()).append(replacement);
    copied = tokens_[at].end();
  }
  return result.append(copied, source_.end());
}

}  // namespace gantry::detail::host
