// One function for each operation on tensors. It takes the attributes and the operands as two tuples, in C++'s order.
#include "bindings/python/native/bindings.hpp"
#include "bindings/python/native/call.hpp"
#include "bindings/python/native/values.hpp"

namespace gantry::python {
namespace {

template <class Tensor>
Tensor tensor_of(call& taking, const char* operation, const char* field, nb::handle given) {
  if constexpr (detail::is_optional<Tensor>) {
    return given.is_none() ? Tensor() : tensor_of<typename Tensor::value_type>(taking, operation, field, given);
  } else if constexpr (std::ranges::range<Tensor>) {
    Tensor list;
    for (const nb::handle each : given)
      list.push_back(tensor_of<typename Tensor::value_type>(taking, operation, field, each));
    return list;
  } else {
    const array taken = taking.take(field, given, std::is_same_v<Tensor, tensor_view>);
    return {taken.data, {taken.known_type(operation, field), taken.shape, taken.strides}};
  }
}

template <class Op, std::size_t... I>
typename Op::tensors tensors_of(call& taking, nb::handle given, std::index_sequence<I...> /*operands*/) {
  using tensors = typename Op::tensors;
  return {tensor_of<detail::field_type<tensors, I>>(taking, Op::name, tensors::names[I], given[I])...};
}

template <class Op>
void run_operation(nb::handle attributes, nb::handle operands, nb::handle stream, nb::handle hints,
                   nb::handle options) {
  const auto settings = value_of<typename Op::attributes>(Op::name, "attributes", attributes);
  const auto limits = value_of<std::optional<plan_options>>(Op::name, "options", options).value_or(plan_options());
  call running(Op::name, stream);
  const auto tensors = tensors_of<Op>(running, operands, detail::operand_indices<Op>());
  const stream_ref on = running.begin();
  const detail::basic_plan<Op> plan(on, settings,
                                    detail::map_fields<typename Op::layouts>(tensors, detail::to_layout()), limits);
  const context where = context_of(Op::name, on, hints, running.workspace(plan.workspace_bytes()));
  {
    const nb::gil_scoped_release unlocked;  // A launch waits when the stream's queue is full.
    plan.run(where, detail::map_fields<typename Op::pointers>(tensors, detail::to_pointer()));
  }
  running.end();
}

template <class... Ops>
void bind_each(nb::module_& dnn, type_list<Ops...> /*operations*/) {
  const nb::arg any = nb::arg().none();
  (dnn.def(Ops::name, run_operation<Ops>, any, any, any, any, any), ...);
}

template <class>
using as_handle = nb::handle;

template <class... Parameters>
void bind_shape(nb::module_& dnn, const char* name, dimensions (*shape)(const Parameters&...)) {
  dnn.def(name, [=](as_handle<Parameters>... given) {
    return tuple_of(shape(value_of<Parameters>(name, "shape", given)...));
  });
}

}  // namespace

void bind_operations(nb::module_& native) {
  nb::module_ dnn = native.def_submodule("dnn");
  bind_each(dnn, operations());
  for_each_shape_function([&](const char* name, auto function) { bind_shape(dnn, name, function); });
}

}  // namespace gantry::python
