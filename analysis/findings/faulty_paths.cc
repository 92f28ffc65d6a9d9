// Finds MTU mismatches and rewritten DSCPs. Most of the evidence comes from the path check, in
// which each rank sends a few small and full-size packets before any load.

#include <fmt/core.h>

#include <functional>
#include <set>

#include "analysis/findings/blame.h"
#include "analysis/findings/detectors.h"
#include "core/util/text.h"

namespace crosstalk::analysis {
namespace {

// `failed` judges one of the workload's paths, or returns nullopt if the path shows nothing.
std::vector<PathTrial> trials_of(
    const AnalysisContext& context, std::size_t workload,
    const std::function<std::optional<bool>(const PathResult&)>& failed) {
  std::vector<PathTrial> trials;
  for (const PathResult& path : context.observed.paths) {
    if (const auto has_failed = path.workload == workload ? failed(path) : std::nullopt) {
      trials.push_back({context.cabling.cable_of(workload, path.from).name,
                        context.cabling.cable_of(workload, path.to).name, *has_failed});
    }
  }
  return trials;
}

void find_small_mtus(const AnalysisContext& context, std::size_t workload, Diagnosis& diagnosis) {
  const auto trials =
      trials_of(context, workload, [&](const PathResult& path) -> std::optional<bool> {
        // If the receiver pauses its switch port, the full-size packet may only be late.
        const bool stalled = diagnosis.has_at(FindingCode::slow_receiver,
                                              context.cabling.cable_of(workload, path.to).name);
        return path.reached && path.full_size && !stalled ? std::optional(!*path.full_size)
                                                          : std::nullopt;
      });
  if (auto where = blame(trials); !where.empty()) {
    diagnosis.add(
        {.code = FindingCode::mtu_mismatch,
         .where = std::move(where),
         .evidence = fmt::format("{}: small packets arrived and full-size ones did not, from {}",
                                 context.plan.workloads[workload].name, list_failures(trials)),
         .weight = 1,
         .workload = workload});
  }
}

void find_oversize_drops(const AnalysisContext& context, std::size_t workload,
                         Diagnosis& diagnosis) {
  for (const PortId& port : ports_on_path(context, workload)) {
    for (const PhaseGroup& phase_group : context.observed.phase_groups) {
      if (const MaybeDelta drops = phase_group.counter_totals.at(port, CounterKind::oversize);
          drops && drops->total > 0) {
        diagnosis.add(
            {.code = FindingCode::mtu_mismatch,
             .where = {context.cabling.name_of(port)},
             .evidence = fmt::format("{}: {} dropped {:.0f} frames as too large ({})",
                                     phase_group.name, port.text(), drops->total, drops->name)});
      }
    }
  }
}

void find_rewritten_dscps(const AnalysisContext& context, std::size_t index, Diagnosis& diagnosis) {
  const WorkloadPlan& workload = context.plan.workloads[index];
  const Dscp expected = workload.expect_dscp.value_or(workload.dscp);
  std::set<std::string> unexpected_dscps;
  const auto trials = trials_of(context, index, [&](const PathResult& path) -> std::optional<bool> {
    if (path.dscp && *path.dscp != expected) {
      unexpected_dscps.insert(format_dscp(*path.dscp));
    }
    return path.dscp ? std::optional(*path.dscp != expected) : std::nullopt;
  });
  if (auto where = blame(trials, true); !where.empty()) {
    diagnosis.add({.code = FindingCode::marks_rewritten,
                   .where = std::move(where),
                   .evidence = fmt::format(
                       "{}: packets sent with {} arrived with {}{}, from {}", workload.name,
                       format_dscp(workload.dscp),
                       list_briefly(std::vector(unexpected_dscps.begin(), unexpected_dscps.end())),
                       workload.expect_dscp ? fmt::format(", not {}", format_dscp(expected)) : "",
                       list_failures(trials)),
                   .workload = index});
  }
}

}  // namespace

void find_faulty_paths(const AnalysisContext& context, Diagnosis& diagnosis) {
  for (const std::uint32_t workload : all_workloads(context.plan)) {
    find_small_mtus(context, workload, diagnosis);
    find_oversize_drops(context, workload, diagnosis);
    find_rewritten_dscps(context, workload, diagnosis);
  }
}

}  // namespace crosstalk::analysis
