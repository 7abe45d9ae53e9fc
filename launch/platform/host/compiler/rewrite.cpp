#include "platform/host/compiler/rewrite.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <vector>

#include "launch/core/message.hpp"
#include "platform/host/compiler/syntax.hpp"

namespace gantry::detail::host {
namespace {

constexpr std::string_view ours = "::gantry::detail::host::";

bool is_triple(const token_list& tokens, int at, std::string_view mark) {
  return tokens[at] == mark && tokens[at + 1] == mark && tokens[at + 2] == mark;
}

bool opens_launch(const token_list& tokens, int at) {
  return is_triple(tokens, at, "<") && tokens[at - 1] != "operator";
}

/// `kernel<<<configuration>>>(arguments)` becomes `(pending_launch(configuration), kernel(arguments))`. So the compiler
/// itself picks the overload, deduces the template's arguments and converts the others.
void rewrite_launch(token_list& tokens, int open) {
  int close = open + 3;
  while (!is_triple(tokens, close, ">") || tokens[close + 3] != "(") {
    if (close >= tokens.size() || tokens.is(close, {";", ")", "]", "}"})) return;
    close = tokens.partner(close) + 1;
  }
  const token_range kernel{start_of_callee(tokens, open), open};
  tokens.erase({kernel.first, open + 3});
  tokens.erase({close, close + 3});
  tokens.replace(open, concatenate("(", ours, "pending_launch("));
  tokens.replace(close, "), " + tokens.spelling(kernel));
  tokens.append(tokens.partner(close + 3), ")");
}

class rewriter {
 public:
  explicit rewriter(std::string_view source) : tokens_(source) {}

  std::string run() {
    for (int at = 0; at < tokens_.size(); ++at) {
      const std::string_view token = tokens_[at];
      if (token == "{") open_scopes_.push_back(at);
      if (token == "}" && !open_scopes_.empty()) open_scopes_.pop_back();
      if (opens_launch(tokens_, at)) rewrite_launch(tokens_, at);
      if (token == "while" && at < end_of_device_code_) rewrite_polling_loop(at);
      if (!token.starts_with("__")) continue;

      if (token == "__global__") rewrite_kernel(at);
      if (token == "__shared__") rewrite_shared(at);
      if (tokens_.is(at, {"__device__", "__constant__", "__managed__"})) rewrite_device_qualifier(at);
      if (token == "__launch_bounds__") tokens_.erase({at, skip_attribute(tokens_, at)});
      if (token == "__forceinline__") rewrite_forceinline(at);
      if (token == "__noinline__" && !tokens_.is(at - 1, {"(", "[", ",", "::"}))
        tokens_.replace(at, "__attribute__((noinline))");
      if (token == "__assert_fail") tokens_.replace(at, "gantry_assert_fail");
      if (tokens_.is(at, {"__ballot", "__ballot_sync", "__activemask"})) watch_narrowing(at);
    }
    return tokens_.text();
  }

 private:
  [[nodiscard]] int find_in(token_range range, std::string_view wanted) const {
    int at = range.first;
    while (at < range.last && tokens_[at] != wanted) ++at;
    return at;
  }

  [[nodiscard]] bool has(token_range range, std::string_view wanted) const {
    return find_in(range, wanted) < range.last;
  }

  /// Such as `::outer::inner::`. Inside a class or a function, there is none.
  [[nodiscard]] std::optional<std::string> current_namespace() const {
    std::string path = "::";
    for (const int brace : open_scopes_) {
      if (tokens_[brace - 2] == "extern") continue;
      const int name = find_in({start_of_statement(tokens_, brace), brace}, "namespace") + 1;
      if (name > brace) return std::nullopt;
      if (name < brace) path += tokens_.spelling({name, brace}) + "::";
    }
    return path;
  }

  /// Returns each parameter's name, with `...` after a pack's. One that has no name is given one.
  std::vector<std::string> name_parameters(token_range list) {
    std::vector<std::string> names;
    if (tokens_.spelling(list) == "void") return names;
    for (const token_range item : split_at_commas(tokens_, list)) {
      const declarator parameter = read_declarator(tokens_, item);
      std::string name = parameter.is_named ? std::string(tokens_[parameter.name])
                                            : concatenate("gantry_parameter_", item.first - statement_);
      if (!parameter.is_named) tokens_.prepend(parameter.name, concatenate(" ", name, " "));
      names.push_back(parameter.is_pack ? name + "..." : name);
    }
    return names;
  }

  /// How the kernel's own body can name it.
  std::string own_name(token_range name, token_range parameters) {
    std::string text = tokens_.spelling(name);
    if (has(parameters, tokens_[name.first])) text.insert(0, current_namespace().value_or(""));  // It may be hidden.
    if (tokens_[statement_] != "template" || tokens_[name.last - 1] == ">") return text;

    const char* separator = "";
    text += '<';
    for (const std::string& argument : name_parameters({statement_ + 2, skip_group(tokens_, statement_ + 1) - 1})) {
      text += std::exchange(separator, ", ") + argument;
      if (argument.ends_with("...")) break;  // It would swallow those after it.
    }
    return text + '>';
  }

  /// A kernel's body gets a prologue, which makes the kernel known to the runtime, and turns a call by `<<<>>>` into a
  /// launch.
  void rewrite_kernel(int qualifier) {
    tokens_.erase({qualifier, qualifier + 1});
    statement_ = start_of_statement(tokens_, qualifier);
    const int open = find_outside_groups(tokens_, qualifier, {"(", ";"});
    if (tokens_[open] != "(") return;
    const token_range name{start_of_callee(tokens_, open), open}, parameters{open + 1, tokens_.partner(open)};
    const int body = find_outside_groups(tokens_, parameters.last + 1, {"{", ";"});

    std::string bounds = "1024";
    std::string& declared_bounds = bounds_of_prototypes_[tokens_.spelling({name.first, parameters.last})];
    if (const int at = find_in({statement_, body}, "__launch_bounds__"); at < body) {
      bounds = concatenate(ours, "max_threads", tokens_.spelling({at + 1, skip_attribute(tokens_, at)}));
      if (tokens_[body] == ";" && tokens_[statement_] != "template") declared_bounds = bounds;
    } else if (!declared_bounds.empty()) {
      bounds = std::exchange(declared_bounds, "");
    }
    if (tokens_[body] != "{") return;

    std::string types, arguments;
    for (const std::string& parameter : name_parameters(parameters)) {
      const char* const separator = types.empty() ? "" : ", ";
      const std::size_t dots = std::min(parameter.find('.'), parameter.size());
      types +=
          concatenate(separator, ours, "parameter<decltype(", parameter.substr(0, dots), ")>", parameter.substr(dots));
      arguments += separator + parameter;
    }
    tokens_.append(body,
                   concatenate(" using gantry_kernel = ", ours, "kernel<void (*)(", types, "), &",
                               own_name(name, parameters), ", ", bounds, ", ", ours, "is_checked>;",
                               " if (gantry_kernel::is_launched()) return gantry_kernel::launch(", arguments, ");"));
    end_of_device_code_ = end_of_kernel_ = tokens_.partner(body);
    tokens_.prepend(end_of_kernel_, concatenate(ours, "leave_kernel(); "));
  }

  /// `__shared__ float tile[16];` declares the type alone, and `tile` becomes a reference into the block's memory.
  void rewrite_shared(int qualifier) {
    const token_range declaration{start_of_statement(tokens_, qualifier),
                                  find_outside_groups(tokens_, qualifier, {";"})};
    const std::vector<int> names = variable_names(tokens_, declaration);
    for (int at = declaration.first; at < declaration.last; at = skip_group(tokens_, at)) {
      // The runtime aligns every variable as much as a kernel can use.
      if (tokens_.is(at, {"static", "extern"}) || skip_attribute(tokens_, at) != at)
        tokens_.erase({at, skip_group(tokens_, at)});
    }
    if (names.empty()) return tokens_.replace(qualifier, "static thread_local");  // It is an anonymous union.

    tokens_.replace(qualifier, "typedef");
    // In a template, g++ takes the typedef of a class with no name to shadow itself.
    if (const int body = find_outside_groups(tokens_, qualifier, {"{", ";"}); tokens_.is(body - 1, {"struct", "union"}))
      tokens_.prepend(body, concatenate(" gantry_class_of_", tokens_[names.front()], " "));
    for (const int at : names) {
      const std::string_view name = tokens_[at];
      const std::string type = concatenate("gantry_type_of_", name);
      tokens_.replace(at, type);
      const int scope = open_scopes_.empty() ? -1 : open_scopes_.back();
      if (!shared_variables_.emplace(scope, name).second) continue;  // An extern one may be declared again.
      const std::string storage =
          has(declaration, "extern")
              ? concatenate("dynamic_shared<", type, ">()")
              : concatenate("static_shared<", type, ", struct gantry_tag_of_", name, ", ",
                            qualifier < end_of_kernel_ ? "gantry_kernel" : "void", ">(\"", name, "\")");
      tokens_.append(declaration.last, concatenate(" [[maybe_unused]] static thread_local ", type, "& ", name, " = ",
                                                   ours, storage, ";"));
    }
  }

  /// A function needs no qualifier here. A variable is declared to the runtime.
  void rewrite_device_qualifier(int qualifier) {
    tokens_.erase({qualifier, qualifier + 1});
    const int first = start_of_statement(tokens_, qualifier);
    const int stop = find_outside_groups(tokens_, qualifier, {"(", "=", ";", "operator"});
    const bool is_function = tokens_[stop] == "operator" || (tokens_[stop] == "(" && tokens_[stop + 1] != "*");
    if (is_function)
      end_of_device_code_ =
          std::max(end_of_device_code_, tokens_.partner(find_outside_groups(tokens_, stop, {"{", ";"})));
    const token_range head{first, stop};
    if (is_function || has(head, "template") || has(head, "extern") || has(head, "__shared__")) return;
    const int last = find_outside_groups(tokens_, stop, {";"});
    if (tokens_[last] != ";" || last == end_of_variables_ || !current_namespace()) return;

    end_of_variables_ = last;
    for (const int name : variable_names(tokens_, {first, last})) {
      const std::string variable = tokens_.spelling({start_of_callee(tokens_, name + 1), name + 1});
      tokens_.append(last, concatenate(" [[maybe_unused]] static const bool gantry_variable_", name, " = ", ours,
                                       "declare_variable(", variable, ", \"", variable, "\");"));
    }
  }

  /// A `do` loop, or one with no body, may wait for another thread, which cannot run until this one gives way.
  void rewrite_polling_loop(int loop) {
    const int body = tokens_.partner(loop + 1) + 1;
    if (tokens_[body] != ";" && (tokens_[body] != "{" || tokens_[body + 1] != "}")) return;
    tokens_.append(loop + 1, "bool(");
    tokens_.prepend(body - 1, concatenate(") && ", ours, "keeps_polling()"));
  }

  /// GPU compilers take it beside `inline`, and on a recursive function.
  void rewrite_forceinline(int at) {
    const token_range head{start_of_statement(tokens_, at), find_outside_groups(tokens_, at, {"(", ";"})};
    const int body = find_outside_groups(tokens_, head.last, {"{", ";"});
    const bool may_recurse = has({body, tokens_.partner(body)}, tokens_[head.last - 1]);
    const bool is_inline = has(head, "inline") || has(head, "__inline__") || has(head, "__inline");
    tokens_.replace(at, concatenate(is_inline ? "" : "inline ", may_recurse ? "" : "__attribute__((always_inline))"));
  }

  /// Where a mask of lanes is assigned or counted as it is, the checker gets to see whether that loses any.
  void watch_narrowing(int function) {
    const int before = function - 1, close = tokens_.partner(function + 1);
    const bool is_assigned = tokens_[before] == "=" && tokens_.is_word(before - 1) && tokens_[close + 1] == ";" &&
                             !has({start_of_statement(tokens_, before), before}, "auto");
    const bool is_counted = tokens_.is(before - 1, {"__popc", "__ffs", "__clz", "__brev"}) && tokens_[close + 1] == ")";
    if (tokens_[function + 1] != "(" || !(is_assigned || is_counted)) return;
    tokens_.prepend(function, concatenate(ours, "watch_narrowing("));
    tokens_.append(close, ")");
  }

  token_list tokens_;
  std::vector<int> open_scopes_;
  std::map<std::string, std::string> bounds_of_prototypes_;
  std::set<std::pair<int, std::string_view>> shared_variables_;  ///< Each with the brace that opens its scope.
  int statement_ = 0;                                            ///< Where the latest kernel's declaration starts,
  int end_of_kernel_ = 0;                                        ///< and where its body ends.
  int end_of_device_code_ = 0, end_of_variables_ = 0;
};

}  // namespace

std::string rewrite(std::string_view preprocessed) { return rewriter(preprocessed).run(); }

std::string rewrite_launches(std::string_view source) {
  token_list tokens(source);
  for (int at = 0; at < tokens.size(); ++at) {
    if (opens_launch(tokens, at)) rewrite_launch(tokens, at);
  }
  return tokens.text();
}

}  // namespace gantry::detail::host
