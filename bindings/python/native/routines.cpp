// One function for each BLAS routine. It takes C++'s arguments as a tuple, and trusts gantry._routines with the sizes.
#include "bindings/python/native/bindings.hpp"
#include "bindings/python/native/call.hpp"
#include "bindings/python/native/values.hpp"

namespace gantry::python {
namespace {

/// An operand comes as its array and the stride between its batches.
template <class T>
T argument_of(call& taking, const char* routine, const char* field, nb::handle given) {
  if constexpr (std::is_same_v<T, blas::scalar>) {
    if (std::complex<double> number; !nb::hasattr(given, "__dlpack__") && nb::try_cast(given, number)) return number;
    const array taken = taking.take(field, given, false);
    if (taken.places().element_count() != 1) refuse_type(routine, field, "one number", given);
    return blas::scalar::on_device(detail::typed<const void>(taken.data, taken.known_type(routine, field)));
  } else if constexpr (std::is_scalar_v<T>) {
    return value_of<T>(routine, field, given);
  } else {
    const array taken = taking.take(field, given[0], !std::is_same_v<T, blas::input>);
    if constexpr (std::is_same_v<T, blas::index_pointer>) {
      return taken.bits == 64 ? T(static_cast<std::int64_t*>(taken.data)) : T(static_cast<std::int32_t*>(taken.data));
    } else {
      const output_pointer pointer = detail::typed(taken.data, taken.known_type(routine, field));
      if constexpr (std::is_same_v<T, output_pointer>) {
        return pointer;
      } else {
        return blas::strided(pointer, nb::cast<std::int64_t>(given[1]));
      }
    }
  }
}

template <class... Parameters, std::size_t Count>
void bind_routine(nb::module_& blas, const char* name, void (*routine)(const blas::batch&, Parameters...),
                  const std::array<const char*, Count>& fields) {
  const auto run = [=](nb::handle given, std::int64_t count, nb::handle stream, nb::handle hints) {
    call running(name, stream);
    const auto arguments = [&]<std::size_t... I>(std::index_sequence<I...>) {
      return std::tuple<Parameters...>{argument_of<Parameters>(running, name, fields[I], given[I])...};
    }(std::make_index_sequence<Count>());
    const blas::batch on = blas::in_batches(context_of(name, running.begin(), hints), count);
    {
      const nb::gil_scoped_release unlocked;
      std::apply([&](const auto&... each) { routine(on, each...); }, arguments);
    }
    running.end();
  };
  blas.def(name, run, nb::arg(), nb::arg(), nb::arg().none(), nb::arg().none());
}

/// Copies between two arrays' memory, each with the given strides. No tensor is complex, so those go as pairs.
void copy_strided(const char* routine, nb::handle shape, nb::handle source, nb::handle source_strides,
                  nb::handle target, nb::handle target_strides, nb::handle stream) {
  call running(routine, stream);
  const auto view_of = [&](nb::handle object, nb::handle strides, bool is_output) {
    const array taken = running.take("an operand", object, is_output);
    auto extents = list_of<std::int64_t>(routine, "shape", shape),
         steps = list_of<std::int64_t>(routine, "strides", strides);
    data_type type = taken.known_type(routine, "an operand");
    if (type == data_type::c32 || type == data_type::c64) {
      type = type == data_type::c32 ? data_type::f32 : data_type::f64;
      for (std::int64_t& step : steps) step *= 2;
      extents.push_back(2), steps.push_back(1);
    }
    return tensor_view(taken.data, {type, extents, steps});
  };
  const tensor_view from = view_of(source, source_strides, false), to = view_of(target, target_strides, true);
  running.run([&](stream_ref on) { cast(on, {}, from, to); });
}

/// The array must be dense.
void clear_array(nb::handle object, nb::handle stream) {
  call running("clear", stream);
  const array taken = running.take("out", object, true);
  const std::size_t bytes = taken.places().size_bytes() * taken.bits / 8;
  if (bytes > 0) running.run([&](stream_ref on) { check(hipMemsetAsync(taken.data, 0, bytes, on.get()), "clearing"); });
}

}  // namespace

void bind_routines(nb::module_& native) {
  nb::module_ blas = native.def_submodule("blas");
  for_each_routine(
      [&](const char* name, auto routine, const auto& fields) { bind_routine(blas, name, routine, fields); });
  const nb::arg any = nb::arg().none();
  native.def("clear", clear_array, any, any);
  native.def("copy_strided", copy_strided, any, any, any, any, any, any, any);
}

}  // namespace gantry::python
