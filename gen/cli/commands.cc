// The commands agent, run, doctor, paths, keygen and init.

#include "gen/cli/commands.h"

#include <iostream>

#include "analysis/report/export/study_json.h"
#include "analysis/report/export/summary_json.h"
#include "analysis/report/text/run_report.h"
#include "analysis/store/plan_json.h"
#include "analysis/store/store.h"
#include "analysis/verdict/summary.h"
#include "core/util/error.h"
#include "core/util/text.h"
#include "gen/agent/agent.h"
#include "gen/cli/common.h"
#include "gen/commands/doctor.h"
#include "gen/commands/plan_text.h"
#include "gen/commands/run.h"
#include "gen/commands/starter.h"
#include "gen/controller/agents.h"
#include "gen/host/cores.h"
#include "gen/launch/parent_watchdog.h"
#include "gen/scenario/command.h"
#include "gen/scenario/hosts.h"
#include "gen/scenario/scenario.h"
#include "gen/scenario/switches.h"
#include "gen/scenario/toml/parsers.h"
#include "gen/scenario/toml/redaction.h"

namespace crosstalk::cli {
namespace {

using analysis::RunState;

// Copies the scenario's hosts, ports and switches, and the DSCPs of its first RDMA and TCP
// workloads.
void take_from_scenario(const Plan& plan, controller::DoctorOptions& options) {
  options.hosts = plan.hosts;
  options.switches = plan.switches;
  for (const WorkloadPlan& workload : plan.workloads) {
    std::ranges::copy_if(
        workload.ranks, std::back_inserter(options.nic_filter),
        [](const Rank& rank) { return rank.transport_kind != TransportKind::dpdk; });
  }
  for (const bool rdma : {true, false}) {
    if (const auto first = std::ranges::find(plan.workloads, rdma, &WorkloadPlan::uses_rdma);
        first != plan.workloads.end()) {
      controller::DscpMarking& marks = rdma ? options.roce : options.tcp;
      marks.sent = first->dscp;
      marks.expected = first->expect_dscp;
    }
  }
}

controller::DoctorOptions options_of(const DoctorFlags& flags) {
  controller::DoctorOptions options{
      .roce = {parse_dscp("AF31")}, .tcp = {parse_dscp("CS1")}, .all_dscps = flags.all_dscps};
  scenario::Problems problems;
  if (flags.scenario) {
    take_from_scenario(scenario::resolve(input_of(*flags.scenario, {}, flags.agent_access)),
                       options);
  } else if (const auto source = host_source(flags.agent_access)) {
    problems.attempt({source->origin}, "", [&] {
      scenario::HostList host_list = source->host_list();
      options.hosts = std::move(host_list.hosts);
      options.nic_filter = std::move(host_list.ranks);
    });
    problems.attempt({"CROSSTALK_SWITCHES"}, "", [&] {
      scenario::add_listed_switches(listed_switches(), {}, options.switches);
    });
  } else {
    fail("no hosts; give --hosts, --hostfile, CROSSTALK_HOSTS or a scenario");
  }
  const auto read_flag = [&](const char* name, const std::optional<std::string>& text,
                             controller::DscpMarking& marks) {
    if (text) {
      problems.attempt({name}, "", [&] { marks = {parse_dscp(*text)}; });
    }
  };
  read_flag("--roce-dscp", flags.roce_dscp, options.roce);
  read_flag("--tcp-dscp", flags.tcp_dscp, options.tcp);
  problems.throw_if_any();
  return options;
}

// Prints and saves a run's results. Load has been sent by now, so an error gives the exit status
// `broken`, not `refused`.
ExitStatus report_finished_run(const controller::RunOutcome& outcome,
                               const controller::RunFolder& folder, const RunFlags& flags,
                               controller::LiveMetrics* metrics) {
  std::cerr << '\n';
  if (outcome.state != RunState::complete) {
    print_error(outcome.reason);
  }
  try {
    const analysis::StoredRun run(folder.database());
    const analysis::Summary summary = analysis::summarize(run);
    std::cout << (flags.json ? analysis::summary_to_json(summary)
                             : analysis::summary_to_text(summary, flags.verbose))
              << std::flush;
    folder.write_results(run, summary);
    print_results_location(folder);
    if (metrics != nullptr) {
      metrics->finish(analysis::result_metrics(summary));
    }
    return status_of(outcome.state, summary.verdict);
  } catch (const std::exception& error) {
    print_error(error.what());
    return ExitStatus::broken;
  }
}

}  // namespace

ExitStatus run_agent(const AgentFlags& flags) {
  const scenario::AddressAndPort listen = scenario::split_address(flags.listen);
  agent::Options options{
      listen.address, listen.port.value_or(kDefaultAgentPort),
      flags.watch_parent ? launch::read_key_from_input() : load_key(flags.key_file),
      flags.watch_parent};
  if (flags.tunnel) {
    options.tunnel = scenario::named<agent::TunnelKind>()(*flags.tunnel);
    options.listen_address = "127.0.0.1";
    options.listen_port = 0;
  }
  for (const std::string& nic : flags.nics) {
    agent::check_nic(nic);
    options.ports.nics.push_back(nic);
  }
  for (const agent::DpdkFlags& port : flags.dpdk_ports) {
    options.ports.dpdk_ports.push_back(agent::parse_dpdk_flags(port));
  }
  if (flags.link_rate) {
    options.ports.link_rate = parse_rate(*flags.link_rate);
  }
  if (flags.cores) {
    host::listed_cores(*flags.cores);
    options.ports.cores = *flags.cores;
  }
  agent::start_logging();
  agent::serve(options);
  return ExitStatus::success;
}

ExitStatus run_scenario(const RunFlags& flags) {
  const scenario::Input input = input_of(flags.scenario, flags.overrides, flags.agent_access);
  const Plan plan = scenario::resolve(input);
  const std::vector<NamedText> attachments = read_attachments(flags.record);
  if (flags.dry_run) {
    std::cout << (flags.json ? analysis::plan_to_json(controller::dry_run_plan(plan)) + "\n"
                             : controller::plan_to_text(plan));
    std::cerr << (flags.json ? controller::warnings_text(plan) : "");
    return ExitStatus::success;
  }
  controller::RunFolder folder(flags.out, plan.name);
  const auto metrics = serve_metrics(flags.record);
  const controller::RunOutcome outcome = controller::run(
      {.scenario = scenario::redact_document(input.text),
       .overrides = scenario::redact_overrides(flags.overrides),
       .plan = plan,
       .command = scenario::command_for("run", input),
       .note = flags.record.note,
       .attachments = attachments},
      AgentAccess(flags.agent_access, plan.hosts).access(), folder, {.metrics = metrics.get()});
  return report_finished_run(outcome, folder, flags, metrics.get());
}

ExitStatus run_doctor(const DoctorFlags& flags) {
  const controller::DoctorOptions options = options_of(flags);
  try {
    const analysis::PreflightReport found =
        analysis::assess_preflight(controller::run_doctor_checks(
            options, AgentAccess(flags.agent_access, options.hosts).access()));
    std::cout << (flags.json ? analysis::preflight_to_json(found)
                             : analysis::preflight_to_text(found));
    return found.findings.empty() ? ExitStatus::success : ExitStatus::failed;
  } catch (const controller::Interrupted& interruption) {
    print_error(interruption.what());
    return ExitStatus::interrupted;
  }
}

ExitStatus run_paths(const PathsFlags& flags) {
  const auto map_with = [&](const auto& subject) {
    return controller::map_paths(subject, AgentAccess(flags.agent_access, subject.hosts).access());
  };
  const analysis::PathMap map =
      flags.scenario ? map_with(scenario::resolve(
                           input_of(*flags.scenario, flags.overrides, flags.agent_access)))
                     : map_with(options_of(DoctorFlags{.agent_access = flags.agent_access}));
  std::cout << (flags.json ? analysis::path_map_to_json(map) : analysis::path_map_to_text(map));
  return map.is_complete() ? ExitStatus::success : ExitStatus::inconclusive;
}

ExitStatus make_key(const std::optional<std::string>& path) {
  constexpr unsigned kOwnerOnly = 0600;
  return write_file_or_stdout(
      path, protocol::new_key_text(), kOwnerOnly,
      "Copy it to every host; anyone who has it can make the agents send traffic.");
}

ExitStatus write_starter(const std::optional<std::string>& path) {
  return write_file_or_stdout(
      path, scenario::starter_scenario(), controller::kReadableByAll,
      "Edit its `hosts`, then preview it with `crosstalk run FILE --dry-run`.");
}

}  // namespace crosstalk::cli
