#include "launch/graph/graph_resources.hpp"

#include <gantry/launch/error.hpp>

#include <atomic>
#include <utility>

#include "platform/graphs.hpp"

namespace gantry::detail {
namespace {

struct graph_resource {
  std::shared_ptr<const void> share;
  graph_resource* next_released = nullptr;
};

constinit std::atomic<graph_resource*> released = nullptr;

void release_later(void* object) {
  auto* const resource = static_cast<graph_resource*>(object);
  resource->next_released = released.load();
  while (!released.compare_exchange_weak(resource->next_released, resource)) {
  }
}

}  // namespace

[[gnu::noinline]] void keep_alive_in_capture(stream_ref stream, std::shared_ptr<const void> resource) {
  if (!stream.is_capturing()) return;
  free_released_resources();
  auto held = std::make_unique<graph_resource>(graph_resource{std::move(resource)});
  check(platform::retain_in_capture(stream.get(), held.get(), release_later), "handing a resource to a graph");
  static_cast<void>(held.release());  // NOLINT(bugprone-unused-return-value): the graph has it now
}

void free_released_resources() noexcept {
  while (graph_resource* next = released.exchange(nullptr)) {  // A resource may be a graph, with resources of its own.
    while (next != nullptr) delete std::exchange(next, next->next_released);
  }
}

}  // namespace gantry::detail
