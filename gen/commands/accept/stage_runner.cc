#include "gen/commands/accept/stage_runner.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <iostream>

#include "analysis/report/html/pages.h"
#include "core/util/error.h"
#include "core/util/text.h"
#include "gen/commands/accept/coverage.h"
#include "gen/commands/accept/doctor_stage.h"
#include "gen/commands/accept/fabric/make_fabric.h"
#include "gen/commands/accept/faults.h"
#include "gen/commands/accept/flows/flow_session.h"
#include "gen/commands/accept/flows/flow_tests.h"
#include "gen/commands/accept/links/links_stage.h"
#include "gen/commands/accept/plan_runs.h"
#include "gen/commands/accept/retest.h"

namespace crosstalk::accept {
namespace {

using analysis::Finding;
using analysis::FindingCode;
using analysis::RunState;
using analysis::StageResult;
using analysis::TestKind;
using analysis::Verdict;

constexpr std::uint64_t kBisectionSeed = 3;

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
  if (stage == Stage::bisection) {
    return "this stage needs working NICs on both sides of uplinks that are in scope, or two on "
           "one leaf";
  }
  return stage == Stage::rails ? "no two rails have a working path between them, which is expected "
                                 "only on a rail-only fabric"
                               : fmt::format(
                                     "this stage needs at least {} working NICs on one rail, with "
                                     "working links between them",
                                     stage == Stage::incast ? 3 : 2);
}

class StageRunner {
 public:
  StageRunner(AcceptSetup setup, const protocol::Access& access,
              const controller::RunFolder& folder, controller::LiveMetrics* metrics,
              analysis::Acceptance& acceptance)
      : setup_(std::move(setup)),
        access_(access),
        folder_(folder),
        metrics_(metrics),
        acceptance_(acceptance),
        plan_runs_(setup_, access, folder, metrics,
                   std::bind_front(&StageRunner::observe_plan_run, this)) {}

  void run_all() {
    for (std::size_t number = 0; number < kEnumNames<Stage>.size(); ++number) {
      const auto stage = static_cast<Stage>(number);
      StageResult stage_result{std::string(name_of(stage))};
      if (!setup_.options.stages.contains(stage) || !setup_.applies(stage)) {
        if (const StageResult* earlier = earlier_stage(setup_.options, stage)) {
          acceptance_.stages.push_back(*earlier);
        }
        continue;
      }
      if (acceptance_.state == RunState::complete) {
        run_stage(stage, stage_result);
      } else {
        stage_result.note = "the test stopped before this stage";
      }
      acceptance_.stages.push_back(std::move(stage_result));
    }
    conclude();
  }

 private:
  void conclude() {
    if (acceptance_.fabric.links.empty()) {
      acceptance_.fabric.links = untested_links(setup_);
    }
    link_errors_.mark_failed(acceptance_.fabric.links);
    acceptance_.fabric.oversubscription = oversubscription_of(setup_);
    acceptance_.scope = coverage_.scope(acceptance_.stages);
    for (const StageResult& stage : acceptance_.stages) {
      if (const std::string remark = starvation_remark(stage.outcomes); !remark.empty()) {
        acceptance_.remarks.push_back(remark);
      }
    }
    const std::string priorities = flow_tests_.observed_priorities();
    acceptance_.classes.push_back(
        priorities.empty()
            ? "No per-priority counter confirmed which priorities these DSCPs travel in"
            : priorities);
    append_switch_ports(setup_, acceptance_.findings);
  }

  void run_stage(Stage stage, StageResult& stage_result) {
    std::vector<GroupResult> results;
    for (const Nic& nic : setup_.nics) {
      if (nic.excluded && stage != Stage::doctor) {
        stage_result.left_out.push_back(nic.name);
      }
    }
    session_ = std::make_unique<FlowSession>(
        setup_, stage == Stage::interference, access_, folder_, metrics_,
        std::bind_front(&StageRunner::observe_flow_run, this, stage));
    try {
      if (stage == Stage::doctor) {
        run_doctor(stage_result);
      } else if (stage == Stage::links) {
        run_links(stage_result);
      } else {
        run_tests(stage, stage_result, results);
      }
    } catch (const std::exception& error) {
      stop(error);
      stage_result.verdict = Verdict::inconclusive;
      stage_result.note = "the test stopped during this stage";
    }
    session_.reset();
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
    add_results_to_flow_pages(stage_result);
    std::cerr << fmt::format(
        "{}: {}\n", stage_result.name,
        stage_result.verdict == Verdict::none ? "skipped" : name_of(stage_result.verdict));
  }

  void stop(const std::exception& error) {
    const bool interrupted = dynamic_cast<const controller::Interrupted*>(&error) != nullptr;
    acceptance_.state = interrupted ? RunState::interrupted : RunState::broken;
    acceptance_.reason = error.what();
    if (const auto* failure = dynamic_cast<const controller::AgentsFailed*>(&error);
        failure != nullptr && failure->agents_are_lost()) {
      acceptance_.reason += fmt::format("\n  {}", kKeepGoingHint);
    }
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
        same->runs.insert(same->runs.end(), finding.runs.begin(), finding.runs.end());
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

  void observe_break(const std::string& run, const std::string& reason) {
    add_warnings(std::array{fmt::format("The run {} broke: {}", run, reason)});
  }

  void observe_plan_run(const TestRun& run, const std::string& folder,
                        const analysis::Summary& summary, bool is_new) {
    link_errors_.add(summary.ports, folder, setup_);
    add_warnings(summary.run.warnings);
    if (summary.run.state == RunState::broken) {
      observe_break(folder, summary.run.reason);
      run_broke_in_stage_ |= is_new;
    } else if (summary.complete()) {
      coverage_.add(run, summary);
    }
  }

  void observe_flow_run(Stage stage, const analysis::FlowRun& run, const std::string& why_broken) {
    // The other stages know their runs beforehand, and announce them.
    if (stage == Stage::links) {
      std::cerr << fmt::format("{}: {}\n", run.name, count_of(run.flows.size(), "flow"));
    }
    if (!why_broken.empty()) {
      observe_break(run.name, why_broken);
      run_broke_in_stage_ = true;
    } else if (!flow_runs_.insert(run.name).second) {
      return;
    }
    link_errors_.add(run.ports, run.name, setup_);
    add_warnings(run.warnings);
    coverage_.add(run);
  }

  void add_results_to_flow_pages(const StageResult& stage_result) {
    std::map<std::string, std::vector<analysis::TestResult>> by_run;
    for (const analysis::TestResult& result : stage_result.outcomes) {
      std::set<std::string> runs{result.run};
      std::ranges::transform(result.tries, std::inserter(runs, runs.end()),
                             &analysis::TestTry::run);
      for (const std::string& run : runs) {
        if (flow_runs_.contains(run)) {
          by_run[run].push_back(result);
        }
      }
    }
    for (const auto& [name, results] : by_run) {
      const controller::RunFolder folder = folder_.part(name);
      try {
        if (const auto run = stored_flow_run(folder)) {
          folder.write(controller::kPageName, analysis::page_of(*run, results));
        }
      } catch (const Error& error) {
        add_warnings(std::array{std::string(error.what())});
      }
    }
  }

  void run_doctor(StageResult& stage_result) {
    const analysis::PreflightReport found = run_doctor_stage(setup_, access_, stage_result);
    add_warnings(found.warnings);
    add_findings(found.findings, stage_result);
    exclude_unfit(found.findings, setup_);
  }

  void run_links(StageResult& stage_result) {
    LinksOutcome outcome = despite_lost_hosts([&] { return test_links(setup_, *session_); });
    stage_result.verdict = outcome.verdict;
    stage_result.note = std::move(outcome.note);
    if (const StageResult* earlier = earlier_stage(setup_.options, Stage::links)) {
      std::ranges::copy_if(
          earlier->outcomes, std::back_inserter(stage_result.outcomes),
          [](const analysis::TestResult& result) { return result.verdict == Verdict::pass; });
    }
    std::ranges::move(outcome.results, std::back_inserter(stage_result.outcomes));
    acceptance_.fabric.links = std::move(outcome.links);
    coverage_.add_link_gaps(std::move(outcome.not_tested));
    add_findings(outcome.findings, stage_result);
  }

  void run_tests(Stage stage, StageResult& stage_result, std::vector<GroupResult>& results) {
    std::vector<TestRun> runs = despite_lost_hosts([&] {
      return runs_of(setup_, stage,
                     [&](Round& round) { steer(setup_, *session_, kBisectionSeed, round); });
    });
    results = take_passed_groups(setup_, stage, runs);
    const std::size_t kept = results.size();
    for (std::size_t number = 0; TestRun & run : runs) {
      std::cerr << fmt::format("{} [{}/{}] {}\n", stage_result.name, ++number, runs.size(),
                               run.name);
      std::ranges::move(measure_without_lost_hosts(run), std::back_inserter(results));
    }
    // The limit on round trips may depend on the median of all pairs, so they are judged only now.
    latency_limit_us_ = latency_limit_us(setup_.options.profile, results);
    for (std::size_t first = kept; const TestRun& run : runs) {
      const auto own_results = std::span{results}.subspan(first, run.groups.size());
      first += run.groups.size();
      if (run.test == TestKind::latency && !own_results.empty()) {
        std::ranges::move(measure(run), own_results.begin());
      }
      if (run.test != TestKind::soak && std::ranges::any_of(own_results, needs_retest)) {
        retest(run, own_results);
      }
    }
    stage_result.note = results.empty() ? why_skipped(stage) : tally_of(results);
    if (stage == Stage::bisection && !results.empty() && oversubscription_of(setup_) > 1) {
      stage_result.note +=
          "; the fabric is oversubscribed, so the flows asked only for what its uplinks carry";
    }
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

  // Under --keep-going, repeats `work` without the hosts that are lost while it runs.
  template <typename Work>
  std::invoke_result_t<Work> despite_lost_hosts(Work work) {
    while (true) {
      try {
        return work();
      } catch (const controller::AgentsFailed& failure) {
        if (!failure.agents_are_lost() || !setup_.options.keep_going) {
          throw;
        }
        session_->close();
        std::ranges::for_each(failure.problems(),
                              std::bind_front(&StageRunner::exclude_host, this));
        run_broke_in_stage_ = false;  // The finding about the lost host explains it.
      }
    }
  }

  // Also removes the lost hosts from `run`.
  std::vector<GroupResult> measure_without_lost_hosts(TestRun& run) {
    return despite_lost_hosts([&] {
      remove_lost_nics(setup_, run);
      return run.groups.empty() ? std::vector<GroupResult>{} : measure(run);
    });
  }

  void exclude_host(const HostProblem& lost) {
    const auto& [host, problem] = lost;
    std::cerr << fmt::format("continuing without {}: {}\n", host, problem.text());
    for (Nic& nic : setup_.nics) {
      if (setup_.host_of(nic) == host) {
        nic.excluded = nic.is_lost = true;
      }
    }
    acceptance_.findings.push_back(
        analysis::finding_for(FindingCode::unreachable, {host}, problem));
  }

  std::vector<GroupResult> measure(const TestRun& run) {
    return run.traffic() == analysis::TestTraffic::flows
               ? flow_tests_.measure(run, *session_)
               : plan_runs_.measure(run, latency_limit_us_);
  }

  AcceptSetup setup_;
  const protocol::Access& access_;
  const controller::RunFolder& folder_;
  controller::LiveMetrics* metrics_;
  analysis::Acceptance& acceptance_;
  PlanRuns plan_runs_;
  FlowTests flow_tests_{setup_};
  std::unique_ptr<FlowSession> session_;  // Each stage has its own.
  Coverage coverage_{setup_};
  LinkErrors link_errors_;
  std::optional<double> latency_limit_us_;
  std::set<std::string> flow_runs_;
  std::set<std::string> warned_;
  bool run_broke_in_stage_ = false;
};

}  // namespace

void run_stages(AcceptSetup setup, const protocol::Access& access,
                const controller::RunFolder& folder, controller::LiveMetrics* metrics,
                analysis::Acceptance& acceptance) {
  StageRunner(std::move(setup), access, folder, metrics, acceptance).run_all();
}

}  // namespace crosstalk::accept
