#pragma once

#include "analysis/studies/doctor/path_map.h"
#include "analysis/studies/doctor/preflight.h"
#include "gen/protocol/access.h"

namespace crosstalk::controller {

// How one carrier's packets are marked, and are meant to arrive.
struct Marks {
  Dscp sent = 0;
  std::optional<Dscp> expected;
};

struct DoctorOptions {
  std::vector<Host> hosts;
  std::vector<Rank> picks;  // Those with a NIC limit their hosts to such NICs.
  std::vector<SwitchPlan> switches;
  Marks roce;
  Marks tcp;
};

// Sends a few packets between all pairs, and no load. A host whose agent fails is set aside; it
// throws only if all do.
analysis::PreflightData run_doctor_checks(const DoctorOptions& orders,
                                          const protocol::Access& access);
// The same, as far as the hosts' ports and their leaves.
analysis::PreflightData inspect_hosts(const DoctorOptions& orders, const protocol::Access& access);

// The leaves and spines between all of the hosts' ports, found without load.
analysis::PathMap map_paths(const DoctorOptions& orders, const protocol::Access& access);
// Those between a plan's ranks, with the flows of its first rounds.
analysis::PathMap map_paths(const Plan& plan, const protocol::Access& access);

}  // namespace crosstalk::controller
