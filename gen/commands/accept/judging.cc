#include "gen/commands/accept/judging.h"

#include <fmt/core.h>

#include <algorithm>

#include "analysis/fabric/traffic.h"
#include "analysis/metrics/metric_text.h"
#include "core/model/volumes.h"
#include "core/util/text.h"
#include "gen/commands/accept/run_plan.h"

namespace crosstalk::accept {
namespace {

using namespace analysis;

// Judges one group of one run.
class GroupJudge {
 public:
  GroupJudge(const AcceptSetup& setup, const TestRun& run, const Summary& summary,
             const NicGroup& group, std::size_t first_workload)
      : setup_(setup),
        run_(run),
        summary_(summary),
        first_workload_(first_workload),
        collective_count_(run.traffic() == TestTraffic::incast ? workload_count(run, group) : 1),
        phase_(summary.run.plan.workloads.size() > 1 ? PhaseKind::together : PhaseKind::alone),
        result_{{.test = run.test, .size = run.size}, group, info_of(run.test).default_cause} {
    for (const std::size_t nic : group) {
      result_.outcome.nics.push_back(setup.nics[nic].name);
    }
  }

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
      apply_limit(
          {.relation = is_time ? Relation::at_most : Relation::at_least,
           .limit = *limit,
           .info = {.role = is_time ? MetricInfo::Role::time : MetricInfo::Role::rate,
                    .phase = phase_,
                    .is_independent_of_others = run_.traffic() != TestTraffic::ring_beside_tcp}},
          metric);
    }
    if (run_.test == TestKind::tcp_outside) {
      require_enough_tcp_load();
      require_separate_priorities();
    }
    // Loss and wrong sums fail a test at any speed.
    require_few_retransmissions();
    require_intact_data();
    return result_;
  }

 private:
  // In a test with TCP, the shuffle is the group's second workload.
  static constexpr std::size_t kShuffleOffset = 1;

  const Metrics& metrics(std::size_t offset = 0) const {
    return summary_.workloads[first_workload_ + offset].metrics;
  }
  const WorkloadPlan& workload(std::size_t offset = 0) const {
    return summary_.run.plan.workloads[first_workload_ + offset];
  }
  std::string path_in_phase(std::string_view name) const {
    return fmt::format("{}.{}", name_of(phase_), name);
  }

  // For an incast, the highest ceiling of any flow is the receiver's. A slow sender does not lower
  // it.
  double ceiling_bits_per_second() const {
    BitRate maximum;
    for (std::size_t offset = 0; offset < collective_count_; ++offset) {
      maximum = std::max(maximum, workload(offset).ceiling.value_or(BitRate{}));
    }
    return maximum.per_second;
  }

  Metric measure_round_trip() {
    const std::string path = path_in_phase("time_us.p50");
    result_.outcome.rounds = summary_.workloads[first_workload_].distribution.rounds_of(path);
    return metrics().at(path);
  }

  // The rate that got through, as a share of the ceiling. Unlike the `ceiling_share` metric, it is
  // based on the slowest rank's own mean time, and it adds up an incast's flows.
  Metric measure_delivered_share() {
    const std::string path = path_in_phase("rank_mean_us.max");
    const auto share_at = [&](double micros) {
      return exchange_share_of_ceiling(workload(), run_.size, 1e3 * micros,
                                       {ceiling_bits_per_second()});
    };
    Metric sum{0};
    for (std::size_t offset = 0; offset < collective_count_; ++offset) {
      const Metric& time = metrics(offset).at(path);
      if (!time.value) {
        return absent(time.reason);
      }
      sum.value = sum.value.value_or(0) + share_at(*time.value);
      sum.bound = time.bound == Metric::Bound::exact ? sum.bound : Metric::Bound::at_most;
    }
    std::vector<double>& rounds = result_.outcome.rounds;
    if (collective_count_ == 1) {
      std::ranges::transform(summary_.workloads[first_workload_].distribution.rounds_of(path),
                             std::back_inserter(rounds), share_at);
    } else if (sum.value > 0) {
      rounds.push_back(sum.value.value_or(0));
    }
    // A soak is judged by its worst round, because a long mean would hide a bad minute.
    if (run_.test == TestKind::soak && !rounds.empty()) {
      sum.value = std::ranges::min(rounds);
    }
    return sum;
  }

  std::optional<double> minimum_share() const {
    return run_.has_limit
               ? std::optional(setup_.options.profile.min_rates.*info_of(run_.test).minimum)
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
    TestResult& outcome = result_.outcome;
    for (std::size_t offset = 0;
         offset < collective_count_ && outcome.verdict != Verdict::inconclusive; ++offset) {
      check.workload = first_workload_ + offset;
      const Judgement judgement = summary_.validity.judge(check, metric);
      outcome.verdict = judgement.verdict;
      outcome.note = judgement.reason;
    }
  }

  // A pass proves nothing if the TCP load, even alone, was too light to take the ring's share.
  void require_enough_tcp_load() {
    if (result_.outcome.verdict != Verdict::pass) {
      return;
    }
    const double needed = 1 - setup_.options.profile.min_rates.tcp_outside;
    if (const double reached = metrics(kShuffleOffset).at("alone.ceiling_share").value.value_or(0);
        reached < needed) {
      result_.outcome.verdict = Verdict::inconclusive;
      result_.outcome.note = fmt::format(
          "TCP alone filled only {} of the links, and the test needs {}; raise `threads` under "
          "[load] in the --profile file",
          format_share(reached), format_share(needed));
    }
  }

  void require_separate_priorities() {
    const auto priority = metrics().at("priority").value;
    if (priority && priority == metrics(kShuffleOffset).at("priority").value) {
      fail_test(
          FindingCode::shared_queue,
          fmt::format("RoCE's {} and TCP's {} both travel in priority {}",
                      format_dscp(setup_.roce_dscp), format_dscp(setup_.tcp_dscp), *priority));
    }
  }

  // Only pairs are checked. Where flows compete for a link, TCP needs loss to find its share.
  void require_few_retransmissions() {
    const Metric* resent = metrics().find(path_in_phase("counters.resent_share"));
    if (run_.traffic() == TestTraffic::pair_exchange && resent != nullptr &&
        resent->value > setup_.options.profile.resent) {
      fail_test(FindingCode::loss,
                fmt::format("TCP retransmitted {} of its bytes", cell(*resent, Unit::share)));
    }
  }

  // RDMA must lose no packet, and every sum must have been verified as correct.
  void require_intact_data() {
    for (std::size_t offset = 0; offset < collective_count_; ++offset) {
      for (const Finding& finding : summary_.findings) {
        if (finding.code == FindingCode::loss && workload(offset).uses_rdma() &&
            finding.workload == first_workload_ + offset) {
          fail_test(FindingCode::loss, finding.evidence, members_named_by(finding));
        }
      }
      const Metric& wrong = metrics(offset).at("wrong");
      if (wrong.value > 0) {
        fail_test(FindingCode::wrong_sum,
                  fmt::format("{} elements of the result were wrong", cell(wrong, Unit::count)));
        return;
      }
      if (!wrong.value && result_.outcome.verdict == Verdict::pass) {
        result_.outcome.verdict = Verdict::inconclusive;
        result_.outcome.note = "the received data was not verified: " + wrong.reason;
      }
    }
  }

  const AcceptSetup& setup_;
  const TestRun& run_;
  const Summary& summary_;
  std::size_t first_workload_;    // The index of the group's first workload in the plan.
  std::size_t collective_count_;  // One for each sender of an incast, and otherwise one.
  PhaseKind phase_;               // The kind of phase whose figures are judged.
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
  for (std::size_t first_workload = 0; const NicGroup& group : run.groups) {
    results.push_back(
        GroupJudge(setup, run, summary, group, first_workload).evaluate(latency_limit_us));
    first_workload += workload_count(run, group);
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

std::string observed_priorities(const Summary& summary) {
  const Metric& roce = summary.workloads.front().metrics.at("priority");
  const Metric& tcp = summary.workloads.back().metrics.at("priority");
  const bool has_bytes_by_priority = std::ranges::any_of(summary.ports, [](const PortRow& row) {
    return row.priority != kWholePort && std::ranges::any_of(row.counters, [](const auto& entry) {
             return is_bytes(entry.first);
           });
  });
  if (!has_bytes_by_priority || !roce.value || !tcp.value) {
    return {};
  }
  return fmt::format("Counters show RoCE's class in priority {}, and TCP's in priority {}",
                     cell(roce, Unit::count), cell(tcp, Unit::count));
}

}  // namespace crosstalk::accept
