// gantry-info: what each device does with each attribute.
#include <gantry/launch.hpp>

#include <iomanip>
#include <iostream>

#include "launch/core/hints.hpp"
#include "platform/services.hpp"

namespace {

using namespace gantry;
using detail::concatenate;

void print_line(const char* option, const char* support, const std::string& limits, const std::string& route) {
  std::cout << "  " << std::left << std::setw(21) << option << std::setw(9) << support << std::setw(44) << limits
            << route << '\n';
}

void print_requirement(const char* option, bool is_supported, const std::string& limits, const std::string& route) {
  print_line(option, is_supported ? "yes" : "refused", is_supported ? limits : "",
             is_supported ? route : "this device lacks it");
}

template <class Hint>
void print_hint(const device_capabilities& device, const std::string& limits,
                const char* route = "a launch attribute") {
  const char* why_dropped = detail::hint_rule<Hint>::why_dropped(device);
  if (why_dropped != nullptr) {
    print_line(detail::hint_rule<Hint>::name, "dropped", "", why_dropped);
  } else {
    print_line(detail::hint_rule<Hint>::name, "yes", limits, route);
  }
}

std::string spelled(const std::array<std::int64_t, 3>& size) {
  return concatenate(size[0], 'x', size[1], 'x', size[2]);
}

void print_device(const device_capabilities& device) {
  std::cout << "\nDevice " << device.ordinal << ": " << device.name << " (" << device.architecture << "), "
            << device.multiprocessors << " multiprocessors of " << device.warp_size << " lanes, "
            << (device.memory_bytes >> 20) << " MiB, " << (device.l2_bytes >> 20) << " MiB of L2\n";
  const std::string attribute =
      device.capture_keeps_attributes ? "a launch attribute" : "a launch attribute; refused under capture";
  const auto opt_in_past = [](std::int64_t usual, std::int64_t most) {
    return most > usual ? concatenate(", with an opt-in past ", usual) : "";
  };

  print_line("Option", "Support", "Limits", "Route");
  print_requirement("grid", true, spelled(device.max_grid), "the launch");
  print_requirement("block", true,
                    concatenate(spelled(device.max_block), ", ", device.max_threads_per_block, " threads"),
                    "the launch");
  print_requirement("dynamic_shared", true, concatenate(device.max_shared_bytes, " bytes, with the static"),
                    "the launch" + opt_in_past(device.default_shared_bytes, device.max_shared_bytes));
  print_requirement("cluster", device.has_clusters(), concatenate(device.max_cluster_size, " blocks"),
                    attribute + opt_in_past(detail::platform::portable_cluster_size, device.max_cluster_size));
  print_requirement("cooperative", device.has_cooperative_launch, "the blocks that are resident at once", attribute);

  constexpr const char* on_either = "a launch attribute, or a stream's";
  print_hint<priority>(device, concatenate(device.highest_priority, " (most urgent) to ", device.lowest_priority),
                       on_either);
  print_hint<cluster_scheduling>(device, "spread, load_balancing");
  print_hint<mem_sync_domain>(device, "standard, remote", on_either);
  print_hint<mem_sync_domain_map>(device, concatenate(device.mem_sync_domains, " domains"), on_either);
  print_hint<access_window>(
      device, concatenate(device.max_window_bytes, " bytes, ", device.max_persisting_l2_bytes, " persisting"),
      on_either);
  print_hint<dependent_launch>(device, "");
  print_hint<shared_carveout>(device, "0 to 100");
  print_hint<preferred_cluster>(device, "a multiple of the cluster");
  print_hint<completion_event>(device, "an event without timing");
  print_hint<programmatic_event>(device, "an event without timing");
  print_hint<sync_policy>(device, "automatic, spin, yield, blocking", "a stream's attribute, during wait()");
  print_line("repeat_while, run_if", "yes", "",
             device.has_conditional_nodes ? "a conditional node" : "the host reads the flag; refused under capture");
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc > 1) {
    const bool wants_help = std::string_view(argv[1]) == "--help" || std::string_view(argv[1]) == "-h";
    (wants_help ? std::cout : std::cerr)
        << "gantry-info takes no arguments. It prints what each device does with each launch attribute.\n";
    return wants_help ? 0 : 2;
  }
  const int devices = device_count();
  std::cout << "Gantry " GANTRY_VERSION "; driver " << detail::platform::describe_driver() << '\n';
  for (int ordinal = 0; ordinal < devices; ++ordinal) print_device(capabilities(ordinal));
  return 0;
} catch (const std::exception& failure) {
  std::cerr << "gantry-info: " << failure.what() << '\n';
  return 1;
}
