#include <gantry/launch/device.hpp>

#include "bindings/backend/descriptors.hpp"

namespace gantry::detail::backend {

std::shared_ptr<descriptor> descriptor::create(descriptor_type type) {
  switch (type) {
    case GANTRY_BACKEND_TENSOR_DESCRIPTOR: return std::make_shared<tensor_descriptor>();
    case GANTRY_BACKEND_OPERATION_DESCRIPTOR: return std::make_shared<operation_descriptor>();
    case GANTRY_BACKEND_OPERATIONGRAPH_DESCRIPTOR: return std::make_shared<graph_descriptor>();
    case GANTRY_BACKEND_ENGINEHEUR_DESCRIPTOR: return std::make_shared<heuristic_descriptor>();
    case GANTRY_BACKEND_ENGINE_DESCRIPTOR: return std::make_shared<engine_descriptor>();
    case GANTRY_BACKEND_KNOB_DESCRIPTOR: return std::make_shared<knob_descriptor>();
    case GANTRY_BACKEND_ENGINECFG_DESCRIPTOR: return std::make_shared<config_descriptor>();
    case GANTRY_BACKEND_EXECUTION_PLAN_DESCRIPTOR: return std::make_shared<plan_descriptor>();
    case GANTRY_BACKEND_VARIANT_PACK_DESCRIPTOR: return std::make_shared<pack_descriptor>();
    default: refuse_as(GANTRY_STATUS_NOT_SUPPORTED, "type = ", int{type}, " is no type of descriptor; use 1 to 9");
  }
}

namespace {

void require_type_of(const attribute_row& row, attribute_type given) {
  if (given != row.type) bad_param(row.text, " is of ", name_of(row.type), ", and is given as ", name_of(given));
}

}  // namespace
}  // namespace gantry::detail::backend

using namespace gantry::detail::backend;

gantryStatus_t gantryCreate(gantryHandle_t* handle) {
  return guarded(__func__, [&] {
    not_null("handle", handle);
    *handle = handles().add(std::make_shared<handle_state>(gantry::capabilities().ordinal));
  });
}

gantryStatus_t gantryDestroy(gantryHandle_t handle) {
  return guarded(__func__, [&] { handles().remove("handle", handle); });
}

gantryStatus_t gantrySetStream(gantryHandle_t handle, hipStream_t stream) {
  return guarded(__func__, [&] {
    const auto state = handles().find("handle", handle);
    const gantry::scoped_device on_device(state->device);
    if (const int device = gantry::stream_ref(stream).device(); device != state->device) {
      refuse_as(GANTRY_STATUS_BAD_PARAM_STREAM_MISMATCH, "the stream is device ", device,
                "'s, and the handle is device ", state->device, "'s");
    }
    state->stream = stream;
  });
}

gantryStatus_t gantryGetStream(gantryHandle_t handle, hipStream_t* stream) {
  return guarded(__func__, [&] { *not_null("stream", stream) = handles().find("handle", handle)->stream; });
}

gantryStatus_t gantryBackendCreateDescriptor(gantryBackendDescriptorType_t type,
                                             gantryBackendDescriptor_t* descriptor) {
  return guarded(__func__, [&] {
    not_null("descriptor", descriptor);
    *descriptor = descriptors().add(descriptor::create(type));
  });
}

gantryStatus_t gantryBackendSetAttribute(gantryBackendDescriptor_t descriptor, gantryBackendAttributeName_t name,
                                         gantryBackendAttributeType_t type, int64_t count, const void* elements) {
  return guarded(__func__, [&] {
    const auto target = descriptors().find("descriptor", descriptor);
    const attribute_row row = target->row(name);
    target->require_settable(row);
    require_type_of(row, type);
    if (type == GANTRY_TYPE_FLATBUFFER_DATA_STRUCT_EXT) require_saving();
    target->set(row, read_elements(row, count, elements));
  });
}

gantryStatus_t gantryBackendFinalize(gantryBackendDescriptor_t descriptor) {
  return guarded(__func__, [&] { descriptors().find("descriptor", descriptor)->finalize(); });
}

gantryStatus_t gantryBackendGetAttribute(gantryBackendDescriptor_t descriptor, gantryBackendAttributeName_t name,
                                         gantryBackendAttributeType_t type, int64_t requested, int64_t* count,
                                         void* elements) {
  return guarded(__func__, [&] {
    const auto source = descriptors().find("descriptor", descriptor);
    const attribute_row row = source->row(name);
    require_type_of(row, type);
    source->get(row, requested, count, elements);
  });
}

gantryStatus_t gantryBackendExecute(gantryHandle_t handle, gantryBackendDescriptor_t plan,
                                    gantryBackendDescriptor_t variant_pack) {
  return guarded(__func__, [&] {
    const auto on = handles().find("handle", handle);
    const auto what = descriptors().find("plan", plan), with = descriptors().find("variant_pack", variant_pack);
    what->require_finalized("plan", GANTRY_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
    with->require_finalized("variant_pack", GANTRY_BACKEND_VARIANT_PACK_DESCRIPTOR);
    static_cast<const plan_descriptor&>(*what).execute(*on, static_cast<const pack_descriptor&>(*with).pack());
  });
}

gantryStatus_t gantryBackendDestroyDescriptor(gantryBackendDescriptor_t descriptor) {
  return guarded(__func__, [&] { descriptors().remove("descriptor", descriptor); });
}
