#pragma once

#include "analysis/checkup.h"
#include "gen/control/key.h"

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
analysis::Checkup check_up(const DoctorsOrders& orders, const control::Key& key);
// The same with no packet sent: it only asks each host about its ports.
analysis::Checkup look_over(const DoctorsOrders& orders, const control::Key& key);

}  // namespace crosstalk::controller
