add_layer(core
  ceiling.cc
  description.cc
  dscp.cc
  histogram.cc
  pages.cc
  path_check.cc
  plan.cc
  random.cc
  samples.cc
  step_timetable.cc
  text.cc
  tree.cc
  units.cc
  volumes.cc
  net/address.cc
  net/flow_hash.cc
  net/introductions.cc
  net/poller.cc
  net/rendezvous.cc
  net/socket.cc
  net/tcp_path_check.cc)
target_link_libraries(crosstalk_core PUBLIC fmt::fmt Threads::Threads)
target_compile_definitions(crosstalk_core PUBLIC CROSSTALK_VERSION="${PROJECT_VERSION}")
