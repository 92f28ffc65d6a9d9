#pragma once

#include <vector>

#include "analysis/fabric/cabling.h"

// Where one workload's traffic meets that of the others, worked out from the plan and the cabling.

namespace crosstalk::analysis {

struct Overlap {
  // Whether the workload and another one use some host's link in the same direction.
  bool shares_host_link = false;
  std::vector<const Cable*> shared_receivers;
  // The shared receivers to which the senders together can send more than the link carries. Only
  // there must a queue form in the switch. Elsewhere the workloads take turns in the sending NICs.
  std::vector<const Cable*> oversubscribed;
  // Whether the workload and another one both leave the same switch, and so may share its uplinks.
  bool may_share_uplinks = false;
};

Overlap overlap_of(const Plan& plan, const Cabling& cabling, std::size_t workload);

// Returns the workloads whose slowdown the run measures: the collectives and probes, or all
// workloads if there are none of those.
std::vector<std::uint32_t> workloads_under_test(const Plan& plan);

// Whether any of the workload's traffic is known to pass from one switch to another.
bool crosses_switches(const Plan& plan, const Cabling& cabling, std::size_t workload);

}  // namespace crosstalk::analysis
