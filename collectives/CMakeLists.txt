add_layer(collectives
  collective.cc
  executor.cc
  pairwise.cc
  payload.cc
  reduce.cc
  ring.cc
  schedules.cc
  shape.cc
  tcp_link.cc
  tcp_transport.cc
  tree.cc)
target_link_libraries(crosstalk_collectives
  PUBLIC crosstalk::core Boost::headers
  PRIVATE PkgConfig::highway)
