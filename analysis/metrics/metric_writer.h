#pragma once

#include <string_view>

#include "analysis/metrics/metric_table.h"
#include "analysis/metrics/metrics.h"

// The only way to add a value to a workload's Metrics. The writer takes the path, the unit and all
// else but the value from the metric table:
//
//   writer.in_phase(PhaseKind::alone).add("cpu_busy", {0.4});  // Adds "alone.cpu_busy".

namespace crosstalk::analysis {

class MetricWriter {
 public:
  // Both arguments must outlive the writer and its copies.
  MetricWriter(Metrics& metrics, const WorkloadPlan& workload)
      : metrics_(&metrics), workload_(&workload) {}

  MetricWriter in_phase(PhaseKind phase) const;
  MetricWriter on_rail(std::uint32_t rail) const;
  // Returns a writer that records every metric as absent. A reason that was given earlier stays.
  MetricWriter all_absent(std::string_view reason) const;

  const MetricPlace& place() const { return place_; }
  void add(MetricId id, Metric metric) const;

 private:
  Metrics* metrics_;
  const WorkloadPlan* workload_;
  MetricPlace place_;
  std::string absent_reason_;
};

}  // namespace crosstalk::analysis
