#include "core/model/ring_order.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>

#include "core/algorithms/shape.h"
#include "core/model/shuffle_rails.h"
#include "core/model/volumes.h"
#include "core/util/error.h"
#include "core/util/random.h"
#include "core/util/text.h"

namespace crosstalk::scenario {
namespace {

void number_rails(std::span<const Host> hosts, WorkloadPlan& collective) {
  std::map<std::uint32_t, std::uint32_t> ranks_per_host;
  for (Rank& rank : collective.ranks) {
    rank.rail = ranks_per_host[rank.host]++;
    collective.rails = std::max(collective.rails, rank.rail + 1);
  }
  if (collective.stays_on_rails() && ranks_per_host.size() == 1) {
    fail(
        "a rail connects NICs on different hosts, but this collective has only one host; list more "
        "hosts");
  }
  const bool needs_whole_rails =
      collective.stays_on_rails() || (collective.every_nic && can_rotate(*collective.collective()));
  const auto fullest =
      std::ranges::max_element(ranks_per_host, {}, [](const auto& each) { return each.second; });
  for (const auto& [host, count] : ranks_per_host) {
    if (count < collective.rails && needs_whole_rails) {
      refuse_unequal_nics(hosts[host], count, hosts[fullest->first], collective.rails);
    }
  }
}

// Whether several hosts follow each other in the list, each with a rank on every rail.
bool is_listed_host_by_host(const WorkloadPlan& collective) {
  const std::uint32_t rails = collective.rails;
  for (std::uint32_t index = 0; index < collective.rank_count(); ++index) {
    const Rank& rank = collective.ranks[index];
    if (rank.rail != index % rails || rank.host != collective.ranks[index - rank.rail].host) {
      return false;
    }
  }
  return collective.rank_count() > rails && collective.rank_count() % rails == 0;
}

bool rank_uses_nic(const Rank& rank, const std::string& nic) {
  return nic.empty() || nic == rank.nic ||
         (rank.port &&
          (nic == rank.port->name || nic == rank.port->cable || nic == rank.port->rdma_device));
}

}  // namespace

void assign_nics(std::span<const Host> hosts, WorkloadPlan& collective,
                 std::span<const std::vector<std::string>> nics_by_host, std::uint64_t seed) {
  std::vector<Rank> ranks;
  for (const Rank& listed : collective.ranks) {
    if (!listed.nic.empty() || nics_by_host.empty()) {
      ranks.push_back(listed);
      continue;
    }
    for (const std::string& nic : nics_by_host[listed.host]) {
      ranks.emplace_back(listed).nic = nic;
    }
  }
  collective.ranks = std::move(ranks);
  number_rails(hosts, collective);
  collective.every_nic = false;
  auto& spec = std::get<CollectiveSpec>(collective.spec);
  spec.rotates = collective.rails > 1 && can_rotate(spec) && is_listed_host_by_host(collective);
  if (spec.placement == Placement::random) {
    Random random(seed);
    for (std::size_t remaining = collective.ranks.size(); remaining > 1; --remaining) {
      std::swap(collective.ranks[remaining - 1], collective.ranks[random.below(remaining)]);
    }
  }
  collective.reorder(ring_order(collective));
}

void scale_channels_to_nics(WorkloadPlan& collective) {
  auto& spec = std::get<CollectiveSpec>(collective.spec);
  if (std::exchange(spec.channels_per_nic, false)) {
    const std::uint32_t nics = collective.rotated_nics();
    const std::uint32_t within_limit = std::min(spec.channels, collectives::kMaxChannels / nics);
    spec.channels = nics * std::max(within_limit, divide_up(spec.channels, nics));
  }
}

void set_rank_leaves(Plan& plan) {
  std::multimap<std::uint32_t, std::pair<std::string, std::uint32_t>> nic_and_leaf_by_host;
  for (std::uint32_t leaf = 0; leaf < plan.topology.leaves.size(); ++leaf) {
    for (const auto& [host, nic] : plan.topology.leaves[leaf].nics) {
      nic_and_leaf_by_host.insert({host, {nic, leaf}});
    }
  }
  for (WorkloadPlan& workload : plan.workloads) {
    for (Rank& rank : workload.ranks) {
      for (auto [entry, end] = nic_and_leaf_by_host.equal_range(rank.host); entry != end; ++entry) {
        rank.leaf = rank_uses_nic(rank, entry->second.first) ? entry->second.second : rank.leaf;
      }
    }
  }
}

std::vector<std::uint32_t> ring_order(const WorkloadPlan& collective) {
  const Placement placement = collective.collective()->placement;
  std::vector<std::uint32_t> order(collective.ranks.size());
  std::iota(order.begin(), order.end(), 0);
  if (placement == Placement::leaf || placement == Placement::rail) {
    std::ranges::stable_sort(order, {}, [&](std::uint32_t index) {
      const Rank& rank = collective.ranks[index];
      return std::pair{placement == Placement::rail ? rank.rail : 0, rank.leaf};
    });
  }
  return order;
}

void round_size_for_ranks(WorkloadPlan& collective) {
  auto& spec = std::get<CollectiveSpec>(collective.spec);
  if (!spec.matrix.empty()) {
    if (spec.matrix.size() != collective.ranks.size() && !collective.every_nic) {
      fail("the matrix has {}, and the collective has {}; write a row and a column for each rank",
           count_of(spec.matrix.size(), "row"), count_of(collective.ranks.size(), "rank"));
    }
    return;
  }
  const Bytes unit = size_unit(spec, std::max(collective.ring_size(), 2U));
  if (spec.step) {
    spec.size = round_up(spec.size, spec.step->buckets * unit);
  } else if (spec.size > 0 && spec.size < unit) {
    fail("each rank's part needs 16 bytes; write {} or more", unit);
  }
  spec.size -= spec.size % unit;
}

}  // namespace crosstalk::scenario
