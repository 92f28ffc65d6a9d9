#include "gen/commands/accept/coverage.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/util/text.h"

namespace crosstalk::accept {
namespace {

using analysis::NotTested;
using analysis::StageResult;

bool has_run(std::span<const StageResult> results, Stage stage) {
  const auto result = std::ranges::find(results, name_of(stage), &StageResult::name);
  return result != results.end() && result->verdict != analysis::Verdict::none;
}

std::vector<std::string> stages_not_run(const AcceptSetup& setup,
                                        std::span<const StageResult> results) {
  std::vector<std::string> names;
  for (const Stage stage : kDefaultStages) {
    if ((stage != Stage::rails || setup.rails().size() > 1) && !has_run(results, stage)) {
      names.emplace_back(name_of(stage));
    }
  }
  return names;
}

std::optional<NotTested> untested_pairs(const AcceptSetup& setup,
                                        std::span<const StageResult> results) {
  if (!has_run(results, Stage::pairs)) {
    return NotTested{
        NotTested::Code::pairs,
        "Round-trip times, and each pair of NICs by itself, which --only pairs tests."};
  }
  const bool has_more_partners = std::ranges::any_of(
      setup.rails(), [](const NicGroup& nics) { return nics.size() > kQuickRounds + 1; });
  if (setup.options.quick && has_more_partners) {
    return NotTested{
        NotTested::Code::pairs,
        fmt::format("Most pairs of NICs, because --quick gives each NIC only {} partners.",
                    kQuickRounds)};
  }
  return std::nullopt;
}

// A port's queues are tested only if RoCE and TCP reach it from different NICs.
std::optional<NotTested> untested_queues(const AcceptSetup& setup,
                                         std::span<const StageResult> results) {
  std::set<std::string> tested;
  for (const StageResult& stage : results) {
    for (const analysis::TestResult& result : stage.outcomes) {
      if (result.test == analysis::TestKind::tcp_outside && result.nics.size() > 2) {
        tested.insert(result.nics.front());
      }
    }
  }
  if (!has_run(results, Stage::interference) || tested.size() == setup.nics.size()) {
    return std::nullopt;
  }
  if (tested.empty()) {
    return NotTested{NotTested::Code::switch_queues,
                     "The switches' queues, because that needs three NICs on a rail with working "
                     "links. RoCE and TCP met only in the sending NIC."};
  }
  return NotTested{
      NotTested::Code::other_ports,
      fmt::format("The queues of {} of the {} switch ports that lead to NICs{}.",
                  setup.nics.size() - tested.size(), setup.nics.size(),
                  setup.options.quick ? ", because --quick tests one port in each group" : "")};
}

}  // namespace

void Coverage::add(const TestRun& run, const analysis::Summary& summary) {
  // Round trips load no link, and the short phases of such runs may not suit a slow counter.
  if (run.test == analysis::TestKind::latency || !run.has_limit ||
      summary.workloads.size() != run.groups.size()) {
    return;
  }
  const std::string path =
      fmt::format("{}.counters.link_errors", run.groups.size() > 1 ? "together" : "alone");
  for (std::size_t index = 0; const NicGroup& group : run.groups) {
    const analysis::Metric* errors = summary.workloads[index++].metrics.find(path);
    if (errors == nullptr || !errors->value || errors->bound != analysis::Metric::Bound::exact) {
      std::ranges::copy(setup_.names_of(group),
                        std::inserter(without_error_counters_, without_error_counters_.end()));
    }
  }
}

void Coverage::add(const analysis::FlowRun& run) {
  if (run.phase >= setup_.options.profile.phase) {
    without_error_counters_.insert(run.without_error_counters.begin(),
                                   run.without_error_counters.end());
  }
}

std::vector<NotTested> Coverage::link_gaps() const {
  if (link_gaps_) {
    return *link_gaps_;
  }
  if (setup_.fabric.uplinks.empty() && setup_.fabric.why_links_may_be_unknown.empty()) {
    return {};
  }
  return {{NotTested::Code::uplinks,
           "The links between switches, because only the links stage loads each of them."}};
}

analysis::Scope Coverage::scope(std::span<const StageResult> finished) const {
  using enum NotTested::Code;
  const AcceptOptions& options = setup_.options;
  std::set<std::string> loaded;
  std::set<std::string> runs;
  for (const StageResult& stage : finished) {
    for (const analysis::TestResult& result : stage.outcomes) {
      loaded.insert(result.nics.begin(), result.nics.end());
      runs.insert(result.run);
      std::ranges::transform(result.tries, std::inserter(runs, runs.end()),
                             &analysis::TestTry::run);
    }
  }
  analysis::Scope scope{
      {fmt::format("{} of {} carried load, in {} with phases of {}.", loaded.size(),
                   count_of(setup_.nics.size(), "NIC"), count_of(runs.size(), "judged run"),
                   format_duration(options.profile.phase))},
      link_gaps()};
  const auto add = [&](std::optional<NotTested> gap) {
    if (gap) {
      scope.not_tested.push_back(std::move(*gap));
    }
  };
  if (const auto names = stages_not_run(setup_, finished); !names.empty()) {
    add(NotTested{stages, fmt::format("The stages that did not run: {}.", join(names, ", "))});
  }
  add(untested_queues(setup_, finished));
  add(untested_pairs(setup_, finished));
  if (options.transport != TransportKind::rdma) {
    add(NotTested{rdma, "RDMA, because all load went over kernel TCP."});
  }
  std::vector<std::uint32_t> used(options.host_list.hosts.size());
  for (const Nic& nic : setup_.nics) {
    used[nic.host] += loaded.contains(nic.name) ? 1 : 0;
  }
  add(runs.empty() ? std::nullopt : analysis::unused_nics(options.host_list.hosts, used));
  if (!without_error_counters_.empty()) {
    add(NotTested{link_errors,
                  fmt::format("CRC and FEC errors on the links of {}, because no error counter "
                              "covered the whole time under load.",
                              list_briefly(std::vector(without_error_counters_.begin(),
                                                       without_error_counters_.end())))});
  } else if (options.earlier) {
    std::ranges::copy_if(options.earlier->scope.not_tested, std::back_inserter(scope.not_tested),
                         [](const NotTested& gap) { return gap.code == link_errors; });
  }
  return scope;
}

}  // namespace crosstalk::accept
