#pragma once

#include "analysis/metrics/metric_writer.h"

// Computes how a collective or probe behaved during the shuffles' bursts, and between them.

namespace crosstalk::analysis {

// Adds the metrics under "in_burst", "between_bursts" and "recovery_us". They are not under
// "together", so that "together" has the same fields as "alone".
void add_burst_metrics(const WorkloadSeries& series, const MetricWriter& writer);

}  // namespace crosstalk::analysis
