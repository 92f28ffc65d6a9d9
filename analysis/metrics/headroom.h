#pragma once

#include <span>
#include <string>
#include <vector>

#include "analysis/fabric/context.h"

// Detects when the hosts, and not the fabric, limited a workload's rate. The limits become
// `generator_limited` findings, and can make a failed check inconclusive.

namespace crosstalk::analysis {

// A core that is busy for this share of the time is saturated.
inline constexpr double kSaturatedCore = 0.9;

struct GeneratorLimit {
  enum class Kind : std::uint8_t {
    resource,  // A core, memory, PCIe or a receive ring ran out. Other workloads compete for these.
    late_start,
    sleep,  // The threads sleep between polls, which lengthens samples but reduces no load.
  };

  Kind kind = Kind::resource;
  std::vector<std::string> where;
  std::string evidence;
  std::string advice;
  std::string setting;  // The --set override that would remove the limit, if there is one.
};

std::vector<GeneratorLimit> generator_limits(const AnalysisContext& context, std::size_t workload,
                                             SeriesSelector condition);

// Returns the first limit of that kind, or null.
const GeneratorLimit* find_limit(std::span<const GeneratorLimit> limits, GeneratorLimit::Kind kind);

// One data-plane thread, and the share of the measured time in which it had work.
struct CoreUse {
  std::string rank;
  std::size_t thread = 0;
  std::optional<std::uint32_t> cpu;
  std::optional<double> alone;
  std::optional<double> together;
  // The share of the time that the thread waited for a core: the larger of alone and together.
  double waiting = 0;
};

std::vector<CoreUse> cores_of(const Plan& plan, const WorkloadPlan& workload,
                              const WorkloadSeries& series);

}  // namespace crosstalk::analysis
