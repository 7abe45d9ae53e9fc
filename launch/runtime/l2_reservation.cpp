#include <gantry/launch/scopes.hpp>

#include <cmath>
#include <mutex>
#include <vector>

#include "launch/core/hints.hpp"
#include "launch/core/insist.hpp"
#include "platform/outside_capture.hpp"

namespace gantry {
namespace {

namespace platform = detail::platform;

constexpr const char* scope_name = "scoped_l2_reservation";

/// One device's reservations.
struct ledger {
  std::mutex mutex;
  std::size_t original = 0;  ///< The share before the first of them.
  std::int64_t reserved = 0;
};

ledger& ledger_of(int device) {
  static auto& ledgers = *new std::vector<ledger>(device_count());  // Never freed: static scopes use it at exit.
  return ledgers[device];
}

hipError_t set_share(const ledger& books, std::int64_t reserved, const device_capabilities& device) {
  const auto wanted = static_cast<std::size_t>(std::min(reserved, device.max_persisting_l2_bytes));
  return platform::set_persisting_l2(std::max(books.original, wanted));
}

std::int64_t persisting_bytes(const access_window& window) {
  detail::hint_rule<access_window>::validate(detail::named_subject(scope_name, current_device()), window);
  if (window.hit != access_property::persisting) return 0;
  return static_cast<std::int64_t>(std::ceil(static_cast<double>(window.bytes) * window.hit_ratio));
}

}  // namespace

scoped_l2_reservation::scoped_l2_reservation(const access_window& window)
    : scoped_l2_reservation(persisting_bytes(window)) {}

scoped_l2_reservation::scoped_l2_reservation(std::int64_t bytes)
    : device_(current_device()), bytes_(std::min(bytes, capabilities(device_).max_persisting_l2_bytes)) {
  const detail::named_subject owner(scope_name, device_);
  if (bytes < 0) owner.refuse(errc::invalid_argument, "bytes = ", bytes, " is negative");
  if (bytes_ == 0) return;

  ledger& books = ledger_of(device_);
  const std::scoped_lock lock(books.mutex);
  const detail::outside_capture allowed;
  if (books.reserved == 0) owner.check(platform::get_persisting_l2(books.original), "reading the share");
  owner.check(set_share(books, books.reserved + bytes_, owner.device()), "setting the share");
  books.reserved += bytes_;
}

scoped_l2_reservation::~scoped_l2_reservation() {
  if (bytes_ == 0) return;
  ledger& books = ledger_of(device_);
  const std::scoped_lock lock(books.mutex);
  const detail::outside_capture allowed;
  books.reserved -= bytes_;
  // The reset is device-wide, so it waits for the last reservation.
  if (books.reserved == 0) detail::insist_on(device_, platform::reset_persisting_l2);
  detail::insist_on(device_, [&] { return set_share(books, books.reserved, capabilities(device_)); });
}

access_window scoped_l2_reservation::fit(access_window window) const noexcept {
  // With nothing reserved there is nothing to fit; and an invalid ratio is left for the launch to refuse.
  if (bytes_ > 0 && window.bytes > bytes_ && window.hit_ratio <= 1) {
    window.hit_ratio = std::min(window.hit_ratio, static_cast<float>(bytes_) / static_cast<float>(window.bytes));
  }
  return window;
}

}  // namespace gantry
