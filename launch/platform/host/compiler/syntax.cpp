#include "platform/host/compiler/syntax.hpp"

#include <algorithm>

namespace gantry::detail::host {
namespace {

/// These neither name a type nor can be a variable's name.
bool is_qualifier(const token_list& tokens, int at) {
  return tokens.is(at, {"const", "volatile", "__restrict", "__restrict__", "static", "extern", "inline", "constexpr",
                        "register", "__shared__", "__device__", "__constant__", "__managed__"});
}

bool is_type_keyword(const token_list& tokens, int at) {
  return tokens.is(at, {"auto", "bool", "char", "double", "float", "int", "long", "short", "signed", "unsigned", "void",
                        "wchar_t", "char8_t", "char16_t", "char32_t", "__int128", "_Float16"});
}

/// The `>` that closes template arguments. For a `<` that compares or shifts, it returns that `<`.
int closing_angle(const token_list& tokens, int open) {
  if (!tokens.is_word(open - 1) || tokens.is(open + 1, {"<", "="})) return open;
  for (int at = open + 1; at < tokens.size() && !tokens.is(at, {";", ")", "]", "}"}); at = skip_group(tokens, at)) {
    if (tokens[at] == ">") return at;
  }
  return open;
}

int opening_angle(const token_list& tokens, int close) {
  for (int at = close - 1; at >= 0 && !tokens.is(at, {";", "(", "[", "{"});) {
    if (tokens[at] == "<" && closing_angle(tokens, at) == close) return at;
    at = std::min(at, tokens.partner(at)) - 1;
  }
  return close;
}

/// Whether a name or a value ends here, so that a bracket after it is a call or a subscript.
bool ends_an_operand(const token_list& tokens, int at) {
  if (tokens[at] == ")") return !tokens.is(tokens.partner(at) - 1, {"if", "constexpr", "for", "while", "switch"});
  return tokens.is(at, {"]", ">"}) || (tokens.is_word(at) && !tokens.is(at, {"else", "do", "return"}));
}

}  // namespace

int skip_attribute(const token_list& tokens, int at) {
  if (tokens[at] == "[" && tokens[at + 1] == "[") return tokens.partner(at) + 1;
  const bool has_arguments = tokens.is(at, {"__attribute__", "__attribute", "alignas", "__launch_bounds__"});
  return has_arguments ? std::max(at, tokens.partner(at + 1)) + 1 : at;
}

int skip_group(const token_list& tokens, int at) {
  if (const int end = skip_attribute(tokens, at); end != at) return end;
  if (tokens.is(at, {"decltype", "__typeof__", "typeof"})) ++at;
  return std::max(at, tokens[at] == "<" ? closing_angle(tokens, at) : tokens.partner(at)) + 1;
}

int find_outside_groups(const token_list& tokens, int at, std::initializer_list<std::string_view> wanted) {
  while (at < tokens.size() && !tokens.is(at, wanted) && !tokens.is(at, {")", "]", "}"})) at = skip_group(tokens, at);
  return at;
}

int start_of_statement(const token_list& tokens, int at) {
  while (at > 0 && !tokens.is(at - 1, {";", "{", "}", "(", ":"})) at = std::min(at - 1, tokens.partner(at - 1));
  return at;
}

int start_of_callee(const token_list& tokens, int end) {
  int first = end - 1;
  while (first > 0) {
    const int open = tokens[first] == ">" ? opening_angle(tokens, first) : tokens.partner(first);
    if (open < first) {
      if (!ends_an_operand(tokens, open - 1)) return open;
      first = open - 1;
      continue;
    }
    if (tokens[first - 1] == "template") --first;
    if (!tokens.is(first - 1, {"::", ".", "->"})) break;
    if (!ends_an_operand(tokens, first - 2) || is_type_keyword(tokens, first - 2)) return first - 1;
    first -= 2;
  }
  return first;
}

std::vector<token_range> split_at_commas(const token_list& tokens, token_range list) {
  std::vector<token_range> items;
  for (int first = list.first; first < list.last;) {
    const int last = std::min(find_outside_groups(tokens, first, {",", ";"}), list.last);
    items.push_back({first, last});
    first = last + 1;
  }
  return items;
}

declarator read_declarator(const token_list& tokens, token_range declaration, bool has_type) {
  bool lacks_type = has_type, is_pack = false;
  int at = declaration.first;
  while (at < declaration.last) {
    const int next = skip_group(tokens, at);
    if (skip_attribute(tokens, at) != at || is_qualifier(tokens, at)) {
      at = next;
    } else if (tokens[at] == "(" && tokens.is(at + 1, {"*", "&"})) {  // As in `float (*rows)[3]`.
      ++at;
    } else if (tokens.is(at, {"(", ")", "[", "="})) {
      break;
    } else if (tokens.is(at, {"typename", "class", "struct", "union", "enum", "template"})) {
      // In `class T`, which a template declares, the keyword is the type. In `struct point p`, it is not.
      const bool ends_soon = next + 1 >= declaration.last || tokens.is(next + 1, {"="});
      lacks_type = tokens[next] != "..." && !(ends_soon && tokens.is(at, {"typename", "class"}));
      at = next;
    } else {
      const bool is_name = tokens.is_word(at) && !lacks_type && !is_type_keyword(tokens, at);
      if (is_name && tokens[next] != "::") return {at, true, is_pack};
      is_pack |= tokens[at] == "...";
      lacks_type = tokens[at] == "::";
      at = next;
    }
  }
  return {std::min(at, declaration.last), false, is_pack};
}

std::vector<int> variable_names(const token_list& tokens, token_range declaration) {
  std::vector<int> names;
  for (const token_range item : split_at_commas(tokens, declaration)) {
    const declarator variable = read_declarator(tokens, item, item.first == declaration.first);
    if (variable.is_named) names.push_back(variable.name);
  }
  return names;
}

}  // namespace gantry::detail::host
