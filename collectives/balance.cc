#include "collectives/balance.h"

#include <numeric>

#include "core/algorithms/algorithms.h"

namespace crosstalk::collectives {

std::vector<RoceFlow> links_from(const WorkloadPlan& collective, const CollectiveTraffic& wiring,
                                 std::uint32_t rank) {
  const auto& spec = std::get<CollectiveSpec>(collective.spec);
  const Shape shape = shape_of(collective);
  const double exchanges = spec.step ? spec.step->buckets : 1;
  const std::vector<Channel> channels = channels_of(shape, {});
  const std::size_t groups = wiring.group_shares().size();
  std::vector<RoceFlow> links;
  for (const auto& transfer : wiring.transfers_from(rank)) {
    for (const Channel& channel : channels) {
      if (wiring.egress_rank(rank, transfer.to) &&
          (!transfer.channel_group || transfer.channel_group == channel.number % groups)) {
        const Bytes share = wiring.bytes_of(channel);
        links.push_back({.from = rank,
                         .to = transfer.to,
                         .channel = channel.number,
                         .bytes = exchanges * transfer.factor * static_cast<double>(share)});
      }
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
