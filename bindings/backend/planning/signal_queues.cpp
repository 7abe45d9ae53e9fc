// On AMD, streams share a few hardware queues. A WAIT there holds up every stream in its queue, and so
// perhaps its own SET. While a WAIT is pending, a program that sets a flag therefore runs in a queue of its own.
#include "bindings/backend/planning/program.hpp"

#include <gantry/launch/event.hpp>

#include <chrono>
#include <list>
#include <thread>

#include "launch/core/per_context.hpp"

namespace gantry::detail::backend {
namespace {

/// How long to wait for a setter's earlier work. That may just be slow, or it may be stuck behind the WAIT for ever.
constexpr std::chrono::seconds patience{5};

class signal_queues {
 public:
  void run(const program& planned, stream_ref stream, const variant_pack& pack) {
    const auto deadline = std::chrono::steady_clock::now() + patience;
    std::unique_lock lock(mutex_);
    while (planned.has().sets_flag && could_be_held_up(stream) && !stream.is_idle()) {
      if (std::chrono::steady_clock::now() > deadline) {
        refuse_as(GANTRY_STATUS_NOT_SUPPORTED, "the stream's earlier work has not ended in ", patience.count(),
                  " s, and may share a hardware queue with a WAIT; on this device, execute the SET before the WAIT");
      }
      lock.unlock();
      std::this_thread::sleep_for(std::chrono::microseconds(50));
      lock.lock();
    }

    const bool moves = planned.has().sets_flag && could_be_held_up(stream);
    const stream_ref own = moves ? idle_queue() : stream;
    planned.run(own, pack);
    if (moves) stream.wait_for(own);
    if (!planned.has().waits_for_flag) return;
    waits_.push_back({stream.get(), event(event_timing::off)});
    waits_.back().end.record(stream);
  }

 private:
  struct pending_wait {
    hipStream_t stream;
    event end;
  };

  /// A stream that has a WAIT of its own must keep its order, even if that holds it up.
  bool could_be_held_up(stream_ref stream) {
    waits_.remove_if([](const pending_wait& each) { return each.end.is_reached(); });
    return !waits_.empty() && std::ranges::count(waits_, stream.get(), &pending_wait::stream) == 0;
  }

  stream_ref idle_queue() {
    const auto found = std::ranges::find_if(queues_, &stream_ref::is_idle);
    if (found != queues_.end()) return *found;
    hipStream_t made = nullptr;
    check(platform::create_stream_with_own_queue(made), "creating a stream for a SET");
    return queues_.emplace_back(made);
  }

  std::mutex mutex_;
  std::list<pending_wait> waits_;
  std::vector<stream_ref> queues_;
};

}  // namespace

void run_past_waits(const program& planned, stream_ref stream, const variant_pack& pack) {
  const bool signals = planned.has().sets_flag || planned.has().waits_for_flag;
  if (!signals || !capabilities().streams_share_queues || stream.is_capturing()) return planned.run(stream, pack);
  const outside_capture allowed;
  once_per_context([] { return new signal_queues; })->run(planned, stream, pack);
}

}  // namespace gantry::detail::backend
