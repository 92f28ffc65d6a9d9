// Defines the command line and its --help, and calls the functions in commands.h. This is the only
// source that includes CLI11, which is slow to compile.

#include <CLI/CLI.hpp>

#include <csignal>
#include <iostream>

#include "core/util/error.h"
#include "gen/agent/agent.h"
#include "gen/agent/worker.h"
#include "gen/cli/commands.h"
#include "gen/cli/nccl_tests_programs.h"
#include "gen/cli/standard_streams.h"
#include "gen/commands/estimate_flags.h"
#include "gen/commands/sweep_flags.h"
#include "gen/controller/agents.h"
#include "gen/host/inventory.h"

namespace crosstalk::cli {
namespace {

constexpr const char* kKeyHelp =
    "File with the key from `crosstalk keygen` (default: $CROSSTALK_KEY_FILE)";
constexpr const char* kJsonHelp = "Print JSON instead of text";
constexpr const char* kOutHelp = "Folder for the results (default: a new one under runs/)";

// A flag that may be repeated, with one value each time.
CLI::Option* repeatable(CLI::Option* option) {
  return option->expected(1)->allow_extra_args(false)->take_all();
}

// Every other --dpdk-* flag belongs to the --dpdk-port before it.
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
    } else if (name == "--dpdk-tso") {
      ports.back().tso = value == "on";
    } else if (name == "--dpdk-lro") {
      ports.back().lro = value == "on";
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
  CLI::App* command = app.add_subcommand(
      "agent", "Run on each host under test, and send the traffic that a controller asks for");
  command
      ->add_option("--listen", flags->listen,
                   "Address to listen on for a controller (default: all addresses, port 7471)")
      ->type_name("ADDR:PORT");
  CLI::Option* key =
      command->add_option("--key-file", flags->key_file, kKeyHelp)->type_name("FILE");
  CLI::Option* tethered =
      command
          ->add_flag(
              "--tethered", flags->watch_parent,
              "Read the key from standard input, and exit when it closes or is silent for 30 s")
          ->excludes(key);
  command
      ->add_option("--tunnel", flags->tunnel,
                   "Take control connections through standard input and output, as --launch needs")
      ->needs(tethered)
      ->type_name("ssh|pod");
  repeatable(command->add_option("--nic", flags->nics,
                                 "Port that may carry test traffic; repeatable (default: the RDMA "
                                 "ports, or else the control interface)"))
      ->type_name("IFACE");
  repeatable(command->add_option("--dpdk-port",
                                 "Port for the DPDK engine, with any driver arguments after a "
                                 "comma; repeatable. The --dpdk-* flags after it apply to it"))
      ->type_name("PCI|IFACE|VDEV");
  repeatable(
      command->add_option("--dpdk-address",
                          "IPv4 address of the DPDK port (default on mlx5: the kernel's address)"))
      ->type_name("CIDR");
  repeatable(
      command->add_option("--dpdk-gateway", "Gateway of the DPDK port, for peers on other subnets"))
      ->type_name("IP");
  repeatable(
      command->add_option("--dpdk-mtu", "MTU of the DPDK port (default: the interface's, or 1500)"))
      ->check(CLI::Range(576, 9600).description(""))
      ->type_name("BYTES");
  repeatable(command->add_option("--dpdk-vlan", "VLAN of the DPDK port (default: untagged)"))
      ->check(CLI::Range(1, 4094).description(""))
      ->type_name("ID");
  for (const auto& [flag, help] :
       {std::pair{"--dpdk-tso", "Whether the DPDK port uses TSO, if it has it (default: on)"},
        {"--dpdk-lro", "Whether the DPDK port uses LRO, if it has it (default: on)"}}) {
    repeatable(command->add_option(flag, help))
        ->check(CLI::IsMember({"on", "off"}).description(""))
        ->type_name("on|off");
  }
  repeatable(
      command->add_option(
          "--dpdk-cable",
          "Kernel interface that shares the DPDK port's physical link, if that cannot be detected"))
      ->type_name("IFACE");
  command
      ->add_option("--cores", flags->cores,
                   "CPUs for the traffic threads, such as 2-5,8 (default: all that the agent may "
                   "use, except the first)")
      ->type_name("LIST");
  command
      ->add_option("--link-rate", flags->link_rate,
                   "Link speed of the ports, such as 400G, if they report it wrongly or not at all")
      ->type_name("RATE");
  command->callback([flags, command, &status] {
    flags->dpdk_ports = group_dpdk_flags(*command);
    status = run_agent(*flags);
  });
}

void add_host_flags(CLI::App& command, AgentAccessFlags& flags) {
  CLI::Option* hosts = command
                           .add_option("--hosts", flags.hosts,
                                       "Hosts to use, such as 'gpu[01-08]'; overrides "
                                       "$CROSSTALK_HOSTS and a scenario's hosts")
                           ->type_name("LIST");
  CLI::Option* file =
      command.add_option("--hostfile", flags.host_file, "Read the list of hosts from a file")
          ->excludes(hosts)
          ->type_name("FILE");
  command
      .add_option("--host-group", flags.host_group,
                  "Group to use, if the file is an Ansible inventory")
      ->needs(file)
      ->type_name("GROUP");
}

void add_agent_access_flags(CLI::App& command, AgentAccessFlags& flags) {
  add_host_flags(command, flags);
  CLI::Option* key = command.add_option("--key-file", flags.key_file, kKeyHelp)->type_name("FILE");
  CLI::Option* launch =
      command
          .add_option("--launch", flags.launch,
                      "Start the agents with a temporary key, and stop them afterwards")
          ->check(CLI::IsMember({"ssh", "slurm", "kubectl"}).description(""))
          ->excludes(key)
          ->type_name("ssh|slurm|kubectl");
  CLI::Option* copy =
      command.add_flag("--copy", flags.copy, "Send the portable bundle to each host that lacks it")
          ->needs(launch);
  command
      .add_option("--selector", flags.selector,
                  "With --launch kubectl: the pods to use, such as app=crosstalk")
      ->needs(launch)
      ->excludes("--hosts", "--hostfile")
      ->type_name("LABEL");
  command
      .add_option("--namespace", flags.pod_namespace,
                  "With --launch kubectl: the pods' namespace (default: kubectl's)")
      ->needs(launch)
      ->type_name("NAME");
  command
      .add_option("--agent-flags", flags.agent_flags,
                  "Flags for the launched agents, such as \"--nic eth2 --cores 2-5\"")
      ->needs(launch)
      ->type_name("FLAGS");
  command
      .add_option(
          "--agent-program", flags.agent_program,
          "Path of crosstalk on the hosts (default: the same path as here, or else from $PATH)")
      ->needs(launch)
      ->excludes(copy)
      ->type_name("PATH");
}

CLI::Option* add_overrides(CLI::App& command, std::vector<std::string>& overrides) {
  return repeatable(
             command.add_option(
                 "--set", overrides,
                 "Override a scenario key, such as plan.rounds=3 or etl.dscp=CS1; repeatable"))
      ->type_name("KEY=VALUE");
}

void add_record_flags(CLI::App& command, RecordFlags& flags) {
  repeatable(
      command.add_option(
          "--attach", flags.attachments,
          "Store a text file, such as a switch's configuration, for `compare` to diff; repeatable"))
      ->type_name("FILE");
  command.add_option("--note", flags.note, "Store a remark with the results")->type_name("TEXT");
  command
      .add_option("--metrics", flags.metrics,
                  "Serve live Prometheus metrics at http://ADDR:PORT/metrics")
      ->type_name("ADDR:PORT");
}

// As with nccl-tests, the last use of a flag wins.
void add_flag_table(CLI::App& command, std::span<const scenario::FlagInfo> flags,
                    scenario::FlagValues& values) {
  for (const auto& [name, letter, value, help] : flags) {
    const std::string key(name);
    CLI::Option* option = command.add_option_function<std::string>(
        letter.empty() ? key : fmt::format("{},{}", letter, name),
        [&values, key](const std::string& text) { values[key] = text; }, std::string(help));
    option->type_name(std::string(value))->take_last();
    if (help.empty()) {
      option->group("");
    }
  }
}

void add_doctor(CLI::App& app, ExitStatus& status) {
  auto flags = std::make_shared<DoctorFlags>();
  CLI::App* command = app.add_subcommand(
      "doctor", "Compare the hosts' NIC settings and check every path between them, without load");
  command
      ->add_option("SCENARIO", flags->scenario,
                   "Scenario to take the hosts, DSCPs and switches from")
      ->type_name("");
  add_agent_access_flags(*command, flags->agent_access);
  command
      ->add_option("--roce-dscp", flags->roce_dscp,
                   "DSCP of the RDMA test packets (default: the scenario's, or 26)")
      ->type_name("DSCP");
  command
      ->add_option("--tcp-dscp", flags->tcp_dscp,
                   "DSCP of the TCP test packets (default: the scenario's, or CS1)")
      ->type_name("DSCP");
  command->add_flag("--all-dscps", flags->all_dscps,
                    "Also send light TCP traffic in every DSCP, and read its priority from the "
                    "NICs' and switches' counters");
  command->add_flag("--json", flags->json, kJsonHelp);
  command->callback([flags, &status] { status = run_doctor(*flags); });
}

void add_paths(CLI::App& app, ExitStatus& status) {
  auto flags = std::make_shared<PathsFlags>();
  CLI::App* command = app.add_subcommand(
      "paths",
      "Map each NIC to its leaf switch, and each UDP source port to its spine, without load");
  CLI::Option* scenario =
      command
          ->add_option("SCENARIO", flags->scenario,
                       "Also show where this scenario's flows would collide under ECMP")
          ->type_name("");
  add_overrides(*command, flags->overrides)->needs(scenario);
  add_agent_access_flags(*command, flags->agent_access);
  command->add_flag("--json", flags->json, kJsonHelp);
  command->callback([flags, &status] { status = run_paths(*flags); });
}

constexpr const char* kVerboseHelp =
    "Also print headroom, clocks, each rail, port counters and missing evidence";

void add_run(CLI::App& app, ExitStatus& status) {
  auto flags = std::make_shared<RunFlags>();
  CLI::App* command = app.add_subcommand(
      "run", "Run a scenario, and report how much its workloads slowed each other");
  command
      ->add_option("SCENARIO", flags->scenario,
                   "Scenario file in TOML; `crosstalk init` writes an example")
      ->required()
      ->type_name("");
  command->add_option("--out", flags->out, kOutHelp)->type_name("DIR");
  add_overrides(*command, flags->overrides);
  add_agent_access_flags(*command, flags->agent_access);
  add_record_flags(*command, flags->record);
  command->add_flag("--dry-run", flags->dry_run, "Print the plan without contacting any host");
  command->add_flag("--json", flags->json, kJsonHelp);
  command->add_flag("--verbose", flags->verbose, kVerboseHelp);
  command->callback([flags, &status] { status = run_scenario(*flags); });
}

void add_sweep(CLI::App& app, ExitStatus& status) {
  auto flags = std::make_shared<SweepFlags>();
  CLI::App* command = app.add_subcommand(
      "sweep", "Time a collective at a series of sizes, with nccl-tests' flags and table");
  add_flag_table(*command, scenario::sweep_flags(), flags->values);
  CLI::Option* beside =
      command
          ->add_option("--beside", flags->beside,
                       "Run this scenario's workloads as background load during the sweep")
          ->type_name("SCENARIO");
  add_overrides(*command, flags->overrides)->needs(beside);
  add_agent_access_flags(*command, flags->agent_access);
  command->add_option("--html", flags->html, "Also write an HTML report with the bandwidth curve")
      ->type_name("FILE");
  command->add_flag("--json", flags->json, kJsonHelp);
  command->add_flag("--dry-run", flags->dry_run,
                    "Print the header, sizes and NCCL's choices without contacting any host");
  command->callback([flags, &status] { status = run_sweep(*flags); });
}

void add_estimate(CLI::App& app, ExitStatus& status) {
  auto flags = std::make_shared<EstimateFlags>();
  CLI::App* command = app.add_subcommand(
      "estimate", "Calculate how much of a link a data pipeline would use; needs no agents");
  add_flag_table(*command, scenario::estimate_flags(), flags->values);
  command
      ->add_option("--scenario", flags->scenario, "Also write a scenario that tests the estimate")
      ->type_name("FILE");
  command->add_flag("--json", flags->json, kJsonHelp);
  command->callback([flags, &status] { status = run_estimate(*flags); });
}

void add_budget(CLI::App& app, ExitStatus& status) {
  auto flags = std::make_shared<BudgetFlags>();
  CLI::App* command = app.add_subcommand(
      "budget", "Find the highest ETL rate at which a scenario's checks still pass");
  command->add_option("SCENARIO", flags->scenario, "Scenario file in TOML, with at least one check")
      ->required()
      ->type_name("");
  command
      ->add_option("--workload", flags->workload,
                   "Shuffle or ingest whose rate is varied (default: the first)")
      ->type_name("NAME");
  command
      ->add_option("--resolution", flags->resolution,
                   "Precision of the search, as a share of the highest rate that the links allow "
                   "(default: 5%)")
      ->type_name("SHARE");
  command->add_option("--out", flags->out, kOutHelp)->type_name("DIR");
  add_overrides(*command, flags->overrides);
  add_agent_access_flags(*command, flags->agent_access);
  command->add_flag("--json", flags->json, kJsonHelp);
  command->callback([flags, &status] { status = run_budget(*flags); });
}

void add_import(CLI::App& app, ExitStatus& status) {
  auto flags = std::make_shared<ImportFlags>();
  CLI::App* command = app.add_subcommand(
      "import", "Write a scenario that replays a Spark, PyTorch or NCCL job from its own record");
  command
      ->add_option(
          "FILE", flags->files,
          "Spark event log, PyTorch profiler trace, NCCL or RCCL debug log, NCCL Inspector "
          "file or Chakra trace; or a folder or archive of them")
      ->required()
      ->type_name("");
  command->add_option("--out", flags->out, "Scenario file to create (default: standard output)")
      ->type_name("SCENARIO");
  add_host_flags(*command, flags->agent_access);
  command->add_option("--gpus", flags->gpus, "Number of the job's GPUs (default: from the record)")
      ->check(CLI::Range(2, 1 << 20).description(""))
      ->type_name("N");
  command
      ->add_option("--gpus-per-host", flags->gpus_per_host,
                   "Number of GPUs on each of the job's hosts (default: from the record)")
      ->check(CLI::Range(1, 16).description(""))
      ->type_name("N");
  command->add_flag("--json", flags->json, "Print the record's totals as JSON");
  command->callback([flags, &status] { status = run_import(*flags); });
}

void add_report(CLI::App& app, ExitStatus& status) {
  auto flags = std::make_shared<ReportFlags>();
  CLI::App* command = app.add_subcommand(
      "report", "Print or export stored results, and exit with the same status as their run");
  command->add_option("RUN", flags->run, "Folder of a run or an acceptance test")
      ->required()
      ->type_name("");
  command->add_flag("--json", flags->json, kJsonHelp);
  command
      ->add_option("--html", flags->html,
                   "Write the HTML report; for any of these files, - means standard output")
      ->type_name("FILE");
  command->add_option("--csv", flags->csv, "Write the metrics as CSV")->type_name("FILE");
  command->add_option("--samples", flags->samples, "Write every stored sample as CSV")
      ->type_name("FILE");
  command->add_option("--junit", flags->junit, "Write the checks as JUnit XML")->type_name("FILE");
  command->add_option("--trace", flags->trace, "Write the timeline as a Perfetto trace")
      ->type_name("FILE");
  command
      ->add_option("--openmetrics", flags->open_metrics,
                   "Write the verdict, checks and slowdowns for node_exporter's text collector")
      ->type_name("FILE");
  command->add_flag("--verbose", flags->verbose, kVerboseHelp);
  command->callback([flags, &status] { status = report(*flags); });
}

void add_margin(CLI::App& command, std::optional<std::string>& margin) {
  command
      .add_option("--margin", margin,
                  "Treat a difference within this margin as no change (default: 5%)")
      ->type_name("SHARE");
}

// Returns the option that takes the results' folders.
CLI::Option* add_comparison_flags(CLI::App& command, CompareFlags& flags, const char* runs_help) {
  add_margin(command, flags.margin);
  command.add_option("--html", flags.html, "Also write an HTML report")->type_name("FILE");
  command.add_flag("--json", flags.json, kJsonHelp);
  return command.add_option("RUN", flags.runs, runs_help)->required()->type_name("");
}

void add_compare(CLI::App& app, ExitStatus& status) {
  auto flags = std::make_shared<CompareFlags>();
  CLI::App* command = app.add_subcommand(
      "compare", "Compare results, and say whether a change made them better or worse");
  add_comparison_flags(*command, *flags,
                       "Folders of the runs or acceptance tests from before and after a change. "
                       "More than two runs give one table, as a matrix does")
      ->expected(2, -1);
  command->callback([flags, &status] { status = compare(*flags); });
}

void add_trend(CLI::App& app, ExitStatus& status) {
  auto flags = std::make_shared<CompareFlags>();
  CLI::App* command = app.add_subcommand(
      "trend", "Follow one scenario or acceptance test over time, and say whether it regressed");
  add_comparison_flags(*command, *flags, "Folders of the runs or acceptance tests, in any order");
  command->callback([flags, &status] { status = show_trend(*flags); });
}

void add_resume(CLI::App& command, std::optional<std::string>& folder) {
  command
      .add_option_function<std::string>(
          "--resume", [&folder](const std::string& path) { folder = path; },
          "Continue the unfinished work in this folder; give the same flags as before")
      ->expected(0, 1)
      ->type_name("DIR");
}

void add_matrix(CLI::App& app, ExitStatus& status) {
  auto flags = std::make_shared<MatrixFlags>();
  CLI::App* command = app.add_subcommand(
      "matrix", "Run a scenario under several settings in turn, and put the results in one table");
  command->add_option("SCENARIO", flags->scenario, "Scenario file in TOML")
      ->required()
      ->type_name("");
  repeatable(
      command->add_option("--vary", flags->varied,
                          "Try each value of a scenario key, such as etl.dscp=26,CS1; repeatable"))
      ->type_name("KEY=A,B");
  repeatable(
      command->add_option(
          "--fabric", flags->fabrics,
          "Try a fabric setting that your shell command applies, such as a playbook; repeatable"))
      ->type_name("NAME=COMMAND");
  command
      ->add_option("--restore", flags->restore,
                   "Shell command to run at the end, even after a failure or Ctrl-C")
      ->type_name("COMMAND");
  command
      ->add_option("--command-timeout", flags->command_timeout,
                   "Time limit for each of those commands (default: 10min)")
      ->type_name("TIME");
  add_margin(*command, flags->margin);
  command->add_option("--out", flags->out, kOutHelp)->type_name("DIR");
  add_resume(*command, flags->resume);
  add_overrides(*command, flags->overrides);
  add_agent_access_flags(*command, flags->agent_access);
  command->add_flag("--dry-run", flags->dry_run,
                    "Print the settings and the time needed, without running any command");
  command->add_flag("--json", flags->json, kJsonHelp);
  command->callback([flags, &status] { status = run_matrix(*flags); });
}

void add_accept(CLI::App& app, ExitStatus& status) {
  auto flags = std::make_shared<AcceptFlags>();
  CLI::App* command = app.add_subcommand(
      "accept", "Run an acceptance test: check every link of the fabric against pass/fail limits");
  add_agent_access_flags(*command, flags->agent_access);
  add_flag_table(*command, accept_flags(), flags->values);
  command->add_flag("--quick", flags->quick,
                    "Use short measurements and fewer runs; every link is still tested");
  command->add_flag("--keep-going", flags->keep_going,
                    "If a host's agent is lost, report it and continue without that host");
  repeatable(
      command->add_option("--only", flags->only,
                          "Run only these stages, from "
                          "doctor,links,pairs,rails,bisection,incast,sweep,interference,soak"))
      ->type_name("STAGES");
  command->add_option("--out", flags->out, kOutHelp)->type_name("DIR");
  add_resume(*command, flags->resume);
  add_record_flags(*command, flags->record);
  command->add_flag("--show-profile", flags->show_profile,
                    "Print the built-in limits, with their sources");
  command->add_flag("--json", flags->json, kJsonHelp);
  command->add_flag("--dry-run", flags->dry_run,
                    "Estimate the test's time and disk space, without contacting any host");
  command->callback([flags, &status] { status = run_acceptance(*flags); });
}

void add_file_writer(CLI::App& app, ExitStatus& status, const char* name, const char* description,
                     ExitStatus (*write)(const std::optional<std::string>&)) {
  auto path = std::make_shared<std::optional<std::string>>();
  CLI::App* command = app.add_subcommand(name, description);
  command->add_option("FILE", *path, "File to create (default: standard output)")->type_name("");
  command->callback([path, write, &status] { status = write(*path); });
}

ExitStatus dispatch(int count, char** arguments) {
  const auto words = own_command_line({arguments, arguments + count});
  if (!words || words->empty()) {
    return ExitStatus::success;
  }
  ExitStatus status = ExitStatus::success;
  CLI::App app("Measures how RDMA collectives and TCP shuffles slow each other on a fabric.",
               "crosstalk");
  app.set_version_flag("--version", "crosstalk " CROSSTALK_VERSION);
  app.footer(
      "Exit status:\n"
      "  0    success\n"
      "  1    a check failed, a problem was found, or a change made things worse\n"
      "  2    the command was refused before any load was sent\n"
      "  3    the run could not finish, or its output was lost\n"
      "  4    inconclusive: the evidence supports neither a pass nor a failure\n"
      "  130  interrupted");
  app.require_subcommand(0, 1);
  add_agent(app, status);
  add_doctor(app, status);
  add_paths(app, status);
  add_run(app, status);
  add_accept(app, status);
  add_report(app, status);
  add_compare(app, status);
  add_matrix(app, status);
  add_trend(app, status);
  add_sweep(app, status);
  add_estimate(app, status);
  add_budget(app, status);
  add_import(app, status);
  add_file_writer(app, status, "init", "Write an example scenario, with comments", write_starter);
  add_file_writer(app, status, "keygen",
                  "Create the secret key that a controller and its agents share", make_key);
  add_file_writer(app, status, "schema", "Write the JSON Schema of summary.json", write_schema);
  app.add_subcommand(agent::kWorkerCommand)->group("")->callback([] {
    agent::start_logging();
    agent::run_worker();
  });

  try {
    app.parse(std::vector(words->rbegin(), words->rend() - 1));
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
      "cannot write to standard output: {}; check the disk or the program that reads it",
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
