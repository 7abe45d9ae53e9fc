// CUDA waits for the whole device when it destroys an executable graph that has a conditional node. So executables are
// kept, and one that fits is updated to run the next graph. That is cheaper than making a new one, too.
#include "launch/graph/one_off_graphs.hpp"

#include <gantry/launch/error.hpp>
#include <gantry/launch/event.hpp>

#include <list>

#include "launch/core/per_context.hpp"
#include "launch/graph/graph_resources.hpp"
#include "platform/graphs.hpp"

namespace gantry::detail {
namespace {

/// With more shapes of graph than this, the oldest is destroyed, and the host waits.
constexpr std::size_t most_kept = 64;

struct kept_graph {
  const device_capabilities* device;
  executable_graph executable;
  captured_graph source{};  ///< It owns what the nodes need.
  hipStream_t stream = nullptr;
  event end{event_timing::off};

  /// The launches of one executable run one after another, which must not make one stream wait for another.
  [[nodiscard]] bool is_free_for(stream_ref next) const {
    return device == &capabilities(next) && (stream == next.get() || end.is_reached());
  }
};

struct kept_graphs {
  std::mutex mutex;
  std::list<kept_graph> latest_first;
};

}  // namespace

void launch_once(captured_graph work, stream_ref stream) {
  free_released_resources();  // Freeing can wait for the device, so it comes before the launch.
  auto& [mutex, kept] = *once_per_context([] { return new kept_graphs; });
  const outside_capture allowed;
  std::list<kept_graph> evicted;  // It ends after the lock does.
  const std::scoped_lock lock(mutex);
  auto found = kept.begin();
  for (; found != kept.end(); ++found) {
    if (!found->is_free_for(stream)) continue;
    if (platform::update_graph(found->executable.get(), work.get())) break;
    static_cast<void>(hipGetLastError());
  }
  if (found == kept.end())
    found = kept.insert(kept.end(), {&capabilities(stream), instantiate(work.get(), capabilities(stream))});
  kept.splice(kept.begin(), kept, found);

  found->source = std::move(work);
  found->stream = stream.get();
  check(hipGraphLaunch(found->executable.get(), stream.get()), "launching a loop or a branch");
  found->end.record(stream);
  if (kept.size() > most_kept && kept.back().end.is_reached())
    evicted.splice(evicted.end(), kept, std::prev(kept.end()));
}

}  // namespace gantry::detail
