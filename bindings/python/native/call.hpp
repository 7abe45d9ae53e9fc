// One call from Python: the arrays that it takes, the stream that it runs on, and how long those arrays must live.
#pragma once

#include <gantry/core/context.hpp>

#include <optional>
#include <vector>

#include "bindings/python/native/array.hpp"

namespace gantry::python {

/// What a graph needs for its replays.
struct captured_arrays {
  std::vector<nb::object> owners;
  bool is_synchronous = false;
};

/// This thread's innermost `with stream`, and the graph that gantry.capture is making.
inline thread_local std::optional<stream_ref> entered_stream;
inline thread_local captured_arrays* open_capture = nullptr;

class call {
 public:
  /// `stream` is the caller's keyword, which may be None.
  call(const char* operation, nb::handle stream) : operation_(operation), given_stream_(stream) {}

  array take(const char* field, nb::handle object, bool is_output, decltype(array::of)* read = array::of);

  /// Keeps an object that is no array as long as the work needs it.
  void keep(nb::handle object) { owners_.push_back(nb::borrow(object)); }

  /// Call it once the arrays are taken. It makes their device current, and orders the stream after their writers.
  stream_ref begin();

  /// Call it once the work is enqueued. It waits where a framework has no streams, and so cannot wait by itself.
  void end();

  /// Memory from the allocator of the first array's framework, or none where Gantry's own pool serves better.
  buffer_view<std::byte> workspace(std::size_t bytes);

  /// Calls `enqueue(stream)` between `begin` and `end`, without the GIL.
  template <class Enqueue>
  void run(const Enqueue& enqueue) {
    const stream_ref on = begin();
    {
      const nb::gil_scoped_release unlocked;
      enqueue(on);
    }
    end();
  }

  bool is_synchronous = false;

 private:
  const char* operation_;
  nb::handle given_stream_, first_array_, last_framework_;
  std::vector<nb::object> owners_;
  std::vector<hipStream_t> homes_;  ///< The current streams of the arrays' frameworks.
  int device_ = -1;
  std::optional<scoped_device> on_device_;
  stream_ref stream_;
  bool is_away_ = false;  ///< Whether the stream is another than a framework's, whose allocator then cannot know of it.
};

/// Takes a gantry.Stream, or another library's. With None it gives the current one.
stream_ref stream_of(nb::handle given);

context context_of(const char* operation, stream_ref stream, nb::handle hints, buffer_view<std::byte> workspace = {});

/// Lets go of the arrays whose work has ended or, with `waits`, of all.
void release_arrays(bool waits);

}  // namespace gantry::python
