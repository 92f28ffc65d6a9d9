#include "gen/discovery/leaf_discovery.h"

#include <boost/pending/disjoint_sets.hpp>

#include <algorithm>
#include <set>

#include "core/util/random.h"

namespace crosstalk::controller {
namespace {

constexpr std::size_t kMaxProbeTargets = 32;
// The tries of one set of beacons. They end once all have been heard.
constexpr auto kSpans = std::to_array<Nanos>({25ms, 100ms, 300ms, 700ms});
constexpr Nanos kToHearOne = 50us;

class Listener {
 public:
  Listener(const Plan& plan, std::span<const ProbeSource> probe_sources)
      : leaves_(probe_sources.size()), planes_(probe_sources.size()) {
    for (const ProbeSource& probe_source : probe_sources) {
      ranks_.push_back(&plan.workloads[probe_source.workload].ranks[probe_source.rank]);
      unplaced_.push_back(probe_source.number);
    }
  }

  void run(const ProbeOnce& probe_hops) {
    while (!unplaced_.empty()) {
      // Drawn, since any even spacing would keep meeting the same leaves in some cabling.
      const std::size_t count = std::min(unplaced_.size(), kMaxProbeTargets);
      for (std::size_t place = 0; place < count; ++place) {
        std::swap(unplaced_[place], unplaced_[place + random_.below(unplaced_.size() - place)]);
      }
      std::vector<std::uint32_t> probe_targets(
          unplaced_.begin(), unplaced_.begin() + static_cast<std::ptrdiff_t>(count));
      std::ranges::sort(probe_targets);
      std::set<std::size_t> found;
      const bool any_heard = listen_at(probe_targets, probe_hops);
      for (const std::uint32_t probe_target : probe_targets) {
        found.insert(leaves_.find_set(probe_target));
      }
      std::erase_if(unplaced_, [&](std::uint32_t probe_source) {
        return !any_heard || found.contains(leaves_.find_set(probe_source));
      });
    }
  }

  LeafDiscovery result() {
    LeafDiscovery leaf_discovery{.max_routers = max_routers_};
    std::map<std::size_t, std::size_t> leaf_numbers;
    std::map<std::size_t, std::uint32_t> plane_numbers;
    for (const std::uint32_t probe_source : in_touch_) {
      const Rank& rank = *ranks_[probe_source];
      const Port port = rank.port.value_or(Port{});
      const std::uint32_t plane =
          plane_numbers.try_emplace(planes_.find_set(probe_source), plane_numbers.size())
              .first->second;
      const auto [leaf, is_new] =
          leaf_numbers.try_emplace(leaves_.find_set(probe_source), leaf_numbers.size());
      if (is_new) {
        leaf_discovery.leaves.push_back({.plane = plane});
      }
      leaf_discovery.leaves[leaf->second].nics.push_back({rank.host, port.cable});
      leaf_discovery.planes[{rank.host, port.address}] = plane;
    }
    return leaf_discovery;
  }

 private:
  bool listen_at(std::span<const std::uint32_t> probe_targets, const ProbeOnce& probe_hops) {
    std::size_t expected = 0;
    for (const std::uint32_t probe_target : probe_targets) {
      expected +=
          ranks_.size() - std::ranges::count(ranks_, ranks_[probe_target]->host, &Rank::host);
    }
    std::set<std::pair<std::uint32_t, std::uint32_t>> pairs;
    for (std::size_t attempt = 0; attempt < kSpans.size() && pairs.size() < expected; ++attempt) {
      for (const ProbeResult& heard :
           probe_hops(probe_targets, kSpans[attempt] + kToHearOne * std::ssize(ranks_))) {
        if (std::max(heard.from, heard.to) < ranks_.size()) {
          pairs.emplace(heard.from, heard.to);
          note(heard);
        }
      }
    }
    return !pairs.empty();
  }

  void note(const ProbeResult& heard) {
    in_touch_.insert({heard.from, heard.to});
    max_routers_ = std::max(max_routers_, heard.routers);
    planes_.union_set(heard.from, heard.to);
    if (heard.routers <= 1) {
      leaves_.union_set(heard.from, heard.to);
    }
  }

  std::vector<const Rank*> ranks_;  // By station.
  std::vector<std::uint32_t> unplaced_;
  std::set<std::uint32_t> in_touch_;
  boost::disjoint_sets_with_storage<> leaves_;
  boost::disjoint_sets_with_storage<> planes_;
  std::uint32_t max_routers_ = 0;
  Random random_{1};
};

}  // namespace

std::optional<std::uint32_t> LeafDiscovery::plane_of(const Rank& rank) const {
  const auto found = rank.port ? planes.find({rank.host, rank.port->address}) : planes.end();
  return found == planes.end() ? std::nullopt : std::optional(found->second);
}

std::vector<ProbeSource> probe_sources_of(const Plan& plan) {
  std::set<std::pair<std::uint32_t, std::string>> cables;
  std::vector<ProbeSource> probe_sources;
  for (const std::uint32_t workload : all_workloads(plan)) {
    for (std::uint32_t number = 0; number < plan.workloads[workload].rank_count(); ++number) {
      const Rank& rank = plan.workloads[workload].ranks[number];
      if (rank.port && !rank.port->infiniband && rank.transport_kind != TransportKind::dpdk &&
          cables.emplace(rank.host, rank.port->cable).second) {
        probe_sources.push_back({0, workload, number});
      }
    }
  }
  std::ranges::stable_sort(probe_sources, {}, [&](const ProbeSource& probe_source) {
    const Rank& rank = plan.workloads[probe_source.workload].ranks[probe_source.rank];
    return std::pair{rank.rail, rank.host};
  });
  for (std::uint32_t number = 0; ProbeSource & probe_source : probe_sources) {
    probe_source.number = number++;
  }
  return probe_sources;
}

LeafDiscovery group_into_leaves(const Plan& plan, std::span<const ProbeSource> probe_sources,
                                const ProbeOnce& probe_hops) {
  Listener listener(plan, probe_sources);
  listener.run(probe_hops);
  return listener.result();
}

}  // namespace crosstalk::controller
