#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "core/model/flows.h"
#include "core/plan/plan.h"
#include "core/results/inventory.h"
#include "core/results/samples.h"
#include "core/results/traces.h"
#include "core/util/enum_names.h"

// The contents of run.db as structs: one RunHeader, and one PhaseRecord for each phase. The
// controller fills them in, and store.h writes and reads them.

namespace crosstalk::analysis {

// A stored run is `running` while it is in progress, and also if its controller was killed.
CROSSTALK_NAMED_ENUM(RunState, running, complete, interrupted, broken)

struct RunHeader {
  std::string version;
  std::string started_at;  // ISO 8601, UTC.
  std::string scenario;    // The text of the scenario file.
  std::string overrides;   // One line for each --set.
  Plan plan;
  std::vector<PathResult> paths;
  std::vector<std::string> warnings;
  RunState state = RunState::running;
  std::string reason;                  // Why the run did not complete.
  std::vector<Inventory> inventories;  // One for each host.
  // The command line that repeats the run. It is empty for a stage of an acceptance test.
  std::string command;
  std::string note;
  std::vector<NamedText> attachments;
};

// Returns one rank's samples. A stored run reads them on demand, so that only one rank's samples
// are in memory at a time.
using SampleReader = std::function<std::vector<Sample>(const RankResult&)>;
// The SampleReader for results that still hold their own samples.
inline std::vector<Sample> samples_in_memory(const RankResult& result) { return result.samples; }

// An agent's clock minus the controller's. The true difference is within `error` of each offset.
struct ClockOffset {
  Nanos offset{};  // Between the monotonic clocks.
  Nanos error{};
  Nanos time_of_day_offset{};  // Between the real-time clocks.
  Nanos at{};                  // When it was measured, on the scale of PhaseRecord::began.
};

struct PhaseRecord {
  Phase phase;
  // The start of the measured time, counted from when the run's first phase was set up.
  Nanos began{};
  std::vector<ClockOffset> clocks;  // One for each host, measured before the load.
  std::vector<RankResult> results;  // Sorted by workload, then by rank.
  std::vector<ClockOffset> clocks_after;
  std::vector<CounterTrace> traces;
  std::vector<std::string> warnings;
  // When the run was aborted, counted from `began`. An aborted phase has traces but no results.
  std::optional<Nanos> aborted_at;
  std::vector<RoceFlow> flows;  // Sorted by workload.
};

}  // namespace crosstalk::analysis
