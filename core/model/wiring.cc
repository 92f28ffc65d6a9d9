#include "core/wiring.h"

#include "core/tree.h"

namespace crosstalk {

Wiring::Wiring(const WorkloadPlan& collective)
    : workload_(collective), spec_(std::get<CollectiveSpec>(collective.spec)) {
  for (std::uint32_t rank = 0; rank < collective.rank_count(); ++rank) {
    ranks_by_host_[collective.ranks[rank].host].push_back(rank);
  }
}

std::vector<Transfer> Wiring::transfers_from(std::uint32_t rank) const {
  const std::uint32_t size = workload_.ring_size();
  const std::uint32_t first = rank - rank % size;
  const std::uint32_t next = workload_.next_rank(rank);
  std::vector<Transfer> transfers;
  if (spec_.op == Op::alltoall) {
    for (std::uint32_t distance = 1; distance < size; ++distance) {
      transfers.push_back({(rank + distance) % size, 1.0 / size});
    }
  } else if (spec_.algorithm == Algorithm::tree) {
    for (const std::uint32_t tree : {0, 1}) {
      const TreeNode node = double_tree_node(size, rank - first, tree);
      for (const std::uint32_t child : node.children) {
        transfers.push_back({first + child, 1, tree});
      }
      if (node.parent) {
        transfers.push_back({first + *node.parent, 1, tree});
      }
    }
  } else if (spec_.op != Op::broadcast || next != first + spec_.root) {
    transfers.push_back({next, bus_factor(workload_)});
  }
  return transfers;
}

std::optional<std::uint32_t> Wiring::exit_for(std::uint32_t from, std::uint32_t to) const {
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

std::vector<Traffic> Wiring::port_factors() const {
  std::vector<Traffic> factors(workload_.ranks.size());
  // It would take long to count all pairs.
  if (spec_.op == Op::alltoall && ranks_by_host_.size() == factors.size()) {
    std::ranges::fill(factors, Traffic{bus_factor(workload_), bus_factor(workload_)});
    return factors;
  }
  for (std::uint32_t rank = 0; rank < factors.size(); ++rank) {
    for (const auto& [to, factor, tree] : transfers_from(rank)) {
      if (const auto exit = exit_for(rank, to)) {
        const double carried = tree ? factor / 2 : factor;
        factors[*exit].sent += carried;
        factors[to].received += carried;
      }
    }
  }
  return factors;
}

}  // namespace crosstalk
