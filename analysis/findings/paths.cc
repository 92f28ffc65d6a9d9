#include <fmt/core.h>

#include "analysis/causes/blame.h"
#include "analysis/causes/causes.h"
#include "core/text.h"

namespace crosstalk::analysis {
namespace {

constexpr std::string_view kMtuAdvice =
    "raise the MTU of that port on its switch, and of any link between switches, to the hosts' own";

std::vector<Trial> trials_of(const Evidence& evidence, std::size_t workload,
                             const std::function<std::optional<bool>(const PathResult&)>& failed) {
  std::vector<Trial> trials;
  for (const PathResult& path : evidence.seen.paths) {
    if (const auto verdict = path.workload == workload ? failed(path) : std::nullopt) {
      trials.push_back({evidence.cabling.cable_of(workload, path.from).name,
                        evidence.cabling.cable_of(workload, path.to).name, *verdict});
    }
  }
  return trials;
}

void find_small_mtus(const Evidence& evidence, std::size_t workload, Diagnosis& diagnosis) {
  const auto trials =
      trials_of(evidence, workload, [&](const PathResult& path) -> std::optional<bool> {
        // Behind a stalled port, the larger packet is merely late.
        const bool stalled = diagnosis.blames(FindingCode::slow_receiver,
                                              evidence.cabling.cable_of(workload, path.to).name);
        return path.reached && path.full_size && !stalled ? std::optional(!*path.full_size)
                                                          : std::nullopt;
      });
  if (auto where = blame(trials); !where.empty()) {
    diagnosis.add({FindingCode::mtu_mismatch, std::move(where),
                   fmt::format("{}: small packets arrived and full-size ones did not, from {}",
                               evidence.plan.workloads[workload].name, list_failures(trials)),
                   std::string(kMtuAdvice), 1, workload});
  }
}

void find_oversize_drops(const Evidence& evidence, std::size_t workload, Diagnosis& diagnosis) {
  for (const PortId& port : ports_near(evidence, workload)) {
    for (const Situation& situation : evidence.seen.situations) {
      if (const MaybeTally drops = situation.readings.at(port, Meaning::oversize);
          drops && drops->total > 0) {
        diagnosis.add({FindingCode::mtu_mismatch,
                       {evidence.cabling.name_of(port)},
                       fmt::format("{}: {} dropped {:.0f} frames as too large ({})", situation.name,
                                   port.text(), drops->total, drops->name),
                       std::string(kMtuAdvice)});
      }
    }
  }
}

void find_rewritten_marks(const Evidence& evidence, std::size_t index, Diagnosis& diagnosis) {
  const WorkloadPlan& workload = evidence.plan.workloads[index];
  const Dscp expected = workload.expect_dscp.value_or(workload.dscp);
  std::set<std::string> found;
  const auto trials =
      trials_of(evidence, index, [&](const PathResult& path) -> std::optional<bool> {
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

void find_faulty_paths(const Evidence& evidence, Diagnosis& diagnosis) {
  for (const std::uint32_t workload : all_workloads(evidence.plan)) {
    find_small_mtus(evidence, workload, diagnosis);
    find_oversize_drops(evidence, workload, diagnosis);
    find_rewritten_marks(evidence, workload, diagnosis);
  }
}

}  // namespace crosstalk::analysis
