// C++ source as tokens that can be replaced. What lies between them is kept, so every line keeps its number.
#pragma once

#include <cstddef>
#include <initializer_list>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace gantry::detail::host {

/// The tokens from `first` up to, and without, `last`.
struct token_range {
  int first, last;
};

/// Comments and directives are not tokens. Each punctuation mark is one, except that `::`, `->` and `...` stay whole.
class token_list {
 public:
  explicit token_list(std::string_view source);

  [[nodiscard]] int size() const { return static_cast<int>(tokens_.size()); }

  /// Outside the list, it is empty.
  std::string_view operator[](int at) const { return at >= 0 && at < size() ? tokens_[at] : std::string_view(); }

  [[nodiscard]] bool is(int at, std::initializer_list<std::string_view> choices) const;
  [[nodiscard]] bool is_word(int at) const;

  /// For a round, square or curly bracket, the one that matches it. For any other token, that token.
  [[nodiscard]] int partner(int at) const { return at >= 0 && at < size() ? partners_[at] : at; }

  /// As they were written, on one line.
  [[nodiscard]] std::string spelling(token_range range) const;

  void replace(int at, std::string text) { edits_[at] = std::move(text); }
  void erase(token_range range);
  void prepend(int at, const std::string& text) { edited(at).insert(0, text); }
  void append(int at, const std::string& text) { edited(at) += text; }

  /// The source with its edits.
  [[nodiscard]] std::string text() const;

 private:
  std::string& edited(int at) { return edits_.try_emplace(at, (*this)[at]).first->second; }
  void match_brackets();

  std::string_view source_;
  std::vector<std::string_view> tokens_;
  std::vector<int> partners_;
  std::map<int, std::string> edits_;
};

}  // namespace gantry::detail::host
