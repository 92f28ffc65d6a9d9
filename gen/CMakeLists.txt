add_layer(gen
  agent/agent.cc
  agent/core_budget.cc
  agent/lane.cc
  agent/options.cc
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
  controller/plan_text.cc
  controller/progress.cc
  controller/run.cc
  controller/run_folder.cc
  host/cores.cc
  host/dpdk_placement.cc
  host/interfaces.cc
  host/inventory.cc
  host/placement.cc
  host/survey.cc
  scenario/document.cc
  scenario/hosts.cc
  scenario/overrides.cc
  scenario/scenario.cc
  scenario/section.cc
  scenario/starter.cc
  scenario/workloads.cc)
target_link_libraries(crosstalk_gen
  PUBLIC crosstalk::analysis crosstalk::collectives crosstalk::etl crosstalk::rdma
  PRIVATE Boost::headers nlohmann_json::nlohmann_json OpenSSL::SSL PkgConfig::hwloc PkgConfig::toml
          spdlog::spdlog)

add_executable(crosstalk cli/main.cc)
target_link_libraries(crosstalk PRIVATE crosstalk::gen CLI11::CLI11)
