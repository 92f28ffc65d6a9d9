#include <fmt/core.h>

#include <limits>

#include "analysis/fabric/traffic.h"
#include "analysis/findings/causes.h"
#include "analysis/metrics/headroom.h"
#include "core/util/text.h"

namespace crosstalk::analysis {
namespace {

using enum CounterKind;

// Of a link: less from the others cannot explain a clear slowdown.
constexpr double kNotableRival = 0.1;
// Of `expect_share`.
constexpr double kAsExpected = 0.9;
// Of the time that a sample gained: a switch's queue that held it for less is no contest.
constexpr double kNotableQueue = 0.1;

// One workload that others slowed.
class Contest {
 public:
  Contest(const AnalysisContext& context, std::uint32_t index, ClearSlowdown slowdown)
      : context_(context),
        index_(index),
        workload_(context.plan.workloads[index]),
        series_(context.seen.series[index]),
        counter_totals_(context.together().counter_totals),
        cables_(context.cabling.cables_of(index)),
        slowdown_(slowdown) {
    for (const std::uint32_t other : all_workloads(context.plan)) {
      if (other != index) {
        meet(other);
      }
    }
  }

  void report_shared_queue(Diagnosis& diagnosis) const {
    const auto share = share_when_slowed();
    const auto expected = workload_.expect_share;
    const bool short_changed =
        expected && share && *share < kAsExpected * *expected &&
        share_of_ceiling(workload_, series_.alone) >= kAsExpected * *expected;
    const std::vector<std::string> where = places();
    const auto together = in_one_queue();
    if (where.empty() || !share || (workload_.collective() == nullptr && !short_changed)) {
      return;
    }
    const std::string got =
        fmt::format("{} {} beside {}, and got {} of its ceiling", workload_.name, slowdown_.text(),
                    list_briefly(rival_names()), format_share(*share));
    const std::string wanted =
        short_changed ? fmt::format(", not the {} expected", format_share(*expected)) : "";
    if (together == true) {
      diagnosis.add(
          {FindingCode::shared_queue, where,
           fmt::format("{}{}. The switch counted both in priority {}", got, wanted,
                       context_.class_of(index_).priority.value_or(0)),
           "map their DSCPs to different priorities on the switches and NICs, and serve RoCE's "
           "first or by weight",
           slowdown_.ratio, index_, PhaseKind::together});
    } else if (together == false && short_changed) {
      diagnosis.add(
          {FindingCode::shared_queue, where,
           fmt::format("{}{}. They are in different priorities, so it is the scheduler that "
                       "shares the link so",
                       got, wanted),
           "correct the priorities' weights on the switches and NICs", slowdown_.ratio, index_,
           PhaseKind::together});
    } else if (together == false && !expected) {
      diagnosis.lack(
          fmt::format("{}, though they are in different priorities. Its expect_share would say "
                      "whether the fabric is meant to weight them so",
                      got));
    } else if (!together && (short_changed || !expected)) {
      diagnosis.add(
          {FindingCode::shared_queue, where,
           fmt::format("{}{}. On these links they share a queue, or their queues have like weights",
                       got, wanted),
           "map their DSCPs to different priorities on the switches and NICs, and serve RoCE's "
           "first; if the link is meant to be shared, set the workload's expect_share",
           slowdown_.ratio, index_, PhaseKind::together});
      diagnosis.lack(
          "Each switch port's bytes by priority, from a [[switch]], would tell one queue from two "
          "of like weight");
    }
  }

  void report_idle_fabric(Diagnosis& diagnosis) const {
    if (shared_senders_.empty() || !fabric_was_calm()) {
      return;
    }
    diagnosis.add(
        {FindingCode::no_fabric_congestion,
         {shared_senders_.begin(), shared_senders_.end()},
         fmt::format("{} {} beside {}, yet the fabric paused, marked and dropped "
                     "nothing: the workloads met only in the senders' NICs",
                     workload_.name, slowdown_.text(), list_briefly(rival_names())),
         "this tests the NICs' QoS, not the switches'. To congest a switch, send to one port "
         "from two, with the shuffle's `from` and `to`",
         slowdown_.ratio,
         index_,
         PhaseKind::together});
  }

 private:
  std::optional<double> share_when_slowed() const {
    const auto share = share_of_ceiling(workload_, series_.together);
    const Pool& in_burst = series_.together.in_burst();
    return share && slowdown_.only_in_bursts ? std::optional(*share * series_.together.mean() *
                                                             real(in_burst.count) / in_burst.total)
                                             : share;
  }

  void meet(std::uint32_t other) {
    // A short burst fills a link while it lasts, however small its mean rate.
    const double notable =
        slowdown_.only_in_bursts && context_.plan.workloads[other].shuffle() != nullptr
            ? std::numeric_limits<double>::min()
            : kNotableRival;
    const auto shares =
        link_shares_of(context_.plan.workloads[other], context_.seen.series[other].together);
    std::map<const Cable*, Traffic> theirs;
    for (std::size_t rank = 0; rank < shares.size(); ++rank) {
      theirs[&context_.cabling.cable_of(other, rank)] = shares[rank];
      if (shares[rank].maximum() >= notable) {
        loads_.insert(other);
      }
    }
    for (std::size_t rank = 0; rank < workload_.ranks.size(); ++rank) {
      const Cable& cable = context_.cabling.cable_of(index_, rank);
      const bool sending = workload_.ranks[rank].sends && theirs[&cable].sent >= notable;
      if (sending || (workload_.ranks[rank].receives && theirs[&cable].received >= notable)) {
        rivals_.insert(other);
        shared_.insert(cable.name);
      }
      if (sending) {
        shared_senders_.insert(cable.name);
      }
    }
  }

  const std::set<std::uint32_t>& rivals() const { return rivals_.empty() ? loads_ : rivals_; }

  std::vector<std::string> rival_names() const {
    std::vector<std::string> names;
    for (const std::uint32_t rival : rivals()) {
      names.push_back(context_.plan.workloads[rival].name);
    }
    return names;
  }

  // The hosts' links that it shares; or else the full links between switches.
  std::vector<std::string> places() const {
    std::vector<std::string> names(shared_.begin(), shared_.end());
    for (const PortId& port : context_.cabling.uplinks()) {
      if (shared_.empty() && !loads_.empty() &&
          utilization(counter_totals_, context_.cabling, port) >= kFullUplink) {
        names.push_back(port.text());
      }
    }
    return names;
  }

  // Only a switch's own counters can tell.
  std::optional<bool> in_one_queue() const {
    const TrafficClass& own = context_.class_of(index_);
    std::optional<bool> together = false;
    for (const std::uint32_t rival : rivals()) {
      const TrafficClass& theirs = context_.class_of(rival);
      if (!own.seen_by_switch || !theirs.seen_by_switch) {
        together.reset();
      } else if (own.priority == theirs.priority) {
        return true;
      }
    }
    return together;
  }

  bool fabric_was_calm() const {
    const std::vector<PortId> ports = ports_near(context_, index_);
    const double gained_seconds = (series_.together.mean() - series_.alone.mean()) / 1e9;
    const bool undisturbed = std::ranges::all_of(cables_, [&](const Cable* cable) {
      const PortId far_end = cable->switch_port.value_or(PortId{});
      const Pausing held = paused(counter_totals_, *cable, {});
      const double queued_bits = 8 * rate_of(counter_totals_.at(far_end, queue_bytes));
      return is_zero(held.frames ? held.frames : held.time) &&
             (is_zero(counter_totals_.at(far_end, ecn_marked)) ||
              is_zero(counter_totals_.at(cable->nic, ecn_received))) &&
             (is_zero(counter_totals_.at(far_end, discards_out)) ||
              is_zero(counter_totals_.at(cable->nic, gaps))) &&
             queued_bits <=
                 kNotableQueue * gained_seconds * cable->rate.value_or(BitRate{}).per_second;
    });
    return undisturbed && total_of(sum_over(counter_totals_, ports,
                                            {pauses_sent, ecn_marked, ecn_received, discards_in,
                                             discards_out, gaps})) == 0;
  }

  const AnalysisContext& context_;
  std::uint32_t index_;
  const WorkloadPlan& workload_;
  const WorkloadSeries& series_;
  const CounterTotals& counter_totals_;
  std::vector<const Cable*> cables_;
  ClearSlowdown slowdown_;

  std::set<std::uint32_t> loads_;   // The others that load any link.
  std::set<std::uint32_t> rivals_;  // Those that load one of its own.
  std::set<std::string> shared_;
  std::set<std::string> shared_senders_;
};

}  // namespace

void find_contention(const AnalysisContext& context, Diagnosis& diagnosis) {
  for (const std::uint32_t workload : all_workloads(context.plan)) {
    const auto slowdown = context.clear_slowdown(workload);
    if (slowdown && context.plan.workloads[workload].probe() == nullptr &&
        find_limit(generator_limits(context, workload, &WorkloadSeries::together),
                   GeneratorLimit::Kind::resource) == nullptr) {
      const Contest contest(context, workload, *slowdown);
      contest.report_shared_queue(diagnosis);
      contest.report_idle_fabric(diagnosis);
    }
  }
}

}  // namespace crosstalk::analysis
