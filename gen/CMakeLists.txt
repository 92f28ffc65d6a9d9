add_layer(gen
  agent/agent.cc
  agent/core_budget.cc
  agent/lane.cc
  agent/options.cc
  agent/port_watch.cc
  agent/ports.cc
  agent/worker.cc
  agent/worker_process.cc
  cli/commands.cc
  control/codec.cc
  control/key.cc
  control/switchboard.cc
  control/tls.cc
  controller/agents.cc
  controller/clocks.cc
  controller/conductor.cc
  controller/doctor.cc
  controller/other_traffic.cc
  controller/plan_text.cc
  controller/progress.cc
  controller/run.cc
  controller/run_folder.cc
  controller/switches.cc
  counters/exposition.cc
  counters/host_sources.cc
  counters/names.cc
  counters/recorder.cc
  counters/sampler.cc
  counters/switch_source.cc
  host/cores.cc
  host/dcb.cc
  host/dpdk_placement.cc
  host/ethtool.cc
  host/examination.cc
  host/interfaces.cc
  host/inventory.cc
  host/netlink.cc
  host/placement.cc
  host/survey.cc
  scenario/document.cc
  scenario/hosts.cc
  scenario/overrides.cc
  scenario/scenario.cc
  scenario/section.cc
  scenario/starter.cc
  scenario/switches.cc
  scenario/timing.cc
  scenario/workloads.cc)
target_link_libraries(crosstalk_gen
  PUBLIC crosstalk::analysis crosstalk::collectives crosstalk::etl crosstalk::rdma
  PRIVATE Boost::headers CURL::libcurl nlohmann_json::nlohmann_json OpenSSL::SSL PkgConfig::hwloc
          PkgConfig::mnl PkgConfig::toml spdlog::spdlog)

add_executable(crosstalk cli/main.cc)
target_link_libraries(crosstalk PRIVATE crosstalk::gen CLI11::CLI11)
