// Compares the bytes that a workload sent with the counters of its NICs and their switch ports, to
// find traffic that travelled in another priority than the expected one.

#include "analysis/findings/traffic_classes.h"

#include <fmt/core.h>

#include <functional>
#include <map>

#include "analysis/findings/detectors.h"
#include "core/model/collective_traffic.h"
#include "core/model/nic_drivers.h"
#include "core/util/text.h"

namespace crosstalk::analysis {
namespace {

constexpr double kMaxShareIfAbsent = 0.1;
constexpr double kMinShareIfPresent = 0.5;
// With less, a host's other traffic could be taken for the workload's.
constexpr double kMinPayloadBytes = 1e6;

// Returns one of a rank's counters.
using RankCounter = std::function<std::int64_t(std::int64_t Counters::*, std::size_t rank)>;

// What a workload sent and received over one cable.
struct CablePayload {
  const Rank* rank = nullptr;
  double sent = 0;
  double received = 0;
};

class ClassCheck {
 public:
  // `is_alone` says that no other workload ran while `counter_totals` were counted.
  ClassCheck(const WorkloadPlan& workload, const CounterTotals& counter_totals, bool is_alone)
      : workload_(workload), counter_totals_(counter_totals), is_alone_(is_alone) {}

  // Returns a clause that says what is wrong on this cable, or an empty string.
  std::string problem_on(const Cable& cable, const CablePayload& payload) const {
    const Port port = payload.rank->port.value_or(Port{});
    const Qos qos = port.qos.value_or(Qos{});
    const std::optional<int> mapped = qos.priority_of(workload_.dscp);
    if (const std::optional<int> expected = mapped ? mapped : workload_.priority) {
      if (const auto used =
              other_priority(cable.nic, CounterKind::bytes_sent, payload.sent, *expected)) {
        return fmt::format("the NIC sent it in priority {}, not {}", *used, *expected);
      }
    }
    if (const auto expected = workload_.priority) {
      if (const auto used = other_priority_on_switch(cable, payload, *expected)) {
        return fmt::format("the switch carried it in priority {}, not {}", *used, *expected);
      }
    } else if (mapped && !workload_.expect_dscp) {
      // Lossy classes need not have the same numbers at both ends of a link.
      const auto used = other_priority_on_switch(cable, payload, *mapped);
      if (used && (qos.is_lossless(*mapped) || qos.is_lossless(*used))) {
        return fmt::format("the switch carried it in priority {}, but the NIC maps it to {}", *used,
                           *mapped);
      }
    }
    if (is_alone_ && payload.rank->transport_kind == TransportKind::dpdk && !port.emulated &&
        has_limit(port, DriverLimit::dpdk_ignores_pfc) &&
        counts_pauses_by_priority(counter_totals_, cable) &&
        paused(counter_totals_, cable, {}).is_notable()) {
      return fmt::format(
          "the switch paused its class, but DPDK's {} driver may ignore PFC; use engine = "
          "\"kernel\"",
          port.driver);
    }
    return {};
  }

 private:
  // Returns the priority that carried the payload, if the expected one clearly did not.
  std::optional<int> other_priority(const PortId& port, CounterKind counter_kind, double payload,
                                    int expected) const {
    const MaybeDelta own = counter_totals_.find({port, counter_kind, expected});
    if (payload < kMinPayloadBytes || total_of(own) >= kMaxShareIfAbsent * payload ||
        (own && own->lower_bound) || counter_totals_.is_left_out(port, counter_kind, expected)) {
      return std::nullopt;
    }
    for (int priority = 0; priority < kPriorityCount; ++priority) {
      // Beside other workloads, a priority without a counter may have carried this one.
      if ((own || is_alone_) && total_of(counter_totals_.find({port, counter_kind, priority})) >=
                                    kMinShareIfPresent * payload) {
        return priority;
      }
    }
    return std::nullopt;
  }

  std::optional<int> other_priority_on_switch(const Cable& cable, const CablePayload& payload,
                                              int expected) const {
    const PortId port = cable.switch_port.value_or(PortId{});
    const auto inbound = other_priority(port, CounterKind::bytes_received, payload.sent, expected);
    return inbound ? inbound
                   : other_priority(port, CounterKind::bytes_sent, payload.received, expected);
  }

  const WorkloadPlan& workload_;
  const CounterTotals& counter_totals_;
  bool is_alone_;
};

// A collective's ranks on one host send to each other and through each other's NICs, so their total
// is divided as the plan says.
std::vector<Traffic> payload_by_nic(const WorkloadPlan& workload, const RankCounter& counter) {
  std::vector<Traffic> payloads;
  double counted = 0;
  for (std::size_t rank = 0; rank < workload.ranks.size(); ++rank) {
    payloads.push_back({real(counter(&Counters::bytes_sent, rank)),
                        real(counter(&Counters::bytes_received, rank))});
    counted += payloads.back().sent;
  }
  if (workload.collective() == nullptr || workload.rails == 1 || workload.has_ring_per_rail()) {
    return payloads;
  }
  const CollectiveTraffic traffic(workload);
  payloads = traffic.port_factors();
  double planned = 0;
  for (const Traffic& port : payloads) {
    planned += port.sent;
  }
  const double scale = planned > 0 ? traffic.network_share() * counted / planned : 0;
  for (Traffic& port : payloads) {
    port = {scale * port.sent, scale * port.received};
  }
  return payloads;
}

std::vector<Finding> wrong_classes_of(const Plan& plan, std::uint32_t index, const Cabling& cabling,
                                      const ClassCheck& check, const RankCounter& counter) {
  const WorkloadPlan& workload = plan.workloads[index];
  const std::vector<Traffic> by_nic = payload_by_nic(workload, counter);
  std::map<const Cable*, CablePayload> payloads;
  for (std::size_t rank = 0; rank < workload.ranks.size(); ++rank) {
    CablePayload& payload = payloads[&cabling.cable_of(index, rank)];
    payload.rank = &workload.ranks[rank];
    payload.sent += by_nic[rank].sent;
    payload.received += by_nic[rank].received;
  }
  std::map<std::string, std::vector<std::string>> hosts_by_problem;
  for (const auto& [cable, payload] : payloads) {
    hosts_by_problem[check.problem_on(*cable, payload)].push_back(cable->name);
  }
  hosts_by_problem.erase("");
  std::vector<Finding> findings;
  findings.reserve(hosts_by_problem.size());
  for (const auto& [problem, hosts] : hosts_by_problem) {
    findings.push_back(
        {.code = FindingCode::wrong_class,
         .where = hosts,
         .evidence = fmt::format("{} has {}, and at {} {}", workload.name,
                                 format_dscp(workload.dscp), list_briefly(hosts), problem),
         .workload = index});
  }
  return findings;
}

}  // namespace

void find_wrong_classes(const AnalysisContext& context, Diagnosis& diagnosis) {
  for (const std::uint32_t index : all_workloads(context.plan)) {
    const bool ran_alone = !context.observed.series[index].alone.rounds().empty();
    const SeriesSelector condition =
        series_selector(ran_alone ? PhaseKind::alone : PhaseKind::together);
    const Series& series = context.observed.series[index].*condition;
    if (series.rounds().empty()) {
      continue;
    }
    const ClassCheck check(context.plan.workloads[index],
                           context.phase_group(index, condition).counter_totals, ran_alone);
    for (Finding& finding :
         wrong_classes_of(context.plan, index, context.cabling, check,
                          [&](std::int64_t Counters::* counter, std::size_t rank) {
                            return series.total(counter, rank);
                          })) {
      diagnosis.add(std::move(finding));
    }
  }
}

std::vector<Finding> wrong_classes_in(const Plan& plan, const PhaseRecord& record) {
  CounterTotals counter_totals;
  counter_totals.add(record.traces, 0ns, plan.timing.phase);
  const Cabling cabling(plan, counter_totals.ports());
  std::vector<Finding> findings;
  for (const std::uint32_t index : record.phase.workloads) {
    const std::span<const RankResult> results =
        std::ranges::equal_range(record.results, index, {}, &RankResult::workload);
    if (results.size() == plan.workloads[index].ranks.size()) {
      const ClassCheck check(plan.workloads[index], counter_totals, !record.phase.together());
      std::ranges::move(wrong_classes_of(plan, index, cabling, check,
                                         [&](std::int64_t Counters::* counter, std::size_t rank) {
                                           return results[rank].counters.*counter;
                                         }),
                        std::back_inserter(findings));
    }
  }
  return findings;
}

}  // namespace crosstalk::analysis
