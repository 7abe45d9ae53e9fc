#include "bindings/python/native/array.hpp"
#include "bindings/python/native/bindings.hpp"
#include "bindings/python/native/values.hpp"

namespace gantry::python {
namespace {

void translate_error(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const error& failure) {
    static const nb::handle error_for = from_package("gantry._errors", "error_for");
    const nb::object raised = error_for(name_of_enumerator(failure.code()), nb::bytes(failure.what()));
    PyErr_SetObject(raised.type().ptr(), raised.ptr());
  }
}

nb::tuple describe_array(const char* operation, const char* field, nb::handle object, bool is_output) {
  const array taken = array::of(operation, field, object, is_output);
  return nb::make_tuple(tuple_of(taken.shape), tuple_of(taken.strides), name_of(taken.type), taken.bits);
}

nb::dict describe_device(int ordinal) {
  const device_capabilities& device = capabilities(ordinal);
  nb::dict described;
  described["name"] = device.name;
  described["architecture"] = device.architecture;
  described["is_emulated"] = device.is_emulated;
  described["multiprocessors"] = device.multiprocessors;
  described["warp_size"] = device.warp_size;
  described["memory_bytes"] = device.memory_bytes;
  described["l2_bytes"] = device.l2_bytes;
  described["max_cluster_size"] = device.max_cluster_size;
  return described;
}

}  // namespace
}  // namespace gantry::python

NB_MODULE(_native, native) {  // NOLINT(performance-unnecessary-value-param)
  using namespace gantry::python;
  nb::register_exception_translator(translate_error);
  nb::set_leak_warnings(false);  // The package's tables live as long as the process.
  native.attr("platform") = GANTRY_PLATFORM_NAME;
  native.def("describe", describe_array, nb::arg(), nb::arg(), nb::arg().none(), nb::arg());
  native.def("capabilities", describe_device, nb::arg("device") = 0, "Describes a device.");
  bind_config(native);
  bind_streams(native);
  bind_kernels(native);
  bind_operations(native);
  bind_routines(native);
}
