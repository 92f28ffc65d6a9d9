pkg_check_modules(mpi QUIET IMPORTED_TARGET ompi-c)
find_library(gloo gloo)
if(NOT mpi_FOUND OR NOT gloo)
  return()  # scripts/bench installs them.
endif()

add_executable(ring-cost ring_cost.cc)
target_link_libraries(ring-cost PRIVATE instant-verbs)
add_executable(tcp-cost tcp_cost.cc instant_ports.cc)
target_link_libraries(tcp-cost PRIVATE crosstalk::etl)
get_source_file_property(dpdk_options ${PROJECT_SOURCE_DIR}/etl/dpdk/queue.cc
                         TARGET_DIRECTORY crosstalk_etl COMPILE_OPTIONS)
set_source_files_properties(instant_ports.cc PROPERTIES COMPILE_OPTIONS "${dpdk_options}"
                                                        SKIP_UNITY_BUILD_INCLUSION ON)
add_executable(reduce-speed reduce_speed.cc)
target_link_libraries(reduce-speed PRIVATE crosstalk::collectives PkgConfig::highway)

add_executable(mpi-all-reduce mpi_all_reduce.cc)
target_compile_definitions(mpi-all-reduce PRIVATE OMPI_SKIP_MPICXX)
target_link_libraries(mpi-all-reduce PRIVATE PkgConfig::mpi)
# Gloo's sums are in its headers, so this is what makes them fast.
add_executable(gloo-all-reduce gloo_all_reduce.cc)
target_compile_options(gloo-all-reduce PRIVATE -O3 -march=native)
target_link_libraries(gloo-all-reduce PRIVATE ${gloo} Threads::Threads)

add_custom_target(bench-programs DEPENDS ring-cost reduce-speed mpi-all-reduce gloo-all-reduce
                                         simulated-run tcp-cost tcp-line-rate
                                         collective-line-rate)
