#include "gen/commands/accept/stage_runner.h"

#include <fmt/core.h>

#include <algorithm>
#include <iostream>

#include "analysis/findings/finding_text.h"
#include "analysis/format/text_format.h"
#include "analysis/store/store.h"
#include "analysis/verdict/summary.h"
#include "core/util/error.h"
#include "core/util/text.h"
#include "gen/commands/accept/coverage.h"
#include "gen/commands/accept/faults.h"
#include "gen/commands/accept/run_plan.h"
#include "gen/controller/agents.h"

namespace crosstalk::accept {
namespace {

using analysis::Finding;
using analysis::FindingCode;
using analysis::RunState;
using analysis::Summary;
using analysis::TestKind;
using analysis::Verdict;

bool has_same_ranks(const Plan& stored, const Plan& wanted) {
  const auto names_in = [](const Plan& plan) {
    return [&plan](const WorkloadPlan& workload) { return rank_names(plan, workload); };
  };
  return std::ranges::equal(stored.workloads, wanted.workloads, {}, names_in(stored),
                            names_in(wanted));
}

bool needs_retest(const GroupResult& result) { return result.outcome.verdict > Verdict::pass; }

// The profile's own limit if it has one, or else a multiple of the median pair's round trip.
std::optional<double> latency_limit_us(const Profile& profile,
                                       std::span<const GroupResult> results) {
  std::vector<analysis::Weighted> times;
  for (const GroupResult& result : results) {
    if (const auto value = result.outcome.value;
        value && result.outcome.test == TestKind::latency) {
      times.push_back({*value});
    }
  }
  if (const auto limit = profile.latency) {
    return to_seconds(*limit) * 1e6;
  }
  return times.empty() ? std::nullopt
                       : std::optional(profile.latency_ratio * analysis::quantile(times, 0.5));
}

std::string tally_of(std::span<const GroupResult> results) {
  const auto count = [&](Verdict verdict) {
    return std::ranges::count(results, verdict,
                              [](const GroupResult& each) { return each.outcome.verdict; });
  };
  std::string note = fmt::format("{} of {} passed", count(Verdict::pass),
                                 count_of(results.size() - count(Verdict::none), "test"));
  if (const auto passed_on_retest = std::ranges::count_if(results, [](const GroupResult& each) {
        return each.outcome.retested && !needs_retest(each);
      })) {
    note += fmt::format(", {} only when retested", passed_on_retest);
  }
  const auto undecided = std::ranges::find(
      results, Verdict::inconclusive, [](const GroupResult& each) { return each.outcome.verdict; });
  return undecided == results.end()
             ? note
             : fmt::format("{}. The {} test was inconclusive: {}", note, undecided->outcome.title(),
                           undecided->outcome.note);
}

std::string why_skipped(Stage stage) {
  return stage == Stage::rails
             ? "no two rails have a path between them, which is expected only on a rail-only fabric"
             : fmt::format("this stage needs at least {} working NICs on one rail",
                           stage == Stage::incast ? 3 : 2);
}

class StageRunner {
 public:
  StageRunner(AcceptSetup setup, std::size_t leaf_count, const protocol::Access& access,
              const controller::RunFolder& folder, controller::LiveMetrics* metrics,
              analysis::Acceptance& acceptance)
      : setup_(std::move(setup)),
        coverage_(leaf_count),
        access_(access),
        folder_(folder),
        metrics_(metrics),
        acceptance_(acceptance) {}

  void run_all() {
    for (const Stage stage : setup_.options.stages) {
      if (!setup_.applies(stage)) {
        continue;
      }
      analysis::StageResult stage_result{std::string(name_of(stage))};
      if (acceptance_.state == RunState::complete) {
        run_stage(stage, stage_result);
      } else {
        stage_result.note = "the test stopped before this stage";
      }
      acceptance_.stages.push_back(std::move(stage_result));
    }
    acceptance_.scope = coverage_.scope(setup_, acceptance_.stages);
    if (!priorities_confirmed_) {
      acceptance_.classes.emplace_back(
          "No per-priority counter confirmed which priorities these DSCPs travel in");
    }
    for (Finding& finding : acceptance_.findings) {
      append_switch_ports(setup_, finding);
    }
  }

 private:
  void run_stage(Stage stage, analysis::StageResult& stage_result) {
    std::vector<GroupResult> results;
    try {
      if (stage == Stage::doctor) {
        run_doctor(stage_result);
      } else {
        run_tests(stage, stage_result, results);
      }
    } catch (const std::exception& error) {
      const bool interrupted = dynamic_cast<const controller::Interrupted*>(&error) != nullptr;
      acceptance_.state = interrupted ? RunState::interrupted : RunState::broken;
      acceptance_.reason = error.what();
      if (const auto* failure = dynamic_cast<const controller::AgentsFailed*>(&error);
          failure != nullptr && failure->agents_are_lost()) {
        acceptance_.reason += fmt::format("\n  {}", kKeepGoingHint);
      }
      stage_result.verdict = Verdict::inconclusive;
      stage_result.note = "the test stopped during this stage";
    }
    for (GroupResult& result : results) {
      // A failure may be bad luck if the test stopped before its retest.
      if (needs_retest(result) && !result.outcome.retested &&
          acceptance_.state != RunState::complete) {
        result.outcome.verdict = Verdict::inconclusive;
      }
      stage_result.verdict = std::max(stage_result.verdict, result.outcome.verdict);
      stage_result.outcomes.push_back(result.outcome);
    }
    if (std::exchange(run_broke_in_stage_, false)) {
      stage_result.verdict = std::max(stage_result.verdict, Verdict::inconclusive);
      stage_result.note += "; a run broke and had to be repeated (see the warnings)";
    }
    add_findings(link_errors_.take_findings(setup_), stage_result);
    add_findings(findings_from(results, setup_), stage_result);
    std::cerr << fmt::format(
        "{}: {}\n", stage_result.name,
        stage_result.verdict == Verdict::none ? "skipped" : name_of(stage_result.verdict));
  }

  // Any finding fails the stage. One that repeats an earlier finding only adds its evidence to it,
  // and so does a slow link that is already known to lose packets.
  void add_findings(std::span<const Finding> findings, analysis::StageResult& stage_result) {
    for (const Finding& finding : findings) {
      stage_result.verdict = Verdict::fail;
      const auto same = std::ranges::find_if(acceptance_.findings, [&](const Finding& each) {
        const bool explains =
            each.code == FindingCode::loss && finding.code == FindingCode::slow_link;
        return (each.code == finding.code || explains) && each.where == finding.where;
      });
      if (same == acceptance_.findings.end()) {
        acceptance_.findings.push_back(finding);
      } else if (same->evidence != finding.evidence) {
        same->evidence += ". Also, " + finding.evidence;
      }
    }
  }

  void add_warnings(std::span<const std::string> warnings) {
    for (const std::string& warning : warnings) {
      if (warned_.insert(warning).second) {
        acceptance_.warnings.push_back(warning);
      }
    }
  }

  // If the checks find anything they are repeated, and a finding must appear both times.
  void run_doctor(analysis::StageResult& stage_result) {
    const auto check_hosts = [&] {
      return analysis::assess_preflight(controller::run_doctor_checks(
          doctor_options(setup_.options, setup_.roce_dscp, setup_.tcp_dscp), access_));
    };
    analysis::PreflightReport found = check_hosts();
    std::vector<Finding> first_findings;
    if (!found.findings.empty()) {
      first_findings = std::exchange(found, check_hosts()).findings;
    }
    std::vector<std::string> unrepeated;
    for (const Finding& finding : first_findings) {
      // Errors that a link has counted are real, even if the second check sees no more.
      if (finding.code == FindingCode::loss) {
        found.findings.push_back(finding);
      } else if (std::ranges::none_of(found.findings, [&](const Finding& again) {
                   return again.code == finding.code && again.where == finding.where;
                 })) {
        unrepeated.push_back(title_in_words(finding));
      }
    }
    stage_result.verdict = unrepeated.empty() ? Verdict::pass : Verdict::inconclusive;
    stage_result.note = found.findings.empty() ? "the ports' settings match, and every path works"
                                               : "see the findings";
    if (!unrepeated.empty()) {
      stage_result.note =
          fmt::format("the first try found {}, and the second did not", list_briefly(unrepeated));
    }
    add_warnings(found.warnings);
    add_findings(found.findings, stage_result);
    exclude_unfit(found.findings, setup_);
  }

  void run_tests(Stage stage, analysis::StageResult& stage_result,
                 std::vector<GroupResult>& results) {
    std::vector<TestRun> runs = runs_of(setup_, stage);
    for (std::size_t number = 0; TestRun & run : runs) {
      std::cerr << fmt::format("{} [{}/{}] {}\n", stage_result.name, ++number, runs.size(),
                               run.name);
      std::ranges::move(measure_without_lost_hosts(run), std::back_inserter(results));
    }
    // The limit on round trips may depend on the median of all pairs, so they are judged only now.
    // Measuring a finished run again reads it from its folder, and sends nothing.
    latency_limit_us_ = latency_limit_us(setup_.options.profile, results);
    for (std::size_t first = 0; const TestRun& run : runs) {
      const auto own_results = std::span{results}.subspan(first, run.groups.size());
      first += run.groups.size();
      if (run.test == TestKind::latency && !own_results.empty()) {
        std::ranges::move(measure(run), own_results.begin());
      }
      if (run.test != TestKind::soak && std::ranges::any_of(own_results, needs_retest)) {
        retest(run, own_results);
      }
    }
    stage_result.note = runs.empty() ? why_skipped(stage) : tally_of(results);
    std::vector<std::string> excluded_names;
    for (const Nic& nic : setup_.nics) {
      if (nic.excluded) {
        excluded_names.push_back(nic.name);
      }
    }
    stage_result.note += excluded_names.empty() ? ""
                                                : fmt::format("; skipped {}, which failed earlier",
                                                              list_briefly(excluded_names));
  }

  // Repeats the whole run with the same seed, so that each flow takes the same path beside the same
  // other flows. A different path could avoid the fault.
  void retest(TestRun run, std::span<GroupResult> results) {
    run.name += "-again";
    std::cerr << fmt::format("retest: {}\n", run.name);
    for (const GroupResult& second : measure_without_lost_hosts(run)) {
      if (const auto first = std::ranges::find(results, second.group, &GroupResult::group);
          first != results.end() && needs_retest(*first)) {
        *first = after_retest(*first, second);
      }
    }
    // A failure may be bad luck if a lost host prevented its retest.
    for (GroupResult& result : results) {
      if (needs_retest(result) && !result.outcome.retested) {
        result.outcome.verdict = Verdict::inconclusive;
      }
    }
  }

  // Removes from `run` the hosts that were lost earlier and, under --keep-going, those that are
  // lost while it runs.
  std::vector<GroupResult> measure_without_lost_hosts(TestRun& run) {
    while (true) {
      run = without_nics(std::move(run), lost_nics_);
      try {
        return run.groups.empty() ? std::vector<GroupResult>{} : measure(run);
      } catch (const controller::AgentsFailed& failure) {
        if (!failure.agents_are_lost() || !setup_.options.keep_going) {
          throw;
        }
        for (const HostProblem& lost : failure.problems()) {
          exclude_host(lost);
        }
      }
    }
  }

  void exclude_host(const HostProblem& lost) {
    const auto& [host, problem] = lost;
    std::cerr << fmt::format("continuing without {}: {}\n", host, problem.text());
    for (std::size_t nic = 0; nic < setup_.nics.size(); ++nic) {
      if (setup_.host_of(setup_.nics[nic]) == host) {
        setup_.nics[nic].excluded = true;
        lost_nics_.insert(nic);
      }
    }
    acceptance_.findings.push_back(
        analysis::finding_for(FindingCode::unreachable, {host}, problem));
  }

  std::vector<GroupResult> measure(const TestRun& run) {
    const auto [folder_name, summary] = complete_run(run.name, plan_of(setup_, run));
    coverage_.add(run, summary);
    if (const std::string seen =
            run.test == TestKind::tcp_outside ? observed_priorities(summary) : "";
        !seen.empty() && std::ranges::count(acceptance_.classes, seen) == 0) {
      acceptance_.classes.push_back(seen);
      priorities_confirmed_ = true;
    }
    std::vector<GroupResult> results = judge_run(setup_, run, summary, latency_limit_us_);
    for (GroupResult& result : results) {
      result.outcome.run = folder_name;
    }
    return results;
  }

  // Returns the folder name and summary of a complete run of `plan`. A stored run is reused if it
  // is complete and has the same ranks. A new run that breaks is tried once more.
  std::pair<std::string, Summary> complete_run(const std::string& base_name, const Plan& plan) {
    bool broke_before = false;
    for (int attempt = 1;; ++attempt) {
      const std::string name =
          attempt == 1 ? base_name : fmt::format("{}-try{}", base_name, attempt);
      controller::RunFolder run_folder = folder_.part(name);
      controller::throw_if_interrupted();
      const bool is_new = !run_folder.holds_run();
      const controller::RunOutcome outcome =
          is_new ? controller::run({.plan = plan}, access_, run_folder, {false, metrics_})
                 : controller::RunOutcome{};
      const std::optional<Summary> summary =
          is_new ? run_folder.write_results() : try_summarize(run_folder);
      if (summary && counted_runs_.insert(name).second) {
        link_errors_.add(*summary, setup_);
        add_warnings(summary->run.warnings);
      }
      if (summary && summary->complete() && has_same_ranks(summary->run.plan, plan)) {
        run_broke_in_stage_ |= broke_before;
        return {name, *summary};
      }
      if (summary && summary->run.state == RunState::broken) {
        add_warnings(std::array{fmt::format("The run {} broke: {}", name, summary->run.reason)});
      }
      if (outcome.state == RunState::interrupted) {
        throw controller::Interrupted();
      }
      if (outcome.state == RunState::broken && std::exchange(broke_before, true)) {
        fail("the run {} broke twice: {}", base_name, outcome.reason);
      }
    }
  }

  // A controller that was killed may have left an unreadable database.
  static std::optional<Summary> try_summarize(const controller::RunFolder& run) {
    try {
      return analysis::summarize(analysis::StoredRun(run.database()));
    } catch (const Error&) {
      return std::nullopt;
    }
  }

  AcceptSetup setup_;
  Coverage coverage_;
  const protocol::Access& access_;
  const controller::RunFolder& folder_;
  controller::LiveMetrics* metrics_;
  analysis::Acceptance& acceptance_;
  std::set<std::size_t> lost_nics_;
  LinkErrors link_errors_;
  std::optional<double> latency_limit_us_;
  std::set<std::string> counted_runs_;  // The runs whose link errors have been added up.
  std::set<std::string> warned_;
  bool priorities_confirmed_ = false;
  bool run_broke_in_stage_ = false;  // A run of this stage finished only on its second try.
};

}  // namespace

controller::DoctorOptions doctor_options(const AcceptOptions& options, Dscp roce, Dscp tcp) {
  return {
      options.host_list.hosts, options.host_list.ranks, options.profile.switches, {roce}, {tcp}};
}

void run_stages(AcceptSetup setup, std::size_t leaf_count, const protocol::Access& access,
                const controller::RunFolder& folder, controller::LiveMetrics* metrics,
                analysis::Acceptance& acceptance) {
  StageRunner(std::move(setup), leaf_count, access, folder, metrics, acceptance).run_all();
}

}  // namespace crosstalk::accept
