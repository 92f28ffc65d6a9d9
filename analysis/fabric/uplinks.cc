#include "analysis/fabric/uplinks.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

#include "core/model/collective_traffic.h"

namespace crosstalk::analysis {
namespace {

using Links = std::map<SpineLink, LinkTraffic>;

void add_crossing(const Topology& topology, std::pair<std::uint32_t, std::uint32_t> leaves,
                  std::uint32_t spine, double bytes, Links& links) {
  for (const SpineLink& link : {SpineLink{leaves.first, spine}, {leaves.second, spine, true}}) {
    if (!link.down || !topology.only_uplinks) {
      links[link].bytes += bytes;
      ++links[link].flows;
    }
  }
}

const Links::value_type& busiest_of(const Links& links) {
  return *std::ranges::max_element(links, {}, [](const auto& each) { return each.second.bytes; });
}

}  // namespace

std::string SpineLink::from(const Topology& topology) const {
  return down ? topology.spines.at(spine).name : topology.leaves.at(leaf).name;
}

std::string SpineLink::to(const Topology& topology) const {
  return SpineLink{leaf, spine, !down}.from(topology);
}

const Links::value_type& UplinkUse::busiest() const { return busiest_of(links); }

UplinkUse uplink_use(const Plan& plan, std::uint32_t workload, std::span<const RoceFlow> flows) {
  const WorkloadPlan& collective = plan.workloads.at(workload);
  const auto own = std::ranges::equal_range(flows, workload, {}, &RoceFlow::workload);
  UplinkUse use{.queue_pairs = own.size()};
  if (own.empty() || !std::ranges::all_of(collective.ranks,
                                          [](const Rank& rank) { return rank.leaf.has_value(); })) {
    return use;
  }
  const CollectiveTraffic wiring(collective);
  std::map<std::pair<std::uint32_t, std::uint32_t>, double> between_leaves;
  bool traced = true;
  for (const RoceFlow& flow : own) {
    const std::uint32_t nic = std::max(flow.from, flow.to) < collective.rank_count()
                                  ? wiring.egress_rank(flow.from, flow.to).value_or(flow.from)
                                  : flow.from;
    const std::pair leaves{collective.ranks.at(nic).leaf.value_or(0),
                           collective.ranks.at(flow.to).leaf.value_or(0)};
    if (leaves.first != leaves.second) {
      between_leaves[leaves] += flow.bytes;
      traced &= flow.spine.has_value();
      add_crossing(plan.topology, leaves, flow.spine.value_or(0), flow.bytes, use.links);
    }
  }
  Links sprayed;
  double crossing = 0;
  for (const auto& [leaves, bytes] : between_leaves) {
    crossing += bytes;
    const auto spines = plan.topology.spines_between(leaves.first, leaves.second);
    for (const std::uint32_t spine : spines) {
      add_crossing(plan.topology, leaves, spine, bytes / static_cast<double>(spines.size()),
                   sprayed);
    }
  }
  use.bytes = crossing;
  use.ideal_bytes = sprayed.empty() ? 0 : busiest_of(sprayed).second.bytes;
  if (!traced || use.ideal_bytes == 0) {
    use.links.clear();
  }
  return use;
}

bool natural_less(const std::string& one, const std::string& other) {
  return ::strverscmp(one.c_str(), other.c_str()) < 0;
}

std::optional<Table> uplink_table(const Topology& topology, const UplinkUse& use) {
  constexpr std::size_t kMaxColumns = 6;
  constexpr std::size_t kMaxLeaves = 8;
  if (use.links.empty() || topology.spines.size() > kMaxColumns ||
      topology.leaves.size() > kMaxLeaves) {
    return std::nullopt;
  }
  std::vector<std::uint32_t> spines(topology.spines.size());
  std::iota(spines.begin(), spines.end(), 0);
  const auto name_of_spine = [&](std::uint32_t spine) { return topology.spines[spine].name; };
  std::ranges::sort(spines, natural_less, name_of_spine);
  Table table(1);
  std::vector<std::string> titles{"bytes (flows) through"};
  std::ranges::transform(spines, std::back_inserter(titles), name_of_spine);
  table.add_row(titles);
  for (std::uint32_t leaf = 0; leaf < topology.leaves.size(); ++leaf) {
    for (const bool down : {false, true}) {
      std::vector<std::string> row{(down ? "down to " : "up from ") + topology.leaves[leaf].name};
      for (const std::uint32_t spine : spines) {
        const auto found = use.links.find({leaf, spine, down});
        row.push_back(found == use.links.end()
                          ? "0"
                          : fmt::format("{} ({})", format_size(std::llround(found->second.bytes)),
                                        found->second.flows));
      }
      if (std::ranges::count(row, "0") < std::ssize(spines)) {
        table.add_row(row);
      }
    }
  }
  return table;
}

}  // namespace crosstalk::analysis
