// A set of multiprocessors is one of CUDA's green contexts.
#include "platform/partitions.hpp"

#include <algorithm>
#include <bit>

#include "platform/cuda/driver.hpp"
#include "platform/cuda/helper_kernels.hpp"

namespace gantry::detail::platform {
namespace {

hipError_t describe_multiprocessors(int& device, CUdevResource& all) {
  if (const auto status = cudaGetDevice(&device)) return status;
  return GANTRY_DRIVER_CALL(cuDeviceGetDevResource, device, &all, CU_DEV_RESOURCE_TYPE_SM);
}

/// A cluster must fit in one GPC, so the limit depends on where the set's multiprocessors lie. Only a kernel can ask.
hipError_t find_largest_cluster(int device, multiprocessor_set& set) {
  int has_clusters = 0;
  if (const auto status = cudaDeviceGetAttribute(&has_clusters, cudaDevAttrClusterLaunch, device)) return status;
  if (has_clusters == 0) return cudaSuccess;

  helper_kernels helpers{};
  cudaLaunchConfig_t query{.gridDim = 16, .blockDim = 1};
  if (const auto status = find_helper_kernels(helpers)) return status;
  const void* const kernel = helpers.use_value;
  if (const auto status = cudaFuncSetAttribute(kernel, cudaFuncAttributeNonPortableClusterSizeAllowed, 1))
    return status;
  if (const auto status = create_stream_on(set, 0, query.stream)) return status;
  int largest = 0;
  const cudaError_t status = cudaOccupancyMaxPotentialClusterSize(&largest, kernel, &query);
  static_cast<void>(cudaStreamDestroy(query.stream));
  set.max_cluster_size = static_cast<int>(std::bit_floor(static_cast<unsigned>(std::max(largest, 1))));
  return status;
}

hipError_t create_green_context(int device, CUdevResource& resource, multiprocessor_set& set) {
  CUdevResourceDesc description = nullptr;
  CUgreenCtx context = nullptr;
  if (const auto status = GANTRY_DRIVER_CALL(cuDevResourceGenerateDesc, &description, &resource, 1u)) return status;
  if (const auto status =
          GANTRY_DRIVER_CALL(cuGreenCtxCreate, &context, description, device, CU_GREEN_CTX_DEFAULT_STREAM))
    return status;
  set = {.count = static_cast<int>(resource.sm.smCount), .green_context = context};
  return find_largest_cluster(device, set);
}

}  // namespace

hipError_t partition_granularity(int& multiprocessors) {
  int device = 0;
  CUdevResource all{};
  const hipError_t status = describe_multiprocessors(device, all);
  multiprocessors = static_cast<int>(all.sm.smCoscheduledAlignment);
  return status;
}

hipError_t split_multiprocessors(int count, std::array<multiprocessor_set, 2>& sets) {
  int device = 0;
  unsigned groups = 1;
  CUdevResource all{}, first{}, rest{};
  if (const auto status = describe_multiprocessors(device, all)) return status;
  if (const auto status = GANTRY_DRIVER_CALL(cuDevSmResourceSplitByCount, &first, &groups, &all, &rest, 0u, count))
    return status;
  if (groups == 0 || rest.sm.smCount == 0) return cudaSuccess;
  if (const auto status = create_green_context(device, first, sets[0])) return status;
  return create_green_context(device, rest, sets[1]);
}

hipError_t create_stream_on(const multiprocessor_set& set, int priority, hipStream_t& stream) {
  return GANTRY_DRIVER_CALL(cuGreenCtxStreamCreate, &stream, static_cast<CUgreenCtx>(set.green_context),
                            CU_STREAM_NON_BLOCKING, priority);
}

}  // namespace gantry::detail::platform
