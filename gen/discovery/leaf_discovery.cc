#include "gen/controller/sounding.h"

#include <boost/pending/disjoint_sets.hpp>

#include <algorithm>
#include <set>

#include "core/random.h"

namespace crosstalk::controller {
namespace {

constexpr std::size_t kMostBeacons = 32;
// The tries of one set of beacons. They end once all have been heard.
constexpr auto kSpans = std::to_array<Nanos>({25ms, 100ms, 300ms, 700ms});
constexpr Nanos kToHearOne = 50us;

class Listener {
 public:
  Listener(const Plan& plan, std::span<const Station> stations)
      : leaves_(stations.size()), planes_(stations.size()) {
    for (const Station& station : stations) {
      ranks_.push_back(&plan.workloads[station.workload].ranks[station.rank]);
      unplaced_.push_back(station.number);
    }
  }

  void run(const SoundOnce& sound) {
    while (!unplaced_.empty()) {
      // Drawn, since any even spacing would keep meeting the same leaves in some cabling.
      const std::size_t count = std::min(unplaced_.size(), kMostBeacons);
      for (std::size_t place = 0; place < count; ++place) {
        std::swap(unplaced_[place], unplaced_[place + random_.below(unplaced_.size() - place)]);
      }
      std::vector<std::uint32_t> beacons(unplaced_.begin(),
                                         unplaced_.begin() + static_cast<std::ptrdiff_t>(count));
      std::ranges::sort(beacons);
      std::set<std::size_t> found;
      const bool any_heard = listen_at(beacons, sound);
      for (const std::uint32_t beacon : beacons) {
        found.insert(leaves_.find_set(beacon));
      }
      std::erase_if(unplaced_, [&](std::uint32_t station) {
        return !any_heard || found.contains(leaves_.find_set(station));
      });
    }
  }

  Sounding result() {
    Sounding sounding{.most_routers = most_routers_};
    std::map<std::size_t, std::size_t> leaf_numbers;
    std::map<std::size_t, std::uint32_t> plane_numbers;
    for (const std::uint32_t station : in_touch_) {
      const Rank& rank = *ranks_[station];
      const Port port = rank.port.value_or(Port{});
      const std::uint32_t plane =
          plane_numbers.try_emplace(planes_.find_set(station), plane_numbers.size()).first->second;
      const auto [leaf, is_new] =
          leaf_numbers.try_emplace(leaves_.find_set(station), leaf_numbers.size());
      if (is_new) {
        sounding.leaves.push_back({.plane = plane});
      }
      sounding.leaves[leaf->second].nics.push_back({rank.host, port.cable});
      sounding.planes[{rank.host, port.address}] = plane;
    }
    return sounding;
  }

 private:
  bool listen_at(std::span<const std::uint32_t> beacons, const SoundOnce& sound) {
    std::size_t expected = 0;
    for (const std::uint32_t beacon : beacons) {
      expected += ranks_.size() - std::ranges::count(ranks_, ranks_[beacon]->host, &Rank::host);
    }
    std::set<std::pair<std::uint32_t, std::uint32_t>> pairs;
    for (std::size_t attempt = 0; attempt < kSpans.size() && pairs.size() < expected; ++attempt) {
      for (const Hearing& heard :
           sound(beacons, kSpans[attempt] + kToHearOne * std::ssize(ranks_))) {
        if (std::max(heard.from, heard.to) < ranks_.size()) {
          pairs.emplace(heard.from, heard.to);
          note(heard);
        }
      }
    }
    return !pairs.empty();
  }

  void note(const Hearing& heard) {
    in_touch_.insert({heard.from, heard.to});
    most_routers_ = std::max(most_routers_, heard.routers);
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
  std::uint32_t most_routers_ = 0;
  Random random_{1};
};

}  // namespace

std::optional<std::uint32_t> Sounding::plane_of(const Rank& rank) const {
  const auto found = rank.port ? planes.find({rank.host, rank.port->address}) : planes.end();
  return found == planes.end() ? std::nullopt : std::optional(found->second);
}

std::vector<Station> stations_of(const Plan& plan) {
  std::set<std::pair<std::uint32_t, std::string>> cables;
  std::vector<Station> stations;
  for (const std::uint32_t workload : all_workloads(plan)) {
    for (std::uint32_t number = 0; number < plan.workloads[workload].rank_count(); ++number) {
      const Rank& rank = plan.workloads[workload].ranks[number];
      if (rank.port && !rank.port->infiniband && rank.carrier != Carrier::dpdk &&
          cables.emplace(rank.host, rank.port->cable).second) {
        stations.push_back({0, workload, number});
      }
    }
  }
  std::ranges::stable_sort(stations, {}, [&](const Station& station) {
    const Rank& rank = plan.workloads[station.workload].ranks[station.rank];
    return std::pair{rank.rail, rank.host};
  });
  for (std::uint32_t number = 0; Station & station : stations) {
    station.number = number++;
  }
  return stations;
}

Sounding take_soundings(const Plan& plan, std::span<const Station> stations,
                        const SoundOnce& sound) {
  Listener listener(plan, stations);
  listener.run(sound);
  return listener.result();
}

}  // namespace crosstalk::controller
