#include "gen/discovery/driver_checks.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "core/util/error.h"
#include "core/util/text.h"

namespace crosstalk::discovery {
namespace {

// Returns text such as "the bnxt_en driver of gpu01".
std::string driver_text(const Plan& plan, const Rank& rank) {
  return fmt::format("the {} driver of {}", printable(rank.port.value_or(Port{}).driver),
                     rank_name(plan, rank));
}

// A port that DPDK owns has no DCB map that can be read, so the maps of all the run's ports count.
// If there are none, a DSCP that RoCE uses is taken to be lossless.
bool is_lossless_dscp(const Plan& plan, const Port& port, Dscp dscp) {
  const auto says_lossless = [&](const Qos& qos) {
    const auto priority = qos.priority_of(dscp);
    return priority && qos.is_lossless(*priority);
  };
  if (port.qos) {
    return says_lossless(*port.qos);
  }
  bool has_map = false;
  bool is_roces = false;
  for (const WorkloadPlan& workload : plan.workloads) {
    for (const Rank& rank : workload.ranks) {
      if (rank.port && rank.port->qos) {
        has_map = true;
        if (says_lossless(*rank.port->qos)) {
          return true;
        }
      }
      is_roces |= workload.uses_rdma() && workload.dscp == dscp && rank.port &&
                  !rank.port->infiniband && !rank.port->emulated;
    }
  }
  return !has_map && is_roces;
}

void require_pfc_to_work(const Plan& plan, const WorkloadPlan& workload) {
  for (const Rank& rank : workload.ranks) {
    if (rank.transport_kind == TransportKind::dpdk && rank.port && !rank.port->emulated &&
        has_limit(*rank.port, DriverLimit::dpdk_ignores_pfc) &&
        is_lossless_dscp(plan, *rank.port, workload.dscp)) {
      fail(
          "{0}: {1} is lossless, but PFC does not stop the DPDK queues of {2}, so the fabric would "
          "be blamed for drops that this shuffle causes; give it a lossy `dscp`, or set engine = "
          "\"kernel\"",
          workload.name, format_dscp(workload.dscp), driver_text(plan, rank));
    }
  }
}

bool sets_service_level_or_timeout(const WorkloadPlan& workload) {
  const CollectiveSpec* spec = workload.collective();
  return workload.service_level() != 0 ||
         (spec != nullptr && spec->verbs.timeout != VerbsSettings{}.timeout);
}

}  // namespace

const Rank* rank_with_limit(const WorkloadPlan& workload, DriverLimit limit) {
  const auto found = std::ranges::find_if(
      workload.ranks, [&](const Rank& rank) { return rank.port && has_limit(*rank.port, limit); });
  return found == workload.ranks.end() ? nullptr : &*found;
}

std::vector<std::string> check_drivers(const Plan& plan) {
  std::vector<std::string> warnings;
  for (const WorkloadPlan& workload : plan.workloads) {
    require_pfc_to_work(plan, workload);
    if (!workload.uses_rdma()) {
      continue;
    }
    const CollectiveSpec* spec = workload.collective();
    if (const Rank* rank = rank_with_limit(workload, DriverLimit::ignores_flow_label);
        rank != nullptr && spec != nullptr && spec->balance == Balance::ethereal) {
      fail(
          "{}: balance = \"ethereal\" steers flows by their source ports, and {} may choose those "
          "itself; set balance = \"ecmp\" or \"spray\"",
          workload.name, driver_text(plan, *rank));
    }
    if (const Rank* rank = rank_with_limit(workload, DriverLimit::ignores_service_level);
        rank != nullptr && sets_service_level_or_timeout(workload)) {
      warnings.push_back(fmt::format("{}: {} ignores `service_level` and `qp_timeout`",
                                     workload.name, driver_text(plan, *rank)));
    }
  }
  return warnings;
}

void note_untraceable_flows(Plan& plan) {
  std::set<std::string> notes;
  for (const WorkloadPlan& workload : plan.workloads) {
    if (const Rank* rank = rank_with_limit(workload, DriverLimit::ignores_flow_label);
        rank != nullptr && workload.uses_rdma() && plan.topology.traced) {
      notes.insert(
          fmt::format("RoCE flows are not traced, because {} may choose their source ports itself",
                      driver_text(plan, *rank)));
    }
  }
  plan.topology.notes.insert(plan.topology.notes.end(), notes.begin(), notes.end());
}

}  // namespace crosstalk::discovery
