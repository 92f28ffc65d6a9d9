#include "gen/commands/accept/flows/flow.h"

#include <algorithm>
#include <cmath>

namespace crosstalk::accept {

TransportKind transport_of(const AcceptSetup& setup, const Flow& flow) {
  return flow.flow_class == FlowClass::roce ? setup.options.transport
                                            : setup.options.profile.engine;
}

void add_flow(const AcceptSetup& setup, Flow flow, std::vector<Flow>& flows) {
  const double count = transport_of(setup, flow) == TransportKind::rdma
                           ? 1
                           : std::ceil(flow.rate.per_second / kMaxRatePerConnection.per_second);
  flow.rate.per_second /= count;
  flows.insert(flows.end(), static_cast<std::size_t>(count), flow);
}

BitRate total_rate(std::span<const Flow> flows) {
  BitRate total;
  for (const Flow& flow : flows) {
    total.per_second += flow.rate.per_second;
  }
  return total;
}

std::vector<std::size_t> nics_in(std::span<const Flow> flows) {
  std::vector<std::size_t> nics;
  for (const auto end : {&Flow::from, &Flow::to}) {
    for (const Flow& flow : flows) {
      if (std::ranges::find(nics, flow.*end) == nics.end()) {
        nics.push_back(flow.*end);
      }
    }
  }
  return nics;
}

std::vector<std::string> switches_on(const AcceptSetup& setup, const Flow& flow) {
  const Fabric& fabric = setup.fabric;
  const std::uint32_t first = setup.nics[flow.from].leaf;
  const std::uint32_t last = setup.nics[flow.to].leaf;
  std::vector<std::string> names{fabric.leaves[first].name,
                                 flow.spine ? fabric.spines[*flow.spine].name : "",
                                 last != first ? fabric.leaves[last].name : ""};
  std::erase(names, "");
  return names;
}

Timing flow_timing(Nanos phase) {
  return {.rounds = 1, .warmup = std::min<Nanos>(phase / 2, 1s), .phase = phase, .deadline = 5s};
}

}  // namespace crosstalk::accept
