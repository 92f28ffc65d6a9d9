#include "gen/commands/accept/fabric/fabric.h"

namespace crosstalk::accept {

std::vector<std::size_t> Fabric::uplink_counts() const {
  std::vector<std::size_t> counts(leaves.size());
  if (can_steer()) {
    for (const Uplink& uplink : uplinks) {
      counts[uplink.leaf] += uplink.state != Uplink::State::avoided ? 1 : 0;
    }
  } else {
    for (const ListedUplink& uplink : listed) {
      ++counts[uplink.leaf];
    }
  }
  return counts;
}

}  // namespace crosstalk::accept
