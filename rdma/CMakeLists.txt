add_layer(rdma
  completions.cc
  device.cc
  links.cc
  memory.cc
  path.cc
  path_check.cc
  ports.cc
  probe.cc
  queue_pair.cc
  transport.cc)
target_link_libraries(crosstalk_rdma PUBLIC crosstalk::collectives PkgConfig::verbs)
