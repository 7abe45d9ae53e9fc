// The C++ form of a gantry.Config, and the scopes that take one.
#include <nanobind/stl/unique_ptr.h>

#include "bindings/python/native/bindings.hpp"
#include "bindings/python/native/call.hpp"
#include "bindings/python/native/values.hpp"

namespace gantry::python {
namespace {

access_window window_of(nb::handle given) {
  const array taken = array::of("Config", "access_window", given.attr("array"), false);
  const tensor_layout layout = taken.places();
  const void* base = static_cast<std::byte*>(taken.data) + layout.lowest_byte() * taken.bits / 8;
  if (capabilities(taken.device).is_emulated) {  // Its runtime refuses memory that is not its own, and has no L2.
    static const auto& stand_in = *new buffer<std::byte>(1);
    base = stand_in.data();
  }
  const auto field = [&]<class T>(const char* name, T /*kind*/) {
    return value_of<T>("Window", name, given.attr(name));
  };
  return {base, static_cast<std::int64_t>(layout.size_bytes()) * taken.bits / 8, field("hit_ratio", float()),
          field("hit", access_property()), field("miss", access_property())};
}

template <class Option>
Option option_of(const char* field, nb::handle given) {
  if constexpr (std::is_enum_v<Option>) {
    return value_of<Option>("Config", field, given);
  } else if constexpr (std::is_base_of_v<detail::flag, Option>) {
    return Option(value_of<bool>("Config", field, given));
  } else if constexpr (std::is_base_of_v<detail::extent, Option>) {
    auto sizes = list_of<std::int64_t>("Config", field, given);
    if (sizes.empty() || sizes.size() > 3) refuse_type("Config", field, "one to three integers", given);
    sizes.resize(3, 1);
    return Option(sizes[0], sizes[1], sizes[2]);
  } else if constexpr (std::is_base_of_v<detail::launch_event, Option>) {
    if (!nb::isinstance<event>(given)) refuse_type("Config", field, "a gantry.Event", given);
    return Option(nb::cast<const event&>(given));
  } else if constexpr (std::is_same_v<Option, mem_sync_domain_map>) {
    const auto pair = list_of<std::int64_t>("Config", field, given);
    if (pair.size() != 2) refuse_type("Config", field, "two integers", given);
    return {pair[0], pair[1]};
  } else if constexpr (std::is_same_v<Option, access_window>) {
    return window_of(given);
  } else {
    if constexpr (std::is_same_v<Option, priority>) {
      if (given.equal(nb::str("highest"))) return priority::highest();
      if (given.equal(nb::str("lowest"))) return priority::lowest();
    }
    return Option(value_of<std::int64_t>("Config", field, given));
  }
}

config config_from_fields(nb::handle fields) {
  config made;
  for_each_option([&]<class Option>(const char* name, std::type_identity<Option>) {
    if (const nb::object given = fields.attr(name); !given.is_none()) made = made.with(option_of<Option>(name, given));
  });
  return made;
}

/// A scope ends with its `with`, and not whenever Python lets go of it.
template <class Scope>
struct closable {
  std::unique_ptr<Scope> scope;
};

template <class Scope>
auto bind_scope(nb::module_& native, const char* name) {
  return nb::class_<closable<Scope>>(native, name).def("close", [](closable<Scope>& self) { self.scope.reset(); });
}

}  // namespace

const config& config_of(const char* operation, const char* field, nb::handle given) {
  const nb::object held = nb::getattr(given, "_built", nb::none());
  if (!nb::isinstance<config>(held)) refuse_type(operation, field, "a gantry.Config", given);
  return nb::cast<const config&>(held);
}

void bind_config(nb::module_& native) {
  nb::class_<config>(native, "Config").def("__init__", [](config* self, nb::handle fields) {
    new (self) config(config_from_fields(fields));
  });

  nb::class_<launch_report>(native, "Report", "What became of each option. Print it, or look one up in `outcomes`.")
      .def("__repr__", [](const launch_report& self) { return detail::concatenate(self); })
      .def_prop_ro("outcomes", [](const launch_report& self) {
        nb::dict all;
        for (const auto& each : self.entries) all[each.option.c_str()] = name_of_enumerator(each.outcome);
        return all;
      });

  bind_scope<scoped_stream_defaults>(native, "StreamDefaults");
  native.def(
      "stream_defaults",
      [](nb::handle stream, const config& hints) {
        auto scope = std::make_unique<scoped_stream_defaults>(stream_of(stream), hints);
        launch_report report = scope->report();
        return nb::make_tuple(closable<scoped_stream_defaults>{std::move(scope)}, std::move(report));
      },
      nb::arg().none(), nb::arg());

  bind_scope<scoped_l2_reservation>(native, "L2Reservation");
  native.def("reserve_l2", [](nb::handle what) {
    auto scope = nb::isinstance<nb::int_>(what)
                     ? std::make_unique<scoped_l2_reservation>(value_of<std::int64_t>("l2_reservation", "size", what))
                     : std::make_unique<scoped_l2_reservation>(window_of(what));
    const std::int64_t bytes = scope->bytes();
    return nb::make_tuple(closable<scoped_l2_reservation>{std::move(scope)}, bytes);
  });
}

}  // namespace gantry::python
