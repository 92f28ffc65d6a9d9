#pragma once

#include <vector>

#include "analysis/fabric/cabling.h"

// Where one workload's traffic meets that of the others, worked out from the plan and the cabling.

namespace crosstalk::analysis {

struct Overlap {
  // The hosts' links that it and another workload use in the same direction.
  bool shares_host_link = false;
  std::vector<const Cable*> shared_receivers;
  // The shared receivers to which the senders together can send more than the link carries. Only
  // there must a queue form in the switch. Elsewhere the workloads take turns in the sending NICs.
  std::vector<const Cable*> oversubscribed;
  // It and another workload both leave one switch, so they may share that switch's uplinks.
  bool may_share_uplinks = false;
};

Overlap overlap_of(const Plan& plan, const Cabling& cabling, std::size_t workload);

// The workloads whose slowdown a run is about: the collectives and probes, or else all of them.
std::vector<std::uint32_t> victims_in(const Plan& plan);

// Whether any of the workload's traffic is known to pass from one switch to another.
bool crosses_switches(const Plan& plan, const Cabling& cabling, std::size_t workload);

}  // namespace crosstalk::analysis
