// The accept command: reads its flags, runs the test, and prints and saves the results.

#include <filesystem>
#include <iostream>

#include "analysis/report/export/acceptance_json.h"
#include "analysis/report/html/pages.h"
#include "analysis/store/timestamps.h"
#include "core/util/error.h"
#include "core/util/text.h"
#include "gen/cli/common.h"
#include "gen/commands/accept/accept.h"
#include "gen/commands/accept/forecast.h"
#include "gen/commands/accept/retest.h"
#include "gen/scenario/command.h"
#include "gen/scenario/workloads/common_keys.h"

namespace crosstalk::cli {
namespace {

using accept::Stage;

constexpr auto kAcceptFlags = std::to_array<scenario::FlagInfo>({
    {"--roce-dscp", "", "DSCP", "DSCP of RoCE traffic (default: from the NICs' DCB settings)"},
    {"--tcp-dscp", "", "DSCP", "DSCP of TCP traffic (default: from the NICs' DCB settings)"},
    {"--transport", "", "NAME", "rdma (default), or tcp for hosts without RDMA"},
    {"--soak", "", "TIME", "Finish by running All-Reduce at full rate for this long, such as 8h"},
    {"--profile", "", "FILE", "TOML file that overrides the limits shown by --show-profile"},
    {"--cabling", "", "FILE",
     "The cables that should be there, as CSV, NetBox's export or topology.dot"},
    {"--retest", "", "DIR", "Repeat only what the test in this folder failed or left out"},
});

std::set<Stage> read_stages(const AcceptFlags& flags, scenario::Problems& problems) {
  std::set<Stage> stages;
  for (const std::string& list : flags.only) {
    for (const std::string_view name : split(list, ',')) {
      problems.attempt({"--only"}, "",
                       [&] { stages.insert(scenario::named<Stage>()(std::string(trim(name)))); });
    }
  }
  if (flags.only.empty()) {
    stages.insert(accept::kDefaultStages.begin(), accept::kDefaultStages.end());
  }
  if (flags.values.contains("--soak")) {
    stages.insert(Stage::soak);
  } else if (stages.contains(Stage::soak)) {
    problems.add({"--only"}, "the soak stage needs a duration; add --soak 1h");
  }
  return stages;
}

accept::AcceptOptions accept_options(const AcceptFlags& flags) {
  const auto source = host_source(flags.agent_access);
  if (!source) {
    fail("no hosts; give --hosts, --hostfile or CROSSTALK_HOSTS");
  }
  scenario::Problems problems;
  const scenario::FlagReader reader(flags.values, problems);
  accept::AcceptOptions options{
      .stages = read_stages(flags, problems), .quick = flags.quick, .keep_going = flags.keep_going};
  if (problems.attempt({source->origin}, "", [&] { options.host_list = source->host_list(); }) &&
      options.host_list.hosts.size() < 2) {
    problems.add({source->origin}, "an acceptance test needs two hosts or more; list them");
  }
  reader.read("--roce-dscp", options.roce_dscp, parse_dscp);
  reader.read("--tcp-dscp", options.tcp_dscp, parse_dscp);
  reader.read("--transport", options.transport, scenario::parse_transport);
  reader.read("--soak", options.soak, scenario::duration_between(1s, 72h));
  problems.throw_if_any();

  if (const auto folder = flags.values.find("--retest"); folder != flags.values.end()) {
    options.earlier_folder = folder->second;
    options.earlier =
        read_acceptance(std::filesystem::path(folder->second) / controller::kAcceptanceName);
    accept::inherit_settings(flags.values.contains("--transport"), options);
  }
  const auto profile = flags.values.find("--profile");
  const std::string path = profile != flags.values.end() ? profile->second : "";
  const std::string earlier_limits = options.earlier ? options.earlier->profile : "";
  options.profile = accept::read_profile(
      path,
      profile != flags.values.end() ? protocol::read_input_file(path, "profile") : earlier_limits,
      options.quick, listed_switches(), options.host_list);
  accept::require_same_limits(options);
  if (const auto cabling = flags.values.find("--cabling"); cabling != flags.values.end()) {
    options.cables = scenario::read_cable_file(cabling->second, options.host_list.hosts);
  }
  return options;
}

// The command that repeats this test, which is stored with the results.
std::string command_of(const AcceptFlags& flags) {
  std::vector<std::string> words = scenario::host_flag(host_source(flags.agent_access));
  words.insert(words.begin(), {"crosstalk", "accept"});
  for (const auto& [name, value] : flags.values) {
    words.insert(words.end(), {name, value});
  }
  if (!flags.only.empty()) {
    words.insert(words.end(), {"--only", join(flags.only, ",")});
  }
  if (flags.quick) {
    words.emplace_back("--quick");
  }
  if (flags.keep_going) {
    words.emplace_back("--keep-going");
  }
  return scenario::shell_command(words);
}

controller::RunFolder folder_of(const AcceptFlags& flags) {
  if (!flags.resume) {
    return {flags.out, "acceptance"};
  }
  controller::RunFolder folder =
      folder_to_resume(*flags.resume, flags.out, controller::kResumableAcceptance);
  if (const std::string results = folder.file(controller::kAcceptanceName);
      std::filesystem::exists(results) &&
      read_acceptance(results).state == analysis::RunState::complete) {
    fail(
        "--resume: the test in {} has finished; see it with `crosstalk report`, or start a new "
        "test without --resume",
        printable(folder.path()));
  }
  return folder;
}

// The flags to add to `command_of` to resume the test in `folder`.
std::string flags_to_resume(const AcceptFlags& flags, const std::string& folder) {
  const RecordFlags& record = flags.record;
  std::vector<std::string> words;
  for (const auto& [flag, value] :
       {std::pair{"--key-file", flags.agent_access.key_file.value_or("")},
        {"--launch", flags.agent_access.launch.value_or("")},
        {"--agent-program", flags.agent_access.agent_program.value_or("")},
        {"--agent-flags", flags.agent_access.agent_flags}}) {
    if (!value.empty()) {
      words.insert(words.end(), {flag, value});
    }
  }
  for (const std::string& path : record.attachments) {
    words.insert(words.end(), {"--attach", path});
  }
  if (!record.note.empty()) {
    words.insert(words.end(), {"--note", record.note});
  }
  words.insert(words.end(), {"--resume", folder});
  return scenario::shell_command(words);
}

void print_forecast(const analysis::AcceptanceForecast& forecast, bool as_json) {
  if (as_json) {
    std::cout << forecast_to_json(forecast);
    return;
  }
  std::cout << forecast_to_text(forecast)
            << (forecast.cables > 0
                    ? fmt::format("--cabling lists {}.\n", count_of(forecast.cables, "cable"))
                    : "")
            << fmt::format(
                   "This assumes 400 Gb/s links, {} with {}, and one NIC on each host unless the "
                   "host list names NICs.\n"
                   "No host was contacted. Remove --dry-run to start the test, which loads the "
                   "links fully.\n",
                   forecast.leaves == 1 ? "1 leaf" : fmt::format("{} leaves", forecast.leaves),
                   count_of(forecast.uplinks, "uplink"));
}

}  // namespace

std::span<const scenario::FlagInfo> accept_flags() { return kAcceptFlags; }

ExitStatus run_acceptance(const AcceptFlags& flags) {
  if (flags.show_profile) {
    std::cout << embedded::acceptance_profile();
    return ExitStatus::success;
  }
  accept::AcceptOptions options = accept_options(flags);
  analysis::Acceptance acceptance{
      .version = CROSSTALK_VERSION,
      .started_at = analysis::utc_timestamp(),
      .command = command_of(flags),
      .note = flags.record.note,
      .transport = options.transport == TransportKind::rdma ? "rdma" : "tcp",
      .profile = options.profile.text,
      .quick = options.quick,
      .attachments = read_attachments(flags.record)};
  if (flags.dry_run) {
    print_forecast(accept::forecast_of(accept::assumed_setup(std::move(options))), flags.json);
    return ExitStatus::success;
  }
  controller::RunFolder folder = folder_of(flags);
  const auto metrics = serve_metrics(flags.record);
  {
    const AgentAccess agents(flags.agent_access, options.host_list.hosts);
    accept::test_fabric(std::move(options), agents.access(), folder, metrics.get(), acceptance);
  }

  const std::string json = acceptance_to_json(acceptance);
  std::cerr << '\n';
  std::cout << (flags.json ? json : acceptance_to_text(acceptance)) << std::flush;
  return save_results(status_of(acceptance.state, acceptance.verdict()), [&] {
    folder.write(controller::kAcceptanceName, json);
    folder.write(controller::kPageName, analysis::page_of(acceptance));
    print_results_location(folder);
    if (metrics) {
      metrics->finish(analysis::result_metrics(acceptance));
    }
    if (acceptance.state != analysis::RunState::complete) {
      print_error(acceptance.reason);
      std::cerr << fmt::format("To resume the test: {} {}\n", acceptance.command,
                               flags_to_resume(flags, folder.path()));
    }
  });
}

}  // namespace crosstalk::cli
