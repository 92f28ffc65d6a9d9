#include "analysis/studies/budget/estimate.h"

#include <fmt/core.h>

#include <algorithm>

#include "analysis/format/table.h"
#include "analysis/format/text_format.h"
#include "core/util/text.h"

namespace crosstalk::analysis {
namespace {

std::string of_link(std::optional<double> utilization, const Pipeline& pipeline) {
  return utilization && pipeline.link
             ? fmt::format("{:.1f}% of {}", 100 * *utilization, format_rate(*pipeline.link))
             : "";
}

std::string seconds_text(double seconds) { return format_significant(seconds) + " s"; }

std::string limit_text(const LoadEstimate& estimate) {
  if (estimate.bottleneck() == "network") {
    return "the link cannot carry even the steady rate";
  }
  const std::string cause = estimate.pipeline.ingests ? "the link carries all that they use"
                                                      : "their CPUs or disks set the rate";
  return cause + (estimate.peak_utilization > 1 ? ", but the peak overruns the link" : "");
}

}  // namespace

std::string_view zone_of(double utilization) {
  if (utilization < kSafeBelow) {
    return "safe";
  }
  return utilization > kRiskAbove ? "risk" : "caution";
}

std::string_view LoadEstimate::bottleneck() const {
  if (utilization >= 1) {
    return "network";
  }
  return pipeline.ingests ? "gpus" : "workers";
}

LoadEstimate estimate_load(const Pipeline& pipeline) {
  const BitRate rate{pipeline.members * pipeline.per_member.per_second};
  LoadEstimate estimate{pipeline, rate, {rate.per_second * pipeline.burst_ratio}};
  if (pipeline.link) {
    estimate.utilization = rate.per_second / pipeline.link->per_second;
    estimate.peak_utilization = estimate.peak.per_second / pipeline.link->per_second;
  }
  if (pipeline.stage_data) {
    estimate.stage_seconds =
        seconds_for(*pipeline.stage_data, std::min(rate, pipeline.link.value_or(rate)));
    if (pipeline.link) {
      estimate.stage_seconds_at_line_rate = seconds_for(*pipeline.stage_data, *pipeline.link);
    }
  }
  return estimate;
}

std::string estimate_to_text(const LoadEstimate& estimate) {
  const Pipeline& pipeline = estimate.pipeline;
  Table table(3);
  table.add_row({"Rate", format_rate(estimate.rate), of_link(estimate.utilization, pipeline)});
  if (pipeline.burst_ratio > 1) {
    table.add_row({fmt::format("Peak, at {:g}×", pipeline.burst_ratio), format_rate(estimate.peak),
                   of_link(estimate.peak_utilization, pipeline)});
  }
  if (estimate.stage_seconds) {
    const auto& quickest = estimate.stage_seconds_at_line_rate;
    table.add_row({"A stage", seconds_text(*estimate.stage_seconds),
                   quickest ? seconds_text(*quickest) + " at line rate" : ""});
  }
  if (estimate.utilization) {
    table.add_row({"Bottleneck", std::string(estimate.bottleneck()), limit_text(estimate)});
    table.add_row({"Zone", std::string(zone_of(*estimate.utilization)),
                   fmt::format("under {} of the link is safe, and over {} a risk",
                               format_share(kSafeBelow), format_share(kRiskAbove))});
  }
  return fmt::format(
      "{} × {}\n{}\n{}", count_of(pipeline.members, pipeline.ingests ? "GPU" : "worker"),
      format_rate(pipeline.per_member), table.text(),
      paragraph(estimate.utilization
                    ? "This is arithmetic and a rule of thumb. --scenario FILE writes the run that "
                      "tests it, and `crosstalk budget` measures the limit."
                    : "Give --link to see how much of a link this takes.",
                0));
}

}  // namespace crosstalk::analysis
