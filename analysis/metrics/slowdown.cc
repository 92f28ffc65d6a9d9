#include "analysis/metrics/slowdown.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "analysis/metrics/metric_writer.h"

namespace crosstalk::analysis {
namespace {

using Bound = Metric::Bound;

// The rounds that have both a phase alone and a phase together.
struct PairedRounds {
  std::vector<std::pair<const Round*, const Round*>> rounds;  // Alone, together.
  std::int64_t fewest_samples = std::numeric_limits<std::int64_t>::max();

  explicit PairedRounds(const WorkloadSeries& series) : rounds(series.pairs()) {
    for (const auto& [alone, together] : rounds) {
      fewest_samples = std::min({fewest_samples, alone->count, together->count});
    }
  }
};

std::optional<std::string> why_no_slowdown(const WorkloadSeries& series,
                                           const PairedRounds& pairs) {
  if (pairs.rounds.empty()) {
    return "no round has both phases";
  }
  if (series.alone.overloaded() || series.together.overloaded()) {
    return "overloaded: the backlog kept growing, so a slowdown would only reflect the phase's "
           "length";
  }
  if (series.alone.unfinished() > 0) {
    return "samples did not finish even alone";
  }
  if (pairs.fewest_samples == 0) {
    return "a phase has no sample";
  }
  return std::nullopt;
}

Metric with_estimate(Metric metric, std::span<const double> ratios) {
  const Estimate estimate = geometric_mean(ratios);
  metric.value = estimate.value;
  metric.interval = estimate.interval;
  if (!estimate.interval) {
    metric.reason = fmt::format("an interval needs {} rounds", kMinRoundsForInterval);
  }
  return metric;
}

// Returns a slowdown that has its bound, but no value yet.
Metric empty_slowdown(const WorkloadSeries& series) {
  return {.bound = series.together.unfinished() > 0 ? Bound::at_least : Bound::exact};
}

// Only the part of a rare burst that the samples covered is known to have cost anything.
Metric noting_missed_bursts(Metric metric, const PairedRounds& pairs) {
  for (const auto& [alone, together] : pairs.rounds) {
    if (together->rare_burst && !together->rare_burst->covers_burst) {
      metric.bound = Bound::at_least;
      metric.reason = "the samples of a phase did not cover all of its burst; lengthen plan.phase";
    }
  }
  return metric;
}

Metric slowdown(const Statistic& statistic, const WorkloadSeries& series, Nanos phase) {
  const PairedRounds pairs(series);
  if (const auto reason = why_no_slowdown(series, pairs)) {
    return absent(*reason);
  }
  Metric metric = empty_slowdown(series);
  if (pairs.fewest_samples < statistic.min_samples_per_phase) {
    const double needed_seconds = to_seconds(phase) *
                                  static_cast<double>(statistic.min_samples_per_phase) /
                                  static_cast<double>(pairs.fewest_samples);
    const std::string remedy =
        fmt::format("an interval needs {} in each phase, which phase = \"{:.0f}s\" would give",
                    statistic.min_samples_per_phase, std::ceil(1.1 * needed_seconds));
    const std::int64_t pooled = std::min(series.alone.count(), series.together.count());
    if (pooled < statistic.min_samples) {
      metric.reason = fmt::format("{}; {}", too_few(statistic, pooled).reason, remedy);
    } else {
      metric.value = statistic.of(series.together) / statistic.of(series.alone);
      metric.reason = fmt::format("{} is from pooled samples; {}", statistic.name, remedy);
    }
    return metric;
  }

  std::vector<double> ratios;
  ratios.reserve(pairs.rounds.size());
  for (const auto& [alone, together] : pairs.rounds) {
    ratios.push_back(slowdown_in(statistic, *alone, *together));
  }
  return noting_missed_bursts(with_estimate(metric, ratios), pairs);
}

Metric slowdown_in_bursts(const WorkloadSeries& series) {
  if (const auto reason = why_no_slowdown(series, PairedRounds(series))) {
    return absent(*reason);
  }
  const std::vector<double> ratios = in_burst_ratios(series);
  if (ratios.empty()) {
    return absent(
        "no sample is known to have overlapped a burst; the bursts were too many to store, or "
        "shorter "
        "than the error between the hosts' clocks");
  }
  Metric metric = with_estimate(empty_slowdown(series), ratios);
  if (!metric.interval && ratios.size() < series.pairs().size()) {
    metric.reason += " in which a sample overlapped a burst";
  }
  return metric;
}

}  // namespace

bool meets_bursts(const Plan& plan, const WorkloadPlan& workload) {
  return !sends_bursts(workload) && std::ranges::any_of(plan.workloads, sends_bursts);
}

void add_slowdowns(const Plan& plan, const WorkloadPlan& workload, const WorkloadSeries& series,
                   const MetricWriter& writer) {
  for (const MetricId id : MetricIds{"slowdown.mean", "slowdown.p50", "slowdown.p99"}) {
    writer.add(id, slowdown(id.statistic(), series, plan.timing.phase));
  }
  if (meets_bursts(plan, workload)) {
    writer.add("slowdown.in_burst", slowdown_in_bursts(series));
  }
}

Metric lost_per_burst(const WorkloadSeries& series) {
  const PairedRounds pairs(series);
  if (const auto reason = why_no_slowdown(series, pairs)) {
    return absent(*reason);
  }
  double total = 0;
  for (const auto& [alone, together] : pairs.rounds) {
    const auto& cost = together->rare_burst;
    if (!cost || (cost->has_other_load && !cost->mean_outside)) {
      return absent("no sample shows the time without the burst; lengthen plan.phase");
    }
    total += lost_time(*cost, together->mean, alone->mean);
  }
  Metric metric = empty_slowdown(series);
  metric.value = std::max(total, 0.0) / real(pairs.rounds.size()) / kNanosPerMicro;
  return noting_missed_bursts(metric, pairs);
}

// The same work in a longer step leaves the GPUs idle for the extra time.
Metric mfu_lost(const Metric& mean_slowdown) {
  const auto lost = [](double ratio) { return 1 - 1 / ratio; };
  Metric metric = mean_slowdown;
  if (metric.value) {
    metric.value = lost(*metric.value);
  }
  if (metric.interval) {
    metric.interval = Interval{lost(metric.interval->low), lost(metric.interval->high)};
  }
  return metric;
}

}  // namespace crosstalk::analysis
