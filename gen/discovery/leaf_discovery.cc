#include "gen/discovery/leaf_discovery.h"

#include <boost/pending/disjoint_sets.hpp>

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "core/util/random.h"

namespace crosstalk::discovery {
namespace {

constexpr std::size_t kMaxTargetsPerPass = 32;
// How long each attempt of a pass waits. A pass ends early once all its probes have arrived.
constexpr auto kAttemptWaits = std::to_array<Nanos>({25ms, 100ms, 300ms, 700ms});
// An attempt waits this much longer for each source, since a target receives from all of them.
constexpr Nanos kWaitPerSource = 50us;

// Throughout this class, a NIC is identified by its number as a probe source.
class LeafSearch {
 public:
  LeafSearch(const Plan& plan, std::span<const ProbeSource> sources)
      : leaves_(sources.size()), planes_(sources.size()) {
    for (const ProbeSource& source : sources) {
      ranks_.push_back(&plan.workloads[source.workload].ranks[source.rank]);
      unplaced_.push_back(source.number);
    }
  }

  void run(const HopProber& probe_hops) {
    while (!unplaced_.empty()) {
      const std::vector<std::uint32_t> targets = draw_targets();
      if (!probe(targets, probe_hops)) {
        return;  // No probe arrived at all, so they are probably blocked everywhere.
      }
      std::set<std::size_t> complete_leaves;
      for (const std::uint32_t target : targets) {
        complete_leaves.insert(leaves_.find_set(target));
      }
      std::erase_if(unplaced_, [&](std::uint32_t nic) {
        return complete_leaves.contains(leaves_.find_set(nic));
      });
    }
  }

  // Numbers the leaves and planes in the order of their first NICs.
  LeafDiscovery result() {
    LeafDiscovery found{.max_routers = max_routers_};
    std::map<std::size_t, std::size_t> leaf_numbers;
    std::map<std::size_t, std::uint32_t> plane_numbers;
    for (const std::uint32_t nic : reachable_) {
      const Rank& rank = *ranks_[nic];
      const Port port = rank.port.value_or(Port{});
      const std::uint32_t plane =
          plane_numbers.try_emplace(planes_.find_set(nic), plane_numbers.size()).first->second;
      const auto [leaf, is_new] =
          leaf_numbers.try_emplace(leaves_.find_set(nic), leaf_numbers.size());
      if (is_new) {
        found.leaves.push_back({.plane = plane});
      }
      found.leaves[leaf->second].nics.push_back({rank.host, port.cable});
      found.planes[{rank.host, port.address}] = plane;
    }
    return found;
  }

 private:
  // The choice is random because, for any even spacing, some cabling puts all the chosen NICs on
  // the same few leaves.
  std::vector<std::uint32_t> draw_targets() {
    const std::size_t count = std::min(unplaced_.size(), kMaxTargetsPerPass);
    for (std::size_t index = 0; index < count; ++index) {
      std::swap(unplaced_[index], unplaced_[index + random_.below(unplaced_.size() - index)]);
    }
    std::vector<std::uint32_t> targets(unplaced_.begin(),
                                       unplaced_.begin() + static_cast<std::ptrdiff_t>(count));
    std::ranges::sort(targets);
    return targets;
  }

  // Runs one pass, and returns whether any probe arrived.
  bool probe(std::span<const std::uint32_t> targets, const HopProber& probe_hops) {
    std::size_t expected = 0;  // A target receives from every NIC of the other hosts.
    for (const std::uint32_t target : targets) {
      expected += ranks_.size() - std::ranges::count(ranks_, ranks_[target]->host, &Rank::host);
    }
    std::set<std::pair<std::uint32_t, std::uint32_t>> arrived;
    for (std::size_t attempt = 0; attempt < kAttemptWaits.size() && arrived.size() < expected;
         ++attempt) {
      for (const ProbeResult& received :
           probe_hops(targets, kAttemptWaits[attempt] + kWaitPerSource * std::ssize(ranks_))) {
        if (std::max(received.from, received.to) < ranks_.size()) {
          arrived.emplace(received.from, received.to);
          record(received);
        }
      }
    }
    return !arrived.empty();
  }

  void record(const ProbeResult& received) {
    reachable_.insert({received.from, received.to});
    max_routers_ = std::max(max_routers_, received.routers);
    planes_.union_set(received.from, received.to);
    if (received.routers <= 1) {
      leaves_.union_set(received.from, received.to);
    }
  }

  std::vector<const Rank*> ranks_;       // A rank that uses each NIC.
  std::vector<std::uint32_t> unplaced_;  // The NICs whose leaf has not had a target yet.
  std::set<std::uint32_t> reachable_;    // The NICs at either end of a probe that arrived.
  boost::disjoint_sets_with_storage<> leaves_;
  boost::disjoint_sets_with_storage<> planes_;
  std::uint32_t max_routers_ = 0;
  Random random_{1};
};

}  // namespace

bool can_send_probes(const Rank& rank) {
  return rank.port && !rank.port->infiniband && rank.transport_kind != TransportKind::dpdk;
}

std::vector<ProbeSource> probe_sources_of(const Plan& plan) {
  std::set<std::pair<std::uint32_t, std::string>> cables;
  std::vector<ProbeSource> sources;
  for (const std::uint32_t workload : all_workloads(plan)) {
    for (std::uint32_t number = 0; number < plan.workloads[workload].rank_count(); ++number) {
      const Rank& rank = plan.workloads[workload].ranks[number];
      if (rank.port && can_send_probes(rank) &&
          cables.emplace(rank.host, rank.port->cable).second) {
        sources.push_back({0, workload, number});
      }
    }
  }
  std::ranges::stable_sort(sources, {}, [&](const ProbeSource& source) {
    const Rank& rank = plan.workloads[source.workload].ranks[source.rank];
    return std::pair{rank.rail, rank.host};
  });
  for (std::uint32_t number = 0; ProbeSource & source : sources) {
    source.number = number++;
  }
  return sources;
}

LeafDiscovery discover_leaves(const Plan& plan, std::span<const ProbeSource> sources,
                              const HopProber& probe_hops) {
  LeafSearch search(plan, sources);
  search.run(probe_hops);
  return search.result();
}

}  // namespace crosstalk::discovery
