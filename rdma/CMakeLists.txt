# The message path is compiled alone. In a batch it takes more instructions (`scripts/bench verbs-cost`).
add_layer(rdma USES collectives etl ALONE completions.cc links.cc transport.cc)
target_link_libraries(crosstalk_rdma PUBLIC PkgConfig::verbs)
