gantry_c_library(backend 1
  attribute_value.cpp descriptor.cpp entry_points.cpp status.cpp
  engine_descriptors.cpp graph_descriptors.cpp heuristic_descriptor.cpp plan_descriptors.cpp
  operations/attention.cpp operations/element_wise.cpp operations/lowering.cpp operations/norms.cpp
  operations/operation_kind.cpp operations/matmul_and_convolution.cpp operations/shaping.cpp operations/sources.cpp
  planning/execution.cpp planning/fusion.cpp planning/measuring.cpp planning/operation_graph.cpp planning/program.cpp
  planning/signal_queues.cpp planning/workspace_layout.cpp)
gantry_kernel_sources(gantry_backend kernels/batch_statistics.hip kernels/generate.hip kernels/signal.hip)

option(GANTRY_USE_FLATBUFFERS "Save and load the backend's plans, where FlatBuffers is found" ON)
if(GANTRY_USE_FLATBUFFERS)
  find_package(FlatBuffers 2.0.8 NAMES FlatBuffers flatbuffers Flatbuffers QUIET)
  find_program(GANTRY_FLATC flatc)
endif()
set(GANTRY_SAVES_PLANS OFF CACHE INTERNAL "")
if(GANTRY_USE_FLATBUFFERS AND TARGET flatbuffers::flatbuffers AND GANTRY_FLATC)
  # The header is made while configuring, so that a linter finds it before anything is built.
  set(generated "${CMAKE_CURRENT_BINARY_DIR}/generated")
  execute_process(COMMAND "${GANTRY_FLATC}" --cpp -o "${generated}" "${CMAKE_CURRENT_SOURCE_DIR}/saved_plan.fbs"
                  COMMAND_ERROR_IS_FATAL ANY)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS saved_plan.fbs)
  set(GANTRY_SAVES_PLANS ON CACHE INTERNAL "")
  target_sources(gantry_backend PRIVATE migration.cpp saving.cpp)
  target_include_directories(gantry_backend SYSTEM PRIVATE "${generated}"
    $<TARGET_PROPERTY:flatbuffers::flatbuffers,INTERFACE_INCLUDE_DIRECTORIES>)
else()
  message(STATUS "Gantry: without FlatBuffers and flatc, the backend cannot save or load plans")
  target_sources(gantry_backend PRIVATE without_flatbuffers.cpp)
endif()
