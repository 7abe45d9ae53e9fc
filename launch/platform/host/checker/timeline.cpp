#include "platform/host/checker/timeline.hpp"

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <mutex>

#include "platform/host/checker/access.hpp"

namespace gantry::detail::host {
namespace {

constexpr std::size_t host_chain = 0;

struct timeline_state {
  std::mutex mutex;
  std::condition_variable retired;
  std::deque<operation> operations;
  std::uint64_t next_serial = 1;
  vector_clock tails{{0}}, host{{0}}, published;
  std::uint64_t host_serial = 0;
  std::int64_t unretired = 0;

  [[nodiscard]] bool is_all_in(const vector_clock& clock) const { return first_missing(clock) == next_serial; }

  /// Every serial below this is in the clock.
  [[nodiscard]] std::uint64_t first_missing(const vector_clock& clock) const {
    const std::uint64_t oldest = operations.empty() ? next_serial : operations.front().first;
    std::uint64_t first = next_serial;
    for (std::size_t chain = 0; chain < tails.ends.size(); ++chain) {
      if (std::max(clock[chain], oldest) < tails[chain]) first = std::min(first, std::max(clock[chain], oldest));
    }
    return first;
  }

  operation append(operation added, std::size_t chain, vector_clock& clock) {
    added.chain = chain;
    added.first = next_serial;
    added.end = next_serial += volume(added.shape.grid);
    for (vector_clock* each : {&tails, &clock}) {
      each->ends.resize(std::max(each->ends.size(), chain + 1));
      each->ends[chain] = added.end;
    }
    return operations.emplace_back(added);
  }
};

class locked_timeline {
 public:
  timeline_state* operator->() const { return &state(); }

  void wait_until_retired(std::chrono::seconds patience) {
    state().retired.wait_for(lock_, patience, [] { return state().unretired == 0; });
  }

 private:
  static timeline_state& state() {
    static auto& instance = *new timeline_state;
    return instance;
  }

  unwatched inside_;
  std::unique_lock<std::mutex> lock_{state().mutex};
};

}  // namespace

known_past::known_past(vector_clock clock)
    : clock_(std::move(clock)), floor_(locked_timeline()->first_missing(clock_)) {}

bool known_past::look_for(std::uint64_t serial) {
  const unwatched inside;
  const std::optional<operation> found = timeline::find(serial);
  if (!found) return true;
  latest_first_ = found->first;
  latest_count_ = found->end - found->first;
  return includes_latest_ = clock_[found->chain] >= found->end;
}

operation timeline::start(operation added, history& past) {
  const locked_timeline all;
  std::size_t chain = host_chain + 1;
  while (past.ended[chain] < all->tails[chain]) ++chain;
  past.before_last_kernel = past.ended;
  added = all->append(added, chain, past.ended);
  if (added.kernel == nullptr) past.before_last_kernel = past.ended;
  return added;
}

std::optional<operation> timeline::find(std::uint64_t serial) {
  const locked_timeline all;
  const auto found = std::ranges::upper_bound(all->operations, serial, {}, &operation::end);
  return found != all->operations.end() && found->first <= serial ? std::optional(*found) : std::nullopt;
}

bool timeline::is_all_in(const vector_clock& clock) { return locked_timeline()->is_all_in(clock); }

vector_clock timeline::everything() { return locked_timeline()->tails; }

std::shared_ptr<history> timeline::submit() {
  const locked_timeline all;
  ++all->unretired;
  all->host_serial = 0;
  is_busy = true;
  ++host_version;
  return std::make_shared<history>(history{all->host, all->host});
}

void timeline::retire() {
  const locked_timeline all;
  if (--all->unretired == 0) all->retired.notify_all();
}

vector_clock timeline::host_clock() { return locked_timeline()->host; }

void timeline::tell_host(const vector_clock& known) {
  const locked_timeline all;
  all->host.join(known);
  ++host_version;
  if (all->unretired > 0 || !all->is_all_in(all->host)) return;
  all->operations.clear();
  all->host_serial = 0;
  is_busy = false;
}

std::uint64_t timeline::host_serial() {
  const locked_timeline all;
  if (all->host_serial == 0) all->host_serial = all->append({"the host"}, host_chain, all->host).first;
  return all->host_serial;
}

void timeline::publish(const vector_clock& clock) { locked_timeline()->published.join(clock); }

vector_clock timeline::published() { return locked_timeline()->published; }

// Work may be waiting for the host, so this cannot wait for ever.
void timeline::let_work_end() { locked_timeline().wait_until_retired(std::chrono::seconds(10)); }

}  // namespace gantry::detail::host
