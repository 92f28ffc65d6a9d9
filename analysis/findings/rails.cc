#include <fmt/core.h>

#include "analysis/findings/causes.h"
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

// Most hosts have no two NICs on one leaf. Under a top-of-rack switch, all would be.
bool is_cabled_in_rails(std::span<const RailNic> nics) {
  std::map<std::uint32_t, std::multiset<std::uint32_t>> leaves_by_host;
  for (const RailNic& nic : nics) {
    leaves_by_host[nic.host].insert(nic.leaf);
  }
  const auto spread = std::ranges::count_if(leaves_by_host, [](const auto& entry) {
    const auto& leaves = entry.second;
    return leaves.size() > 1 && std::ranges::adjacent_find(leaves) == leaves.end();
  });
  return 2 * spread > std::ssize(leaves_by_host);
}

}  // namespace

void find_lost_rails(const AnalysisContext& context, Diagnosis& diagnosis) {
  for (const std::uint32_t index : all_workloads(context.plan)) {
    const WorkloadPlan& workload = context.plan.workloads[index];
    for (const auto& [rail, nics] : workload.lost_rails) {
      diagnosis.add({FindingCode::rail_down, nics,
                     fmt::format("{}: the ring of rail {} did not run, since these ports are down "
                                 "or reach no other. Its figures are those of the other rails",
                                 workload.name, rail),
                     "check their cables and their leaf; `crosstalk doctor` tries each", 0, index});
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
    const auto& [usual, theirs] =
        *std::ranges::max_element(by_rail, {}, [](const auto& each) { return each.second.size(); });
    for (const auto& [rail, names] : by_rail) {
      if (rail == usual) {
        continue;
      }
      // With as many of each rail on a leaf, nothing tells which belong there.
      std::vector<std::string> where = names;
      if (names.size() == theirs.size()) {
        where.insert(where.end(), theirs.begin(), theirs.end());
      }
      diagnosis.add(
          {FindingCode::wrong_rail, where,
           fmt::format("one leaf has both {}, of rail {}, and {}, of rail {}", list_briefly(names),
                       rail, list_briefly(theirs), usual),
           "move the cable to its own rail's leaf; or, if the host only lists its NICs in "
           "another order, give its agent their --nic flags in the order of the rails"});
    }
  }
}

}  // namespace crosstalk::analysis
