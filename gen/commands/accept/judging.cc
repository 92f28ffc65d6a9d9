#include "gen/commands/accept/judging.h"

#include <fmt/core.h>

#include <algorithm>

#include "analysis/fabric/traffic.h"
#include "analysis/metrics/metric_text.h"
#include "core/model/volumes.h"
#include "core/util/text.h"

namespace crosstalk::accept {
namespace {

using namespace analysis;

// A few tail loss probes are a large share of what a slow link carries, and are no sign of loss.
constexpr double kMinResentBytes = 12'000;

// Judges one group of one run.
class GroupJudge {
 public:
  GroupJudge(const AcceptSetup& setup, const TestRun& run, const Summary& summary,
             std::size_t index, double fair_share)
      : setup_(setup),
        run_(run),
        summary_(summary),
        index_(index),
        fair_share_(fair_share),
        phase_(run.groups.size() > 1 ? PhaseKind::together : PhaseKind::alone),
        result_{{.test = run.test, .nics = setup.names_of(run.groups[index]), .size = run.size},
                run.groups[index],
                info_of(run.test).default_cause} {}

  GroupResult evaluate(std::optional<double> latency_limit_us) {
    TestResult& outcome = result_.outcome;
    const bool is_time = run_.traffic() == TestTraffic::round_trip;
    const Metric metric = is_time ? measure_round_trip() : measure_delivered_share();
    outcome.value = metric.value;
    if (metric.value && !is_time) {
      outcome.gigabits = *metric.value * ceiling_bits_per_second() / 1e9;
    }
    if (const auto limit = is_time ? latency_limit_us : minimum_share()) {
      outcome.limit = limit;
      apply_limit({.relation = is_time ? Relation::at_most : Relation::at_least,
                   .limit = *limit,
                   .info = {.role = is_time ? MetricInfo::Role::time : MetricInfo::Role::rate,
                            .phase = phase_,
                            .is_independent_of_others = true}},
                  metric);
    }
    if (outcome.limit && !is_time && fair_share_ < 1 && outcome.note.empty()) {
      outcome.note =
          fmt::format("the uplinks give these NICs {} of their rate, and the limit allows for that",
                      format_share(fair_share_));
    }
    // Loss and wrong sums fail a test at any speed.
    require_few_retransmissions();
    require_intact_data();
    return result_;
  }

 private:
  const Metrics& metrics() const { return summary_.workloads[index_].metrics; }
  const WorkloadPlan& workload() const { return summary_.run.plan.workloads[index_]; }
  std::string path_in_phase(std::string_view name) const {
    return fmt::format("{}.{}", name_of(phase_), name);
  }

  double ceiling_bits_per_second() const {
    return workload().ceiling.value_or(BitRate{}).per_second;
  }

  Metric measure_round_trip() {
    const std::string path = path_in_phase("time_us.p50");
    result_.outcome.rounds = summary_.workloads[index_].distribution.rounds_of(path);
    return metrics().at(path);
  }

  // The rate that got through, as a share of the ceiling. Unlike the `ceiling_share` metric, it is
  // based on the slowest rank's own mean time.
  Metric measure_delivered_share() {
    const std::string path = path_in_phase("rank_mean_us.max");
    const auto share_at = [&](double micros) {
      return exchange_share_of_ceiling(workload(), run_.size, 1e3 * micros,
                                       {ceiling_bits_per_second()});
    };
    const Metric& time = metrics().at(path);
    if (!time.value) {
      return absent(time.reason);
    }
    Metric share{share_at(*time.value)};
    share.bound = time.bound == Metric::Bound::exact ? share.bound : Metric::Bound::at_most;
    std::vector<double>& rounds = result_.outcome.rounds;
    std::ranges::transform(summary_.workloads[index_].distribution.rounds_of(path),
                           std::back_inserter(rounds), share_at);
    // A soak is judged by its worst round, because a long mean would hide a bad minute.
    if (run_.test == TestKind::soak && !rounds.empty()) {
      share.value = std::ranges::min(rounds);
    }
    return share;
  }

  std::optional<double> minimum_share() const {
    return run_.has_limit ? std::optional(fair_share_ * (setup_.options.profile.min_rates.*
                                                         info_of(run_.test).minimum))
                          : std::nullopt;
  }

  NicGroup members_named_by(const Finding& finding) const {
    NicGroup named;
    std::ranges::copy_if(result_.group, std::back_inserter(named), [&](std::size_t nic) {
      return std::ranges::any_of(finding.where, [&](const std::string& location) {
        return setup_.is_named_by(setup_.nics[nic], location);
      });
    });
    return named;
  }

  void fail_test(FindingCode cause, std::string note, NicGroup suspects = {}) {
    result_.outcome.verdict = Verdict::fail;
    result_.outcome.note = std::move(note);
    result_.cause = cause;
    result_.suspects = std::move(suspects);
  }

  // The run's finding of a slow link or a slow receiver in this group, or null.
  const Finding* slow_member_finding() const {
    const auto found = std::ranges::find_if(summary_.findings, [&](const Finding& finding) {
      return (finding.code == FindingCode::slow_link ||
              finding.code == FindingCode::slow_receiver) &&
             !members_named_by(finding).empty();
    });
    return found != summary_.findings.end() ? &*found : nullptr;
  }

  void apply_limit(Check check, const Metric& metric) {
    // If the run has located the fault, the failure stands, however busy the hosts were.
    if (const Finding* finding = slow_member_finding();
        finding != nullptr && judge(check, metric).verdict == Verdict::fail) {
      fail_test(finding->code, finding->evidence, members_named_by(*finding));
      return;
    }
    check.workload = index_;
    const Judgement judgement = summary_.validity.judge(check, metric);
    result_.outcome.verdict = judgement.verdict;
    result_.outcome.note = judgement.reason;
    if (judgement.verdict == Verdict::fail && check.relation == Relation::at_least) {
      excuse_if_threads_waited(metric.value.value_or(0), check.limit);
    }
  }

  // A link stands idle while the thread at either of its ends waits for a core.
  void excuse_if_threads_waited(double share, double limit) {
    std::vector<CoreUse> cores = summary_.workloads[index_].cores;
    std::ranges::sort(cores, std::greater{}, &CoreUse::waiting);
    if (cores.size() >= 2 && share >= limit * (1 - cores[0].waiting) * (1 - cores[1].waiting)) {
      result_.outcome.verdict = Verdict::inconclusive;
      result_.outcome.note = fmt::format(
          "the hosts, not the fabric, may be the cause: the thread of {} waited for a core for {} "
          "of the time",
          cores[0].rank, format_share(cores[0].waiting));
    }
  }

  // Only pairs are checked. Where flows compete for a link, TCP needs loss to find its share.
  void require_few_retransmissions() {
    const Metric* resent = metrics().find(path_in_phase("counters.resent_share"));
    const double bytes =
        result_.outcome.gigabits.value_or(0) * 1e9 / 8 * to_seconds(summary_.run.plan.timing.phase);
    if (run_.traffic() == TestTraffic::pair_exchange && fair_share_ >= 1 && resent != nullptr &&
        resent->value > std::max(setup_.options.profile.resent, kMinResentBytes / bytes)) {
      fail_test(FindingCode::loss,
                fmt::format("TCP retransmitted {} of its bytes", cell(*resent, Unit::share)));
    }
  }

  // RDMA must lose no packet, and every sum must have been verified as correct.
  void require_intact_data() {
    for (const Finding& finding : summary_.findings) {
      if (finding.code == FindingCode::loss && workload().uses_rdma() &&
          finding.workload == index_) {
        fail_test(FindingCode::loss, finding.evidence, members_named_by(finding));
      }
    }
    const Metric& wrong = metrics().at("wrong");
    if (wrong.value > 0) {
      fail_test(FindingCode::wrong_sum,
                fmt::format("{} elements of the result were wrong", cell(wrong, Unit::count)));
    } else if (!wrong.value && result_.outcome.verdict == Verdict::pass) {
      result_.outcome.verdict = Verdict::inconclusive;
      result_.outcome.note = "the received data was not verified: " + wrong.reason;
    }
  }

  const AcceptSetup& setup_;
  const TestRun& run_;
  const Summary& summary_;
  std::size_t index_;  // The group's index in the run, which is also its workload's in the plan.
  double fair_share_;
  PhaseKind phase_;  // The kind of phase whose figures are judged.
  GroupResult result_;
};

std::string outcome_in_words(const TestResult& outcome) {
  if (outcome.verdict == Verdict::inconclusive) {
    return "was inconclusive: " + outcome.note;
  }
  return outcome.verdict == Verdict::pass ? "passed" : "failed";
}

}  // namespace

std::vector<GroupResult> judge_run(const AcceptSetup& setup, const TestRun& run,
                                   const Summary& summary, std::optional<double> latency_limit_us) {
  std::vector<GroupResult> results;
  for (const double fair_share : fair_shares(setup, run)) {
    results.push_back(
        GroupJudge(setup, run, summary, results.size(), fair_share).evaluate(latency_limit_us));
  }
  return results;
}

GroupResult after_retest(const GroupResult& first, const GroupResult& second) {
  const TestResult& first_try = first.outcome;
  const TestResult& second_try = second.outcome;
  const bool corrupted_data = first.cause == FindingCode::wrong_sum;
  // The result shows the second try, unless that would hide a failure or corrupted data.
  const bool shows_first =
      first_try.verdict == Verdict::fail && (second_try.verdict != Verdict::fail || corrupted_data);
  GroupResult result = shows_first ? first : second;
  TestResult& outcome = result.outcome;
  outcome.retested = true;
  outcome.tries = {{first_try.value, first_try.verdict, first_try.note, first_try.run},
                   {second_try.value, second_try.verdict, second_try.note, second_try.run}};
  // Corrupted data is never bad luck. Any other failure that does not repeat is neither confirmed
  // nor ruled out.
  if (shows_first && second_try.verdict == Verdict::pass && !corrupted_data) {
    outcome.verdict = Verdict::inconclusive;
  }
  const TestResult& other_try = shows_first ? second_try : first_try;
  outcome.note += fmt::format("{}the {} try, {}, gave {} and {}", outcome.note.empty() ? "" : "; ",
                              shows_first ? "second" : "first", other_try.run,
                              cell({other_try.value}, info_of(other_try.test).unit),
                              outcome_in_words(other_try));
  return result;
}

}  // namespace crosstalk::accept
