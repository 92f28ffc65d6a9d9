add_layer(core
  ceiling.cc
  description.cc
  dscp.cc
  flows.cc
  histogram.cc
  pages.cc
  path_check.cc
  plan.cc
  random.cc
  samples.cc
  secret.cc
  shuffle_size.cc
  spelling.cc
  step_timetable.cc
  text.cc
  topology.cc
  tree.cc
  units.cc
  volumes.cc
  wiring.cc
  net/address.cc
  net/flow_hash.cc
  net/introductions.cc
  net/poller.cc
  net/rendezvous.cc
  net/route_tracer.cc
  net/socket.cc
  net/sounder.cc
  net/tcp_path_check.cc)
target_link_libraries(crosstalk_core PUBLIC fmt::fmt Threads::Threads)
target_compile_definitions(crosstalk_core PUBLIC CROSSTALK_VERSION="${PROJECT_VERSION}")
# It needs the kernel's tcp.h, which clashes with the C library's.
set_source_files_properties(net/rendezvous.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
