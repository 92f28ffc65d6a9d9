// Finds the parts of DCQCN that are switched off. There are three: the switch marks packets with
// ECN, the receiving NIC answers marks with a CNP (notification point), and the sending NIC slows
// down on a CNP (reaction point).

#include <fmt/core.h>

#include "analysis/findings/detectors.h"
#include "core/util/text.h"

namespace crosstalk::analysis {
namespace {

using enum CounterKind;

// A NIC sends a CNP for the first mark. The two counters are not read at the same instant, though,
// so a few marks without a CNP prove nothing.
constexpr double kMinMarks = 10;

void check_dcqcn(const AnalysisContext& context, const PhaseGroup& phase_group,
                 std::uint32_t workload, Diagnosis& diagnosis) {
  const CounterTotals& counter_totals = phase_group.counter_totals;
  const auto priority = context.class_of(workload).priority;
  const auto add = [&](std::vector<std::string> where, const std::string& text,
                       std::string advice = "") {
    diagnosis.add({FindingCode::congestion_control_off, std::move(where),
                   fmt::format("{}: {}", phase_group.name, text), std::move(advice)});
  };
  std::vector<std::string> paused_hosts;
  bool none_saw_a_mark = true;
  for (const Cable* cable : context.cabling.cables_of(workload)) {
    const MaybeDelta marks = counter_totals.at(cable->nic, ecn_received);
    if (const MaybeDelta ignored = counter_totals.at(cable->nic, cnps_ignored);
        ignored && ignored->total > 0) {
      add({cable->name},
          fmt::format("{} ignored {:.0f} CNPs ({})", cable->name, ignored->total, ignored->name),
          "enable DCQCN's reaction point for RoCE's priority on that NIC");
    } else if (total_of(marks) >= kMinMarks && is_zero(counter_totals.at(cable->nic, cnps_sent))) {
      add({cable->name},
          fmt::format("{} received {:.0f} ECN-marked packets, but sent no CNP", cable->name,
                      total_of(marks)),
          "enable DCQCN's notification point for RoCE's priority on that NIC");
    }
    none_saw_a_mark &= is_zero(marks);
    if (paused(counter_totals, *cable, priority).is_notable()) {
      paused_hosts.push_back(cable->name);
    }
  }
  // This holds only for a workload that runs alone. When other workloads cause the pauses, this
  // one's packets may never have waited in the congested queue.
  if (none_saw_a_mark && !paused_hosts.empty() && phase_group.workloads.size() == 1) {
    add({},
        fmt::format("the fabric sent PFC pauses to {}, but no NIC received an ECN-marked packet",
                    list_briefly(paused_hosts)));
  }
}

}  // namespace

void find_congestion_control_off(const AnalysisContext& context, Diagnosis& diagnosis) {
  for (const PhaseGroup& phase_group : context.observed.phase_groups) {
    for (const std::uint32_t workload : phase_group.workloads) {
      if (context.plan.workloads[workload].uses_rdma()) {
        check_dcqcn(context, phase_group, workload, diagnosis);
      }
    }
  }
}

}  // namespace crosstalk::analysis
