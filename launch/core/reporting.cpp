#include "launch/core/reporting.hpp"

#include <cstdio>
#include <cstdlib>
#include <ostream>

#include "launch/core/hints.hpp"

namespace gantry {
namespace {

const char* name_of(outcome value) {
  constexpr std::array names{"applied", "clamped", "dropped", "ineffective"};
  return names.at(static_cast<std::size_t>(value));
}

}  // namespace

const launch_report::entry* launch_report::find(std::string_view option) const noexcept {
  const auto found = std::ranges::find(entries, option, &entry::option);
  return found != entries.end() ? &*found : nullptr;
}

std::ostream& operator<<(std::ostream& out, const launch_report& report) {
  out << report.kernel << ": " << report.geometry << ", on " << capabilities(report.device).name << '\n';
  for (const auto& [option, value, outcome, reason] : report.entries) {
    out << "  " << option << " = " << value << ": " << name_of(outcome) << (reason.empty() ? "" : "; ") << reason
        << '\n';
  }
  return out;
}

namespace detail {
namespace {

/// Calls `visit(name, value)` for each option that changes what a kernel means, other than its grid and block.
/// `value` is a function, so that a check which passes allocates no text.
template <class Visit>
void for_each_demand(const config& options, Visit visit) {
  if (const auto& size = options.get<cluster>()) visit("cluster", [&] { return concatenate(*size); });
  if (is_on<cooperative>(options)) visit("cooperative", [] { return "on"; });
  if (const auto& shared = options.get<dynamic_shared>())
    visit("dynamic_shared", [&] { return std::to_string(shared->bytes); });
}

/// The same for every option that reaches the runtime.
template <class Visit>
void for_each_option(const config& options, Visit visit) {
  if (const auto& size = options.get<grid>()) visit("grid", [&] { return concatenate(*size); });
  if (const auto& size = options.get<block>()) visit("block", [&] { return concatenate(*size); });
  for_each_demand(options, visit);
  for_each_hint(options,
                [&]<class Rule>(Rule, const auto& hint) { visit(Rule::name, [&] { return Rule::value(hint); }); });
}

/// Most hints are applied as given.
void explain(const auto& /*hint*/, const device_capabilities& /*device*/, launch_report::entry& /*entry*/) {}

void explain(priority hint, const device_capabilities& device, launch_report::entry& entry) {
  const int level = resolve(hint, device);
  if (level == hint.level()) return;
  if (!is_symbolic(hint)) entry.outcome = outcome::clamped;
  entry.reason = concatenate("it is ", level, " on this device, whose range is ", device.highest_priority,
                             " (most urgent) to ", device.lowest_priority);
}

void explain(const access_window& hint, const device_capabilities& device, launch_report::entry& entry) {
  if (hint.hit != access_property::persisting) return;
  const scoped_device on_device(device.ordinal);
  std::size_t reserved = 0;
  check(platform::get_persisting_l2(reserved), "asking how much of L2 may persist");
  if (reserved > 0) return;
  entry.outcome = outcome::ineffective;
  entry.reason = "no part of L2 is reserved for persisting data; hold a gantry::scoped_l2_reservation";
}

}  // namespace

std::vector<launch_report::entry> report_options(const config& options, const subject& owner) {
  std::vector<launch_report::entry> entries;
  const auto add = [&](const char* option, const std::string& value, const char* reason = "") -> auto& {
    return entries.emplace_back(launch_report::entry{option, value, outcome::applied, reason});
  };

  for_each_demand(options, [&](const char* name, auto value) {
    launch_report::entry& entry = add(name, value());
    if (entry.option == "cluster" && entry.value == "1") entry.reason = "a cluster of one is a plain launch";
  });
  for_each_hint(options, [&]<class Rule>(Rule, const auto& hint) {
    if (const char* reason = why_dropped<Rule>(owner, options)) {
      add(Rule::name, Rule::value(hint), reason).outcome = outcome::dropped;
    } else {
      explain(hint, owner.device(), add(Rule::name, Rule::value(hint)));
    }
  });
  return entries;
}

launch_report make_report(const config& options, const route& taken) {
  return {taken.kernel->name(), concatenate("grid ", extent(taken.grid), ", block ", extent(taken.block)),
          taken.kernel->device().ordinal, report_options(options, *taken.kernel)};
}

std::string describe(const config& options) {
  std::string text;
  for_each_option(
      options, [&](const char* name, auto value) { text += concatenate(text.empty() ? "" : " ", name, '=', value()); });
  return text;
}

void require_only(const subject& owner, const config& options, std::initializer_list<std::string_view> allowed) {
  for_each_option(options, [&](std::string_view name, auto /*value*/) {
    if (std::ranges::find(allowed, name) != allowed.end()) return;
    owner.refuse(errc::invalid_argument, name, " belongs to a single launch; here, use only ", join(allowed, ", "));
  });
}

[[gnu::cold, gnu::noinline]] bool is_switched_on(const char* variable) {
  const char* value = std::getenv(variable);
  return value != nullptr && *value != '\0' && std::string_view(value) != "0";
}

void trace(const launch_report& report) {
  std::string applied, dropped;
  for (const launch_report::entry& entry : report.entries) {
    const bool needs_remark = entry.outcome != outcome::applied && entry.outcome != outcome::dropped;
    (entry.outcome == outcome::dropped ? dropped : applied) += concatenate(
        ' ', entry.option, '=', entry.value, needs_remark ? concatenate('(', name_of(entry.outcome), ')') : "");
  }
  const std::string line = concatenate("gantry: ", report.kernel, ": ", report.geometry, ", device ", report.device,
                                       "; applied:", applied.empty() ? " none" : applied,
                                       "; dropped:", dropped.empty() ? " none" : dropped, '\n');
  static_cast<void>(std::fputs(line.c_str(), stderr));  // One call, so that threads' lines do not mix.
}

}  // namespace detail
}  // namespace gantry
