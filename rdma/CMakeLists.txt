add_layer(rdma
  device.cc
  links.cc
  memory.cc
  path.cc
  ports.cc
  queue_pair.cc
  transport.cc)
target_link_libraries(crosstalk_rdma PUBLIC crosstalk::collectives PkgConfig::verbs)
