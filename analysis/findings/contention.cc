// Explains why one workload was slowed by others: they share a queue, or they competed only inside
// the sending NICs.

#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <map>
#include <set>

#include "analysis/fabric/traffic.h"
#include "analysis/findings/bulk_load.h"
#include "analysis/findings/detectors.h"
#include "analysis/metrics/headroom.h"
#include "core/util/text.h"

namespace crosstalk::analysis {
namespace {

using enum CounterKind;

// Another workload must take this share of a link to explain a clear slowdown.
constexpr double kMinCompetingShare = 0.1;
// A workload meets its `expect_share` if it gets this fraction of it.
constexpr double kExpectedShareTolerance = 0.9;
// A switch's queue is negligible if its delay is at most this share of the time that a sample lost.
constexpr double kNegligibleQueueDelay = 0.1;

// Whether a slowdown of this workload is a problem even when it has no `expect_share`.
bool expects_priority(const WorkloadPlan& workload) {
  return workload.visit([](const CollectiveSpec&) { return true; },
                        [](const ShuffleSpec&) { return false; },
                        [](const ProbeSpec&) { return false; });
}

// Examines one workload that the others clearly slowed.
class ContentionDetector {
 public:
  ContentionDetector(const AnalysisContext& context, std::uint32_t index, ClearSlowdown slowdown)
      : context_(context),
        index_(index),
        workload_(context.plan.workloads[index]),
        series_(context.observed.series[index]),
        counter_totals_(context.together().counter_totals),
        cables_(context.cabling.cables_of(index)),
        slowdown_(slowdown) {
    for (const std::uint32_t other : all_workloads(context.plan)) {
      if (other != index) {
        add_other_workload(other);
      }
    }
  }

  void report_shared_queue(Diagnosis& diagnosis) const {
    const auto share = share_when_slowed();
    const auto expected = workload_.expect_share;
    const bool below_expected =
        expected && share && *share < kExpectedShareTolerance * *expected &&
        share_of_ceiling(workload_, series_.alone) >= kExpectedShareTolerance * *expected;
    const std::vector<std::string> where = contended_links();
    if (where.empty() || !share || (!expects_priority(workload_) && !below_expected)) {
      return;
    }
    const std::string others = list_briefly(competitor_names());
    // A share above the ceiling explains nothing here, and has a finding of its own.
    const std::string symptom = fmt::format(
        "{} {} beside {}{}{}", workload_.name, slowdown_.text(), others,
        *share <= 1 ? fmt::format(", and got {} of its ceiling", format_share(*share)) : "",
        below_expected ? fmt::format(", not the {} expected", format_share(*expected)) : "");
    const auto add = [&](std::string_view explanation, std::string_view clause,
                         std::string advice) {
      diagnosis.add(
          {.code = FindingCode::shared_queue,
           .where = where,
           .evidence = fmt::format("{}. {}", symptom, explanation),
           .advice = std::move(advice),
           .weight = slowdown_.ratio,
           .workload = index_,
           .phase = PhaseKind::together,
           .headline = fmt::format("{} {} on {}", contenders_text(), clause, list_briefly(where))});
    };
    const std::string usual_advice(info_of(FindingCode::shared_queue).advice);
    const std::optional<bool> same_priority = in_same_priority();
    if (same_priority == true) {
      add(fmt::format("The switch counted both in priority {}",
                      context_.class_of(index_).priority.value_or(0)),
          "share a queue", usual_advice);
    } else if (same_priority == false && below_expected) {
      add("They are in different priorities, so the scheduler's weights decide this share",
          "have the wrong queue weights",
          "correct the priorities' weights on the switches and NICs");
    } else if (same_priority == false && !expected) {
      diagnosis.note_missing_evidence(
          fmt::format("{}, although they are in different priorities. Set its expect_share to say "
                      "what share the fabric is meant to give it",
                      symptom));
    } else if (!same_priority.has_value() && (below_expected || !expected)) {
      add("On these links they share a queue, or their queues have similar weights",
          "share a queue",
          usual_advice + "; if the link is meant to be shared, set the workload's expect_share");
      diagnosis.note_missing_evidence(
          "To distinguish one shared queue from two queues of similar weight, add a [[switch]] "
          "that gives each port's bytes by priority");
    }
  }

  void report_uncongested_fabric(Diagnosis& diagnosis) const {
    if (shared_senders_.empty() || !fabric_was_uncongested()) {
      return;
    }
    diagnosis.add({.code = FindingCode::no_fabric_congestion,
                   .where = {shared_senders_.begin(), shared_senders_.end()},
                   .evidence = fmt::format(
                       "{} {} beside {}, but the fabric counted no PFC pause, ECN mark or "
                       "drop, so the workloads competed only in the senders' NICs",
                       workload_.name, slowdown_.text(), list_briefly(competitor_names())),
                   .weight = slowdown_.ratio,
                   .workload = index_,
                   .phase = PhaseKind::together});
  }

 private:
  // "training (RoCE) and etl (TCP)".
  std::string contenders_text() const {
    const auto with_protocol = [](const WorkloadPlan& workload) {
      return workload.name + (workload.uses_rdma() ? " (RoCE)" : " (TCP)");
    };
    std::vector<std::string> others;
    for (const std::uint32_t competitor : competitors()) {
      others.push_back(with_protocol(context_.plan.workloads[competitor]));
    }
    return with_protocol(workload_) + " and " + list_briefly(others);
  }

  // The workload's share of its ceiling beside the others. If it was slowed only during their
  // bursts, this is its share during the bursts.
  std::optional<double> share_when_slowed() const {
    const auto share = share_of_ceiling(workload_, series_.together);
    const Pool& in_burst = series_.together.in_burst();
    return share && slowdown_.only_in_bursts ? std::optional(*share * series_.together.mean() *
                                                             real(in_burst.count) / in_burst.total)
                                             : share;
  }

  // Records whether `other` carries load, and which of this workload's links it shares.
  void add_other_workload(std::uint32_t other) {
    // A short burst fills a link while it lasts, however small its mean rate.
    const double min_share =
        slowdown_.only_in_bursts && context_.plan.workloads[other].shuffle() != nullptr
            ? std::numeric_limits<double>::min()
            : kMinCompetingShare;
    const auto shares =
        link_shares_of(context_.plan.workloads[other], context_.observed.series[other].together);
    std::map<const Cable*, Traffic> other_shares;
    for (std::size_t rank = 0; rank < shares.size(); ++rank) {
      other_shares[&context_.cabling.cable_of(other, rank)] = shares[rank];
      if (shares[rank].maximum() >= min_share) {
        loading_any_link_.insert(other);
      }
    }
    for (std::size_t rank = 0; rank < workload_.ranks.size(); ++rank) {
      const Cable& cable = context_.cabling.cable_of(index_, rank);
      const bool sending = workload_.ranks[rank].sends && other_shares[&cable].sent >= min_share;
      if (sending ||
          (workload_.ranks[rank].receives && other_shares[&cable].received >= min_share)) {
        sharing_a_link_.insert(other);
        shared_links_.insert(cable.name);
      }
      if (sending) {
        shared_senders_.insert(cable.name);
      }
    }
  }

  // The workloads on its own hosts' links or, if there are none, all that carry load.
  const std::set<std::uint32_t>& competitors() const {
    return sharing_a_link_.empty() ? loading_any_link_ : sharing_a_link_;
  }

  std::vector<std::string> competitor_names() const {
    std::vector<std::string> names;
    for (const std::uint32_t competitor : competitors()) {
      names.push_back(context_.plan.workloads[competitor].name);
    }
    return names;
  }

  // The hosts' links that it shares or, if there are none, the full links between switches.
  std::vector<std::string> contended_links() const {
    std::vector<std::string> names(shared_links_.begin(), shared_links_.end());
    for (const PortId& port : context_.cabling.uplinks()) {
      if (shared_links_.empty() && !loading_any_link_.empty() &&
          utilization(counter_totals_, context_.cabling, port) >= kFullUplink) {
        names.push_back(port.text());
      }
    }
    return names;
  }

  // Whether a competitor uses its priority. Unset unless a switch's own counters show that.
  std::optional<bool> in_same_priority() const {
    const TrafficClass& own = context_.class_of(index_);
    std::optional<bool> same = false;
    for (const std::uint32_t competitor : competitors()) {
      const TrafficClass& other = context_.class_of(competitor);
      if (!own.seen_by_switch || !other.seen_by_switch) {
        same.reset();
      } else if (own.priority == other.priority) {
        return true;
      }
    }
    return same;
  }

  // Whether the counters prove that there was no pause, ECN mark, drop or long queue.
  bool fabric_was_uncongested() const {
    const std::vector<PortId> ports = ports_on_path(context_, index_);
    const double extra_seconds = (series_.together.mean() - series_.alone.mean()) / 1e9;
    const bool links_were_uncongested = std::ranges::all_of(cables_, [&](const Cable* cable) {
      const PortId far_end = cable->switch_port.value_or(PortId{});
      const PauseReading pauses = paused(counter_totals_, *cable, {});
      const double queued_bits = 8 * rate_of(counter_totals_.at(far_end, queue_bytes));
      return is_zero(pauses.frames ? pauses.frames : pauses.time) &&
             (is_zero(counter_totals_.at(far_end, ecn_marked)) ||
              is_zero(counter_totals_.at(cable->nic, ecn_received))) &&
             (is_zero(counter_totals_.at(far_end, discards_out)) ||
              is_zero(counter_totals_.at(cable->nic, gaps))) &&
             queued_bits <=
                 kNegligibleQueueDelay * extra_seconds * cable->rate.value_or(BitRate{}).per_second;
    });
    return links_were_uncongested &&
           total_of(sum_over(counter_totals_, ports,
                             {pauses_sent, pfc_frames_sent, ecn_marked, ecn_received, discards_in,
                              discards_out, gaps})) == 0;
  }

  const AnalysisContext& context_;
  std::uint32_t index_;
  const WorkloadPlan& workload_;
  const WorkloadSeries& series_;
  const CounterTotals& counter_totals_;
  std::vector<const Cable*> cables_;
  ClearSlowdown slowdown_;

  std::set<std::uint32_t> loading_any_link_;  // The other workloads that load any link.
  std::set<std::uint32_t> sharing_a_link_;    // The other workloads that load one of its links.
  std::set<std::string> shared_links_;
  std::set<std::string> shared_senders_;
};

}  // namespace

void find_contention(const AnalysisContext& context, Diagnosis& diagnosis) {
  for (const std::uint32_t workload : all_workloads(context.plan)) {
    const auto slowdown = context.clear_slowdown(workload);
    if (slowdown && is_bulk_load(context.plan.workloads[workload]) &&
        find_limit(generator_limits(context, workload, &WorkloadSeries::together),
                   GeneratorLimit::Kind::resource) == nullptr) {
      const ContentionDetector detector(context, workload, *slowdown);
      detector.report_shared_queue(diagnosis);
      detector.report_uncongested_fabric(diagnosis);
    }
  }
}

}  // namespace crosstalk::analysis
