// `crosstalk accept`.

#include <filesystem>
#include <iostream>

#include "analysis/report/pages.h"
#include "core/error.h"
#include "core/text.h"
#include "gen/accept/steps.h"
#include "gen/accept/suite.h"
#include "gen/cli/common.h"
#include "gen/scenario/command.h"
#include "gen/scenario/workload_keys.h"

namespace crosstalk::cli {
namespace {

using accept::Part;

constexpr auto kFlags = std::to_array<scenario::FlagInfo>({
    {"--roce-dscp", "", "DSCP", "RoCE's class; from the NICs' DCB maps if left out"},
    {"--tcp-dscp", "", "DSCP", "The class of other traffic; likewise"},
    {"--transport", "", "NAME", "rdma, or tcp on hosts without it"},
    {"--soak", "", "TIME", "End with rings at full rate for this long: 8h"},
    {"--profile", "", "FILE", "Your own limits; --show-profile prints the built-in ones"},
    {"--cabling", "", "FILE", "A CSV of host,nic,switch,port, so that a failure names its port"},
});

std::set<Part> read_parts(const AcceptFlags& flags, scenario::Problems& problems) {
  std::set<Part> parts;
  for (const std::string& list : flags.only) {
    for (const std::string_view name : split(list, ',')) {
      problems.attempt({"--only"}, "", [&] {
        parts.insert(scenario::named<Part>(accept::kPartNames)(std::string(trim(name))));
      });
    }
  }
  if (flags.only.empty()) {
    parts = {Part::doctor, Part::pairs, Part::rails,       Part::bisection,
             Part::incast, Part::sweep, Part::interference};
  }
  if (flags.given.contains("--soak")) {
    parts.insert(Part::soak);
  } else if (parts.contains(Part::soak)) {
    problems.add({"--only"}, "a soak needs its length; add --soak 1h");
  }
  return parts;
}

accept::Orders orders_of(const AcceptFlags& flags) {
  const auto source = host_source(flags.reach);
  if (!source) {
    fail("no hosts; give --hosts, --hostfile or CROSSTALK_HOSTS");
  }
  scenario::Problems problems;
  const scenario::FlagReader given(flags.given, problems);
  accept::Orders orders{
      .parts = read_parts(flags, problems), .quick = flags.quick, .keep_going = flags.keep_going};
  if (problems.attempt({source->origin}, "", [&] { orders.roster = source->roster(); }) &&
      orders.roster.hosts.size() < 2) {
    problems.add({source->origin}, "an acceptance test needs two hosts or more; list them");
  }
  given.read("--roce-dscp", orders.roce_dscp, parse_dscp);
  given.read("--tcp-dscp", orders.tcp_dscp, parse_dscp);
  given.read("--transport", orders.transport, scenario::parse_transport);
  given.read("--soak", orders.soak, scenario::duration_between(1s, 72h));
  problems.throw_if_any();

  const auto profile = flags.given.find("--profile");
  const std::string path = profile != flags.given.end() ? profile->second : "";
  orders.profile = accept::read_profile(
      path, profile != flags.given.end() ? control::read_input_file(path, "profile") : "",
      flags.quick, listed_switches());
  if (const auto cabling = flags.given.find("--cabling"); cabling != flags.given.end()) {
    orders.cables = accept::read_cable_list(
        cabling->second, control::read_input_file(cabling->second, "cabling list"));
  }
  return orders;
}

std::string command_of(const AcceptFlags& flags) {
  std::vector<std::string> words = scenario::host_flag(host_source(flags.reach));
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
  for (const auto& [flag, value] : {std::pair{"--key-file", flags.reach.key_file.value_or("")},
                                    {"--launch", flags.reach.launch.value_or("")},
                                    {"--agent-program", flags.reach.agent_program.value_or("")},
                                    {"--agent-flags", flags.reach.agent_flags}}) {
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
  const accept::Orders orders = orders_of(flags);
  analysis::Acceptance acceptance{.version = CROSSTALK_VERSION,
                                  .started_at = controller::time_of_day_text(),
                                  .command = command_of(flags),
                                  .note = flags.record.note,
                                  .transport = orders.transport == Carrier::rdma ? "rdma" : "tcp",
                                  .profile = orders.profile.text,
                                  .quick = flags.quick,
                                  .attachments = read_attachments(flags.record)};
  if (flags.dry_run) {
    std::cout
        << accept::forecast(accept::presumed_bench(orders))
        << "That is for the NICs that the list names, or else one on each host, at 400 Gb/s.\n";
    return ExitStatus::success;
  }
  controller::RunFolder folder = folder_of(flags);
  const auto metrics = serve_metrics(flags.record);
  accept::run_suite(orders, Reach(flags.reach, orders.roster.hosts).access(), folder, metrics.get(),
                    acceptance);

  const std::string json = acceptance_to_json(acceptance);
  std::cerr << '\n';
  std::cout << (flags.json ? json : acceptance_to_text(acceptance)) << std::flush;
  // Load has been sent by now, so no failure is a refusal.
  try {
    folder.write(controller::kAcceptanceName, json);
    folder.write(controller::kPageName, analysis::page_of(acceptance));
  } catch (const Error& error) {
    complain(error.what());
    return ExitStatus::broken;
  }
  tell_where(folder);
  if (acceptance.state != analysis::RunState::complete) {
    complain(acceptance.reason);
    std::cerr << fmt::format("To go on: {} {}\n", acceptance.command,
                             flags_to_resume(flags, folder.path()));
  }
  return status_of(acceptance.state, acceptance.verdict());
}

}  // namespace crosstalk::cli
