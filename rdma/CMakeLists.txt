add_layer(rdma USES collectives)
target_link_libraries(crosstalk_rdma PUBLIC PkgConfig::verbs)
