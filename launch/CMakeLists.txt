# gantry::launch holds no kernel, so the plain C++ compiler builds it on every platform.
add_library(gantry_launch STATIC
  core/declared_kernel.cpp core/error.cpp core/geometry.cpp core/kernel_name.cpp core/kernel_record.cpp core/launch.cpp
  core/reporting.cpp core/route.cpp
  runtime/buffer.cpp runtime/code_image.cpp runtime/device.cpp runtime/event.cpp runtime/files.cpp
  runtime/host_callback.cpp runtime/l2_reservation.cpp runtime/module.cpp runtime/occupancy.cpp runtime/partition.cpp
  runtime/range.cpp runtime/side_work.cpp runtime/stream.cpp runtime/stream_scopes.cpp
  graph/control_flow.cpp graph/graph.cpp graph/graph_resources.cpp graph/one_off_graphs.cpp graph/open_capture.cpp
  graph/step_list.cpp graph/step_order.cpp graph/task_graph.cpp graph/workspace_lender.cpp
  tuning/tune.cpp tuning/tuning_file.cpp)
gantry_share_unit(gantry_launch core runtime graph tuning)
add_library(gantry::launch ALIAS gantry_launch)
set_target_properties(gantry_launch PROPERTIES EXPORT_NAME launch)
target_compile_features(gantry_launch PUBLIC cxx_std_20)
gantry_warnings(gantry_launch)
# Or, in position-independent code, GCC inlines none of the checks into a launch.
target_compile_options(gantry_launch PRIVATE -fno-semantic-interposition)

foreach(directory include platform/include platform/${GANTRY_ACTIVE_PLATFORM}/include)
  target_include_directories(gantry_launch PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/${directory}>)
  install(DIRECTORY ${directory}/ DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
endforeach()
install(TARGETS gantry_launch EXPORT gantry-targets INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")

# The private headers, for the rest of this tree.
add_library(gantry_internals INTERFACE)
target_include_directories(gantry_internals INTERFACE "${PROJECT_SOURCE_DIR}" "${CMAKE_CURRENT_SOURCE_DIR}")
target_link_libraries(gantry_launch PRIVATE $<BUILD_INTERFACE:gantry_internals> ${CMAKE_DL_LIBS})

add_subdirectory(platform)
