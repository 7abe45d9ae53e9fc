#include "bindings/python/native/array.hpp"

#include <nanobind/ndarray.h>

#include <algorithm>
#include <unordered_map>

#include "bindings/python/native/values.hpp"

namespace gantry::python {
namespace {

using nb::dlpack::dltensor;

// DLPack 1's structs that nanobind does not declare.

struct versioned_tensor {
  std::uint32_t major, minor;
  void *context, *deleter;
  std::uint64_t flags;  ///< The lowest bit says that it is read-only.
  dltensor tensor;
};

/// A table that a type may offer, with which an array is read with no capsule and no allocation.
struct exchange_api {
  std::uint32_t major, minor;
  void *earlier_version, *allocate, *export_owned, *import_owned;
  int (*borrow)(void* object, dltensor* tensor);
};

/// What gantry._frameworks knows of one type of array.
struct producer {
  nb::handle to_dlpack, current_stream;
  bool is_like_cupy;
  const exchange_api* exchange;
  mutable std::unordered_map<long, data_type> types{};  ///< By NumPy's numbers for them.
};

const producer& producer_of(nb::handle object) {
  static auto& known = *new std::unordered_map<PyObject*, producer>;
  if (const auto found = known.find(object.type().ptr()); found != known.end()) return found->second;

  const nb::object framework = from_package("gantry._frameworks", "framework_of")(object);
  const nb::object table = nb::getattr(framework, "exchange_api");
  const producer made{
      nb::getattr(framework, "to_dlpack").release(), nb::getattr(framework, "current_stream").release(),
      nb::cast<bool>(nb::getattr(framework, "is_like_cupy")),
      table.is_none() ? nullptr : static_cast<exchange_api*>(PyCapsule_GetPointer(table.ptr(), "dlpack_exchange_api"))};
  return known.emplace(object.type().inc_ref().ptr(), made).first->second;
}

data_type type_of(nb::dlpack::dtype given) {
  using enum data_type;
  // DLPack's code for each, where `bits_of` tells those of one code apart. Its truth values are our u8.
  constexpr std::pair<int, data_type> codes[] = {
      {2, f32},  {4, bf16}, {2, f16}, {2, f64},      {0, s32},           {0, s8},       {1, u8},
      {6, u8},   {5, c32},  {5, c64}, {10, f8_e4m3}, {11, f8_e4m3_fnuz}, {12, f8_e5m2}, {13, f8_e5m2_fnuz},
      {14, e8m0}};
  for (const auto& [code, type] : codes) {
    if (code == given.code && bits_of(type) == given.bits && given.lanes == 1) return type;
  }
  return undef;
}

dimensions strides_of(const dltensor& tensor, const dimensions& shape) {
  if (tensor.strides == nullptr) return tensor_layout(data_type::u8, shape).strides();
  // CuPy divides its strides in bytes as unsigned numbers. Multiplying them back restores a negative one.
  const std::int64_t bytes = std::max(tensor.dtype.bits / 8, 1);
  std::array<std::int64_t, max_rank> strides{};
  for (int axis = 0; axis < tensor.ndim; ++axis)
    strides.at(axis) = static_cast<std::int64_t>(static_cast<std::uint64_t>(tensor.strides[axis]) * bytes) / bytes;
  return std::span<const std::int64_t>(strides).first(tensor.ndim);
}

/// Reads a gantry.Bits, which is an array and the type that its bits have.
array reinterpreted(const char* operation, const char* field, nb::handle bits, bool is_output) {
  array stored = array::of(operation, field, bits[0], is_output);
  stored.type = value_of<data_type>(operation, "dtype", bits[1]);
  const int each = bits_of(stored.type), count = stored.bits / std::max(each, 1);
  if (each == stored.bits) return stored;

  std::vector<std::int64_t> shape(stored.shape.begin(), stored.shape.end()), strides;
  int dense = stored.shape.size() - 1;
  while (dense >= 0 && stored.strides[dense] != 1) --dense;
  if (each != 4 || dense < 0) {
    detail::refuse(errc::invalid_argument, operation, ": ", field, " cannot hold ", name_of(stored.type),
                   "; give elements of that width or, for 4 bits, an array that has a contiguous axis");
  }
  for (const std::int64_t stride : stored.strides) strides.push_back(count * stride);
  shape[dense] *= count;
  strides[dense] = 1;
  stored.shape = shape, stored.strides = strides, stored.bits = each;
  return stored;
}

}  // namespace

array array::of(const char* operation, const char* field, nb::handle object, bool is_output) {
  static const nb::handle bits_class = from_package("gantry._frameworks", "Bits");
  if (object.type().is(bits_class)) return reinterpreted(operation, field, object, is_output);

  const producer& from = producer_of(object);
  nb::object owner = from.to_dlpack(object);
  const auto refuse = [&](errc code, const auto&... parts) { detail::refuse(code, operation, ": ", field, parts...); };
  dltensor tensor;
  if (owner.is_none()) {
    throw nb::type_error(detail::concatenate(operation, ": ", field, " must be an array with __dlpack__, and is a ",
                                             nb::inst_name(object).c_str())
                             .c_str());
  } else if (owner.is(object)) {
    if (from.exchange->borrow(object.ptr(), &tensor) != 0) throw nb::python_error();
  } else if (PyCapsule_IsValid(owner.ptr(), "dltensor_versioned") != 0) {
    const auto& versioned = *static_cast<versioned_tensor*>(PyCapsule_GetPointer(owner.ptr(), "dltensor_versioned"));
    if (is_output && (versioned.flags & 1) != 0) refuse(errc::invalid_argument, " is read-only");
    tensor = versioned.tensor;
  } else if (const void* const unversioned = PyCapsule_GetPointer(owner.ptr(), "dltensor")) {
    tensor = *static_cast<const dltensor*>(unversioned);
  } else {
    throw nb::python_error();
  }

  static const int own_kind = nb::cast<int>(from_package("gantry._frameworks", "DLPACK_DEVICE"));
  if (tensor.device.device_type != own_kind) {
    refuse(errc::wrong_device, tensor.device.device_type == 1 ? " is on the CPU" : " is on another kind of device",
           ", and this build of Gantry is for " GANTRY_PLATFORM_NAME);
  }
  if (tensor.ndim > max_rank) refuse(errc::unsupported, " has ", tensor.ndim, " axes, and the most is ", max_rank);

  const dimensions shape = std::span<const std::int64_t>(tensor.shape, tensor.ndim);
  return {static_cast<std::byte*>(tensor.data) + tensor.byte_offset,
          type_of(tensor.dtype),
          tensor.dtype.bits * tensor.dtype.lanes,
          shape,
          strides_of(tensor, shape),
          tensor.device.device_id,
          from.current_stream,
          std::move(owner)};
}

array array::address_of(const char* operation, const char* field, nb::handle object, bool is_output) {
  const producer& from = producer_of(object);
  if (!from.is_like_cupy) return of(operation, field, object, is_output);
  static const nb::handle data = interned("data"), ptr = interned("ptr"), device_id = interned("device_id"),
                          dtype = interned("dtype"), num = interned("num");
  const nb::object memory = nb::getattr(object, data), type = nb::getattr(object, dtype);
  const auto number = nb::cast<long>(nb::getattr(type, num));
  auto known = from.types.find(number);
  if (known == from.types.end()) known = from.types.emplace(number, of(operation, field, object, is_output).type).first;
  return {.data = PyLong_AsVoidPtr(nb::getattr(memory, ptr).ptr()),
          .type = known->second,
          .device = nb::cast<int>(nb::getattr(memory, device_id)),
          .current_stream = from.current_stream,
          .owner = nb::borrow(object)};
}

data_type array::known_type(const char* operation, const char* field) const {
  if (type == data_type::undef)
    detail::refuse(errc::unsupported, operation, ": ", field, " has a type of ", bits, " bits that Gantry lacks");
  return type;
}

}  // namespace gantry::python
