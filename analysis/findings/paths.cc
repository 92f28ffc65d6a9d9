#include <fmt/core.h>

#include "analysis/findings/blame.h"
#include "analysis/findings/causes.h"
#include "core/util/text.h"

namespace crosstalk::analysis {
namespace {

constexpr std::string_view kMtuAdvice =
    "raise the MTU of that port on its switch, and of any link between switches, to the hosts' own";

std::vector<Trial> trials_of(const AnalysisContext& context, std::size_t workload,
                             const std::function<std::optional<bool>(const PathResult&)>& failed) {
  std::vector<Trial> trials;
  for (const PathResult& path : context.seen.paths) {
    if (const auto verdict = path.workload == workload ? failed(path) : std::nullopt) {
      trials.push_back({context.cabling.cable_of(workload, path.from).name,
                        context.cabling.cable_of(workload, path.to).name, *verdict});
    }
  }
  return trials;
}

void find_small_mtus(const AnalysisContext& context, std::size_t workload, Diagnosis& diagnosis) {
  const auto trials =
      trials_of(context, workload, [&](const PathResult& path) -> std::optional<bool> {
        // Behind a stalled port, the larger packet is merely late.
        const bool stalled = diagnosis.blames(FindingCode::slow_receiver,
                                              context.cabling.cable_of(workload, path.to).name);
        return path.reached && path.full_size && !stalled ? std::optional(!*path.full_size)
                                                          : std::nullopt;
      });
  if (auto where = blame(trials); !where.empty()) {
    diagnosis.add({FindingCode::mtu_mismatch, std::move(where),
                   fmt::format("{}: small packets arrived and full-size ones did not, from {}",
                               context.plan.workloads[workload].name, list_failures(trials)),
                   std::string(kMtuAdvice), 1, workload});
  }
}

void find_oversize_drops(const AnalysisContext& context, std::size_t workload,
                         Diagnosis& diagnosis) {
  for (const PortId& port : ports_near(context, workload)) {
    for (const PhaseGroup& phase_group : context.seen.phase_groups) {
      if (const MaybeDelta drops = phase_group.counter_totals.at(port, CounterKind::oversize);
          drops && drops->total > 0) {
        diagnosis.add({FindingCode::mtu_mismatch,
                       {context.cabling.name_of(port)},
                       fmt::format("{}: {} dropped {:.0f} frames as too large ({})",
                                   phase_group.name, port.text(), drops->total, drops->name),
                       std::string(kMtuAdvice)});
      }
    }
  }
}

void find_rewritten_marks(const AnalysisContext& context, std::size_t index, Diagnosis& diagnosis) {
  const WorkloadPlan& workload = context.plan.workloads[index];
  const Dscp expected = workload.expect_dscp.value_or(workload.dscp);
  std::set<std::string> found;
  const auto trials = trials_of(context, index, [&](const PathResult& path) -> std::optional<bool> {
    if (path.dscp && *path.dscp != expected) {
      found.insert(format_dscp(*path.dscp));
    }
    return path.dscp ? std::optional(*path.dscp != expected) : std::nullopt;
  });
  if (auto where = blame(trials, true); !where.empty()) {
    diagnosis.add(
        {FindingCode::marks_rewritten, std::move(where),
         fmt::format("{}: packets sent with {} arrived with {}{}, from {}", workload.name,
                     format_dscp(workload.dscp),
                     list_briefly(std::vector(found.begin(), found.end())),
                     workload.expect_dscp ? fmt::format(", not {}", format_dscp(expected)) : "",
                     list_failures(trials)),
         "make that host's switch port trust DSCP, and check its rewrite rules; if the "
         "fabric is meant to remark, set the workload's expect_dscp",
         0, index});
  }
}

}  // namespace

void find_faulty_paths(const AnalysisContext& context, Diagnosis& diagnosis) {
  for (const std::uint32_t workload : all_workloads(context.plan)) {
    find_small_mtus(context, workload, diagnosis);
    find_oversize_drops(context, workload, diagnosis);
    find_rewritten_marks(context, workload, diagnosis);
  }
}

}  // namespace crosstalk::analysis
