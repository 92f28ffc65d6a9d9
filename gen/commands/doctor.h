#pragma once

#include <optional>
#include <vector>

#include "analysis/studies/doctor/path_map.h"
#include "analysis/studies/doctor/preflight.h"
#include "gen/controller/discover_testbed.h"
#include "gen/protocol/access.h"

// `crosstalk doctor` and `crosstalk paths`: gather facts about the hosts and the fabric without
// sending any load, apart from the light flows of --all-dscps. The code in analysis/studies/doctor
// judges them.

namespace crosstalk::controller {

// The DSCP with which packets are sent, and the one they should arrive with if the fabric remarks
// them.
struct DscpMarking {
  Dscp sent = 0;
  std::optional<Dscp> expected;
};

struct DoctorOptions {
  std::vector<Host> hosts;
  // If any of these ranks name NICs of a host, only those NICs of that host are checked.
  std::vector<Rank> nic_filter;
  std::vector<SwitchPlan> switches;
  DscpMarking roce;
  DscpMarking tcp;
  std::optional<std::uint32_t>
      max_peers;      // How many ports each port sends to. If unset, it is all.
  Topology topology;  // It must not list leaves.
  bool all_dscps = false;
};

// Sends a few packets between all pairs of ports on each rail. A host whose agent fails is left out
// and listed in the result. This throws AgentsFailed only if all agents fail.
analysis::PreflightData run_doctor_checks(const DoctorOptions& options,
                                          const protocol::Access& access);
// Like run_doctor_checks(), but it stops once it knows the hosts' ports, their switches, and which
// counters the switches have.
analysis::PreflightData inspect_hosts(const DoctorOptions& options, const protocol::Access& access,
                                      FindSpines find_spines);

// Finds the leaves and spines between all of the hosts' ports.
analysis::PathMap map_paths(const DoctorOptions& options, const protocol::Access& access);
// Finds the leaves and spines between a plan's ranks, and traces the flows of its first rounds.
analysis::PathMap map_paths(const Plan& requested, const protocol::Access& access);

}  // namespace crosstalk::controller
