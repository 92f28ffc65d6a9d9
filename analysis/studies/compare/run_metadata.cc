#include "analysis/studies/compare/run_metadata.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "analysis/format/quantity.h"
#include "analysis/metrics/metric_text.h"
#include "analysis/store/plan_json.h"
#include "analysis/studies/doctor/preflight_columns.h"
#include "core/util/text.h"

namespace crosstalk::analysis {
namespace {

std::string_view transport_kind_title(TransportKind transport_kind) {
  constexpr std::array kTitles{"RDMA", "kernel TCP", "DPDK"};
  return kTitles.at(static_cast<std::size_t>(transport_kind));
}

}  // namespace

std::vector<MetadataItem> inventory_of(const RunHeader& run) {
  std::vector<MetadataItem> items;
  for (std::size_t host = 0; const Inventory& inventory : run.inventories) {
    const std::string& name = run.plan.hosts.at(host++).name;
    items.push_back({"kernel", name, inventory.kernel});
    items.push_back({"CPUs", name, std::to_string(inventory.cpus)});
    items.push_back({"crosstalk", name, inventory.version});
  }
  std::set<std::pair<std::string, TransportKind>> listed;
  for (const WorkloadPlan& workload : run.plan.workloads) {
    for (const Rank& rank : workload.ranks) {
      const Port port = rank.port.value_or(Port{});
      const std::string place = run.plan.hosts.at(rank.host).name + "/" +
                                (port.name.empty() ? port.rdma_device : port.name);
      if (rank.port && listed.emplace(place, rank.transport_kind).second) {
        for (const auto& [name, text] : metadata_of(port, rank.transport_kind)) {
          items.push_back(
              {fmt::format("{} {}", transport_kind_title(rank.transport_kind), name), place, text});
        }
      }
    }
  }
  return items;
}

std::vector<MetadataItem> metadata_of(const Summary& summary) {
  const Plan& plan = summary.run.plan;
  std::vector<MetadataItem> items;
  for (const auto& [name, text] : settings_of(plan)) {
    items.push_back({name, "", text});
  }
  for (const std::uint32_t index : all_workloads(plan)) {
    const WorkloadPlan& workload = plan.workloads[index];
    const Metric& priority = summary.workloads[index].metrics.at("priority");
    items.push_back({workload.name + ".hosts", "", join(rank_names(plan, workload), ", ")});
    items.push_back({"the priority that carried " + workload.name, "",
                     priority.value ? cell(priority, Unit::count) : ""});
  }
  std::ranges::move(inventory_of(summary.run), std::back_inserter(items));
  return items;
}

std::vector<Difference> differences_between(std::span<const MetadataItem> before,
                                            std::span<const MetadataItem> after) {
  using Values = std::array<std::string, 2>;
  std::map<std::pair<std::string, std::string>, Values> values;
  std::array<std::set<std::string>, 2> places;
  for (std::size_t side = 0; const std::span<const MetadataItem> items : {before, after}) {
    for (const MetadataItem& item : items) {
      values[{item.what, item.where}].at(side) = item.value;
      places.at(side).insert(item.where);
    }
    ++side;
  }
  std::map<std::pair<std::string, Values>, std::vector<std::string>> grouped;
  for (const auto& [key, both] : values) {
    const auto& [what, where] = key;
    if (both[0] != both[1] && places[0].contains(where) && places[1].contains(where)) {
      grouped[{what, both}].push_back(where);
    }
  }
  std::vector<Difference> differences;
  for (auto& [key, where] : grouped) {
    std::erase(where, "");
    differences.push_back({key.first, where, key.second[0], key.second[1]});
  }
  return differences;
}

}  // namespace crosstalk::analysis
