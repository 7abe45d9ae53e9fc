// Kernels from modules, whose signatures are known only at run time.
#include <nanobind/stl/vector.h>

#include <cstring>

#include "bindings/python/native/bindings.hpp"
#include "bindings/python/native/call.hpp"
#include "bindings/python/native/values.hpp"

namespace gantry::python {
namespace {

/// gantry._kernels reads these from a C declaration.
struct parameter {
  std::string name;
  char code;  ///< As in Python's struct, with P for a pointer that is written through, and p for one to const.
  std::size_t bytes;
  data_type element;  ///< What a pointer points to, or undef for anything.
};

struct module_kernel {
  std::string name;
  std::vector<parameter> parameters;
  std::shared_ptr<detail::kernel_record> record;

  [[nodiscard]] detail::kernel_ref ref() const { return {nullptr, "", record.get()}; }
};

class packed_arguments {
 public:
  static constexpr std::size_t most = 128;

  packed_arguments(call& taking, const module_kernel& kernel, const nb::tuple& given) {
    const char* const name = kernel.name.c_str();
    if (given.size() != kernel.parameters.size()) {
      throw nb::type_error(
          detail::concatenate(name, " takes ", kernel.parameters.size(), " arguments, and got ", given.size()).c_str());
    }
    for (std::size_t i = 0; i < given.size(); ++i)
      addresses_[i] = pack(taking, name, kernel.parameters[i], given[i], i);
  }

  void** addresses() { return addresses_.data(); }

 private:
  void* pack(call& taking, const char* kernel, const parameter& wanted, nb::handle given, std::size_t i) {
    const char* const field = wanted.name.c_str();
    const auto hold = [&](auto value) { return std::memcpy(&values_[i], &value, sizeof value); };
    switch (wanted.code) {
      case '?': return hold(value_of<bool>(kernel, field, given));
      case 'b': return hold(value_of<std::int8_t>(kernel, field, given));
      case 'B': return hold(value_of<std::uint8_t>(kernel, field, given));
      case 'h': return hold(value_of<std::int16_t>(kernel, field, given));
      case 'H': return hold(value_of<std::uint16_t>(kernel, field, given));
      case 'i': return hold(value_of<std::int32_t>(kernel, field, given));
      case 'I': return hold(value_of<std::uint32_t>(kernel, field, given));
      case 'q': return hold(value_of<std::int64_t>(kernel, field, given));
      case 'Q': return hold(value_of<std::uint64_t>(kernel, field, given));
      case 'f': return hold(value_of<float>(kernel, field, given));
      case 'd': return hold(value_of<double>(kernel, field, given));
      case 's':
        if (!nb::isinstance<nb::bytes>(given) || nb::len(given) != wanted.bytes)
          refuse_type(kernel, field, "bytes of the declared length", given);
        return PyBytes_AsString(given.ptr());
      default: break;
    }
    if (given.is_none()) return hold(std::uintptr_t{0});
    const array taken = taking.take(field, given, wanted.code == 'P', array::address_of);
    if (wanted.element != data_type::undef && taken.type != wanted.element) {
      detail::refuse(errc::invalid_argument, kernel, ": ", field, " points to ", name_of(wanted.element),
                     ", and the array's type is ", name_of(taken.type));
    }
    return hold(reinterpret_cast<std::uintptr_t>(taken.data));
  }

  std::array<std::uint64_t, most> values_;
  std::array<void*, most> addresses_;
};

module_kernel find_kernel(const code_module& module, const std::string& symbol, const nb::list& declared) {
  if (declared.size() > packed_arguments::most)
    detail::refuse(errc::unsupported, symbol, ": a kernel may have up to ", packed_arguments::most, " parameters");
  module_kernel found{symbol, {}, {}};
  std::vector<std::size_t> sizes;
  for (const nb::handle each : declared) {
    sizes.push_back(nb::cast<std::size_t>(each[2]));
    found.parameters.push_back({nb::cast<std::string>(each[0]), nb::cast<char>(each[1]), sizes.back(),
                                value_of<data_type>("function", "type", each[3])});
  }
  found.record = module.find(symbol, sizes);
  return found;
}

class prepared_kernel : public detail::untyped_prepared_launch {
 public:
  /// `source` is the gantry.Config, which holds the window's array and the events.
  prepared_kernel(nb::handle source, const module_kernel& kernel)
      : untyped_prepared_launch(config_of("prepare", "config", source), kernel.ref(), kernel.record),
        kernel_(kernel),
        source_(nb::borrow(source)) {}

  void launch(const nb::args& given, nb::handle stream) const {
    call running(kernel_.name.c_str(), stream);
    packed_arguments arguments(running, kernel_, given);
    running.run([&](stream_ref on) { enqueue(on, arguments.addresses()); });
  }

 private:
  module_kernel kernel_;
  nb::object source_;
};

void launch_kernel(const config& options, const module_kernel& kernel, const nb::tuple& given, nb::handle stream) {
  call running(kernel.name.c_str(), stream);
  packed_arguments arguments(running, kernel, given);
  running.run([&](stream_ref on) { detail::enqueue(on, options, kernel.ref(), arguments.addresses()); });
}

/// Returns each candidate's microseconds or None, whether those came from the file, and the table as text.
nb::tuple tune_kernel(const std::vector<config>& candidates, const module_kernel& kernel, const nb::tuple& given,
                      nb::handle restore, int repeats, const std::string& file, const std::string& problem,
                      nb::handle stream) {
  tuning what{candidates, {}, repeats, file, problem};
  if (!restore.is_none()) {
    what.restore = [&] {
      const nb::gil_scoped_acquire locked;
      restore();
    };
  }
  call running(kernel.name.c_str(), stream);
  packed_arguments arguments(running, kernel, given);
  tuning_result result;
  running.run([&](stream_ref on) {
    result = detail::tune(on, what, kernel.ref(), [&](const config& candidate) {
      detail::enqueue(on, candidate, kernel.ref(), arguments.addresses());
    });
  });
  nb::list times;
  for (const auto& row : result.table) times.append(row.microseconds ? nb::cast(*row.microseconds) : nb::none());
  return nb::make_tuple(times, result.is_from_file, detail::concatenate(result));
}

}  // namespace

void bind_kernels(nb::module_& native) {
  using namespace nb::literals;
  nb::class_<code_module>(native, "Module")
      .def("__init__",
           [](code_module* self, const nb::bytes& image) { new (self) code_module({image.c_str(), image.size()}); })
      .def("find", find_kernel);
  nb::class_<module_kernel>(native, "Kernel", "A kernel of a module, with its signature. It keeps the module loaded.")
      .def_ro("name", &module_kernel::name);
  nb::class_<prepared_kernel>(native, "Prepared", "A kernel and a config, checked once. Call it with the arguments.")
      .def(nb::init<nb::handle, const module_kernel&>())
      .def("__call__", &prepared_kernel::launch, "arguments"_a, "stream"_a.none() = nb::none())
      .def("report", [](const prepared_kernel& self) { return self.report(); }, "What became of each option, and why.");

  const nb::arg any = nb::arg().none(), some;
  native.def("launch", launch_kernel, some, some, some, any);
  native.def("tune", tune_kernel, some, some, some, any, some, some, some, any);
}

}  // namespace gantry::python
