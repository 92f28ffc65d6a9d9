#include "core/model/collective_traffic.h"

namespace crosstalk {

CollectiveTraffic::CollectiveTraffic(const WorkloadPlan& collective)
    : workload_(collective),
      spec_(std::get<CollectiveSpec>(collective.spec)),
      algorithm_(collectives::algorithm_of(spec_)) {
  for (std::uint32_t rank = 0; rank < collective.rank_count(); ++rank) {
    ranks_by_host_[collective.ranks[rank].host].push_back(rank);
  }
}

std::vector<collectives::Transfer> CollectiveTraffic::transfers_from(std::uint32_t rank) const {
  const std::uint32_t size = workload_.ring_size();
  auto transfers = algorithm_.transfers(spec_, size, rank % size);
  for (collectives::Transfer& transfer : transfers) {
    transfer.to += rank - rank % size;
  }
  return transfers;
}

std::optional<std::uint32_t> CollectiveTraffic::egress_rank(std::uint32_t from,
                                                            std::uint32_t to) const {
  const Rank& sender = workload_.ranks[from];
  const Rank& receiver = workload_.ranks[to];
  if (sender.host == receiver.host) {
    return ranks_by_host_.size() > 1 ? std::nullopt : std::optional(from);
  }
  if (spec_.cross_rail == CrossRail::host && sender.rail != receiver.rail) {
    for (const std::uint32_t neighbour : ranks_by_host_.at(sender.host)) {
      if (workload_.ranks[neighbour].rail == receiver.rail) {
        return neighbour;
      }
    }
  }
  return from;
}

std::vector<Traffic> CollectiveTraffic::port_factors() const {
  std::vector<Traffic> factors(workload_.ranks.size());
  // This closed form avoids visiting every pair of ranks, which would take quadratic time.
  if (spec_.op == Op::alltoall && ranks_by_host_.size() == factors.size()) {
    std::ranges::fill(factors, Traffic{bus_factor(workload_), bus_factor(workload_)});
    return factors;
  }
  for (std::uint32_t rank = 0; rank < factors.size(); ++rank) {
    for (const auto& [to, factor, channel_group] : transfers_from(rank)) {
      if (const auto egress = egress_rank(rank, to)) {
        const double carried = channel_group ? factor / algorithm_.channel_groups : factor;
        factors[*egress].sent += carried;
        factors[to].received += carried;
      }
    }
  }
  return factors;
}

}  // namespace crosstalk
