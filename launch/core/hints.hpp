// Everything about each hint, in one place:
//   name, value    how messages and reports spell it;
//   validate       refuses a value that is wrong on any device;
//   why_dropped    null where the device takes it;
//   attribute      what the runtime takes.
#pragma once

#include <gantry/launch/config.hpp>

#include <algorithm>
#include <charconv>
#include <initializer_list>

#include "launch/core/geometry.hpp"
#include "platform/attributes.hpp"

namespace gantry::detail {

// Where a device lacks a hint it states no limit, so the hint is held to the largest on any known device. A config
// that passes on one vendor's device then passes on the other's.
inline constexpr int most_mem_sync_domains = 4;
inline constexpr std::int64_t largest_window_bytes = std::int64_t{128} << 20;

inline int resolve(priority asked, const device_capabilities& device) {
  return static_cast<int>(std::clamp<std::int64_t>(asked.level(), device.highest_priority, device.lowest_priority));
}

inline bool is_symbolic(priority asked) {
  return asked.level() == priority::highest().level() || asked.level() == priority::lowest().level();
}

/// An enum whose enumerators run from `First`, with these names.
template <auto First, const auto& Names>
struct enum_rule {
  using type = decltype(First);

  static std::size_t index(type hint) { return static_cast<std::size_t>(hint) - static_cast<std::size_t>(First); }

  static std::string value(type hint) {
    return index(hint) < Names.size() ? concatenate(Names[index(hint)]) : concatenate(static_cast<int>(hint));
  }

  static void require_named(const subject& owner, const char* field, type hint) {
    if (index(hint) < Names.size()) return;
    owner.refuse(errc::invalid_argument, field, " = ", value(hint), " is not a value of its type; use one of ",
                 join(Names, ", "));
  }
};

inline constexpr std::array scheduling_names{"spread", "load_balancing"};
inline constexpr std::array domain_names{"standard", "remote"};
inline constexpr std::array property_names{"normal", "streaming", "persisting"};
inline constexpr std::array sync_policy_names{"automatic", "spin", "yield", "blocking"};

template <class Hint>
struct hint_rule;

template <>
struct hint_rule<priority> {
  static constexpr const char* name = "priority";

  static std::string value(priority hint) {
    if (!is_symbolic(hint)) return concatenate(hint.level());
    return concatenate(hint.level() < 0 ? "highest" : "lowest");
  }

  static void validate(const subject& /*owner*/, priority /*hint*/) {}

  static const char* why_dropped(const device_capabilities& device) {
    if (device.has_launch_priority) return nullptr;
    return "this runtime takes no priority on a launch; use a stream with one, such as "
           "gantry::stream(gantry::priority::highest())";
  }

  static hipLaunchAttribute attribute(priority hint, const device_capabilities& device) {
    return platform::priority_attribute(resolve(hint, device));
  }
};

template <>
struct hint_rule<cluster_scheduling> : enum_rule<cluster_scheduling::spread, scheduling_names> {
  static constexpr const char* name = "cluster_scheduling";

  static void validate(const subject& owner, cluster_scheduling hint) { require_named(owner, name, hint); }

  static const char* why_dropped(const device_capabilities& device) {
    return device.has_cluster_scheduling ? nullptr : "this device has no choice of cluster scheduling";
  }

  static hipLaunchAttribute attribute(cluster_scheduling hint, const device_capabilities& /*device*/) {
    return platform::cluster_scheduling_attribute(static_cast<int>(hint));
  }
};

template <>
struct hint_rule<mem_sync_domain> : enum_rule<mem_sync_domain::standard, domain_names> {
  static constexpr const char* name = "mem_sync_domain";

  static void validate(const subject& owner, mem_sync_domain hint) { require_named(owner, name, hint); }

  static const char* why_dropped(const device_capabilities& device) {
    return device.mem_sync_domains > 1 ? nullptr : "this device has one memory-sync domain";
  }

  static hipLaunchAttribute attribute(mem_sync_domain hint, const device_capabilities& /*device*/) {
    return platform::domain_attribute(static_cast<int>(hint));
  }
};

template <>
struct hint_rule<mem_sync_domain_map> {
  static constexpr const char* name = "mem_sync_domain_map";

  static std::string value(mem_sync_domain_map hint) { return concatenate('(', hint.standard, ", ", hint.remote, ')'); }

  static void validate(const subject& owner, mem_sync_domain_map hint) {
    const int count = owner.device().mem_sync_domains > 1 ? owner.device().mem_sync_domains : most_mem_sync_domains;
    for (const auto& [field, index] : {std::pair{".standard", hint.standard}, std::pair{".remote", hint.remote}}) {
      if (index >= 0 && index < count) continue;
      owner.refuse(errc::invalid_argument, name, field, " = ", index, " is not one of the ", count,
                   " domains; use 0 to ", count - 1);
    }
  }

  static const char* why_dropped(const device_capabilities& device) {
    return hint_rule<mem_sync_domain>::why_dropped(device);
  }

  static hipLaunchAttribute attribute(mem_sync_domain_map hint, const device_capabilities& /*device*/) {
    return platform::domain_map_attribute(static_cast<int>(hint.standard), static_cast<int>(hint.remote));
  }
};

template <>
struct hint_rule<access_window> {
  using property_rule = enum_rule<access_property::normal, property_names>;

  static constexpr const char* name = "access_window";

  /// The shortest text that reads back as the same float, so that 1.0000001 is not quoted as 1.
  [[gnu::noinline]] static std::string exactly(float number) {
    std::array<char, 32> text{};
    return {text.data(), std::to_chars(text.data(), text.data() + text.size(), number).ptr};
  }

  static std::string value(const access_window& hint) {
    return concatenate('(', hint.bytes, " bytes, ", exactly(hint.hit_ratio), ' ', property_rule::value(hint.hit),
                       ", else ", property_rule::value(hint.miss), ')');
  }

  static void validate(const subject& owner, const access_window& hint) {
    constexpr errc invalid = errc::invalid_argument;
    if (!(hint.hit_ratio >= 0 && hint.hit_ratio <= 1)) {  // NOLINT(readability-simplify-boolean-expr): catches NaN
      owner.refuse(invalid, name, ".hit_ratio = ", exactly(hint.hit_ratio), " is not a fraction; use 0 to 1");
    }
    const std::int64_t limit =
        owner.device().max_window_bytes > 0 ? owner.device().max_window_bytes : largest_window_bytes;
    if (hint.bytes < 1 || hint.bytes > limit) {
      owner.refuse(invalid, name, ".bytes = ", hint.bytes, " is outside the limits of 1 to ", limit,
                   "; cover only the data that is reused");
    }
    property_rule::require_named(owner, "access_window.hit", hint.hit);
    property_rule::require_named(owner, "access_window.miss", hint.miss);
    if (hint.miss == access_property::persisting) {
      owner.refuse(invalid, name, ".miss = persisting is not allowed; use normal or streaming, or raise hit_ratio");
    }
    if (hint.base == nullptr) owner.refuse(invalid, name, ".base is null; give the address of device memory");
    if (!platform::is_known_memory(hint.base)) {
      owner.refuse(invalid, name, ".base = ", hint.base, " is pageable host memory; give the address of device memory");
    }
  }

  static const char* why_dropped(const device_capabilities& device) {
    return device.max_window_bytes > 0 ? nullptr : "this device has no access windows";
  }

  static hipLaunchAttribute attribute(const access_window& hint, const device_capabilities& /*device*/) {
    return platform::window_attribute(hint.base, static_cast<std::size_t>(hint.bytes), hint.hit_ratio,
                                      static_cast<int>(hint.hit), static_cast<int>(hint.miss));
  }
};

template <>
struct hint_rule<dependent_launch> {
  static constexpr const char* name = "dependent_launch";

  static std::string value(dependent_launch /*hint*/) { return "on"; }

  static void validate(const subject& /*owner*/, dependent_launch /*hint*/) {}

  static const char* why_dropped(const device_capabilities& device) {
    return device.has_dependent_launch ? nullptr : "this device starts a kernel only after the previous one has ended";
  }

  static hipLaunchAttribute attribute(dependent_launch /*hint*/, const device_capabilities& /*device*/) {
    return platform::dependent_launch_attribute();
  }
};

template <>
struct hint_rule<shared_carveout> {
  static constexpr const char* name = "shared_carveout";

  static std::string value(shared_carveout hint) { return concatenate(hint.percent); }

  static void validate(const subject& owner, shared_carveout hint) {
    if (hint.percent >= 0 && hint.percent <= 100) return;
    owner.refuse(errc::invalid_argument, name, " = ", hint.percent, " is not a percentage; use 0 to 100");
  }

  static const char* why_dropped(const device_capabilities& device) {
    return device.has_shared_carveout ? nullptr : "this device's shared memory has a fixed size";
  }

  static hipLaunchAttribute attribute(shared_carveout hint, const device_capabilities& /*device*/) {
    return platform::carveout_attribute(static_cast<int>(hint.percent));
  }
};

template <>
struct hint_rule<preferred_cluster> {
  static constexpr const char* name = "preferred_cluster";

  static std::string value(const preferred_cluster& hint) { return concatenate(hint); }

  /// The route checks it, together with the grid.
  static void validate(const subject& /*owner*/, const preferred_cluster& /*hint*/) {}

  static const char* why_dropped(const device_capabilities& device) {
    return device.has_preferred_cluster ? nullptr : "this device gives all the clusters of a launch one size";
  }

  static hipLaunchAttribute attribute(const preferred_cluster& hint, const device_capabilities& /*device*/) {
    return platform::preferred_cluster_attribute(narrow(hint));
  }
};

template <class Hint>
struct event_rule {
  using event_hint = Hint;

  static std::string value(const Hint& /*hint*/) { return "on"; }

  static void validate(const subject& owner, const Hint& hint) {
    constexpr const char* name = hint_rule<Hint>::name;
    if (hint.handle == nullptr) owner.refuse(errc::invalid_argument, name, " is null, or has been moved from");
    if (hint.device >= 0 && hint.device != owner.device().ordinal) {
      owner.refuse(errc::wrong_device, name, " is an event of device ", hint.device, ", and the launch is for device ",
                   owner.device().ordinal);
    }
  }
};

template <>
struct hint_rule<completion_event> : event_rule<completion_event> {
  static constexpr const char* name = "completion_event";

  static const char* why_dropped(const device_capabilities& device) {
    return device.has_completion_event ? nullptr
                                       : "this runtime takes no event on a launch, so it is recorded after the kernel";
  }

  static hipLaunchAttribute attribute(const completion_event& hint, const device_capabilities& /*device*/) {
    return platform::completion_event_attribute(hint.handle);
  }
};

template <>
struct hint_rule<programmatic_event> : event_rule<programmatic_event> {
  static constexpr const char* name = "programmatic_event";

  static const char* why_dropped(const device_capabilities& device) {
    return device.has_dependent_launch ? nullptr
                                       : "this device has no dependent launch, so it is recorded after the kernel";
  }

  static hipLaunchAttribute attribute(const programmatic_event& hint, const device_capabilities& /*device*/) {
    return platform::programmatic_event_attribute(hint.handle);
  }
};

template <>
struct hint_rule<sync_policy> : enum_rule<sync_policy::automatic, sync_policy_names> {
  static constexpr const char* name = "sync_policy";

  static void validate(const subject& owner, sync_policy hint) { require_named(owner, name, hint); }

  static const char* why_dropped(const device_capabilities& device) {
    return device.has_sync_policy ? nullptr : "streams have a sync policy from HIP 7.1 on";
  }

  static hipLaunchAttribute attribute(sync_policy hint, const device_capabilities& /*device*/) {
    return platform::sync_policy_attribute(static_cast<int>(hint));
  }
};

/// The rule's own reason, or one that comes from the kernel's code or from the rest of the config.
template <class Rule>
const char* why_dropped(const subject& owner, const config& options) {
  if (const char* reason = Rule::why_dropped(owner.device())) return reason;
  if (std::is_same_v<Rule, hint_rule<dependent_launch>> && owner.predates_hopper())
    return "the kernel was built for a GPU before sm_90, so it cannot wait for the previous launch; rebuild it";
  if constexpr (requires { typename Rule::event_hint; }) {
    if (const auto& event = options.get<typename Rule::event_hint>(); event && event->is_timed)
      return "a launch cannot carry a timed event, so it is recorded after the kernel; make it with event_timing::off";
    if (std::is_same_v<Rule, hint_rule<programmatic_event>> && owner.predates_hopper())
      return "the kernel was built for a GPU before sm_90, so it is recorded after the kernel";
  }
  if (std::is_same_v<Rule, hint_rule<preferred_cluster>> &&
      volume(narrow(options.get<cluster>().value_or(cluster(1)))) == 1)
    return "the config has no cluster for it to replace";
  // CUDA checks residency without the carveout, and then an H100 waits for ever for room that it has given to L1.
  const bool could_hang = std::is_same_v<Rule, hint_rule<shared_carveout>> && is_on<cooperative>(options);
  return could_hang ? "it could keep a cooperative launch's blocks from all being resident" : nullptr;
}

/// Calls `visit(rule, hint)` for each hint that the config asks for.
template <class Visit>
void for_each_hint(const config& options, Visit visit) {
  const auto offer = [&]<class Hint>(const std::optional<Hint>& hint) {
    if (hint) visit(hint_rule<Hint>(), *hint);
  };
  offer(options.get<priority>());
  offer(options.get<cluster_scheduling>());
  offer(options.get<mem_sync_domain>());
  offer(options.get<mem_sync_domain_map>());
  offer(options.get<access_window>());
  if (is_on<dependent_launch>(options)) offer(options.get<dependent_launch>());
  offer(options.get<shared_carveout>());
  offer(options.get<preferred_cluster>());
  offer(options.get<completion_event>());
  offer(options.get<programmatic_event>());
  offer(options.get<sync_policy>());
}

/// Checks each hint, and calls `take(hint)` for those that the device takes.
template <class Take>
void route_hints(const subject& owner, const config& options, Take take) {
  for_each_hint(options, [&]<class Rule>(Rule, const auto& hint) {
    Rule::validate(owner, hint);
    const char* reason = why_dropped<Rule>(owner, options);
    if (reason == nullptr) {
      take(hint);
    } else if (is_on<strict>(options)) {
      owner.refuse(errc::unsupported, Rule::name, " = ", Rule::value(hint),
                   " would be dropped, which strict() forbids: ", reason);
    }
  });
}

}  // namespace gantry::detail
