add_layer(etl
  bursts.cc
  pattern.cc
  shuffle.cc
  dpdk/environment.cc
  dpdk/ethernet_port.cc
  kernel/engine.cc
  tcp/connection.cc
  tcp/cubic.cc
  tcp/engine.cc
  tcp/flights.cc
  tcp/neighbours.cc
  tcp/range_set.cc
  tcp/receiver.cc
  tcp/sender.cc
  tcp/stack.cc
  tcp/wire.cc)
target_link_libraries(crosstalk_etl PUBLIC crosstalk::core Boost::headers PRIVATE ${dpdk_LDFLAGS})
# DPDK's flags force a header and an instruction set on whatever they touch.
list(TRANSFORM dpdk_INCLUDE_DIRS PREPEND -isystem OUTPUT_VARIABLE dpdk_includes)
set_source_files_properties(dpdk/environment.cc dpdk/ethernet_port.cc
                            PROPERTIES COMPILE_OPTIONS "${dpdk_includes};${dpdk_CFLAGS_OTHER}")
