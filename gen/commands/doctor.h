#pragma once

#include "analysis/checkup.h"
#include "analysis/path_map.h"
#include "gen/controller/access.h"

namespace crosstalk::controller {

// How one carrier's packets are marked, and are meant to arrive.
struct Marks {
  Dscp sent = 0;
  std::optional<Dscp> expected;
};

struct DoctorsOrders {
  std::vector<Host> hosts;
  std::vector<Rank> picks;  // Those with a NIC limit their hosts to such NICs.
  std::vector<SwitchPlan> switches;
  Marks roce;
  Marks tcp;
};

// Sends a few packets between all pairs, and no load. A host whose agent fails is set aside; it
// throws only if all do.
analysis::Checkup check_up(const DoctorsOrders& orders, const Access& access);
// The same, as far as the hosts' ports and their leaves.
analysis::Checkup look_over(const DoctorsOrders& orders, const Access& access);

// The leaves and spines between all of the hosts' ports, found without load.
analysis::PathMap map_paths(const DoctorsOrders& orders, const Access& access);
// Those between a plan's ranks, with the flows of its first rounds.
analysis::PathMap map_paths(const Plan& plan, const Access& access);

}  // namespace crosstalk::controller
