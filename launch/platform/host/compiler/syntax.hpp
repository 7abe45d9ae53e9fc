// As much of C++'s grammar as it takes to find the parts of a declaration or a call, without knowing any type.
#pragma once

#include <optional>
#include <vector>

#include "platform/host/compiler/token_list.hpp"

namespace gantry::detail::host {

/// Where the attribute that starts at this token ends. Where none starts, it returns the token.
int skip_attribute(const token_list& tokens, int at);

/// The token after this one, or after the brackets, template arguments or attribute that this one opens.
int skip_group(const token_list& tokens, int at);

/// The first of those tokens from `at` on that is in no group. With none before the scope ends, it returns that end.
int find_outside_groups(const token_list& tokens, int at, std::initializer_list<std::string_view> wanted);

/// The first token of the declaration or statement that holds this one.
int start_of_statement(const token_list& tokens, int at);

/// The first token of the name or postfix expression that ends before `end`, such as `ns::scale<float>` or `table[i]`.
int start_of_callee(const token_list& tokens, int end);

std::vector<token_range> split_at_commas(const token_list& tokens, token_range list);

struct declarator {
  int name;  ///< In one that has no name, this is the token before which a name would stand.
  bool is_named;
  bool is_pack;
};

/// Reads a parameter of a function or a template, or a variable. Only the first variable of a list `has_type`.
declarator read_declarator(const token_list& tokens, token_range declaration, bool has_type = true);

/// The names that a declaration of variables declares.
std::vector<int> variable_names(const token_list& tokens, token_range declaration);

}  // namespace gantry::detail::host
