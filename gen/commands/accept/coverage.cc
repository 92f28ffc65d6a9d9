#include "gen/commands/accept/coverage.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/util/text.h"

namespace crosstalk::accept {
namespace {

using analysis::NotTested;

std::vector<std::string> nic_names(const AcceptSetup& setup, const std::set<std::size_t>& places) {
  std::vector<std::string> names;
  names.reserve(places.size());
  for (const std::size_t place : places) {
    names.push_back(setup.nics[place].name);
  }
  return names;
}

// The soak is an extra, and is not missed.
std::vector<std::string> stages_not_run(const AcceptSetup& setup,
                                        std::span<const analysis::StageResult> stages) {
  std::vector<std::string> names;
  for (std::size_t number = 0; number < kStageNames.size(); ++number) {
    const auto part = static_cast<Stage>(number);
    const auto stage = std::ranges::find(stages, name_of(part), &analysis::StageResult::name);
    const bool applies = part != Stage::soak && (part != Stage::rails || setup.rails().size() > 1);
    if (applies && (stage == stages.end() || stage->verdict == analysis::Verdict::none)) {
      names.emplace_back(name_of(part));
    }
  }
  return names;
}

}  // namespace

void Coverage::add(const TestRun& step, const analysis::Summary& summary) {
  runs_.insert(step.name);
  for (const Host& host : summary.run.plan.hosts) {
    nics_by_host_[host.name] = host.nics;
  }
  const std::string_view phase = summary.workloads.size() > 1 ? "together" : "alone";
  for (std::size_t first = 0; const Group& group : step.groups) {
    loaded_.insert(group.begin(), group.end());
    for (std::size_t left = workloads_in(step.test, group); left > 0; --left) {
      const analysis::Metric& errors =
          summary.workloads.at(first++).metrics.at(fmt::format("{}.counters.link_errors", phase));
      // Round trips load no link, and their phases may be too short for a slow counter.
      if (step.test != analysis::TestKind::latency &&
          (!errors.value || errors.bound != analysis::Metric::Bound::exact)) {
        unwatched_.insert(group.begin(), group.end());
      }
    }
  }
  // The TCP in RoCE's class is meant to be light, so only the other contest speaks of the queues.
  for (const NotTested& gap : summary.scope.not_tested) {
    const bool is_about_queues =
        gap.code == NotTested::Code::switch_queues || gap.code == NotTested::Code::no_shared_link;
    if (step.test == analysis::TestKind::tcp_outside && is_about_queues &&
        std::ranges::count(of_contests_, gap.code, &NotTested::code) == 0) {
      of_contests_.push_back(gap);
    }
  }
}

analysis::Scope Coverage::scope(const AcceptSetup& setup,
                                std::span<const analysis::StageResult> finished) const {
  using enum NotTested::Code;
  const AcceptOptions& options = setup.options;
  analysis::Scope scope{
      {fmt::format("{} of {} carried load, in {} with phases of up to {}.", loaded_.size(),
                   count_of(setup.nics.size(), "NIC"), count_of(runs_.size(), "run"),
                   format_duration(options.profile.phase))},
      of_contests_};
  const auto add = [&](NotTested::Code code, std::string text) {
    scope.not_tested.push_back({code, std::move(text)});
  };
  if (const auto names = stages_not_run(setup, finished); !names.empty()) {
    add(stages, fmt::format("The stages that did not run: {}.", join(names, ", ")));
  }
  const bool has_many = std::ranges::any_of(
      setup.rails(), [](const Group& nics) { return nics.size() > kQuickRounds + 1; });
  if (options.quick && has_many && options.parts.contains(Stage::pairs)) {
    add(pairs, fmt::format("Most pairs of NICs, because --quick gives each NIC only {} partners.",
                           kQuickRounds));
  }
  if (options.transport != TransportKind::rdma) {
    add(rdma, "RDMA, because all load went over kernel TCP.");
  }
  std::vector<Host> hosts = options.host_list.hosts;
  std::vector<std::uint32_t> used(hosts.size());
  for (const std::size_t place : loaded_) {
    ++used[setup.nics[place].host];
  }
  for (Host& host : hosts) {
    const auto counted = nics_by_host_.find(host.name);
    host.nics = std::max(counted != nics_by_host_.end() ? counted->second : 0, 1U);
  }
  if (auto gap = analysis::unused_nics(hosts, used); gap && !runs_.empty()) {
    scope.not_tested.push_back(std::move(*gap));
  }
  if (leaves_ > 1) {
    add(uplinks,
        fmt::format("Every link between the {} leaves and their spines, because ECMP chose "
                    "the paths, and may have left some links unloaded.",
                    leaves_));
  }
  if (!unwatched_.empty()) {
    add(link_errors,
        fmt::format("CRC and FEC errors on the links of {}, because no counter of them covered all "
                    "of the load.",
                    list_briefly(nic_names(setup, unwatched_))));
  }
  return scope;
}

}  // namespace crosstalk::accept
