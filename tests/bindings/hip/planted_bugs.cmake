# Each planted bug must fail with its finding and its marked lines, and its twin must pass in silence.
include("${CMAKE_CURRENT_LIST_DIR}/../../support/expect_run.cmake")

file(READ "${CMAKE_CURRENT_LIST_DIR}/planted_bugs.hip" source)
string(REGEX REPLACE "[][;]" "" source "${source}")
string(REPLACE "\n" " ;" lines "${source}")

function(expect_pair name finding)
  expect_run(0 "^$" ${name} mended)
  set(number 0)
  foreach(line IN LISTS lines)
    math(EXPR number "${number} + 1")
    if(line MATCHES "  //.* ${name} ")
      expect_run(1 "planted_bugs.hip:${number}[,\n]" ${name})
    endif()
  endforeach()
  expect_run(1 "gantry: ${finding}" ${name})
endfunction()

set(by_thread "\n  [a-z ]+ by thread \\([0-9]+, 0, 0\\) of block \\([0-9], 0, 0\\) of kernel [^\n]+")
set(both "[^\n]*${by_thread}${by_thread}\n  ")

expect_pair(shared_race "kernel read_neighbour: a race on byte [0-9]+ of the shared variable 'values'${both}No barrier")
expect_pair(broadcast_race "kernel read_first_thread: a race on byte 0 of the shared variable 'factor'${both}No barrier")
expect_pair(reuse_race "kernel reuse_tile: a race on ${both}No barrier")
expect_pair(global_race "kernel pass_through_global: a race on byte [0-9]+ of a device allocation${both}No barrier")
expect_pair(block_race "kernel count_blocks: a race on ${both}Blocks run in any order")
expect_pair(missing_fence "kernel last_block_sums: a race on ${both}Blocks run in any order")

expect_pair(stream_race "kernel [a-z]+: a race on ${both}Nothing orders them")
expect_pair(undeclared_access "kernel [a-z]+: a race on ${both}Nothing orders them")
expect_pair(early_host_read ".*a race on byte 0 of a pinned allocation.*read by the host")

expect_pair(global_overrun "kernel fill: an access out of bounds, to byte 400 of a device allocation of 400 bytes")
expect_pair(shared_overrun "kernel overrun_shared: an access out of bounds, to byte 512 of the shared variable 'tile'")
expect_pair(after_free "kernel fill: an access after a free")
expect_pair(pageable_memory "kernel fill: an access to pageable host memory")
expect_pair(unwritten_shared "a read of memory that was never written, at byte 256 of the shared variable 'tile'")
expect_pair(unwritten_global "a read of memory that was never written[^\n]*${by_thread}")

expect_pair(divergent_barrier "kernel barrier_in_branch: a barrier that only some threads reach")
expect_pair(divergent_shuffle "kernel shuffle_in_branch: a warp function that only some of its lanes reach")
expect_pair(lockstep "kernel reduce_in_a_warp: a race on ${both}They are lanes of one warp")

if("$ENV{GANTRY_HOST_DEVICE}" STREQUAL "cdna3")
  expect_pair(narrow_ballot "kernel count_votes: a mask of lanes is cut to 32 bits")
  expect_pair(narrow_mask "kernel shuffle_by_mask: .*The mask has 32 lanes, and this device has 64")
else()
  expect_pair(cluster_race "kernel read_other_block: a race on ${both}No barrier of the cluster")
  expect_pair(dependent_race "kernel consume: a race on ${both}This dependent launch has not called")
  expect_run(0 "^$" narrow_ballot) # With 32 lanes, these are right.
  expect_run(0 "^$" narrow_mask)
endif()
