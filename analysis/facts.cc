#include "analysis/facts.h"

#include <dtl/dtl.hpp>
#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "analysis/checkup_columns.h"
#include "analysis/plan_json.h"
#include "analysis/quantity.h"
#include "core/text.h"

namespace crosstalk::analysis {
namespace {

std::string_view carrier_title(Carrier carrier) {
  constexpr std::array kTitles{"RDMA", "kernel TCP", "DPDK"};
  return kTitles.at(static_cast<std::size_t>(carrier));
}

// How a line ends makes no difference.
std::vector<std::string> lines_of(std::string_view text) {
  std::vector<std::string> lines;
  for (const std::string_view line : split(text, '\n')) {
    lines.emplace_back(line.substr(0, line.find_last_not_of(" \t\r") + 1));
  }
  while (!lines.empty() && lines.back().empty()) {
    lines.pop_back();
  }
  return lines;
}

}  // namespace

std::vector<Fact> inventory_of(const RunHeader& run) {
  std::vector<Fact> facts;
  for (std::size_t host = 0; const Inventory& inventory : run.inventories) {
    const std::string& name = run.plan.hosts.at(host++).name;
    facts.push_back({"kernel", name, inventory.kernel});
    facts.push_back({"CPUs", name, std::to_string(inventory.cpus)});
    facts.push_back({"crosstalk", name, inventory.version});
  }
  std::set<std::pair<std::string, Carrier>> told;
  for (const WorkloadPlan& workload : run.plan.workloads) {
    for (const Rank& rank : workload.ranks) {
      const Port port = rank.port.value_or(Port{});
      const std::string place = run.plan.hosts.at(rank.host).name + "/" +
                                (port.name.empty() ? port.rdma_device : port.name);
      if (rank.port && told.emplace(place, rank.carrier).second) {
        for (const auto& [name, text] : facts_of(port, rank.carrier)) {
          facts.push_back({fmt::format("{} {}", carrier_title(rank.carrier), name), place, text});
        }
      }
    }
  }
  return facts;
}

std::vector<Fact> facts_of(const Summary& summary) {
  const Plan& plan = summary.run.plan;
  std::vector<Fact> facts;
  for (const auto& [name, text] : settings_of(plan)) {
    facts.push_back({name, "", text});
  }
  for (const std::uint32_t index : all_workloads(plan)) {
    const WorkloadPlan& workload = plan.workloads[index];
    const Figure& priority = summary.workloads[index].figures.at("priority");
    facts.push_back({workload.name + ".hosts", "", join(rank_names(plan, workload), ", ")});
    facts.push_back({"the priority that carried " + workload.name, "",
                     priority.value ? cell(priority, Unit::count) : ""});
  }
  std::ranges::move(inventory_of(summary.run), std::back_inserter(facts));
  return facts;
}

std::vector<Difference> differences_between(std::span<const Fact> before,
                                            std::span<const Fact> after) {
  using Values = std::array<std::string, 2>;
  std::map<std::pair<std::string, std::string>, Values> values;
  std::array<std::set<std::string>, 2> places;
  for (std::size_t side = 0; const std::span<const Fact> facts : {before, after}) {
    for (const Fact& fact : facts) {
      values[{fact.what, fact.where}].at(side) = fact.value;
      places.at(side).insert(fact.where);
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

std::vector<std::string> changed_lines(std::string_view before, std::string_view after) {
  constexpr std::size_t kContext = 2;
  dtl::Diff<std::string> diff(lines_of(before), lines_of(after), true);
  diff.compose();
  const auto edits = diff.getSes().getSequence();
  const auto is_change = [](const auto& edit) { return edit.second.type != dtl::SES_COMMON; };
  std::vector<std::string> lines;
  bool skipped = true;
  std::size_t old_line = 1;
  for (std::size_t index = 0; index < edits.size(); ++index) {
    const auto& [text, edit] = edits[index];
    const bool shown =
        std::any_of(edits.begin() + (index - std::min(index, kContext)),
                    edits.begin() + std::min(index + kContext + 1, edits.size()), is_change);
    if (shown && skipped) {
      lines.push_back(fmt::format("@@ line {}", old_line));
    }
    if (shown) {
      const char change = edit.type == dtl::SES_ADD ? '+' : '-';
      lines.push_back((is_change(edits[index]) ? change : ' ') + text);
    }
    skipped = !shown;
    old_line += edit.type == dtl::SES_ADD ? 0 : 1;
  }
  return lines;
}

}  // namespace crosstalk::analysis
