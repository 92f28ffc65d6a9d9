#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/util/units.h"

// The arithmetic behind `crosstalk estimate`: how much of a link a data pipeline would use. Nothing
// is measured.

namespace crosstalk::analysis {

// Rules of thumb for ETL traffic on a shared link, as shares of the link's capacity.
inline constexpr double kSafeBelow = 0.15;
inline constexpr double kRiskAbove = 0.35;

// Returns "safe", "caution" or "risk".
std::string_view zone_of(double utilization);

// Describes either ETL workers that shuffle data, or GPUs that read training samples (an ingest).
struct Pipeline {
  bool is_ingest = false;
  std::uint32_t members = 0;  // The number of workers or GPUs.
  BitRate per_member;
  double samples_per_second = 0;    // For each GPU. Only an ingest has this.
  Bytes sample_size = 0;            // Only an ingest has this.
  double burst_ratio = 1;           // The peak rate divided by the steady rate.
  std::optional<BitRate> link;      // The speed of the link that all the traffic crosses.
  std::optional<Bytes> stage_data;  // The data that all workers together move in one stage.
};

struct LoadEstimate {
  Pipeline pipeline;
  BitRate rate;
  BitRate peak;
  // These are set if the pipeline has a `link`.
  std::optional<double> utilization;
  std::optional<double> peak_utilization;
  // These are set if the pipeline has `stage_data`. The second also needs a `link`.
  std::optional<double> stage_seconds;
  std::optional<double> stage_seconds_at_line_rate;

  // Returns "network", "workers" or "gpus". It is meaningful only if the pipeline has a `link`.
  std::string_view bottleneck() const;
};

LoadEstimate estimate_load(const Pipeline& pipeline);
std::string estimate_to_text(const LoadEstimate& estimate);

}  // namespace crosstalk::analysis
