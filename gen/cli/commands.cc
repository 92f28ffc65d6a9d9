#include "gen/cli/commands.h"

#include <iostream>

#include "analysis/answers_json.h"
#include "analysis/plan_json.h"
#include "analysis/store.h"
#include "analysis/summary_json.h"
#include "analysis/table.h"
#include "core/error.h"
#include "core/text.h"
#include "gen/agent/agent.h"
#include "gen/cli/common.h"
#include "gen/controller/agents.h"
#include "gen/controller/doctor.h"
#include "gen/controller/plan_text.h"
#include "gen/controller/run.h"
#include "gen/host/cores.h"
#include "gen/launch/tether.h"
#include "gen/scenario/command.h"
#include "gen/scenario/hosts.h"
#include "gen/scenario/redaction.h"
#include "gen/scenario/scenario.h"
#include "gen/scenario/starter.h"
#include "gen/scenario/switches.h"

namespace crosstalk::cli {
namespace {

using analysis::RunState;

// The scenario's hosts, ports and switches, and the classes of its first RDMA and TCP workloads.
void follow_scenario(const Plan& plan, controller::DoctorsOrders& orders) {
  orders.hosts = plan.hosts;
  orders.switches = plan.switches;
  for (const WorkloadPlan& workload : plan.workloads) {
    std::ranges::copy_if(workload.ranks, std::back_inserter(orders.picks),
                         [](const Rank& rank) { return rank.carrier != Carrier::dpdk; });
  }
  for (const bool rdma : {true, false}) {
    if (const auto first = std::ranges::find(plan.workloads, rdma, &WorkloadPlan::uses_rdma);
        first != plan.workloads.end()) {
      controller::Marks& marks = rdma ? orders.roce : orders.tcp;
      marks.sent = first->dscp;
      marks.expected = first->expect_dscp;
    }
  }
}

controller::DoctorsOrders orders_of(const DoctorFlags& flags) {
  controller::DoctorsOrders orders{.roce = {parse_dscp("AF31")}, .tcp = {parse_dscp("CS1")}};
  scenario::Problems problems;
  if (flags.scenario) {
    follow_scenario(scenario::resolve(input_of(*flags.scenario, {}, flags.reach)), orders);
  } else if (const auto source = host_source(flags.reach)) {
    problems.attempt({source->origin}, "", [&] {
      scenario::Roster roster = source->roster();
      orders.hosts = std::move(roster.hosts);
      orders.picks = std::move(roster.ranks);
    });
    problems.attempt({"CROSSTALK_SWITCHES"}, "", [&] {
      scenario::add_listed_switches(listed_switches(), {}, orders.switches);
    });
  } else {
    fail("no hosts; give --hosts, --hostfile, CROSSTALK_HOSTS or a scenario");
  }
  const auto read_flag = [&](const char* name, const std::optional<std::string>& text,
                             controller::Marks& marks) {
    if (text) {
      problems.attempt({name}, "", [&] { marks = {parse_dscp(*text)}; });
    }
  };
  read_flag("--roce-dscp", flags.roce_dscp, orders.roce);
  read_flag("--tcp-dscp", flags.tcp_dscp, orders.tcp);
  problems.throw_if_any();
  return orders;
}

// Load has been sent by now, so no failure is a refusal.
ExitStatus conclude(const controller::Ending& ending, const controller::RunFolder& folder,
                    bool json) {
  std::cerr << '\n';
  if (ending.state != RunState::complete) {
    complain(ending.reason);
  }
  try {
    const analysis::StoredRun run(folder.database());
    const analysis::Summary summary = run.summarise();
    std::cout << (json ? analysis::summary_to_json(summary) : analysis::summary_to_text(summary))
              << std::flush;
    folder.write_results(run, summary);
    tell_where(folder);
    return status_of(ending.state, summary.verdict);
  } catch (const std::exception& error) {
    complain(error.what());
    return ExitStatus::broken;
  }
}

}  // namespace

ExitStatus run_agent(const AgentFlags& flags) {
  const scenario::AddressAndPort listen = scenario::split_address(flags.listen);
  agent::Options options{listen.address, listen.port.value_or(kDefaultAgentPort),
                         flags.tethered ? launch::read_key_from_input() : load_key(flags.key_file),
                         flags.tethered};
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
  const scenario::Input input = input_of(flags.scenario, flags.overrides, flags.reach);
  const Plan plan = scenario::resolve(input);
  const std::vector<NamedText> attachments = read_attachments(flags.record);
  if (flags.dry_run) {
    std::cout << (flags.json ? analysis::plan_to_json(plan) + "\n"
                             : controller::plan_to_text(plan));
    std::cerr << (flags.json ? controller::warnings_text(plan) : "");
    return ExitStatus::success;
  }
  controller::RunFolder folder(flags.out, plan.name);
  const auto metrics = serve_metrics(flags.record);
  const controller::Ending ending =
      controller::run({.scenario = scenario::redact_document(input.text),
                       .overrides = scenario::redact_overrides(flags.overrides),
                       .plan = plan,
                       .command = scenario::command_for("run", input),
                       .note = flags.record.note,
                       .attachments = attachments},
                      Reach(flags.reach, plan.hosts).access(), folder, {.metrics = metrics.get()});
  return conclude(ending, folder, flags.json);
}

ExitStatus run_doctor(const DoctorFlags& flags) {
  const controller::DoctorsOrders orders = orders_of(flags);
  try {
    const analysis::CheckupReport found =
        analysis::assess(controller::check_up(orders, Reach(flags.reach, orders.hosts).access()));
    std::cout << (flags.json ? analysis::checkup_to_json(found) : analysis::checkup_to_text(found));
    return found.findings.empty() ? ExitStatus::success : ExitStatus::failed;
  } catch (const controller::Interrupted& interruption) {
    complain(interruption.what());
    return ExitStatus::interrupted;
  }
}

ExitStatus run_paths(const PathsFlags& flags) {
  const auto map_with = [&](const auto& subject) {
    return controller::map_paths(subject, Reach(flags.reach, subject.hosts).access());
  };
  const analysis::PathMap map =
      flags.scenario
          ? map_with(scenario::resolve(input_of(*flags.scenario, flags.overrides, flags.reach)))
          : map_with(orders_of(DoctorFlags{.reach = flags.reach}));
  std::cout << (flags.json ? analysis::path_map_to_json(map) : analysis::path_map_to_text(map));
  return map.is_complete() ? ExitStatus::success : ExitStatus::inconclusive;
}

ExitStatus make_key(const std::optional<std::string>& path) {
  constexpr unsigned kOwnerOnly = 0600;
  return write_out(path, control::new_key_text(), kOwnerOnly,
                   "Copy it to every host; whoever holds it can load the network.");
}

ExitStatus write_starter(const std::optional<std::string>& path) {
  return write_out(path, scenario::starter_scenario(), controller::kReadableByAll,
                   "Put your hosts in it, then try `crosstalk run` on it with --dry-run.");
}

}  // namespace crosstalk::cli
