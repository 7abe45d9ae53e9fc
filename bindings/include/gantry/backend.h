/// \file
/// Gantry's DNN suite through descriptors, as in hipDNN's backend: link gantry::backend. It is valid C99.
///
/// A descriptor is created, given its attributes, and finalized, after which it never changes. Each keeps alive those
/// that it was given, so they may be destroyed in any order. Any function may be called from any thread. A call that
/// fails has changed nothing.
#pragma once

// NOLINTBEGIN(modernize-*, readability-identifier-naming): this is C, in hipDNN's style
#include <gantry/backend/attributes.h>
#include <gantry/platform/hip_api.h>

#ifdef __cplusplus
extern "C" {
#endif

// A handle names the device that was current when it was created, and a stream of that device.
gantryStatus_t gantryCreate(gantryHandle_t* handle);
gantryStatus_t gantryDestroy(gantryHandle_t handle);
gantryStatus_t gantrySetStream(gantryHandle_t handle, hipStream_t stream);
gantryStatus_t gantryGetStream(gantryHandle_t handle, hipStream_t* stream);

// Returns the name of the enumerator.
const char* gantryGetErrorString(gantryStatus_t status);

// Copies the reason why this thread's latest failed call failed. The text is cut to fit, and always ends in a NUL.
void gantryGetLastErrorString(char* message, size_t max_size);

gantryStatus_t gantryBackendCreateDescriptor(gantryBackendDescriptorType_t type, gantryBackendDescriptor_t* descriptor);

// Copies `count` elements. Text ends at its count, or at a NUL before that.
gantryStatus_t gantryBackendSetAttribute(gantryBackendDescriptor_t descriptor, gantryBackendAttributeName_t name,
                                         gantryBackendAttributeType_t type, int64_t count, const void* elements);

gantryStatus_t gantryBackendFinalize(gantryBackendDescriptor_t descriptor);

// With `requested` = 0 it gives the count alone, which for text includes the NUL. `count` may otherwise be null.
// Where the elements are descriptors, each is either one that the caller has created and not finalized, or null to have
// one created. The caller destroys them, and may ask for fewer than there are.
gantryStatus_t gantryBackendGetAttribute(gantryBackendDescriptor_t descriptor, gantryBackendAttributeName_t name,
                                         gantryBackendAttributeType_t type, int64_t requested, int64_t* count,
                                         void* elements);

// Enqueues the plan on the handle's stream. It never waits or allocates, and can be captured.
gantryStatus_t gantryBackendExecute(gantryHandle_t handle, gantryBackendDescriptor_t plan,
                                    gantryBackendDescriptor_t variant_pack);

gantryStatus_t gantryBackendDestroyDescriptor(gantryBackendDescriptor_t descriptor);

#ifdef __cplusplus
}
#endif
// NOLINTEND(modernize-*, readability-identifier-naming)
