#include "gen/commands/accept/coverage.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/util/text.h"
#include "gen/commands/accept/run_plan.h"

namespace crosstalk::accept {
namespace {

using analysis::NotTested;

std::vector<std::string> nic_names(const AcceptSetup& setup, const std::set<std::size_t>& indexes) {
  std::vector<std::string> names;
  names.reserve(indexes.size());
  for (const std::size_t index : indexes) {
    names.push_back(setup.nics[index].name);
  }
  return names;
}

// The soak is optional, so it is never listed.
std::vector<std::string> stages_not_run(const AcceptSetup& setup,
                                        std::span<const analysis::StageResult> results) {
  std::vector<std::string> names;
  for (std::size_t number = 0; number < kEnumNames<Stage>.size(); ++number) {
    const auto stage = static_cast<Stage>(number);
    const auto result = std::ranges::find(results, name_of(stage), &analysis::StageResult::name);
    const bool is_expected =
        stage != Stage::soak && (stage != Stage::rails || setup.rails().size() > 1);
    if (is_expected && (result == results.end() || result->verdict == analysis::Verdict::none)) {
      names.emplace_back(name_of(stage));
    }
  }
  return names;
}

}  // namespace

void Coverage::add(const TestRun& run, const analysis::Summary& summary) {
  run_names_.insert(run.name);
  for (const Host& host : summary.run.plan.hosts) {
    nic_counts_[host.name] = host.nics;
  }
  const std::string_view phase = summary.workloads.size() > 1 ? "together" : "alone";
  for (std::size_t first = 0; const NicGroup& group : run.groups) {
    loaded_.insert(group.begin(), group.end());
    for (std::size_t left = workload_count(run, group); left > 0; --left) {
      const analysis::Metric& errors =
          summary.workloads.at(first++).metrics.at(fmt::format("{}.counters.link_errors", phase));
      // Round trips load no link, and their phases may be too short for a slow counter.
      if (run.test != analysis::TestKind::latency &&
          (!errors.value || errors.bound != analysis::Metric::Bound::exact)) {
        without_error_counters_.insert(group.begin(), group.end());
      }
    }
  }
  // Only `tcp_outside` tests the switch queues. The TCP load of `tcp_inside` is light on purpose.
  for (const NotTested& gap : summary.scope.not_tested) {
    const bool is_about_queues =
        gap.code == NotTested::Code::switch_queues || gap.code == NotTested::Code::no_shared_link;
    if (run.test == analysis::TestKind::tcp_outside && is_about_queues &&
        std::ranges::count(interference_gaps_, gap.code, &NotTested::code) == 0) {
      interference_gaps_.push_back(gap);
    }
  }
}

analysis::Scope Coverage::scope(const AcceptSetup& setup,
                                std::span<const analysis::StageResult> finished) const {
  using enum NotTested::Code;
  const AcceptOptions& options = setup.options;
  analysis::Scope scope{
      {fmt::format("{} of {} carried load, in {} with phases of up to {}.", loaded_.size(),
                   count_of(setup.nics.size(), "NIC"), count_of(run_names_.size(), "run"),
                   format_duration(options.profile.phase))},
      interference_gaps_};
  const auto add = [&](NotTested::Code code, std::string text) {
    scope.not_tested.push_back({code, std::move(text)});
  };
  if (const auto names = stages_not_run(setup, finished); !names.empty()) {
    add(stages, fmt::format("The stages that did not run: {}.", join(names, ", ")));
  }
  const bool has_untested_pairs = std::ranges::any_of(
      setup.rails(), [](const NicGroup& nics) { return nics.size() > kQuickRounds + 1; });
  if (options.quick && has_untested_pairs && options.stages.contains(Stage::pairs)) {
    add(pairs, fmt::format("Most pairs of NICs, because --quick gives each NIC only {} partners.",
                           kQuickRounds));
  }
  if (options.transport != TransportKind::rdma) {
    add(rdma, "RDMA, because all load went over kernel TCP.");
  }
  std::vector<Host> hosts = options.host_list.hosts;
  std::vector<std::uint32_t> used(hosts.size());
  for (const std::size_t index : loaded_) {
    ++used[setup.nics[index].host];
  }
  for (Host& host : hosts) {
    const auto counted = nic_counts_.find(host.name);
    host.nics = std::max(counted != nic_counts_.end() ? counted->second : 0, 1U);
  }
  if (auto gap = analysis::unused_nics(hosts, used); gap && !run_names_.empty()) {
    scope.not_tested.push_back(std::move(*gap));
  }
  if (leaf_count_ > 1) {
    add(uplinks, fmt::format("Every link between the {} leaves and their spines, because ECMP "
                             "chose the paths, and may have left some links unloaded.",
                             leaf_count_));
  }
  if (!without_error_counters_.empty()) {
    add(link_errors, fmt::format("CRC and FEC errors on the links of {}, because no error counter "
                                 "covered the whole time under load.",
                                 list_briefly(nic_names(setup, without_error_counters_))));
  }
  return scope;
}

}  // namespace crosstalk::accept
