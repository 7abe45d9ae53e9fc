#include "platform/host/checker/serial_checker.hpp"

#include <array>

#include "platform/host/checker/findings.hpp"
#include "platform/host/runtime/device_model.hpp"

namespace gantry::detail::host {
namespace {

/// One host thread's copy of what the runtime and the timeline know.
struct host_view {
  std::uint64_t memory_version = 0;
  std::array<window, 16> by_site;  ///< A gap between regions is a window with no records.

  std::uint64_t timeline_version = 0;
  std::uint64_t serial = 0;
  known_past past;
  bool has_read_a_flag = false;

  const window& window_at(std::uintptr_t address, const void* site) {
    if (const std::uint64_t now = address_space_version(); std::exchange(memory_version, now) != now) by_site.fill({});
    window& cached = by_site[reinterpret_cast<std::uintptr_t>(site) % by_site.size()];
    if (cached.holds(address, 1)) return cached;
    const address_lookup found = look_up(reinterpret_cast<const void*>(address));  // NOLINT(*-no-int-to-ptr)
    if (!found.region) return cached = {found.gap_begin, found.gap_end - found.gap_begin};
    const bool is_tracked = found.region->kind != memory_kind::freed && found.region->kind != memory_kind::shared;
    return cached = is_tracked ? window_of(*found.region) : window{address, 1};
  }

  void refresh() {
    if (const std::uint64_t now = timeline::host_version; std::exchange(timeline_version, now) == now) return;
    serial = timeline::host_serial();
    past = known_past(timeline::host_clock());
  }
};

}  // namespace

void check_serial_access(const window& in, std::uintptr_t address, std::size_t bytes, const access& made, bool is_write,
                         known_past& past, int device, bool is_recorded) {
  const auto is_ordered = [&](const access& earlier) {
    return earlier.serial() == made.serial() || past.includes(earlier.serial());
  };
  for_each_word(address, bytes, made, [&](std::uintptr_t word, const access& own) {
    const auto compare = [&](const access& record, bool record_writes) {
      const access earlier = load_access(record);
      if (is_ordered(earlier) || !(record_writes ? can_race(earlier, own, is_write) : can_race(own, earlier, false)))
        return;
      if (fault_status(device) != hipSuccess) return;
      const auto* const byte = reinterpret_cast<const void*>(std::max(4 * word, address));  // NOLINT(*-no-int-to-ptr)
      report(device, describe_race(describe_address(byte), {earlier, record_writes}, {own, is_write},
                                   "Nothing orders them. Wait for the stream, or for an event after the first."));
    };
    const std::size_t at = word - in.first_word;
    compare(in.writes[at], true);
    if (is_write) {
      compare(in.reads[at], false);
      compare(in.other_reads[at], false);
    }
    if (!is_recorded) return;
    store_access(is_write                                ? in.writes[at]
                 : is_ordered(load_access(in.reads[at])) ? in.reads[at]
                                                         : in.other_reads[at],
                 own);
  });
}

void check_host_access(const void* address, std::size_t bytes, bool is_write, access_kind kind, const void* site) {
  const unwatched inside;
  thread_local host_view* view = nullptr;
  if (view == nullptr) view = new host_view;  // It is never freed, as a thread's last destructors are checked too.

  const auto number = reinterpret_cast<std::uintptr_t>(address);
  const window& in = view->window_at(number, site);
  if (in.writes == nullptr || !in.holds(number, bytes)) return;

  if (view->has_read_a_flag) timeline::tell_host(timeline::published());  // By now, that read has been made.
  view->has_read_a_flag = kind != access_kind::plain && !is_write;
  view->refresh();
  check_serial_access(in, number, bytes, access::by(access::actor(view->serial), kind, 0, site), is_write, view->past,
                      current_device());
  if (kind != access_kind::plain && is_write) timeline::publish(timeline::host_clock());
}

}  // namespace gantry::detail::host
