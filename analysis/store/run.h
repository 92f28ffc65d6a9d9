#pragma once

#include <functional>
#include <string>
#include <vector>

#include "core/model/flows.h"
#include "core/plan/plan.h"
#include "core/results/inventory.h"
#include "core/results/samples.h"
#include "core/results/traces.h"

// What a run stores.

namespace crosstalk::analysis {

// `running` in a stored run means that it still is, or that its controller was killed.
enum class RunState : std::uint8_t { running, complete, interrupted, broken };
inline constexpr auto kStateNames =
    std::to_array<std::string_view>({"running", "complete", "interrupted", "broken"});

struct RunHeader {
  std::string version;
  std::string started_at;  // ISO 8601, UTC.
  std::string scenario;    // The file's text.
  std::string overrides;   // Each --set, one to a line.
  Plan plan;
  std::vector<PathResult> paths;
  std::vector<std::string> warnings;
  RunState state = RunState::running;
  std::string reason;                  // Why it is not complete.
  std::vector<Inventory> inventories;  // By host.
  std::string command;                 // That repeats it. Empty for a part of an acceptance test.
  std::string note;
  std::vector<NamedText> attachments;
};

// Gives one rank's samples. A stored run reads them only when asked, so that just one rank's are
// in memory at a time.
using SampleReader = std::function<std::vector<Sample>(const RankResult&)>;
inline std::vector<Sample> samples_within(const RankResult& result) { return result.samples; }

// An agent's clock less the controller's. The truth lies within `error` of `offset`.
struct ClockOffset {
  Nanos offset{};
  Nanos error{};
  Nanos time_of_day_offset{};  // With the same error. The others are of the monotonic clocks.
  Nanos at{};                  // When it was measured, counted like a phase's `began`.
};

struct PhaseRecord {
  Phase phase;
  Nanos began{};                    // Of the measured time, since the run's first phase was set up.
  std::vector<ClockOffset> clocks;  // By host, before the load.
  std::vector<RankResult> results;  // By workload, then rank.
  std::vector<ClockOffset> clocks_after;
  std::vector<CounterTrace> traces;
  std::vector<std::string> warnings;
  // When the run broke off, counted from `began`. Such a phase has counters and no results.
  std::optional<Nanos> cut_at;
  std::vector<RoceFlow> flows;  // By workload.
};

}  // namespace crosstalk::analysis
