#include "analysis/metrics/metric_writer.h"

#include <utility>

namespace crosstalk::analysis {

MetricWriter MetricWriter::in_phase(PhaseKind phase) const {
  MetricWriter writer = *this;
  writer.place_.phase = phase;
  return writer;
}

MetricWriter MetricWriter::on_rail(std::uint32_t rail) const {
  MetricWriter writer = *this;
  writer.place_.rail = rail;
  return writer;
}

MetricWriter MetricWriter::all_absent(std::string_view reason) const {
  MetricWriter writer = *this;
  if (absent_reason_.empty()) {
    writer.absent_reason_ = reason;
  }
  return writer;
}

void MetricWriter::add(MetricId id, Metric metric) const {
  const MetricDefinition& definition = id.definition();
  if (!absent_reason_.empty()) {
    metric = absent(absent_reason_);
  }
  metric.kind = definition.kind();
  metric.unit = definition.unit;
  metrics_->entries_.push_back({path_of(definition, place_), std::move(metric),
                                metric_info(definition, place_, *workload_)});
}

}  // namespace crosstalk::analysis
