#pragma once

#include <optional>
#include <string>

#include "gen/scenario/workloads/tcp_keys.h"

// The rules that decide how large a shuffle's bursts are, when they start, and what limits their
// rate. The keys themselves are declared in shuffle.cc.

namespace crosstalk::scenario {

// The key `peak`: either a rate, or a multiple of the steady rate.
struct PeakRate {
  std::optional<BitRate> rate;
  double factor = 1;
};

// The key `staging`.
struct StagingBuffer {
  Bytes size = 0;
  BitRate drain_rate;
};

// The values of the keys that do not go directly into the ShuffleSpec.
struct PacingInput {
  std::optional<PeakRate> peak;
  std::optional<bool> aim_at_compute;
  Stragglers stragglers;
  std::optional<StagingBuffer> staging;
};

// Parses a value such as "4x" or "40Gb/s".
PeakRate parse_peak(const std::string& text);
// Parses a value such as "8GiB at 10Gb/s".
StagingBuffer parse_staging(const std::string& text);

// `workload` must already have its ranks, and `spec` its connections and skew.
void apply_pacing(Section& section, const ParseContext& context, const WorkloadPlan& workload,
                  const PacingInput& input, ShuffleSpec& spec);

}  // namespace crosstalk::scenario
