add_layer(collectives
  collective.cc
  executor.cc
  payload.cc
  reduce.cc
  ring.cc
  tcp_link.cc
  tcp_transport.cc)
target_link_libraries(crosstalk_collectives
  PUBLIC crosstalk::core Boost::headers
  PRIVATE PkgConfig::highway)
