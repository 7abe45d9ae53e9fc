foreach(name quick_start access_window cluster cluster_scheduling cooperative dependent_launch graph mem_sync_domain
             priority sync_policy tune wrap_existing)
  add_executable(sample-${name})
  gantry_kernel_sources(sample-${name} ${name}.hip)
  target_link_libraries(sample-${name} PRIVATE gantry::launch)
  gantry_warnings(sample-${name})
endforeach()

if(TARGET gantry_kernels)
  add_executable(sample-quantized_matmul)
  gantry_kernel_sources(sample-quantized_matmul quantized_matmul.hip)
  target_link_libraries(sample-quantized_matmul PRIVATE gantry::kernels)
  gantry_warnings(sample-quantized_matmul)
endif()
