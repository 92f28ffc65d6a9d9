// Finds rails that are down, and NICs that are cabled to another rail's leaf.

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "analysis/findings/detectors.h"
#include "core/util/text.h"

namespace crosstalk::analysis {
namespace {

struct RailNic {
  std::string name;
  std::uint32_t host = 0;
  std::uint32_t rail = 0;
  std::uint32_t leaf = 0;
};

std::vector<RailNic> rail_nics_of(const AnalysisContext& context) {
  std::set<std::pair<std::uint32_t, std::uint32_t>> seen;
  std::vector<RailNic> nics;
  for (const WorkloadPlan& workload : context.plan.workloads) {
    for (const Rank& rank : workload.ranks) {
      if (rank.leaf && seen.emplace(rank.host, rank.rail).second) {
        nics.push_back({rank_name(context.plan, rank), rank.host, rank.rail, *rank.leaf});
      }
    }
  }
  return nics;
}

// In a rail-optimised fabric, most hosts have each NIC on a different leaf. With top-of-rack
// cabling, all of a host's NICs share one leaf.
bool is_cabled_in_rails(std::span<const RailNic> nics) {
  std::map<std::uint32_t, std::multiset<std::uint32_t>> leaves_by_host;
  for (const RailNic& nic : nics) {
    leaves_by_host[nic.host].insert(nic.leaf);
  }
  const auto hosts_on_rails = std::ranges::count_if(leaves_by_host, [](const auto& entry) {
    const auto& leaves = entry.second;
    return leaves.size() > 1 && std::ranges::adjacent_find(leaves) == leaves.end();
  });
  return 2 * hosts_on_rails > std::ssize(leaves_by_host);
}

}  // namespace

void find_lost_rails(const AnalysisContext& context, Diagnosis& diagnosis) {
  for (const std::uint32_t index : all_workloads(context.plan)) {
    const WorkloadPlan& workload = context.plan.workloads[index];
    for (const auto& [rail, nics] : workload.lost_rails) {
      diagnosis.add({.code = FindingCode::rail_down,
                     .where = nics,
                     .evidence = fmt::format(
                         "{}: the ring of rail {} did not run, because ports of that rail are down "
                         "or cannot reach any other port. The figures cover only the other rails",
                         workload.name, rail),
                     .workload = index});
    }
  }
}

void find_wrong_rails(const AnalysisContext& context, Diagnosis& diagnosis) {
  const std::vector<RailNic> nics = rail_nics_of(context);
  if (!is_cabled_in_rails(nics)) {
    return;
  }
  std::map<std::uint32_t, std::map<std::uint32_t, std::vector<std::string>>> by_leaf_and_rail;
  for (const RailNic& nic : nics) {
    by_leaf_and_rail[nic.leaf][nic.rail].push_back(nic.name);
  }
  for (const auto& [leaf, by_rail] : by_leaf_and_rail) {
    const auto& [majority_rail, majority_nics] =
        *std::ranges::max_element(by_rail, {}, [](const auto& each) { return each.second.size(); });
    for (const auto& [rail, names] : by_rail) {
      if (rail == majority_rail) {
        continue;
      }
      // If the leaf has equally many NICs of both rails, either group may be the misplaced one.
      std::vector<std::string> where = names;
      if (names.size() == majority_nics.size()) {
        where.insert(where.end(), majority_nics.begin(), majority_nics.end());
      }
      diagnosis.add({.code = FindingCode::wrong_rail,
                     .where = where,
                     .evidence = fmt::format("one leaf has both {}, of rail {}, and {}, of rail {}",
                                             list_briefly(names), rail, list_briefly(majority_nics),
                                             majority_rail)});
    }
  }
}

}  // namespace crosstalk::analysis
