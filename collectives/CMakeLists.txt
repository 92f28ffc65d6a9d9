add_layer(collectives
  collective.cc
  executor.cc
  payload.cc
  ring.cc
  tcp_link.cc
  tcp_transport.cc)
target_link_libraries(crosstalk_collectives PUBLIC crosstalk::core Boost::headers)
# -O2 leaves loops of unknown length scalar.
set_source_files_properties(payload.cc PROPERTIES COMPILE_OPTIONS -O3)
