#include "gen/commands/accept/suite.h"

#include <algorithm>
#include <iostream>

#include "analysis/findings/finding_text.h"
#include "analysis/format/text_format.h"
#include "analysis/store/store.h"
#include "analysis/studies/doctor/preflight_columns.h"
#include "analysis/verdict/summary.h"
#include "core/util/text.h"
#include "gen/commands/accept/coverage.h"
#include "gen/commands/accept/faults.h"
#include "gen/commands/doctor.h"
#include "gen/controller/agents.h"

namespace crosstalk::accept {
namespace {

using analysis::Finding;
using analysis::FindingCode;
using analysis::RunState;
using analysis::Summary;
using analysis::TestKind;
using analysis::Verdict;

constexpr std::string_view kToKeepGoing = "To test the other hosts all the same, give --keep-going";

controller::DoctorOptions doctor_options(const AcceptOptions& options, Dscp roce, Dscp tcp) {
  return {
      options.host_list.hosts, options.host_list.ranks, options.profile.switches, {roce}, {tcp}};
}

bool has_same_ranks(const Plan& one, const Plan& other) {
  const auto names_in = [](const Plan& plan) {
    return [&plan](const WorkloadPlan& workload) { return rank_names(plan, workload); };
  };
  return std::ranges::equal(one.workloads, other.workloads, {}, names_in(one), names_in(other));
}

bool needs_retest(const Result& result) { return result.outcome.verdict > Verdict::pass; }

std::optional<double> latency_limit(const Profile& profile, std::span<const Result> results) {
  std::vector<analysis::Weighted> times;
  for (const Result& result : results) {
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

std::string note_on(std::span<const Result> results) {
  const auto count = [&](Verdict verdict) {
    return std::ranges::count(results, verdict,
                              [](const Result& each) { return each.outcome.verdict; });
  };
  std::string note = fmt::format("{} of {} passed", count(Verdict::pass),
                                 count_of(results.size() - count(Verdict::none), "test"));
  if (const auto lucky = std::ranges::count_if(results, [](const Result& each) {
        return each.outcome.retested && !needs_retest(each);
      })) {
    note += fmt::format(", {} only when retested", lucky);
  }
  const auto open = std::ranges::find(results, Verdict::inconclusive,
                                      [](const Result& each) { return each.outcome.verdict; });
  return open == results.end() ? note
                               : fmt::format("{}. {} is undecided: {}", note, open->outcome.title(),
                                             open->outcome.note);
}

std::string why_skipped(Stage part) {
  return part == Stage::rails
             ? "no path joins two rails, which is right only on a rail-only fabric"
             : fmt::format("it needs {} NICs on a rail", part == Stage::incast ? 3 : 2);
}

class Suite {
 public:
  Suite(AcceptSetup setup, std::size_t leaves, const protocol::Access& access,
        const controller::RunFolder& folder, controller::LiveMetrics* metrics,
        analysis::Acceptance& acceptance)
      : setup_(std::move(setup)),
        coverage_(leaves),
        access_(access),
        folder_(folder),
        metrics_(metrics),
        acceptance_(acceptance) {}

  void run() {
    for (const Stage part : setup_.options.parts) {
      if (!setup_.has(part)) {
        continue;
      }
      analysis::StageResult stage{std::string(name_of(part))};
      if (acceptance_.state == RunState::complete) {
        run_stage(part, stage);
      } else {
        stage.note = "it was not reached";
      }
      acceptance_.stages.push_back(std::move(stage));
    }
    acceptance_.scope = coverage_.scope(setup_, acceptance_.stages);
    if (!confirmed_) {
      acceptance_.classes.emplace_back("No counter by priority confirms them");
    }
    for (Finding& finding : acceptance_.findings) {
      add_switch_ports(setup_, finding);
    }
  }

 private:
  void run_stage(Stage part, analysis::StageResult& stage) {
    std::vector<Result> results;
    try {
      if (part == Stage::doctor) {
        run_doctor(stage);
      } else {
        run_tests(part, stage, results);
      }
    } catch (const std::exception& error) {
      const bool interrupted = dynamic_cast<const controller::Interrupted*>(&error) != nullptr;
      acceptance_.state = interrupted ? RunState::interrupted : RunState::broken;
      acceptance_.reason = error.what();
      if (const auto* failure = dynamic_cast<const controller::AgentsFailed*>(&error);
          failure != nullptr && failure->are_lost()) {
        acceptance_.reason += fmt::format("\n  {}", kToKeepGoing);
      }
      stage.verdict = Verdict::inconclusive;
      stage.note = "it did not finish";
    }
    for (Result& result : results) {
      // A failure that was never retested may be chance.
      if (needs_retest(result) && !result.outcome.retested &&
          acceptance_.state != RunState::complete) {
        result.outcome.verdict = Verdict::inconclusive;
      }
      stage.verdict = std::max(stage.verdict, result.outcome.verdict);
      stage.outcomes.push_back(result.outcome);
    }
    if (std::exchange(broke_in_stage_, false)) {
      stage.verdict = std::max(stage.verdict, Verdict::inconclusive);
      stage.note += "; a run broke at its first try, as the warnings say";
    }
    report(link_errors_.take_findings(setup_), stage);
    report(findings_from(results, setup_), stage);
    std::cerr << fmt::format("{}: {}\n", stage.name,
                             stage.verdict == Verdict::none ? "skipped" : name_of(stage.verdict));
  }

  // What is found again adds its evidence. So does the slowness of a link that loses packets.
  void report(std::span<const Finding> findings, analysis::StageResult& stage) {
    for (const Finding& finding : findings) {
      stage.verdict = Verdict::fail;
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

  void warn(std::span<const std::string> warnings) {
    for (const std::string& warning : warnings) {
      if (warned_.insert(warning).second) {
        acceptance_.warnings.push_back(warning);
      }
    }
  }

  void run_doctor(analysis::StageResult& stage) {
    const auto visit = [&] {
      return analysis::assess(controller::run_doctor_checks(
          doctor_options(setup_.options, setup_.roce, setup_.tcp), access_));
    };
    analysis::PreflightReport found = visit();
    std::vector<std::string> unrepeated;
    const std::vector<Finding> first =
        found.findings.empty() ? std::vector<Finding>{} : std::exchange(found, visit()).findings;
    for (const Finding& finding : first) {
      // Errors that a link has counted are never chance.
      if (finding.code == FindingCode::loss) {
        found.findings.push_back(finding);
      } else if (std::ranges::none_of(found.findings, [&](const Finding& again) {
                   return again.code == finding.code && again.where == finding.where;
                 })) {
        unrepeated.push_back(title_in_words(finding));
      }
    }
    stage.verdict = unrepeated.empty() ? Verdict::pass : Verdict::inconclusive;
    stage.note =
        found.findings.empty() ? "the ports are alike, and every path works" : "see the findings";
    if (!unrepeated.empty()) {
      stage.note =
          fmt::format("the first try found {}, and the second did not", list_briefly(unrepeated));
    }
    warn(found.warnings);
    report(found.findings, stage);
    exclude_unfit(found.findings, setup_);
  }

  void run_tests(Stage part, analysis::StageResult& stage, std::vector<Result>& results) {
    std::vector<TestRun> steps = steps_of(setup_, part);
    for (std::size_t number = 0; TestRun & step : steps) {
      std::cerr << fmt::format("{} [{}/{}] {}\n", stage.name, ++number, steps.size(), step.name);
      std::ranges::move(measure_those_left(step), std::back_inserter(results));
    }
    // A round trip's limit may follow from all the others.
    latency_limit_ = latency_limit(setup_.options.profile, results);
    for (std::size_t first = 0; const TestRun& step : steps) {
      const auto own = std::span{results}.subspan(std::exchange(first, first + step.groups.size()),
                                                  step.groups.size());
      if (step.test == TestKind::latency && !own.empty()) {
        std::ranges::move(measure(step), own.begin());
      }
      if (step.test != TestKind::soak && std::ranges::any_of(own, needs_retest)) {
        retest(step, own);
      }
    }
    stage.note = steps.empty() ? why_skipped(part) : note_on(results);
    std::vector<std::string> left_out;
    for (const Nic& nic : setup_.nics) {
      if (nic.excluded) {
        left_out.push_back(nic.name);
      }
    }
    stage.note += left_out.empty()
                      ? ""
                      : fmt::format("; without {}, which failed before", list_briefly(left_out));
  }

  // The whole step runs again from the same seed, so that each flow takes the same path beside the
  // same others. Another path could avoid the fault.
  void retest(TestRun step, std::span<Result> results) {
    step.name += "-again";
    std::cerr << fmt::format("retest: {}\n", step.name);
    for (const Result& second : measure_those_left(step)) {
      if (const auto first = std::ranges::find(results, second.group, &Result::group);
          first != results.end() && needs_retest(*first)) {
        *first = after_retest(*first, second);
      }
    }
    // What a lost host took with it may have been chance.
    for (Result& result : results) {
      if (needs_retest(result) && !result.outcome.retested) {
        result.outcome.verdict = Verdict::inconclusive;
      }
    }
  }

  // Takes the hosts that are lost, before or during its run, out of `step`.
  std::vector<Result> measure_those_left(TestRun& step) {
    while (true) {
      step = step_without(std::move(step), lost_nics_);
      try {
        return step.groups.empty() ? std::vector<Result>{} : measure(step);
      } catch (const controller::AgentsFailed& failure) {
        if (!failure.are_lost() || !setup_.options.keep_going) {
          throw;
        }
        for (const HostProblem& trouble : failure.problems()) {
          excluded(trouble);
        }
      }
    }
  }

  void excluded(const HostProblem& trouble) {
    const auto& [host, problem] = trouble;
    std::cerr << fmt::format("{} is set aside: {}\n", host, problem.text());
    for (std::size_t nic = 0; nic < setup_.nics.size(); ++nic) {
      if (setup_.host_of(setup_.nics[nic]) == host) {
        setup_.nics[nic].excluded = true;
        lost_nics_.insert(nic);
      }
    }
    acceptance_.findings.push_back(
        analysis::finding_for(FindingCode::unreachable, {host}, problem));
  }

  std::vector<Result> measure(const TestRun& step) {
    const auto [run, summary] = finished_run(step.name, plan_of(setup_, step));
    coverage_.add(step, summary);
    if (const std::string seen = step.test == TestKind::tcp_outside ? priorities_seen(summary) : "";
        !seen.empty() && std::ranges::count(acceptance_.classes, seen) == 0) {
      acceptance_.classes.push_back(seen);
      confirmed_ = true;
    }
    std::vector<Result> results = judge_step(setup_, step, summary, latency_limit_);
    for (Result& result : results) {
      result.outcome.run = run;
    }
    return results;
  }

  // Gives its folder's name too. A run that breaks has one more try.
  std::pair<std::string, Summary> finished_run(const std::string& stem, const Plan& plan) {
    bool broke_before = false;
    for (int attempt = 1;; ++attempt) {
      const std::string name = attempt == 1 ? stem : fmt::format("{}-try{}", stem, attempt);
      controller::RunFolder own = folder_.part(name);
      controller::throw_if_interrupted();
      const bool is_new = !own.holds_run();
      const controller::RunOutcome outcome =
          is_new ? controller::run({.plan = plan}, access_, own, {false, metrics_})
                 : controller::RunOutcome{};
      const std::optional<Summary> summary = is_new ? own.write_results() : readable(own);
      if (summary && read_.insert(name).second) {
        link_errors_.add(*summary, setup_);
        warn(summary->run.warnings);
      }
      if (summary && summary->complete() && has_same_ranks(summary->run.plan, plan)) {
        broke_in_stage_ |= broke_before;
        return {name, *summary};
      }
      if (summary && summary->run.state == RunState::broken) {
        warn(std::array{fmt::format("The run {} broke: {}", name, summary->run.reason)});
      }
      if (outcome.state == RunState::interrupted) {
        throw controller::Interrupted();
      }
      if (outcome.state == RunState::broken && std::exchange(broke_before, true)) {
        fail("{} broke twice: {}", stem, outcome.reason);
      }
    }
  }

  // A controller that was killed may have left less than a run.
  static std::optional<Summary> readable(const controller::RunFolder& run) {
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
  std::optional<double> latency_limit_;
  std::set<std::string> read_;
  std::set<std::string> warned_;
  bool confirmed_ = false;
  bool broke_in_stage_ = false;  // A run of this stage finished only at its second try.
};

void describe_setup(const AcceptSetup& setup, analysis::Acceptance& acceptance) {
  acceptance.classes = setup.classes;
  std::vector<std::string> unlisted;
  for (const Nic& nic : setup.nics) {
    acceptance.nics.push_back(nic.name);
    acceptance.emulated |= nic.port.emulated;
    for (const auto& [what, value] : analysis::metadata_of(nic.port, setup.options.transport)) {
      acceptance.facts.push_back({what, nic.name, value});
    }
    if (nic.switch_port.empty() && !setup.options.cables.empty()) {
      unlisted.push_back(nic.name);
    }
  }
  if (!unlisted.empty()) {
    acceptance.warnings.push_back(
        fmt::format("the cabling has no line for {}", list_briefly(unlisted)));
  }
}

// All that decides what is run, and how it is judged.
std::string fingerprint_of(const AcceptOptions& options) {
  const Plan names{.hosts = options.host_list.hosts};
  const auto class_text = [](std::optional<Dscp> dscp) {
    return dscp ? format_dscp(*dscp) : "from DCB";
  };
  std::vector<std::string> parts;
  std::ranges::transform(options.parts, std::back_inserter(parts),
                         [](Stage part) { return std::string(name_of(part)); });
  return fmt::format(
      "hosts: {}\nstages: {}\nquick: {}\nsoak: {}\ntransport: {}\nRoCE: {}\nTCP: {}\n{}",
      join(rank_names(names, {.ranks = options.host_list.ranks}), ","), join(parts, ","),
      options.quick, format_duration(options.soak),
      options.transport == TransportKind::rdma ? "rdma" : "tcp", class_text(options.roce_dscp),
      class_text(options.tcp_dscp), options.profile.text);
}

}  // namespace

void run_suite(const AcceptOptions& options, const protocol::Access& access,
               controller::RunFolder& folder, controller::LiveMetrics* metrics,
               analysis::Acceptance& acceptance) {
  analysis::PreflightData first_look =
      controller::inspect_hosts(doctor_options(options, options.roce_dscp.value_or(0), 0), access);
  if (!first_look.lost_agents.empty() && !options.keep_going) {
    fail("{}\n  {}", controller::AgentsFailed(first_look.lost_agents, true).what(), kToKeepGoing);
  }
  AcceptSetup setup = setup_of(options, first_look.hosts);
  first_look.roce_dscp = setup.roce;
  find_planes(first_look.plan, setup);
  describe_setup(setup, acceptance);
  if (first_look.plan.topology.has_planes_apart()) {
    acceptance.warnings.emplace_back(
        "no path joins some of the NICs. Unless the fabric is rail-only, look at its spines");
  }
  // Whatever stages run, a NIC that cannot be tested is not accepted.
  for (const Finding& finding : analysis::assess(first_look).findings) {
    if (finding.code == FindingCode::unreachable || finding.code == FindingCode::host_not_ready) {
      acceptance.findings.push_back(finding);
    }
  }
  folder.create_for_acceptance(fingerprint_of(options));
  std::cerr << forecast(setup) << join(setup.classes, "\n")
            << fmt::format("\nLoad: up to line rate, on {}\n", list_briefly(acceptance.nics));
  Suite(std::move(setup), first_look.plan.topology.leaves.size(), access, folder, metrics,
        acceptance)
      .run();
}

}  // namespace crosstalk::accept
