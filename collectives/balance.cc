#include "collectives/balance.h"

#include <numeric>

namespace crosstalk::collectives {

std::vector<RoceFlow> links_from(const CollectiveTraffic& wiring, std::uint32_t rank) {
  std::vector<RoceFlow> links;
  for (const auto& [link, bytes] : wiring.links_from(rank)) {
    if (wiring.egress_rank(rank, link.peer)) {
      links.push_back({.from = rank, .to = link.peer, .channel = link.index, .bytes = bytes});
    }
  }
  return links;
}

std::vector<std::vector<std::uint32_t>> split_evenly(std::uint32_t flows, std::uint32_t uplinks) {
  const std::uint32_t left_over = flows % uplinks;
  const std::uint32_t pieces = uplinks / std::gcd(left_over, uplinks);
  std::vector<std::vector<std::uint32_t>> routes(flows);
  std::uint32_t next_uplink = 0;
  for (std::uint32_t flow = 0; flow < flows; ++flow) {
    routes[flow].resize(flow < flows - left_over ? 1 : pieces);
    for (std::uint32_t& uplink : routes[flow]) {
      uplink = next_uplink++ % uplinks;
    }
  }
  return routes;
}

}  // namespace crosstalk::collectives
