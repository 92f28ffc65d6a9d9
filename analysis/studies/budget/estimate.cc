#include "analysis/studies/budget/estimate.h"

#include <fmt/core.h>

#include <algorithm>

#include "analysis/format/table.h"
#include "analysis/format/text_format.h"
#include "core/util/text.h"

namespace crosstalk::analysis {
namespace {

std::string link_share_text(std::optional<double> utilization, const Pipeline& pipeline) {
  return utilization && pipeline.link
             ? fmt::format("{:.1f}% of {}", 100 * *utilization, format_rate(*pipeline.link))
             : "";
}

std::string seconds_text(double seconds) { return format_significant(seconds) + " s"; }

std::string bottleneck_text(const LoadEstimate& estimate) {
  if (estimate.bottleneck() == "network") {
    return "the link cannot carry even the steady rate";
  }
  const std::string cause = estimate.pipeline.is_ingest
                                ? "the link can carry all that the GPUs consume"
                                : "their CPUs or disks limit the rate";
  return cause + (estimate.peak_utilization > 1 ? ", but the peak exceeds the link's speed" : "");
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
  return pipeline.is_ingest ? "gpus" : "workers";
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
  table.add_row(
      {"Steady rate", format_rate(estimate.rate), link_share_text(estimate.utilization, pipeline)});
  if (pipeline.burst_ratio > 1) {
    table.add_row({fmt::format("Peak rate ({:g}×)", pipeline.burst_ratio),
                   format_rate(estimate.peak),
                   link_share_text(estimate.peak_utilization, pipeline)});
  }
  if (estimate.stage_seconds) {
    const auto& at_line_rate = estimate.stage_seconds_at_line_rate;
    table.add_row({"Time per stage", seconds_text(*estimate.stage_seconds),
                   at_line_rate ? seconds_text(*at_line_rate) + " at line rate" : ""});
  }
  if (estimate.utilization) {
    table.add_row({"Bottleneck", std::string(estimate.bottleneck()), bottleneck_text(estimate)});
    table.add_row({"Zone", std::string(zone_of(*estimate.utilization)),
                   fmt::format("rule of thumb: under {} of the link is safe, and over {} is risky",
                               format_share(kSafeBelow), format_share(kRiskAbove))});
  }
  return fmt::format(
      "{} × {}\n{}\n{}", count_of(pipeline.members, pipeline.is_ingest ? "GPU" : "worker"),
      format_rate(pipeline.per_member), table.text(),
      paragraph(
          estimate.utilization
              ? "Nothing was measured. To test this estimate on a fabric, add --scenario FILE and "
                "run that file. To measure the highest safe load, use `crosstalk budget`."
              : "Add --link RATE to see what share of a link this load uses.",
          0));
}

}  // namespace crosstalk::analysis
