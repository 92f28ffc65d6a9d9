# Highway includes reduce.cc again for each instruction set. executor.cc is on the verbs message
# path; see rdma/CMakeLists.txt.
add_layer(collectives USES core/net LIBRARIES PkgConfig::highway ALONE executor.cc reduce.cc)
