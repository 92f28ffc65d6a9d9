#include "gen/commands/accept/retest.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>
#include <tuple>

#include "core/util/error.h"
#include "core/util/text.h"

namespace crosstalk::accept {

void inherit_settings(bool transport_was_given, AcceptOptions& options) {
  if (!options.earlier) {
    return;
  }
  const analysis::Acceptance& earlier = *options.earlier;
  const auto refuse = [&](const std::string& difference) {
    fail(
        "--retest: the test in {} {}; give the same hosts and flags, or start a new test without "
        "--retest",
        printable(options.earlier_folder), difference);
  };
  const TransportKind transport =
      earlier.transport == "rdma" ? TransportKind::rdma : TransportKind::kernel;
  if (transport_was_given && transport != options.transport) {
    refuse("had --transport " + printable(earlier.transport));
  }
  options.transport = transport;
  for (const auto& [dscp, before] :
       {std::pair{&options.roce_dscp, earlier.roce_dscp}, {&options.tcp_dscp, earlier.tcp_dscp}}) {
    if (*dscp && before && *dscp != before) {
      refuse(fmt::format("used {} for {}", format_dscp(*before),
                         dscp == &options.roce_dscp ? "RoCE" : "TCP"));
    }
    *dscp = before ? before : *dscp;
  }
  options.quick |= earlier.quick;
  std::set<std::string> hosts;
  std::ranges::transform(options.host_list.hosts, std::inserter(hosts, hosts.end()), &Host::name);
  for (const std::string& nic : earlier.nics) {
    if (!hosts.contains(nic.substr(0, nic.find('/')))) {
      refuse(fmt::format("had {}, which is not in the host list", printable(nic)));
    }
  }
  for (std::size_t number = 0; number < kEnumNames<Stage>.size(); ++number) {
    const auto stage = static_cast<Stage>(number);
    if (stage == Stage::soak && needs_repeating(options, stage) &&
        !options.stages.contains(stage)) {
      refuse("did not pass its --soak");
    }
    // If all links passed, the links stage only checks that none is missing or new.
    if (needs_repeating(options, stage) ||
        (stage == Stage::links && earlier_stage(options, stage) != nullptr)) {
      options.stages.insert(stage);
    }
  }
}

void require_same_limits(const AcceptOptions& options) {
  if (options.earlier &&
      read_profile("the earlier test's profile", options.earlier->profile, options.quick, "", {})
              .limits_text != options.profile.limits_text) {
    fail(
        "--retest: the test in {} had other [limits]; give the same --profile, or start a new test "
        "without --retest",
        printable(options.earlier_folder));
  }
}

void relocate_runs(const std::string& path, analysis::Acceptance& earlier) {
  const auto relocate = [&](std::string& run) {
    run = run.empty() ? "" : (std::filesystem::path(path) / run).lexically_normal().string();
  };
  for (analysis::StageResult& stage : earlier.stages) {
    for (analysis::TestResult& result : stage.outcomes) {
      relocate(result.run);
      for (analysis::TestTry& each : result.tries) {
        relocate(each.run);
      }
    }
  }
  for (analysis::LinkResult& link : earlier.fabric.links) {
    relocate(link.up.run);
    relocate(link.down.run);
  }
  for (analysis::Finding& finding : earlier.findings) {
    std::ranges::for_each(finding.runs, relocate);
  }
}

const analysis::StageResult* earlier_stage(const AcceptOptions& options, Stage stage) {
  if (!options.earlier) {
    return nullptr;
  }
  const auto found =
      std::ranges::find(options.earlier->stages, name_of(stage), &analysis::StageResult::name);
  return found != options.earlier->stages.end() ? &*found : nullptr;
}

bool needs_repeating(const AcceptOptions& options, Stage stage) {
  const analysis::StageResult* earlier = earlier_stage(options, stage);
  return earlier != nullptr &&
         (earlier->verdict != analysis::Verdict::pass || !earlier->left_out.empty());
}

std::vector<GroupResult> take_passed_groups(const AcceptSetup& setup, Stage stage,
                                            std::vector<TestRun>& runs) {
  const analysis::StageResult* earlier = earlier_stage(setup.options, stage);
  if (!setup.options.earlier || earlier == nullptr) {
    return {};
  }
  std::vector<GroupResult> kept;
  if (stage == Stage::bisection) {
    // A faulty or missing uplink was left out of the earlier bisection too.
    if (!needs_repeating(setup.options, stage) && !needs_repeating(setup.options, Stage::links)) {
      runs.clear();
      std::ranges::transform(earlier->outcomes, std::back_inserter(kept),
                             [](const auto& result) { return GroupResult{result}; });
    }
    return kept;
  }
  std::map<std::tuple<analysis::TestKind, Bytes, std::vector<std::string>>,
           const analysis::TestResult*>
      passed;
  // Error counters can fail a stage, or a link, whose tests all met their limits.
  const bool failed_by_counters = earlier->verdict == analysis::Verdict::fail &&
                                  std::ranges::count(earlier->outcomes, analysis::Verdict::fail,
                                                     &analysis::TestResult::verdict) == 0;
  std::set<std::string> failed_links;
  for (const analysis::LinkResult& link : setup.options.earlier->fabric.links) {
    if (link.verdict() == analysis::Verdict::fail) {
      failed_links.insert(link.name());
    }
  }
  for (const analysis::TestResult& result : earlier->outcomes) {
    if (result.verdict <= analysis::Verdict::pass && !failed_by_counters &&
        std::ranges::none_of(result.nics,
                             [&](const std::string& nic) { return failed_links.contains(nic); })) {
      passed[{result.test, result.size, result.nics}] = &result;
    }
  }
  for (TestRun& run : runs) {
    erase_groups_if(run, [&](const NicGroup& group) {
      const auto found = passed.find({run.test, run.size, setup.names_of(group)});
      if (found != passed.end()) {
        kept.push_back({*found->second, group});
      }
      return found != passed.end();
    });
  }
  std::erase_if(runs, [](const TestRun& run) { return run.groups.empty(); });
  return kept;
}

}  // namespace crosstalk::accept
