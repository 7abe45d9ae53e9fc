// Streams, events, partitions and graphs.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>

#include "bindings/python/native/bindings.hpp"
#include "bindings/python/native/call.hpp"
#include "bindings/python/native/values.hpp"

namespace gantry::python {
namespace {

struct graph_with_arrays {
  captured_arrays arrays;
  graph work;
};

graph_with_arrays capture_arrays(nb::handle stream, const nb::callable& enqueue) {
  captured_arrays arrays;
  const std::shared_ptr<captured_arrays> restore(std::exchange(open_capture, &arrays),
                                                 [](captured_arrays* outer) { open_capture = outer; });
  graph work = capture(stream_of(stream), [&] { enqueue(); });
  return {std::move(arrays), std::move(work)};
}

void replay(nb::pointer_and_handle<graph_with_arrays> self, nb::handle stream) {
  call running("Graph.launch", stream);
  running.is_synchronous = self.p->arrays.is_synchronous;
  running.keep(self.h);
  running.run([&](stream_ref on) { self.p->work.launch(on); });
}

template <class Waitable>
void wait_unlocked(const Waitable& self) {
  {
    const nb::gil_scoped_release unlocked;
    self.wait();
  }
  release_arrays(false);
}

}  // namespace

void bind_streams(nb::module_& native) {
  using namespace nb::literals;
  nb::class_<partition>(native, "Partition", "Some of a device's multiprocessors. Give it to a Stream.")
      .def_prop_ro("multiprocessor_count", &partition::multiprocessor_count)
      .def("report", &partition::report);
  native.def("split_device", split_device, "multiprocessors"_a,
             "Returns at least that many of the current device's multiprocessors, and the rest.");

  nb::class_<event>(native, "Event", "Marks a place in a stream's work.")
      .def(
          "__init__", [](event* self, bool timing) { new (self) event(timing ? event_timing::on : event_timing::off); },
          "timing"_a = true)
      .def(
          "record", [](const event& self, nb::handle stream) { self.record(stream_of(stream)); },
          "stream"_a.none() = nb::none(), "Marks the present end of the stream's work.")
      .def("is_reached", [](const event& self) { return self.is_reached(); })
      .def("wait", wait_unlocked<event>)
      .def(
          "milliseconds_to", [](const event& self, const event& stop) { return elapsed_milliseconds(self, stop); },
          "stop"_a, nb::call_guard<nb::gil_scoped_release>(), "Waits for both, and returns the time between them.");

  nb::class_<stream>(native, "Stream")
      .def(
          "__init__",
          [](stream* self, const partition* part, const config& hints) {
            const priority level = hints.get<priority>().value_or(priority(0));
            part != nullptr ? new (self) stream(*part, level) : new (self) stream(level);
          },
          nb::arg().none(), nb::arg())
      .def_prop_ro("handle", [](const stream& self) { return reinterpret_cast<std::uintptr_t>(self.get()); })
      .def_prop_ro("device", [](const stream& self) { return self.device(); })
      .def_prop_ro("priority", [](const stream& self) { return self.priority(); })
      .def("is_idle", [](const stream& self) { return self.is_idle(); })
      .def("wait", wait_unlocked<stream>, "Waits for all of its work.")
      .def(
          "wait_for",
          [](const stream& self, nb::handle other) {
            if (nb::isinstance<event>(other)) return self.wait_for(nb::cast<const event&>(other));
            if (const stream_ref earlier = stream_of(other); earlier.get() != self.get()) self.wait_for(earlier);
          },
          "other"_a.none(), "Its later work waits for an event, or for another stream's work so far.")
      .def(
          "precede", [](const stream& self, nb::handle other) { stream_of(other).wait_for(self); }, "other"_a.none(),
          "The other stream's later work waits for its work so far. None stands for the current stream.");
  native.def(
      "enter_stream",
      [](const stream* given) { entered_stream = given ? std::optional<stream_ref>(*given) : std::nullopt; },
      nb::arg().none());

  nb::class_<graph_with_arrays>(native, "Graph", "Captured work. It keeps the arrays that Gantry's calls in it took.")
      .def("launch", replay, "stream"_a.none() = nb::none(), "Replays it.");
  native.def("capture", capture_arrays);
  native.def("release_arrays", [] { release_arrays(true); });
}

}  // namespace gantry::python
