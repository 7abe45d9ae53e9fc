# Runs gantry-info as a user would.
include("${CMAKE_CURRENT_LIST_DIR}/../support/expect_run.cmake")

foreach(option cluster cooperative dynamic_shared priority cluster_scheduling mem_sync_domain mem_sync_domain_map
               access_window dependent_launch shared_carveout sync_policy)
  expect_run(0 "Device 0: .*\n  ${option} +(yes|dropped|refused) ")
endforeach()
expect_run(2 "takes no arguments" --all)

if("$ENV{GANTRY_HOST_DEVICE}" STREQUAL "cdna3")
  expect_run(0 "cluster +refused.*priority +dropped[^\n]*gantry::stream.*Device 1")
elseif("$ENV{GANTRY_HOST_DEVICE}" STREQUAL "hopper")
  expect_run(0 "cluster +yes +16 blocks[^\n]*opt-in past 8.*priority +yes +-5")
endif()
