/// \file
/// Steps that say what they read and write, arranged into one graph.
#pragma once

#include <gantry/launch/launch.hpp>
#include <gantry/launch/report.hpp>

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace gantry {

namespace detail {

template <class Memory>
concept has_bytes = requires(const Memory& memory) { memory.bytes().data(); };

/// The bytes of several buffers, spans, tensor views or vectors of those views.
struct memory_ranges {
  std::vector<std::span<const std::byte>> ranges;

  template <class... Memory>
  explicit memory_ranges(const Memory&... memory) {
    (add(memory), ...);
  }

 private:
  template <has_bytes Tensor>
  void add(const std::vector<Tensor>& list) {
    for (const Tensor& each : list) add(each);
  }

  template <class Memory>
  void add(const Memory& memory) {
    constexpr bool is_tensor = has_bytes<Memory>;
    constexpr bool is_array = requires { memory.data() + memory.size(); };
    static_assert(
        is_tensor || is_array,
        "gantry: a step reads and writes buffers, spans and tensor views; give a pointer its size with std::span");
    if constexpr (is_tensor) {
      ranges.push_back(memory.bytes());
    } else if constexpr (is_array) {
      ranges.push_back(std::as_bytes(std::span(memory.data(), memory.size())));
    }
  }
};

}  // namespace detail

/// The buffers, spans, tensor views and vectors of views that a step only reads. A view counts from its lowest element
/// to its highest.
struct reads : detail::memory_ranges {
  using memory_ranges::memory_ranges;
};

/// Those that it writes, and may read as well.
struct writes : detail::memory_ranges {
  using memory_ranges::memory_ranges;
};

/// What a step is called with. It converts to a stream_ref, and to a gantry::context that has the graph's hints.
struct step_stream : stream_ref {
  explicit step_stream(stream_ref stream) noexcept : stream_ref(stream) {}
};

/// Gives the result of running its steps in the order in which they were added. Two steps may run side by side if
/// neither writes what the other uses. Only one thread may use it at a time.
class task_graph {
 public:
  /// A step enqueues its work on the stream that it is given. It is called when the graph is built, not at each launch.
  using step = std::function<void(step_stream)>;

  task_graph();
  task_graph(task_graph&& other) noexcept;
  task_graph& operator=(task_graph&& other) noexcept;
  ~task_graph();

  void add(std::string name, const reads& inputs, const writes& outputs, step enqueue);
  void add(std::string name, const writes& outputs, step enqueue);
  void add(std::string name, const reads& inputs, step enqueue);

  /// Replays the graph. It builds it first if steps were added, or if the stream has another partition or priority than
  /// the last. If a step throws, nothing is enqueued. On a stream that is being captured, the steps join that capture.
  launch_handle launch(stream_ref stream);

  /// Replaces all the steps by those that `add_steps` adds. Where they are the same work with new pointers or other
  /// arguments, the graph is changed in place, which is far cheaper than building one, and it returns true. After an
  /// exception the graph is as it was.
  bool update(stream_ref stream, const std::function<void()>& add_steps);

  /// Draws the steps in Graphviz's language. Once the graph is built, a bold edge is a dependent launch.
  [[nodiscard]] std::string to_dot() const;

  /// What the last build applied: `side_by_side`, `dependent_launch` and `workspace`.
  [[nodiscard]] launch_report report() const;

  /// The memory that the steps of the last build share as their workspaces.
  [[nodiscard]] std::size_t workspace_bytes() const;

 private:
  struct state;

  [[nodiscard]] state& own() const;

  std::unique_ptr<state> state_;
};

}  // namespace gantry
