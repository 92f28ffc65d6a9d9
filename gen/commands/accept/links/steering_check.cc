#include "gen/commands/accept/links/steering_check.h"

#include "analysis/fabric/cabling.h"

namespace crosstalk::accept {

SteeringCheck::SteeringCheck(const AcceptSetup& setup, const analysis::FlowRun& run)
    : setup_(setup) {
  for (const analysis::PortRecord& port : run.ports) {
    if (const auto sent = port.sent; sent && !port.peer.empty()) {
      counted_leaves_.insert(port.port.device);
      sent_[{port.port.device, device_key(analysis::split_peer(port.peer).first)}] = *sent;
    }
  }
  for (const ListedUplink& link : setup.fabric.listed) {
    if (link.has_counters) {
      counted_spines_.insert(device_key(link.spine));
    }
  }
}

bool SteeringCheck::contradicts(std::span<const Flow> flows,
                                std::span<const analysis::FlowRecord> records) const {
  const Fabric& fabric = setup_.fabric;
  if (!fabric.can_steer()) {
    return false;
  }
  for (std::size_t index = 0; index < flows.size(); ++index) {
    const std::string& leaf = fabric.leaves[setup_.nics[flows[index].from].leaf].name;
    const auto spine = flows[index].spine;
    const std::string key = spine ? device_key(fabric.spines[*spine].name) : "";
    if (counted_leaves_.contains(leaf) && counted_spines_.contains(key)) {
      // A port that stayed idle has no record.
      const auto sent = sent_.find({leaf, key});
      if ((sent != sent_.end() ? sent->second.per_second : 0) <
          records[index].delivered.per_second / 2) {
        return true;
      }
    }
  }
  return false;
}

}  // namespace crosstalk::accept
