#include "analysis/studies/doctor/path_map.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "analysis/format/text_format.h"
#include "core/model/description.h"
#include "core/util/text.h"

namespace crosstalk::analysis {
namespace {

constexpr std::size_t kMaxRoutesShown = 4;

std::string leaves_text(const Plan& plan) {
  const Topology& topology = plan.topology;
  const bool has_separate_planes = topology.has_multiple_planes();
  Table table(4);
  table.add_row({"leaf", "spines", "NICs", has_separate_planes ? "plane" : ""});
  for (std::size_t number = 0; const std::vector<std::string>& nics : nics_by_leaf(plan)) {
    const Leaf& leaf = topology.leaves[number++];
    table.add_row({leaf.name, leaf.spines.empty() ? "-" : std::to_string(leaf.spines.size()),
                   list_briefly(nics), has_separate_planes ? std::to_string(leaf.plane) : ""});
  }
  return topology.leaves.empty()
             ? ""
             : "\n" + table.text() +
                   (has_separate_planes
                        ? paragraph("NICs in different planes have no path to each other.")
                        : "");
}

std::string route_text(const Plan& plan, const TracedRoute& route) {
  std::map<std::string, std::vector<std::string>, decltype(&natural_less)> ports(natural_less);
  for (const auto& [port, spine] : route.spines_by_port) {
    ports[plan.topology.spines.at(spine).name].push_back(std::to_string(port));
  }
  Table table(2);
  for (const auto& [spine, spine_ports] : ports) {
    table.add_row({spine, list_briefly(spine_ports)});
  }
  return fmt::format("\nUDP source ports from {} to {}, by spine\n{}", rank_name(plan, route.from),
                     rank_name(plan, route.to), table.text());
}

std::string collisions_text(const PathMap& map, std::uint32_t index) {
  const Plan& plan = map.plan;
  const WorkloadPlan& workload = plan.workloads[index];
  Table table(2);
  table.add_row({"round", "busiest link", "flows on it", "load vs. ideal spraying"});
  UplinkUse worst = uplink_use(plan, index, map.flows.front());
  std::size_t worst_round = 1;
  for (std::size_t round = 1; round <= map.flows.size(); ++round) {
    const UplinkUse use = uplink_use(plan, index, map.flows[round - 1]);
    if (use.links.empty()) {
      continue;
    }
    const auto& [link, crossing] = use.busiest();
    table.add_row({std::to_string(round),
                   link.from(plan.topology) + " to " + link.to(plan.topology),
                   std::to_string(crossing.flows), format_significant(use.busiest_ratio()) + "×"});
    if (worst.links.empty() || use.busiest_ratio() > worst.busiest_ratio()) {
      worst = use;
      worst_round = round;
    }
  }
  const std::string title = fmt::format("\n{}: {}\n", workload.name, describe(workload));
  if (!workload.uses_rdma() || workload.collective() == nullptr) {
    return title + paragraph("Not traced: only the flows of RDMA collectives can be.");
  }
  if (worst.links.empty()) {
    return title +
           paragraph(worst.bytes == 0 ? "No flow crosses a spine." : "Its paths are unknown.");
  }
  return title + paragraph(count_of(worst.queue_pairs, "queue pair") + " carry its data.") +
         table.text() +
         table_text(fmt::format("One iteration of {} in round {}", workload.name, worst_round),
                    uplink_table(plan.topology, worst));
}

}  // namespace

bool PathMap::is_complete() const {
  const std::vector<Leaf>& leaves = plan.topology.leaves;
  std::set<std::uint32_t> planes;
  for (const Leaf& leaf : leaves) {
    planes.insert(leaf.plane);
  }
  return !leaves.empty() && (plan.topology.traced || planes.size() == leaves.size());
}

std::vector<std::string> spine_names(const Topology& topology) {
  std::vector<std::string> names;
  std::ranges::transform(topology.spines, std::back_inserter(names), &Spine::name);
  std::ranges::sort(names, natural_less);
  return names;
}

std::string path_map_to_text(const PathMap& map) {
  const Plan& plan = map.plan;
  const Topology& topology = plan.topology;
  std::string text = fmt::format(
      "{} {} and {}{}{}\n{}{}", topology.leaves.size(),
      topology.leaves.size() == 1 ? "leaf" : "leaves", count_of(topology.spines.size(), "spine"),
      topology.spines.empty() ? "" : ": ", list_briefly(spine_names(topology)),
      is_emulated(plan) ? "These ports are emulated: Soft-RoCE or virtual, not hardware.\n" : "",
      leaves_text(plan));
  if (map.flows.empty()) {
    for (const TracedRoute& route :
         std::span{map.routes}.first(std::min(map.routes.size(), kMaxRoutesShown))) {
      text += route_text(plan, route);
    }
    text += map.routes.empty()
                ? ""
                : "\nUse --json to list every source port that was tried, from every leaf.\n";
  } else {
    for (const std::uint32_t workload : all_workloads(plan)) {
      text += collisions_text(map, workload);
    }
  }
  return text + list_text("Notes", topology.notes) +
         (map.is_complete() ? "" : "\nInconclusive: some leaves or paths could not be mapped.\n");
}

}  // namespace crosstalk::analysis
