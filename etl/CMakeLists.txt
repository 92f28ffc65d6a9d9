set(dpdk_sources dpdk/environment.cc dpdk/ethernet_port.cc dpdk/queue.cc)
add_layer(etl USES core/net LIBRARIES PkgConfig::mnl ${dpdk_LDFLAGS} ALONE ${dpdk_sources})

# The stack's sources are one batch, so that the compiler can inline its calls between them.
file(GLOB stack_sources CONFIGURE_DEPENDS tcp/*.cc)
file(GLOB shuffle_sources CONFIGURE_DEPENDS *.cc kernel/*.cc)
set_source_files_properties(${shuffle_sources} PROPERTIES UNITY_GROUP shuffle)
set_source_files_properties(${stack_sources} PROPERTIES UNITY_GROUP stack)
set_target_properties(crosstalk_etl PROPERTIES UNITY_BUILD_MODE GROUP)

# Naming the compiler's own folders again would reorder them, and hide the C library's headers.
list(REMOVE_ITEM dpdk_INCLUDE_DIRS ${CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES})
# DPDK's flags force a header and an instruction set on every source that gets them.
list(TRANSFORM dpdk_INCLUDE_DIRS PREPEND -isystem OUTPUT_VARIABLE dpdk_includes)
set_source_files_properties(${dpdk_sources}
                            PROPERTIES COMPILE_OPTIONS "${dpdk_includes};${dpdk_CFLAGS_OTHER}"
                                       SKIP_PRECOMPILE_HEADERS ON)
