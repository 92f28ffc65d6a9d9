#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/util/units.h"

// What a pipeline asks of a link, by arithmetic alone.

namespace crosstalk::analysis {

// The rules of thumb, as shares of capacity.
inline constexpr double kSafeBelow = 0.15;
inline constexpr double kRiskAbove = 0.35;

// "safe", "caution" or "risk".
std::string_view zone_of(double utilization);

// Workers that shuffle, or GPUs that read samples.
struct Pipeline {
  bool ingests = false;
  std::uint32_t members = 0;
  BitRate per_member;
  double samples_per_second = 0;  // This and the next: of ingest.
  Bytes sample_size = 0;
  double burst_ratio = 1;
  std::optional<BitRate> link;  // That all of it crosses.
  std::optional<Bytes> stage_data;
};

struct LoadEstimate {
  Pipeline pipeline;
  BitRate rate;
  BitRate peak;
  std::optional<double> utilization;  // This and the next: with a link.
  std::optional<double> peak_utilization;
  std::optional<double> stage_seconds;  // With stage data.
  std::optional<double> stage_seconds_at_line_rate;

  // "network", or else "workers" or "gpus". It needs a link.
  std::string_view bottleneck() const;
};

LoadEstimate estimate_load(const Pipeline& pipeline);
std::string estimate_to_text(const LoadEstimate& estimate);

}  // namespace crosstalk::analysis
