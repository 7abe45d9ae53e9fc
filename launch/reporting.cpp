#include "launch/reporting.hpp"

#include <cstdio>
#include <cstdlib>
#include <ostream>

#include "launch/hints.hpp"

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

std::vector<launch_report::entry> report_options(const config& options, const device_capabilities& device) {
  std::vector<launch_report::entry> entries;
  const auto add = [&](const char* option, const std::string& value, const char* reason = "") -> auto& {
    return entries.emplace_back(launch_report::entry{option, value, outcome::applied, reason});
  };

  if (const auto& size = options.get<cluster>()) {
    const bool is_single = size->x == 1 && size->y == 1 && size->z == 1;
    add("cluster", concatenate(*size), is_single ? "a cluster of one is a plain launch" : "");
  }
  if (is_on<cooperative>(options)) add("cooperative", "on");
  if (const auto& shared = options.get<dynamic_shared>()) add("dynamic_shared", std::to_string(shared->bytes));
  for_each_hint(options, [&]<class Rule>(Rule, const auto& hint) {
    if (const char* reason = why_dropped<Rule>(device, options)) {
      add(Rule::name, Rule::value(hint), reason).outcome = outcome::dropped;
    } else {
      explain(hint, device, add(Rule::name, Rule::value(hint)));
    }
  });
  return entries;
}

launch_report make_report(const config& options, const route& taken) {
  const device_capabilities& device = taken.kernel->device();
  return {taken.kernel->name(), concatenate("grid ", extent(taken.grid), ", block ", extent(taken.block)),
          device.ordinal, report_options(options, device)};
}

std::string describe(const config& options) {
  std::string text;
  const auto add = [&](const char* name, const auto& value) {
    text += concatenate(text.empty() ? "" : " ", name, '=', value);
  };
  if (const auto& size = options.get<grid>()) add("grid", *size);
  if (const auto& size = options.get<block>()) add("block", *size);
  if (const auto& size = options.get<cluster>()) add("cluster", *size);
  if (is_on<cooperative>(options)) add("cooperative", "on");
  if (const auto& shared = options.get<dynamic_shared>()) add("dynamic_shared", shared->bytes);
  for_each_hint(options, [&]<class Rule>(Rule, const auto& hint) { add(Rule::name, Rule::value(hint)); });
  return text;
}

void require_only(const subject& owner, const config& options, std::initializer_list<std::string_view> allowed) {
  const auto check_one = [&](std::string_view name, bool is_given = true) {
    if (!is_given || std::ranges::find(allowed, name) != allowed.end()) return;
    owner.refuse(errc::invalid_argument, name, " belongs to a single launch; here, use only ", join(allowed, ", "));
  };
  check_one("grid", options.get<grid>().has_value());
  check_one("block", options.get<block>().has_value());
  check_one("cluster", options.get<cluster>().has_value());
  check_one("cooperative", is_on<cooperative>(options));
  check_one("dynamic_shared", options.get<dynamic_shared>().has_value());
  for_each_hint(options, [&]<class Rule>(Rule, const auto& /*hint*/) { check_one(Rule::name); });
}

bool is_switched_on(const char* variable) {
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
