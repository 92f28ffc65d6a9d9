#include "gen/discovery/reachability.h"

#include <algorithm>
#include <functional>
#include <iterator>
#include <optional>
#include <string_view>
#include <vector>

#include "core/model/collective_traffic.h"
#include "core/model/shuffle_rails.h"
#include "core/util/error.h"

namespace crosstalk::discovery {
namespace {

using RankPairHandler = std::function<void(std::uint32_t from, std::uint32_t to)>;

std::string_view network_of(const Rank& rank) {
  const Port port = rank.port.value_or(Port{});
  if (port.infiniband && rank.transport_kind == TransportKind::rdma) {
    return "InfiniBand";
  }
  return port.ipv6 ? "IPv6" : "IPv4";
}

// `from` is the rank whose NIC the data leaves by. A transfer within a host uses no NIC, and is
// given as going from its receiver to itself.
void for_each_transfer(const WorkloadPlan& collective, const RankPairHandler& handle) {
  const CollectiveTraffic wiring(collective);
  for (std::uint32_t rank = 0; rank < collective.rank_count(); ++rank) {
    for (const auto& [link, bytes] : wiring.links_from(rank)) {
      handle(wiring.egress_rank(rank, link.peer).value_or(link.peer), link.peer);
    }
  }
}

void for_each_sender_and_receiver(const WorkloadPlan& workload, const RankPairHandler& handle) {
  const std::uint32_t size = ranks_per_rail(workload);
  for (std::uint32_t from = 0; from < workload.rank_count(); ++from) {
    const std::uint32_t first = from - from % size;
    for (std::uint32_t to = first; to < first + size; ++to) {
      if (workload.ranks[from].sends && workload.ranks[to].receives) {
        handle(from, to);
      }
    }
  }
}

std::string_view remedy_for_missing_path(const WorkloadPlan& workload) {
  if (workload.stays_on_rails()) {
    return "they should be on one rail; run `crosstalk doctor` to find the miscabled NIC";
  }
  return workload.visit(
      [](const CollectiveSpec&) -> std::string_view {
        return R"(on a rail-only fabric, set placement = "rail" or cross_rail = "host")";
      },
      [](const ShuffleSpec&) -> std::string_view {
        return "give its NICs in `nic` instead of the host list, which keeps each to its rail";
      },
      [](const ProbeSpec&) -> std::string_view { return "keep it to one rail, with `nic`"; });
}

}  // namespace

void require_one_network(const Plan& plan, const WorkloadPlan& workload) {
  const Rank& first = workload.ranks.front();
  const std::string_view expected = network_of(first);
  for (const Rank& rank : workload.ranks) {
    if (const std::string_view network = network_of(rank); network != expected) {
      fail(
          "{}: {} is on {} and {} on {}; choose ports of one kind with rdma_device or "
          "address_family in [host.all]. The DPDK engine supports only IPv4",
          workload.name, rank_name(plan, first), expected, rank_name(plan, rank), network);
    }
    if (plan.loads && rank.port && first.port && rank.port->partition != first.port->partition) {
      fail(
          "{}: {} is in the InfiniBand partition {:#x} and {} in {:#x}; choose a partition that "
          "they share with pkey_index in [host.NAME]",
          workload.name, rank_name(plan, first), first.port->partition, rank_name(plan, rank),
          rank.port->partition);
    }
  }
}

void require_paths(const Plan& plan, const WorkloadPlan& workload, const LeafDiscovery& found) {
  std::vector<std::optional<std::uint32_t>> planes;
  std::ranges::transform(workload.ranks, std::back_inserter(planes),
                         [&](const Rank& rank) { return found.plane_of(rank); });
  if (std::ranges::count(planes, planes.front()) == std::ssize(planes)) {
    return;
  }
  const RankPairHandler require_path = [&](std::uint32_t from, std::uint32_t to) {
    if (planes[from] && planes[to] && planes[from] != planes[to]) {
      fail("{}: {} must send to {}, and no path joins their parts of the fabric; {}", workload.name,
           rank_name(plan, workload.ranks[from]), rank_name(plan, workload.ranks[to]),
           remedy_for_missing_path(workload));
    }
  };
  workload.visit([&](const CollectiveSpec&) { for_each_transfer(workload, require_path); },
                 [&](const ShuffleSpec&) { for_each_sender_and_receiver(workload, require_path); },
                 [&](const ProbeSpec&) { for_each_sender_and_receiver(workload, require_path); });
}

}  // namespace crosstalk::discovery
