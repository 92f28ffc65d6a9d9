#include <fmt/core.h>

#include "analysis/findings/causes.h"
#include "core/util/text.h"

namespace crosstalk::analysis {
namespace {

using enum CounterKind;

// A NIC answers the first mark at once, but two counters are not read in the same instant.
constexpr double kMinMarks = 10;

// DCQCN has three parts, and each may be off by itself.
void inspect(const AnalysisContext& context, const PhaseGroup& phase_group, std::uint32_t workload,
             Diagnosis& diagnosis) {
  const CounterTotals& counter_totals = phase_group.counter_totals;
  const auto priority = context.class_of(workload).priority;
  const auto add = [&](std::vector<std::string> where, const std::string& text,
                       std::string advice) {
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
          "turn on DCQCN's reaction point for RoCE's priority on that NIC");
    } else if (total_of(marks) >= kMinMarks && is_zero(counter_totals.at(cable->nic, cnps_sent))) {
      add({cable->name},
          fmt::format("{} received {:.0f} marked packets, and sent no CNP", cable->name,
                      total_of(marks)),
          "turn on DCQCN's notification point for RoCE's priority on that NIC");
    }
    none_saw_a_mark &= is_zero(marks);
    if (paused(counter_totals, *cable, priority).is_notable()) {
      paused_hosts.push_back(cable->name);
    }
  }
  // Pauses that others caused need not have met this workload's packets in any queue.
  if (none_saw_a_mark && !paused_hosts.empty() && phase_group.workloads.size() == 1) {
    add({},
        fmt::format("the fabric paused {}, yet no NIC received a marked packet",
                    list_briefly(paused_hosts)),
        "turn on ECN marking for RoCE's queue on every switch, at a threshold beneath XOFF");
  }
}

}  // namespace

void find_congestion_control_off(const AnalysisContext& context, Diagnosis& diagnosis) {
  for (const PhaseGroup& phase_group : context.seen.phase_groups) {
    for (const std::uint32_t workload : phase_group.workloads) {
      if (context.plan.workloads[workload].uses_rdma()) {
        inspect(context, phase_group, workload, diagnosis);
      }
    }
  }
}

}  // namespace crosstalk::analysis
