add_layer(gen
  accept/bench.cc
  accept/cable_list.cc
  accept/coverage.cc
  accept/faults.cc
  accept/judging.cc
  accept/profile.cc
  accept/steps.cc
  accept/suite.cc
  agent/agent.cc
  agent/core_budget.cc
  agent/kill_timer.cc
  agent/lane.cc
  agent/options.cc
  agent/port_watch.cc
  agent/ports.cc
  agent/worker.cc
  agent/worker_process.cc
  cli/acceptance.cc
  cli/commands.cc
  cli/common.cc
  cli/questions.cc
  cli/reports.cc
  cli/standard_streams.cc
  control/codec.cc
  control/interrupt.cc
  control/key.cc
  control/switchboard.cc
  control/tls.cc
  controller/agents.cc
  controller/arrangement.cc
  controller/budget.cc
  controller/clocks.cc
  controller/conductor.cc
  controller/doctor.cc
  controller/flow_planner.cc
  controller/live_metrics.cc
  controller/other_traffic.cc
  controller/plan_text.cc
  controller/probing.cc
  controller/progress.cc
  controller/run.cc
  controller/run_folder.cc
  controller/sounding.cc
  controller/spine_finder.cc
  controller/sweep.cc
  controller/switches.cc
  counters/exposition.cc
  counters/host_sources.cc
  counters/names.cc
  counters/recorder.cc
  counters/sampler.cc
  counters/screening.cc
  counters/switch_source.cc
  counters/update_timing.cc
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
  launch/children.cc
  launch/launch.cc
  launch/tether.cc
  scenario/collectives.cc
  scenario/command.cc
  scenario/document.cc
  scenario/hosts.cc
  scenario/nccl_environment.cc
  scenario/overrides.cc
  scenario/pacing.cc
  scenario/pipeline.cc
  scenario/probes.cc
  scenario/redaction.cc
  scenario/ring_order.cc
  scenario/scaling.cc
  scenario/scenario.cc
  scenario/section.cc
  scenario/shuffles.cc
  scenario/starter.cc
  scenario/sweep.cc
  scenario/switches.cc
  scenario/timing.cc
  scenario/topology.cc
  scenario/transfers.cc
  scenario/workload_keys.cc)
target_link_libraries(crosstalk_gen
  PUBLIC crosstalk::analysis crosstalk::collectives crosstalk::etl crosstalk::rdma
  PRIVATE Boost::headers CURL::libcurl nlohmann_json::nlohmann_json OpenSSL::SSL PkgConfig::hwloc
          PkgConfig::microhttpd PkgConfig::mnl PkgConfig::toml spdlog::spdlog)
set_target_properties(crosstalk_gen PROPERTIES UNITY_BUILD ${CROSSTALK_UNITY})
set_source_files_properties(control/codec.cc control/switchboard.cc
                            PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
embed_text(crosstalk_gen acceptance_profile accept/profile.toml)

add_executable(crosstalk cli/main.cc)
target_link_libraries(crosstalk PRIVATE crosstalk::gen CLI11::CLI11)
