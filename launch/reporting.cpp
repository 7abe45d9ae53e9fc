#include "launch/reporting.hpp"

#include <cstdio>
#include <cstdlib>
#include <ostream>

#include "launch/hints.hpp"

namespace gantry {

const launch_report::entry* launch_report::find(std::string_view option) const noexcept {
  const auto found = std::ranges::find(entries, option, &entry::option);
  return found != entries.end() ? &*found : nullptr;
}

std::ostream& operator<<(std::ostream& out, const launch_report& report) {
  constexpr std::array verbs{"applied", "clamped", "dropped"};
  out << report.kernel << ": " << report.geometry << ", on " << capabilities(report.device).name << '\n';
  for (const auto& [option, value, outcome, reason] : report.entries) {
    out << "  " << option << " = " << value << ": " << verbs.at(static_cast<std::size_t>(outcome))
        << (reason.empty() ? "" : "; ") << reason << '\n';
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

void explain(sync_policy /*hint*/, const device_capabilities& /*device*/, launch_report::entry& entry) {
  entry.reason = "the stream has it during wait()";
}

}  // namespace

launch_report make_report(const config& options, const route& taken) {
  const device_capabilities& device = taken.kernel->device();
  launch_report report{taken.kernel->name(),
                       concatenate("grid ", extent(taken.grid), ", block ", extent(taken.block)),
                       device.ordinal,
                       {}};
  const auto add = [&](const char* option, const std::string& value, const char* reason = "") -> auto& {
    return report.entries.emplace_back(launch_report::entry{option, value, outcome::applied, reason});
  };

  if (const auto& size = options.get<cluster>()) {
    add("cluster", concatenate(*size), size->x * size->y * size->z == 1 ? "a cluster of one is a plain launch" : "");
  }
  if (is_on<cooperative>(options)) add("cooperative", "on");
  if (const auto& shared = options.get<dynamic_shared>()) add("dynamic_shared", std::to_string(shared->bytes));
  for_each_hint(options, [&]<class Rule>(Rule, const auto& hint) {
    if (const char* reason = Rule::why_dropped(device)) {
      add(Rule::name, Rule::value(hint), reason).outcome = outcome::dropped;
    } else {
      explain(hint, device, add(Rule::name, Rule::value(hint)));
    }
  });
  return report;
}

bool is_switched_on(const char* variable) {
  const char* value = std::getenv(variable);
  return value != nullptr && *value != '\0' && std::string_view(value) != "0";
}

void trace(const launch_report& report) {
  std::string applied, dropped;
  for (const launch_report::entry& entry : report.entries) {
    (entry.outcome == outcome::dropped ? dropped : applied) +=
        concatenate(' ', entry.option, '=', entry.value, entry.outcome == outcome::clamped ? "(clamped)" : "");
  }
  const std::string line = concatenate("gantry: ", report.kernel, ": ", report.geometry, ", device ", report.device,
                                       "; applied:", applied.empty() ? " none" : applied,
                                       "; dropped:", dropped.empty() ? " none" : dropped, '\n');
  static_cast<void>(std::fputs(line.c_str(), stderr));  // One call, so that threads' lines do not mix.
}

}  // namespace detail
}  // namespace gantry
