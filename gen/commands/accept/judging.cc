#include "gen/commands/accept/judging.h"

#include <fmt/core.h>

#include <algorithm>

#include "analysis/metrics/metric_text.h"
#include "core/model/volumes.h"
#include "core/util/text.h"

namespace crosstalk::accept {
namespace {

using namespace analysis;

// By TestKind: the finding's code where nothing tells more.
constexpr auto kUsualCauses = std::to_array<FindingCode>(
    {FindingCode::slow_link, FindingCode::high_latency, FindingCode::slow_across_rails,
     FindingCode::low_bisection, FindingCode::slow_incast, FindingCode::slow_ring,
     FindingCode::shared_queue, FindingCode::slow_beside_tcp, FindingCode::slow_ring});

class Judge {
 public:
  Judge(const AcceptSetup& setup, const TestRun& step, const Summary& summary, const Group& group,
        std::size_t first)
      : setup_(setup),
        step_(step),
        summary_(summary),
        first_(first),
        count_(step.test == TestKind::incast ? workloads_in(step.test, group) : 1),
        phase_(summary.run.plan.workloads.size() > 1 ? PhaseKind::together : PhaseKind::alone),
        stem_(fmt::format("{}.", name_of(phase_))),
        result_{{.test = step.test, .size = step.size},
                group,
                kUsualCauses.at(static_cast<std::size_t>(step.test))} {
    for (const std::size_t nic : group) {
      result_.outcome.nics.push_back(setup.nics[nic].name);
    }
  }

  Result judged(std::optional<double> latency_limit) {
    TestResult& outcome = result_.outcome;
    const bool is_time = step_.test == TestKind::latency;
    const Metric metric = is_time ? round_trip() : share_of_ceiling();
    outcome.value = metric.value;
    if (metric.value && !is_time) {
      outcome.gigabits = *metric.value * ceiling() / 1e9;
    }
    if (const auto limit = is_time ? latency_limit : share_limit()) {
      outcome.limit = limit;
      apply_limit({.relation = is_time ? Relation::at_most : Relation::at_least,
                   .limit = *limit,
                   .info = {.role = is_time ? MetricInfo::Role::time : MetricInfo::Role::rate,
                            .phase = phase_,
                            .stands_alone = !is_contest(step_.test)}},
                  metric);
    }
    if (outcome.verdict == Verdict::pass) {
      doubt_contest();
    }
    find_harm();
    return result_;
  }

 private:
  const Metrics& metrics(std::size_t offset = 0) const {
    return summary_.workloads[first_ + offset].metrics;
  }
  const WorkloadPlan& workload(std::size_t offset = 0) const {
    return summary_.run.plan.workloads[first_ + offset];
  }

  // An incast's is its receiver's, which no slow sender lowers.
  double ceiling() const {
    BitRate maximum;
    for (std::size_t offset = 0; offset < count_; ++offset) {
      maximum = std::max(maximum, workload(offset).ceiling.value_or(BitRate{}));
    }
    return maximum.per_second;
  }

  Metric round_trip() {
    const std::string path = stem_ + "time_us.p50";
    result_.outcome.rounds = summary_.workloads[first_].distribution.rounds_of(path);
    return metrics().at(path);
  }

  // By the slowest rank's own mean, which is what got through. An incast's flows add up.
  Metric share_of_ceiling() {
    const std::string path = stem_ + "rank_mean_us.max";
    const double bus_bits = 8 * real(step_.size) * bus_factor(workload());
    const auto share_at = [&](double micros) { return bus_bits / (micros / 1e6) / ceiling(); };
    Metric sum{0};
    for (std::size_t offset = 0; offset < count_; ++offset) {
      const Metric& time = metrics(offset).at(path);
      if (!time.value) {
        return absent(time.reason);
      }
      sum.value = sum.value.value_or(0) + share_at(*time.value);
      sum.bound = time.bound == Metric::Bound::exact ? sum.bound : Metric::Bound::at_most;
    }
    std::vector<double>& rounds = result_.outcome.rounds;
    if (count_ == 1) {
      std::ranges::transform(summary_.workloads[first_].distribution.rounds_of(path),
                             std::back_inserter(rounds), share_at);
    } else if (sum.value > 0) {
      rounds.push_back(sum.value.value_or(0));
    }
    // A long soak would hide a bad minute in its mean.
    if (step_.test == TestKind::soak && !rounds.empty()) {
      sum.value = std::ranges::min(rounds);
    }
    return sum;
  }

  std::optional<double> share_limit() const {
    const Profile& limits = setup_.options.profile;
    const std::array by_test{limits.bandwidth, 0.0,         limits.bandwidth,   limits.bisection,
                             limits.incast,    limits.ring, limits.tcp_outside, limits.tcp_inside,
                             limits.ring};
    return step_.judged ? std::optional(by_test.at(static_cast<std::size_t>(step_.test)))
                        : std::nullopt;
  }

  Group named_by(const Finding& finding) const {
    Group named;
    std::ranges::copy_if(result_.group, std::back_inserter(named), [&](std::size_t nic) {
      return std::ranges::any_of(finding.where, [&](const std::string& place) {
        return setup_.is_called(setup_.nics[nic], place);
      });
    });
    return named;
  }

  void fail_for(FindingCode cause, std::string note, Group suspects = {}) {
    result_.outcome.verdict = Verdict::fail;
    result_.outcome.note = std::move(note);
    result_.cause = cause;
    result_.suspects = std::move(suspects);
  }

  bool find_cause() {
    const auto found = std::ranges::find_if(summary_.findings, [&](const Finding& finding) {
      return (finding.code == FindingCode::slow_link ||
              finding.code == FindingCode::slow_receiver) &&
             !named_by(finding).empty();
    });
    if (found != summary_.findings.end()) {
      fail_for(found->code, found->evidence, named_by(*found));
    }
    return found != summary_.findings.end();
  }

  // A fault that the run has named stands, however busy the hosts were.
  void apply_limit(Check check, const Metric& metric) {
    TestResult& outcome = result_.outcome;
    if (judge(check, metric).verdict == Verdict::fail && find_cause()) {
      return;
    }
    for (std::size_t offset = 0; offset < count_ && outcome.verdict != Verdict::inconclusive;
         ++offset) {
      check.workload = first_ + offset;
      const Judgement judgement = summary_.validity.judge(check, metric);
      outcome.verdict = judgement.verdict;
      outcome.note = judgement.reason;
    }
  }

  // TCP that is too weak alone proves nothing by leaving the ring its share.
  void doubt_contest() {
    if (step_.test != TestKind::tcp_outside) {
      return;
    }
    const double needed = 1 - setup_.options.profile.tcp_outside;
    if (const double reached = metrics(1).at("alone.ceiling_share").value.value_or(0);
        reached < needed) {
      result_.outcome.verdict = Verdict::inconclusive;
      result_.outcome.note = fmt::format(
          "TCP alone filled only {} of the links, and the test needs {}; give it more `threads` in "
          "the profile",
          format_share(reached), format_share(needed));
    }
  }

  // What fails a test at any speed.
  void find_harm() {
    const auto priority = metrics().at("priority").value;
    if (step_.test == TestKind::tcp_outside && priority &&
        priority == metrics(1).at("priority").value) {
      fail_for(FindingCode::shared_queue,
               fmt::format("{} and {} both travel in priority {}", format_dscp(setup_.roce),
                           format_dscp(setup_.tcp), *priority));
    }
    // TCP finds its share of a crowded link by loss.
    const bool uncontested = step_.test <= TestKind::bisection && step_.test != TestKind::latency;
    if (const Metric* resent = metrics().find(stem_ + "counters.resent_share");
        uncontested && resent != nullptr && resent->value > setup_.options.profile.resent) {
      fail_for(FindingCode::loss,
               fmt::format("TCP sent {} of its bytes again", cell(*resent, Unit::share)));
    }
    for (std::size_t offset = 0; offset < count_; ++offset) {
      for (const Finding& finding : summary_.findings) {
        if (finding.code == FindingCode::loss && workload(offset).uses_rdma() &&
            finding.workload == first_ + offset) {
          fail_for(FindingCode::loss, finding.evidence, named_by(finding));
        }
      }
      const Metric& wrong = metrics(offset).at("wrong");
      if (wrong.value > 0) {
        fail_for(FindingCode::wrong_sum,
                 fmt::format("{} elements came out wrong", cell(wrong, Unit::count)));
        return;
      }
      if (!wrong.value && result_.outcome.verdict == Verdict::pass) {
        result_.outcome.verdict = Verdict::inconclusive;
        result_.outcome.note = "its sums are unchecked: " + wrong.reason;
      }
    }
  }

  const AcceptSetup& setup_;
  const TestRun& step_;
  const Summary& summary_;
  std::size_t first_;  // Of its workloads.
  std::size_t count_;  // Of those that are judged.
  PhaseKind phase_;
  std::string stem_;
  Result result_;
};

}  // namespace

std::vector<Result> judge_step(const AcceptSetup& setup, const TestRun& step,
                               const Summary& summary, std::optional<double> latency_limit) {
  std::vector<Result> results;
  for (std::size_t first = 0; const Group& group : step.groups) {
    results.push_back(Judge(setup, step, summary, group, first).judged(latency_limit));
    first += workloads_in(step.test, group);
  }
  return results;
}

Result after_retest(const Result& first, const Result& second) {
  const TestResult& one = first.outcome;
  const TestResult& other = second.outcome;
  // A miss is the result to show. A first try that decided nothing gives way to the second.
  const bool shows_first = one.verdict == Verdict::fail && (other.verdict != Verdict::fail ||
                                                            first.cause == FindingCode::wrong_sum);
  Result result = shows_first ? first : second;
  TestResult& outcome = result.outcome;
  outcome.retested = true;
  outcome.tries = {{one.value, one.verdict, one.note, one.run},
                   {other.value, other.verdict, other.note, other.run}};
  // Damaged data is never chance. Any other miss that does not repeat is neither proved nor
  // cleared.
  if (shows_first && other.verdict == Verdict::pass && first.cause != FindingCode::wrong_sum) {
    outcome.verdict = Verdict::inconclusive;
  }
  const TestResult& hidden = shows_first ? other : one;
  outcome.note += fmt::format("{}the {} try, {}, gave {} and {}{}",
                              outcome.note.empty() ? "" : "; ", shows_first ? "second" : "first",
                              hidden.run, cell({hidden.value}, info_of(hidden.test).unit),
                              hidden.verdict == Verdict::inconclusive
                                  ? "was inconclusive: "
                                  : (hidden.verdict == Verdict::pass ? "passed" : "failed"),
                              hidden.verdict == Verdict::inconclusive ? hidden.note : "");
  return result;
}

std::string priorities_seen(const Summary& summary) {
  const Metric& roce = summary.workloads.front().metrics.at("priority");
  const Metric& tcp = summary.workloads.back().metrics.at("priority");
  const bool counted = std::ranges::any_of(summary.ports, [](const PortRow& row) {
    return row.priority != kWholePort && std::ranges::any_of(row.counters, [](const auto& entry) {
             return is_bytes(entry.first);
           });
  });
  if (!counted || !roce.value || !tcp.value) {
    return {};
  }
  return fmt::format("Counters show RoCE's class in priority {}, and TCP's in priority {}",
                     cell(roce, Unit::count), cell(tcp, Unit::count));
}

}  // namespace crosstalk::accept
