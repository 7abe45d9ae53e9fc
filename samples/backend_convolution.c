// Convolution, bias and ReLU as a graph of three operations, which the plan runs as one launch.
#include <gantry/backend.h>
#include <stdio.h>
#include <stdlib.h>

typedef gantryBackendDescriptor_t descriptor;

static void require(gantryStatus_t status) {
  if (status == GANTRY_STATUS_SUCCESS) return;
  char message[512];
  gantryGetLastErrorString(message, sizeof message);
  fprintf(stderr, "%s: %s\n", gantryGetErrorString(status), message);
  exit(1);
}

static descriptor all[16];  // To destroy at the end.
static int made;

static descriptor create(gantryBackendDescriptorType_t type) {
  require(gantryBackendCreateDescriptor(type, &all[made]));
  return all[made++];
}

static void set_child(descriptor parent, gantryBackendAttributeName_t name, descriptor child) {
  require(gantryBackendSetAttribute(parent, name, GANTRY_TYPE_BACKEND_DESCRIPTOR, 1, &child));
}

// Without a shape, it is inferred. A virtual tensor is one that only the graph sees.
static descriptor tensor(int64_t id, const int64_t* shape, bool is_virtual) {
  const gantryDataType_t type = GANTRY_DATA_FLOAT;
  descriptor t = create(GANTRY_BACKEND_TENSOR_DESCRIPTOR);
  require(gantryBackendSetAttribute(t, GANTRY_ATTR_TENSOR_UNIQUE_ID, GANTRY_TYPE_INT64, 1, &id));
  require(gantryBackendSetAttribute(t, GANTRY_ATTR_TENSOR_DATA_TYPE, GANTRY_TYPE_DATA_TYPE, 1, &type));
  require(gantryBackendSetAttribute(t, GANTRY_ATTR_TENSOR_IS_VIRTUAL, GANTRY_TYPE_BOOLEAN, 1, &is_virtual));
  if (shape) require(gantryBackendSetAttribute(t, GANTRY_ATTR_TENSOR_DIMENSIONS, GANTRY_TYPE_INT64, 4, shape));
  require(gantryBackendFinalize(t));
  return t;
}

static descriptor operation(gantryOperationType_t type, descriptor x, descriptor y) {
  descriptor op = create(GANTRY_BACKEND_OPERATION_DESCRIPTOR);
  require(gantryBackendSetAttribute(op, GANTRY_ATTR_OPERATION_TYPE_EXT, GANTRY_TYPE_OPERATION_TYPE_EXT, 1, &type));
  set_child(op, GANTRY_ATTR_OPERATION_X, x);
  set_child(op, GANTRY_ATTR_OPERATION_Y, y);
  return op;
}

static descriptor pointwise(gantryPointwiseMode_t mode, descriptor x, descriptor y) {
  descriptor op = operation(GANTRY_OPERATION_POINTWISE, x, y);
  require(gantryBackendSetAttribute(op, GANTRY_ATTR_OPERATION_POINTWISE_MODE, GANTRY_TYPE_POINTWISE_MODE, 1, &mode));
  return op;
}

static descriptor plan_for(gantryHandle_t handle, int count, const descriptor* operations) {
  descriptor graph = create(GANTRY_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
  require(gantryBackendSetAttribute(graph, GANTRY_ATTR_OPERATIONGRAPH_HANDLE, GANTRY_TYPE_HANDLE, 1, &handle));
  require(gantryBackendSetAttribute(graph, GANTRY_ATTR_OPERATIONGRAPH_OPS, GANTRY_TYPE_BACKEND_DESCRIPTOR, count,
                                    operations));
  require(gantryBackendFinalize(graph));

  descriptor search = create(GANTRY_BACKEND_ENGINEHEUR_DESCRIPTOR), best = create(GANTRY_BACKEND_ENGINECFG_DESCRIPTOR);
  set_child(search, GANTRY_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph);
  require(gantryBackendFinalize(search));
  require(gantryBackendGetAttribute(search, GANTRY_ATTR_ENGINEHEUR_RESULTS, GANTRY_TYPE_BACKEND_DESCRIPTOR, 1, NULL,
                                    &best));

  descriptor plan = create(GANTRY_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
  require(gantryBackendSetAttribute(plan, GANTRY_ATTR_EXECUTION_PLAN_HANDLE, GANTRY_TYPE_HANDLE, 1, &handle));
  set_child(plan, GANTRY_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, best);
  require(gantryBackendFinalize(plan));
  return plan;
}

static void* on_device(const void* values, size_t bytes) {
  void* memory = NULL;
  if (hipMalloc(&memory, bytes) != hipSuccess) exit(1);
  if (values && hipMemcpy(memory, values, bytes, hipMemcpyHostToDevice) != hipSuccess) exit(1);
  return memory;
}

int main(void) {
  // One image of 2 by 3, and two filters: one adds a window up, and one takes its left side from its right.
  const int64_t x_shape[] = {1, 1, 2, 3}, w_shape[] = {2, 1, 2, 2}, bias_shape[] = {1, 2, 1, 1};
  const float x[] = {1, 2, 4, 8, 16, 32}, w[] = {1, 1, 1, 1, -1, 1, -1, 1}, bias[] = {100, -10};
  float y[4];

  gantryHandle_t handle;
  require(gantryCreate(&handle));
  descriptor convolved = tensor(5, NULL, true), biased = tensor(6, NULL, true), operations[3];
  operations[0] = operation(GANTRY_OPERATION_CONVOLUTION_FORWARD, tensor(1, x_shape, false), convolved);
  set_child(operations[0], GANTRY_ATTR_OPERATION_W, tensor(2, w_shape, false));
  operations[1] = pointwise(GANTRY_POINTWISE_ADD, convolved, biased);
  set_child(operations[1], GANTRY_ATTR_OPERATION_B, tensor(3, bias_shape, false));
  operations[2] = pointwise(GANTRY_POINTWISE_RELU_FWD, biased, tensor(4, NULL, false));
  for (int i = 0; i < 3; ++i) require(gantryBackendFinalize(operations[i]));

  descriptor plan = plan_for(handle, 3, operations);
  char text[4096];
  int64_t workspace_bytes;
  require(gantryBackendGetAttribute(plan, GANTRY_ATTR_EXECUTION_PLAN_DESCRIPTION, GANTRY_TYPE_CHAR, sizeof text, NULL,
                                    text));
  require(gantryBackendGetAttribute(plan, GANTRY_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, GANTRY_TYPE_INT64, 1, NULL,
                                    &workspace_bytes));

  const int64_t ids[] = {1, 2, 3, 4};
  void* memory[] = {on_device(x, sizeof x), on_device(w, sizeof w), on_device(bias, sizeof bias),
                    on_device(NULL, sizeof y), on_device(NULL, (size_t)workspace_bytes)};
  descriptor pack = create(GANTRY_BACKEND_VARIANT_PACK_DESCRIPTOR);
  require(gantryBackendSetAttribute(pack, GANTRY_ATTR_VARIANT_PACK_UNIQUE_IDS, GANTRY_TYPE_INT64, 4, ids));
  require(gantryBackendSetAttribute(pack, GANTRY_ATTR_VARIANT_PACK_DATA_POINTERS, GANTRY_TYPE_VOID_PTR, 4, memory));
  require(gantryBackendSetAttribute(pack, GANTRY_ATTR_VARIANT_PACK_WORKSPACE, GANTRY_TYPE_VOID_PTR, 1, &memory[4]));
  require(gantryBackendFinalize(pack));
  require(gantryBackendExecute(handle, plan, pack));
  if (hipMemcpy(y, memory[3], sizeof y, hipMemcpyDeviceToHost) != hipSuccess) return 1;
  printf("%s\ny = %g %g %g %g\n", text, y[0], y[1], y[2], y[3]);

  for (int i = 0; i < 5; ++i) {
    if (hipFree(memory[i]) != hipSuccess) return 1;
  }
  while (made > 0) require(gantryBackendDestroyDescriptor(all[--made]));
  require(gantryDestroy(handle));
  return y[0] == 127 && y[1] == 154 && y[2] == 0 && y[3] == 8 ? 0 : 1;
}
