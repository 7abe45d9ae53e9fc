#pragma once

/// What a device's instructions can do. Every device that Gantry runs on has the same answers.
struct hipDeviceArch_t {
  bool has3dGrid = true, hasDoubles = true, hasFloatAtomicAdd = true, hasFunnelShift = true,
       hasGlobalFloatAtomicExch = true, hasGlobalInt32Atomics = true, hasGlobalInt64Atomics = true,
       hasSharedFloatAtomicExch = true, hasSharedInt32Atomics = true, hasSharedInt64Atomics = true,
       hasSyncThreadsExt = true, hasThreadFenceSystem = true, hasWarpBallot = true, hasWarpShuffle = true,
       hasWarpVote = true;
  bool hasDynamicParallelism = false, hasSurfaceFuncs = false;
};
