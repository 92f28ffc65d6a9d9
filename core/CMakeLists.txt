add_layer(core/util)
target_compile_definitions(crosstalk_core_util PUBLIC CROSSTALK_VERSION="${PROJECT_VERSION}")
add_layer(core/plan USES core/util)
add_layer(core/algorithms USES core/plan)
add_layer(core/model USES core/algorithms)
add_layer(core/results USES core/plan)
add_layer(core/runtime USES core/model core/results)
# rendezvous.cc needs the kernel's tcp.h, which clashes with the C library's.
add_layer(core/net USES core/runtime LIBRARIES PkgConfig::mnl ALONE rendezvous.cc)
