#include "core/model/collective_traffic.h"

namespace crosstalk {

CollectiveTraffic::CollectiveTraffic(const WorkloadPlan& collective)
    : workload_(collective),
      spec_(std::get<CollectiveSpec>(collective.spec)),
      algorithm_(collectives::algorithm_of(spec_)),
      group_shares_(compute_group_shares()) {
  for (std::uint32_t rank = 0; rank < collective.rank_count(); ++rank) {
    ranks_by_host_[collective.ranks[rank].host].push_back(rank);
  }
}

Bytes CollectiveTraffic::bytes_of(const collectives::Channel& channel) const {
  return has_part_per_rank(spec_.op) || spec_.is_fsdp() ? channel.part.size * workload_.ring_size()
                                                        : channel.whole.size;
}

std::vector<double> CollectiveTraffic::compute_group_shares() const {
  const std::uint32_t groups = spec_.rotates ? workload_.rails : algorithm_.channel_groups;
  std::vector<double> shares(groups, 1.0 / groups);
  const collectives::Shape shape = collectives::shape_of(workload_);
  if (spec_.rotates && shape.size >= size_unit(spec_, shape.ranks)) {
    std::ranges::fill(shares, 0);
    for (const collectives::Channel& channel : collectives::channels_of(shape, {})) {
      shares[channel.number % groups] +=
          static_cast<double>(bytes_of(channel)) / static_cast<double>(shape.size);
    }
  }
  return shares;
}

// Each group of channels is a plain ring, in which the ranks have other places.
std::vector<collectives::Transfer> CollectiveTraffic::rotated_transfers_from(
    std::uint32_t rank) const {
  std::vector<collectives::Transfer> transfers;
  CollectiveSpec by_place = spec_;
  for (std::uint32_t group = 0; group < workload_.rails; ++group) {
    const collectives::ChannelOrder order{workload_.rails, group};
    by_place.root = order.place_of(spec_.root);
    for (const collectives::Transfer& transfer :
         algorithm_.transfers(by_place, workload_.rank_count(), order.place_of(rank))) {
      transfers.push_back({order.rank_at(transfer.to), transfer.factor, group});
    }
  }
  return transfers;
}

std::vector<collectives::Transfer> CollectiveTraffic::transfers_from(std::uint32_t rank) const {
  if (spec_.rotates) {
    return rotated_transfers_from(rank);
  }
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
  if ((spec_.cross_rail == CrossRail::host || spec_.rotates) && sender.rail != receiver.rail) {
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
        const double carried = channel_group ? factor * group_shares_.at(*channel_group) : factor;
        factors[*egress].sent += carried;
        factors[to].received += carried;
      }
    }
  }
  return factors;
}

}  // namespace crosstalk
