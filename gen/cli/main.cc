#include <CLI/CLI.hpp>

#include <csignal>
#include <iostream>

#include "core/util/error.h"
#include "gen/agent/agent.h"
#include "gen/agent/worker.h"
#include "gen/cli/commands.h"
#include "gen/cli/standard_streams.h"
#include "gen/commands/estimate_flags.h"
#include "gen/commands/sweep_flags.h"
#include "gen/controller/agents.h"
#include "gen/host/inventory.h"

namespace crosstalk::cli {
namespace {

constexpr const char* kKeyHelp = "The shared key; or set CROSSTALK_KEY_FILE";

// A flag that may be repeated, with one value each time.
CLI::Option* repeatable(CLI::Option* option) {
  return option->expected(1)->allow_extra_args(false)->take_all();
}

// Each --dpdk-address, -cable, -gateway, -mtu and -vlan belongs to the --dpdk-port before it.
std::vector<agent::DpdkFlags> group_dpdk_flags(const CLI::App& command) {
  std::vector<agent::DpdkFlags> ports;
  std::map<const CLI::Option*, std::size_t> uses;
  for (const CLI::Option* option : command.parse_order()) {
    const std::string name = option->get_name();
    if (!name.starts_with("--dpdk-")) {
      continue;
    }
    const std::string& value = option->results().at(uses[option]++);
    if (name == "--dpdk-port") {
      ports.push_back({value});
    } else if (ports.empty()) {
      fail("{} must follow the --dpdk-port that it belongs to", name);
    } else if (name == "--dpdk-address") {
      ports.back().address = value;
    } else if (name == "--dpdk-gateway") {
      ports.back().gateway = value;
    } else if (name == "--dpdk-cable") {
      ports.back().cable = value;
    } else if (name == "--dpdk-vlan") {
      ports.back().vlan = static_cast<std::uint16_t>(std::stoul(value));
    } else {
      ports.back().mtu = static_cast<std::uint32_t>(std::stoul(value));
    }
  }
  return ports;
}

void add_agent(CLI::App& app, ExitStatus& status) {
  auto flags = std::make_shared<AgentFlags>();
  CLI::App* command =
      app.add_subcommand("agent", "Wait for a controller, and send the load it orders");
  command
      ->add_option("--listen", flags->listen,
                   "Where to take orders; all addresses, port 7471, if left out")
      ->type_name("ADDR:PORT");
  CLI::Option* key =
      command->add_option("--key-file", flags->key_file, kKeyHelp)->type_name("FILE");
  command
      ->add_flag(
          "--tethered", flags->watch_parent,
          "Take the key from standard input, and exit when that closes or is silent for 30 s")
      ->excludes(key);
  repeatable(
      command->add_option(
          "--nic", flags->nics,
          "A port that may carry load; if left out, the RDMA ports, or else the control interface"))
      ->type_name("IFACE");
  repeatable(command->add_option("--dpdk-port", "A port for the DPDK engine"))
      ->type_name("PCI|IFACE|VDEV");
  repeatable(command->add_option("--dpdk-address",
                                 "That port's own IPv4 address; on mlx5, the kernel's if left out"))
      ->type_name("CIDR");
  repeatable(command->add_option("--dpdk-gateway", "Its router, for peers on other networks"))
      ->type_name("IP");
  repeatable(command->add_option("--dpdk-mtu", "Its MTU; the interface's, or 1500, if left out"))
      ->check(CLI::Range(576, 9600).description(""))
      ->type_name("BYTES");
  repeatable(command->add_option("--dpdk-vlan", "Its VLAN; untagged if left out"))
      ->check(CLI::Range(1, 4094).description(""))
      ->type_name("ID");
  repeatable(command->add_option("--dpdk-cable",
                                 "An interface whose link it shares, where the host cannot tell"))
      ->type_name("IFACE");
  command
      ->add_option("--cores", flags->cores,
                   "CPUs for the data plane: 2-5,8; if left out, all but the agent's first")
      ->type_name("LIST");
  command
      ->add_option("--link-rate", flags->link_rate,
                   "The ports' speed, where they misreport it: 400G")
      ->type_name("RATE");
  command->callback([flags, command, &status] {
    flags->dpdk_ports = group_dpdk_flags(*command);
    status = run_agent(*flags);
  });
}

void add_reach(CLI::App& command, AgentAccessFlags& flags) {
  CLI::Option* hosts =
      command
          .add_option("--hosts", flags.hosts, "In place of the scenario's; or set CROSSTALK_HOSTS")
          ->type_name("LIST");
  command.add_option("--hostfile", flags.host_file, "The same, from a file")
      ->excludes(hosts)
      ->type_name("FILE");
  CLI::Option* key = command.add_option("--key-file", flags.key_file, kKeyHelp)->type_name("FILE");
  CLI::Option* launch = command
                            .add_option("--launch", flags.launch,
                                        "Start the agents, with a new key, and end them afterwards")
                            ->check(CLI::IsMember({"ssh", "slurm"}).description(""))
                            ->excludes(key)
                            ->type_name("ssh|slurm");
  command
      .add_option("--agent-flags", flags.agent_flags,
                  "For launched agents: \"--nic eth2 --cores 2-5\"")
      ->needs(launch)
      ->type_name("FLAGS");
  command
      .add_option("--agent-program", flags.agent_program,
                  "Its path on the hosts, if it is not as here")
      ->needs(launch)
      ->type_name("PATH");
}

CLI::Option* add_overrides(CLI::App& command, std::vector<std::string>& overrides) {
  return repeatable(
             command.add_option("--set", overrides, "Change a key: plan.rounds=3, etl.dscp=CS1"))
      ->type_name("KEY=VALUE");
}

void add_record(CLI::App& command, RecordFlags& flags) {
  repeatable(command.add_option("--attach", flags.attachments,
                                "Keep this text, such as a switch's configuration, for `compare`"))
      ->type_name("FILE");
  command.add_option("--note", flags.note, "Keep this remark")->type_name("TEXT");
  command.add_option("--metrics", flags.metrics, "Serve live OpenMetrics there, at /metrics")
      ->type_name("ADDR:PORT");
}

// As with nccl-tests, the last use of a flag wins.
void add_given(CLI::App& command, std::span<const scenario::FlagInfo> flags,
               scenario::FlagValues& given) {
  for (const auto& [name, letter, value, help] : flags) {
    const std::string key(name);
    CLI::Option* option = command.add_option_function<std::string>(
        letter.empty() ? key : fmt::format("{},{}", letter, name),
        [&given, key](const std::string& text) { given[key] = text; }, std::string(help));
    option->type_name(std::string(value))->take_last();
    if (help.empty()) {
      option->group("");
    }
  }
}

void add_doctor(CLI::App& app, ExitStatus& status) {
  auto flags = std::make_shared<DoctorFlags>();
  CLI::App* command = app.add_subcommand(
      "doctor", "Compare the hosts' ports, and try every path between them, without load");
  command->add_option("SCENARIO", flags->scenario, "Takes the hosts, classes and switches from it")
      ->type_name("");
  add_reach(*command, flags->agent_access);
  command->add_option("--roce-dscp", flags->roce_dscp, "Of the RDMA packets; the scenario's, or 26")
      ->type_name("DSCP");
  command->add_option("--tcp-dscp", flags->tcp_dscp, "Of the TCP packets; the scenario's, or CS1")
      ->type_name("DSCP");
  command->add_flag("--json", flags->json, "Print JSON in place of tables");
  command->callback([flags, &status] { status = run_doctor(*flags); });
}

void add_paths(CLI::App& app, ExitStatus& status) {
  auto flags = std::make_shared<PathsFlags>();
  CLI::App* command = app.add_subcommand(
      "paths",
      "Find each host's leaf, and the spine that each UDP source port takes, without load");
  CLI::Option* scenario =
      command
          ->add_option("SCENARIO", flags->scenario, "Also show the collisions that it would meet")
          ->type_name("");
  add_overrides(*command, flags->overrides)->needs(scenario);
  add_reach(*command, flags->agent_access);
  command->add_flag("--json", flags->json, "Print JSON in place of tables");
  command->callback([flags, &status] { status = run_paths(*flags); });
}

void add_run(CLI::App& app, ExitStatus& status) {
  auto flags = std::make_shared<RunFlags>();
  CLI::App* command =
      app.add_subcommand("run", "Run a scenario, and say how much its workloads slowed each other");
  command->add_option("SCENARIO", flags->scenario, "A TOML file; `crosstalk init` writes one")
      ->required()
      ->type_name("");
  command->add_option("--out", flags->out, "The run's folder; a new one under runs/ if left out")
      ->type_name("DIR");
  add_overrides(*command, flags->overrides);
  add_reach(*command, flags->agent_access);
  add_record(*command, flags->record);
  command->add_flag("--dry-run", flags->dry_run, "Print the plan, and contact nothing");
  command->add_flag("--json", flags->json, "Print JSON in place of tables");
  command->callback([flags, &status] { status = run_scenario(*flags); });
}

void add_sweep(CLI::App& app, ExitStatus& status) {
  auto flags = std::make_shared<SweepFlags>();
  CLI::App* command = app.add_subcommand(
      "sweep", "Time a collective at a series of sizes, with nccl-tests' flags and table");
  add_given(*command, scenario::sweep_flags(), flags->given);
  CLI::Option* beside =
      command->add_option("--beside", flags->beside, "Sweep under this scenario's load")
          ->type_name("SCENARIO");
  add_overrides(*command, flags->overrides)->needs(beside);
  add_reach(*command, flags->agent_access);
  command->add_option("--html", flags->html, "Also write a page with the curve")->type_name("FILE");
  CLI::Option* json = command->add_flag("--json", flags->json, "Print JSON in place of the table");
  command->add_flag("--dry-run", flags->dry_run, "Print the heading and sizes, and contact nothing")
      ->excludes(json);
  command->callback([flags, &status] { status = run_sweep(*flags); });
}

void add_estimate(CLI::App& app, ExitStatus& status) {
  auto flags = std::make_shared<EstimateFlags>();
  CLI::App* command = app.add_subcommand(
      "estimate", "Work out how much of a link a pipeline takes, with no agents");
  add_given(*command, scenario::estimate_flags(), flags->given);
  command->add_option("--scenario", flags->scenario, "Also write the scenario that tests it")
      ->type_name("FILE");
  command->add_flag("--json", flags->json, "Print JSON in place of the table");
  command->callback([flags, &status] { status = run_estimate(*flags); });
}

void add_budget(CLI::App& app, ExitStatus& status) {
  auto flags = std::make_shared<BudgetFlags>();
  CLI::App* command =
      app.add_subcommand("budget", "Find the greatest ETL rate at which a scenario's checks hold");
  command->add_option("SCENARIO", flags->scenario, "A TOML file with checks")
      ->required()
      ->type_name("");
  command->add_option("--workload", flags->workload, "The load to vary; the first shuffle")
      ->type_name("NAME");
  command->add_option("--resolution", flags->resolution, "Of the search, as of the ceiling (5%)")
      ->type_name("SHARE");
  command->add_option("--out", flags->out, "The runs' folder; a new one under runs/ if left out")
      ->type_name("DIR");
  add_overrides(*command, flags->overrides);
  add_reach(*command, flags->agent_access);
  command->add_flag("--json", flags->json, "Print JSON in place of the table");
  command->callback([flags, &status] { status = run_budget(*flags); });
}

void add_report(CLI::App& app, ExitStatus& status) {
  auto flags = std::make_shared<ReportFlags>();
  CLI::App* command =
      app.add_subcommand("report", "Print a stored run's results, and exit as that run did");
  command->add_option("RUN", flags->run, "The run's folder")->required()->type_name("");
  command->add_flag("--json", flags->json, "Print JSON in place of tables");
  command->add_option("--html", flags->html, "Also write its page; - is standard output")
      ->type_name("FILE");
  command->add_option("--csv", flags->csv, "Its figures, for a spreadsheet")->type_name("FILE");
  command->add_option("--samples", flags->samples, "Every stored sample, as CSV")
      ->type_name("FILE");
  command->add_option("--junit", flags->junit, "Its checks, as JUnit XML")->type_name("FILE");
  command->add_option("--trace", flags->trace, "Its timeline, as a trace for Perfetto")
      ->type_name("FILE");
  command->callback([flags, &status] { status = report(*flags); });
}

void add_compare(CLI::App& app, ExitStatus& status) {
  auto flags = std::make_shared<CompareFlags>();
  CLI::App* command =
      app.add_subcommand("compare", "Say whether a change made things better, worse or the same");
  command->add_option("BEFORE", flags->before, "The folder of a run, or of an acceptance test")
      ->required()
      ->type_name("");
  command->add_option("AFTER", flags->after, "Another of that kind")->required()->type_name("");
  command->add_option("--margin", flags->margin, "A change within this is the same (5%)")
      ->type_name("SHARE");
  command->add_option("--html", flags->html, "Also write a page")->type_name("FILE");
  command->add_flag("--json", flags->json, "Print JSON in place of tables");
  command->callback([flags, &status] { status = compare(*flags); });
}

void add_accept(CLI::App& app, ExitStatus& status) {
  auto flags = std::make_shared<AcceptFlags>();
  CLI::App* command = app.add_subcommand(
      "accept", "Test every NIC and link of a fabric against a profile's limits");
  add_reach(*command, flags->agent_access);
  add_given(*command, accept_flags(), flags->given);
  command->add_flag("--quick", flags->quick, "Short phases, and three partners for each NIC");
  command->add_flag("--keep-going", flags->keep_going,
                    "Set a host aside if its agent is lost, and report it, in place of stopping");
  repeatable(
      command->add_option("--only", flags->only,
                          "Some of doctor,pairs,rails,bisection,incast,sweep,interference,soak"))
      ->type_name("STAGES");
  command->add_option("--out", flags->out, "Its folder; a new one under runs/ if left out")
      ->type_name("DIR");
  CLI::Option* resume =
      command->add_option("--resume", "Go on in that folder, with the same flags as before")
          ->expected(0, 1)
          ->type_name("DIR");
  add_record(*command, flags->record);
  command->add_flag("--show-profile", flags->show_profile,
                    "Print the built-in limits, with their sources");
  CLI::Option* json = command->add_flag("--json", flags->json, "Print JSON in place of tables");
  command->add_flag("--dry-run", flags->dry_run, "Say how long it would take, and contact nothing")
      ->excludes(json);
  command->callback([flags, resume, &status] {
    flags->resume = resume->count() > 0 ? std::optional(resume->results().front()) : std::nullopt;
    status = run_acceptance(*flags);
  });
}

void add_writer(CLI::App& app, ExitStatus& status, const char* name, const char* description,
                ExitStatus (*write)(const std::optional<std::string>&)) {
  auto path = std::make_shared<std::optional<std::string>>();
  CLI::App* command = app.add_subcommand(name, description);
  command->add_option("FILE", *path, "A new file; standard output if left out")->type_name("");
  command->callback([path, write, &status] { status = write(*path); });
}

ExitStatus dispatch(int count, char** arguments) {
  ExitStatus status = ExitStatus::success;
  CLI::App app("Measures how RDMA collectives and TCP shuffles slow each other on a fabric.",
               "crosstalk");
  app.set_version_flag("--version", "crosstalk " CROSSTALK_VERSION);
  app.footer(
      "Exit status: 0 success, 1 a check failed, a problem was found or a change is worse,\n2 "
      "refused before any load, 3 the run broke or output was lost, 4 inconclusive, 130 "
      "interrupted.");
  app.require_subcommand(0, 1);
  add_agent(app, status);
  add_doctor(app, status);
  add_paths(app, status);
  add_run(app, status);
  add_accept(app, status);
  add_report(app, status);
  add_compare(app, status);
  add_sweep(app, status);
  add_estimate(app, status);
  add_budget(app, status);
  add_writer(app, status, "init", "Write a commented scenario", write_starter);
  add_writer(app, status, "keygen", "Make the key that a controller and its agents share",
             make_key);
  add_writer(app, status, "schema", "Write the JSON Schema of summary.json", write_schema);
  app.add_subcommand(agent::kWorkerCommand)->group("")->callback([] {
    agent::start_logging();
    agent::run_worker();
  });

  try {
    app.parse(count, arguments);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? ExitStatus::success : ExitStatus::refused;
  } catch (const controller::Interrupted&) {
    print_error("interrupted before any load was sent");
    return ExitStatus::interrupted;
  }
  if (app.get_subcommands().empty()) {
    std::cerr << app.help();
    return ExitStatus::refused;
  }
  return status;
}

ExitStatus run_and_deliver_output(int count, char** arguments) {
  StandardStreams streams;
  ExitStatus status = ExitStatus::refused;
  try {
    status = dispatch(count, arguments);
  } catch (const std::exception& error) {
    print_error(error.what());
  }
  const std::optional<std::string> failure = streams.finish_output();
  if (!failure) {
    return status;
  }
  print_error(fmt::format(
      "cannot write to standard output: {}; check the disk or the program that it goes to",
      *failure));
  return status == ExitStatus::refused || status == ExitStatus::interrupted ? status
                                                                            : ExitStatus::broken;
}

}  // namespace
}  // namespace crosstalk::cli

int main(int count, char** arguments) {
  // A write to a closed pipe, or beyond `ulimit -f`, must fail with an error and not end a run.
  (void)std::signal(SIGPIPE, SIG_IGN);
  (void)std::signal(SIGXFSZ, SIG_IGN);
  crosstalk::host::raise_limits();
  try {
    return static_cast<int>(crosstalk::cli::run_and_deliver_output(count, arguments));
  } catch (const std::exception& error) {
    crosstalk::cli::print_error(error.what());
    return static_cast<int>(crosstalk::cli::ExitStatus::refused);
  }
}
