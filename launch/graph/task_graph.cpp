#include <gantry/launch/task_graph.hpp>

#include <gantry/launch/buffer.hpp>
#include <gantry/launch/event.hpp>
#include <gantry/launch/graph.hpp>

#include <algorithm>

#include "launch/core/message.hpp"
#include "launch/graph/graph_resources.hpp"
#include "launch/graph/step_list.hpp"

namespace gantry {

struct task_graph::state {
  using workspace = std::shared_ptr<const buffer<std::byte>>;

  detail::step_list steps;
  bool is_building = false;
  bool is_current = false;  ///< The graph is current until a step is added.

  // The last build.
  std::optional<graph> replay;
  const device_capabilities* device = nullptr;
  int priority = 0;
  std::vector<workspace> workspaces;
  std::optional<event> last_launch;  ///< Launches on different streams must not use the workspaces at the same time.

  /// Captures the steps, with the last build's workspaces where they fit. Returns whether it changed the graph in
  /// place.
  bool build(stream_ref stream) {
    const device_capabilities& target = capabilities(stream);
    if (device != nullptr && device->ordinal != target.ordinal) {
      detail::refuse(errc::wrong_device, "task_graph: the stream is on device ", target.ordinal,
                     ", and it was built on device ", device->ordinal);
    }
    const gantry::stream capturing = detail::stream_like(stream);  // The default stream cannot be captured.
    std::vector<workspace> spare = workspaces, used;
    const auto allocate = [&](std::size_t bytes) {
      const auto found = std::ranges::find(spare, bytes, &buffer<std::byte>::size);
      used.push_back(found != spare.end() ? *found : std::make_shared<const buffer<std::byte>>(bytes));
      if (found != spare.end()) spare.erase(found);
      detail::keep_alive_in_capture(capturing, used.back());
      return used.back()->data();
    };
    const auto enqueue = [&] { record(capturing, allocate); };

    bool is_in_place = false;
    if (replay && device == &target) {
      is_in_place = replay->update(capturing, enqueue);
    } else {
      replay = capture(capturing, enqueue);
    }
    is_current = true;
    device = &target;
    workspaces = std::move(used);
    priority = capturing.priority();
    return is_in_place;
  }

  void record(stream_ref capturing, const detail::workspace_lender::allocator& allocate) {
    is_building = true;
    const std::unique_ptr<bool, void (*)(bool*)> until_return(&is_building, [](bool* flag) { *flag = false; });
    steps.record(capturing, allocate);
  }
};

task_graph::task_graph() : state_(std::make_unique<state>()) {}
task_graph::task_graph(task_graph&& other) noexcept = default;
task_graph& task_graph::operator=(task_graph&& other) noexcept = default;
task_graph::~task_graph() = default;

task_graph::state& task_graph::own() const {
  if (!state_) detail::refuse(errc::invalid_argument, "task_graph: it has been moved from; use its new owner");
  if (state_->is_building) detail::refuse(errc::invalid_argument, "task_graph: a step may not use its own graph");
  return *state_;
}

void task_graph::add(std::string name, const reads& inputs, const writes& outputs, step enqueue) {
  own().steps.add(std::move(name), inputs, outputs, std::move(enqueue));
  own().is_current = false;
}

void task_graph::add(std::string name, const writes& outputs, step enqueue) {
  add(std::move(name), reads(), outputs, std::move(enqueue));
}

void task_graph::add(std::string name, const reads& inputs, step enqueue) {
  add(std::move(name), inputs, writes(), std::move(enqueue));
}

launch_handle task_graph::launch(stream_ref stream) {
  state& self = own();
  const scoped_device on_device(stream.device());
  if (stream.is_capturing()) {
    self.record(stream, detail::workspace_lender::allocator_of(stream));
    return {stream, stream.device()};
  }
  if (!self.is_current || self.device != &capabilities(stream) || self.priority != stream.priority())
    self.build(stream);

  if (self.last_launch) stream.wait_for(*self.last_launch);
  if (!self.workspaces.empty() && !self.last_launch) self.last_launch.emplace(event_timing::off);
  const launch_handle launched = self.replay->launch(stream);  // NOLINT(bugprone-unchecked-optional-access)
  if (self.last_launch) self.last_launch->record(stream);
  return launched;
}

bool task_graph::update(stream_ref stream, const std::function<void()>& add_steps) {
  state& self = own();
  const scoped_device on_device(stream.device());
  detail::step_list old_steps = std::exchange(self.steps, {});
  const bool was_current = self.is_current;
  try {
    add_steps();
    return self.build(stream);
  } catch (...) {
    self.steps = std::move(old_steps);
    self.is_current = was_current;
    throw;
  }
}

std::string task_graph::to_dot() const { return own().steps.to_dot(); }

launch_report task_graph::report() const {
  launch_report report = own().steps.report(own().device != nullptr ? *own().device : capabilities());
  report.entries.push_back({"workspace", detail::concatenate(workspace_bytes(), " bytes"), outcome::applied, ""});
  return report;
}

std::size_t task_graph::workspace_bytes() const {
  std::size_t total = 0;
  for (const state::workspace& each : own().workspaces) total += each->size();
  return total;
}

}  // namespace gantry
