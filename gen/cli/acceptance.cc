// `crosstalk accept`.

#include <filesystem>
#include <iostream>

#include "analysis/report/export/acceptance_json.h"
#include "analysis/report/html/pages.h"
#include "core/util/error.h"
#include "core/util/text.h"
#include "gen/cli/common.h"
#include "gen/commands/accept/steps.h"
#include "gen/commands/accept/suite.h"
#include "gen/scenario/command.h"
#include "gen/scenario/workload_keys.h"

namespace crosstalk::cli {
namespace {

using accept::Stage;

constexpr auto kFlags = std::to_array<scenario::FlagInfo>({
    {"--roce-dscp", "", "DSCP", "RoCE's class; from the NICs' DCB maps if left out"},
    {"--tcp-dscp", "", "DSCP", "The class of other traffic; likewise"},
    {"--transport", "", "NAME", "rdma, or tcp on hosts without it"},
    {"--soak", "", "TIME", "End with rings at full rate for this long: 8h"},
    {"--profile", "", "FILE", "Your own limits; --show-profile prints the built-in ones"},
    {"--cabling", "", "FILE", "A CSV of host,nic,switch,port, so that a failure names its port"},
});

std::set<Stage> read_parts(const AcceptFlags& flags, scenario::Problems& problems) {
  std::set<Stage> parts;
  for (const std::string& list : flags.only) {
    for (const std::string_view name : split(list, ',')) {
      problems.attempt({"--only"}, "", [&] {
        parts.insert(scenario::named<Stage>(accept::kStageNames)(std::string(trim(name))));
      });
    }
  }
  if (flags.only.empty()) {
    parts = {Stage::doctor, Stage::pairs, Stage::rails,       Stage::bisection,
             Stage::incast, Stage::sweep, Stage::interference};
  }
  if (flags.given.contains("--soak")) {
    parts.insert(Stage::soak);
  } else if (parts.contains(Stage::soak)) {
    problems.add({"--only"}, "a soak needs its length; add --soak 1h");
  }
  return parts;
}

accept::AcceptOptions options_of(const AcceptFlags& flags) {
  const auto source = host_source(flags.agent_access);
  if (!source) {
    fail("no hosts; give --hosts, --hostfile or CROSSTALK_HOSTS");
  }
  scenario::Problems problems;
  const scenario::FlagReader given(flags.given, problems);
  accept::AcceptOptions options{
      .parts = read_parts(flags, problems), .quick = flags.quick, .keep_going = flags.keep_going};
  if (problems.attempt({source->origin}, "", [&] { options.host_list = source->host_list(); }) &&
      options.host_list.hosts.size() < 2) {
    problems.add({source->origin}, "an acceptance test needs two hosts or more; list them");
  }
  given.read("--roce-dscp", options.roce_dscp, parse_dscp);
  given.read("--tcp-dscp", options.tcp_dscp, parse_dscp);
  given.read("--transport", options.transport, scenario::parse_transport);
  given.read("--soak", options.soak, scenario::duration_between(1s, 72h));
  problems.throw_if_any();

  const auto profile = flags.given.find("--profile");
  const std::string path = profile != flags.given.end() ? profile->second : "";
  options.profile = accept::read_profile(
      path, profile != flags.given.end() ? protocol::read_input_file(path, "profile") : "",
      flags.quick, listed_switches());
  if (const auto cabling = flags.given.find("--cabling"); cabling != flags.given.end()) {
    options.cables = accept::read_cable_list(
        cabling->second, protocol::read_input_file(cabling->second, "cabling list"));
  }
  return options;
}

std::string command_of(const AcceptFlags& flags) {
  std::vector<std::string> words = scenario::host_flag(host_source(flags.agent_access));
  words.insert(words.begin(), {"crosstalk", "accept"});
  for (const auto& [name, value] : flags.given) {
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
  const std::string path = flags.resume->empty() ? flags.out.value_or("") : *flags.resume;
  if (path.empty() || flags.out.value_or(path) != path) {
    fail("--resume: name the one folder that the test began in");
  }
  controller::RunFolder folder = controller::RunFolder::to_resume(path);
  if (const std::string results = folder.file(controller::kAcceptanceName);
      std::filesystem::exists(results) &&
      read_acceptance(results).state == analysis::RunState::complete) {
    fail("--resume: the test in {} has finished; see it with `crosstalk report`, or start anew",
         printable(path));
  }
  return folder;
}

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

}  // namespace

std::span<const scenario::FlagInfo> accept_flags() { return kFlags; }

ExitStatus run_acceptance(const AcceptFlags& flags) {
  if (flags.show_profile) {
    std::cout << embedded::acceptance_profile();
    return ExitStatus::success;
  }
  const accept::AcceptOptions options = options_of(flags);
  analysis::Acceptance acceptance{
      .version = CROSSTALK_VERSION,
      .started_at = controller::time_of_day_text(),
      .command = command_of(flags),
      .note = flags.record.note,
      .transport = options.transport == TransportKind::rdma ? "rdma" : "tcp",
      .profile = options.profile.text,
      .quick = flags.quick,
      .attachments = read_attachments(flags.record)};
  if (flags.dry_run) {
    std::cout
        << accept::forecast(accept::assumed_setup(options))
        << "That is for the NICs that the list names, or else one on each host, at 400 Gb/s.\n";
    return ExitStatus::success;
  }
  controller::RunFolder folder = folder_of(flags);
  const auto metrics = serve_metrics(flags.record);
  accept::run_suite(options, AgentAccess(flags.agent_access, options.host_list.hosts).access(),
                    folder, metrics.get(), acceptance);

  const std::string json = acceptance_to_json(acceptance);
  std::cerr << '\n';
  std::cout << (flags.json ? json : acceptance_to_text(acceptance)) << std::flush;
  // Load has been sent by now, so no failure is a refusal.
  try {
    folder.write(controller::kAcceptanceName, json);
    folder.write(controller::kPageName, analysis::page_of(acceptance));
  } catch (const Error& error) {
    print_error(error.what());
    return ExitStatus::broken;
  }
  tell_where(folder);
  if (acceptance.state != analysis::RunState::complete) {
    print_error(acceptance.reason);
    std::cerr << fmt::format("To go on: {} {}\n", acceptance.command,
                             flags_to_resume(flags, folder.path()));
  }
  return status_of(acceptance.state, acceptance.verdict());
}

}  // namespace crosstalk::cli
