#include "analysis/slowdown.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>

namespace crosstalk::analysis {
namespace {

using Bound = Figure::Bound;
using Kind = Figure::Kind;

// Both series, cut down to the rounds that have both.
struct Pairs {
  std::vector<std::pair<const Round*, const Round*>> rounds;  // Alone, together.
  std::int64_t fewest_samples = std::numeric_limits<std::int64_t>::max();

  explicit Pairs(const WorkloadSeries& series) : rounds(series.pairs()) {
    for (const auto& [alone, together] : rounds) {
      fewest_samples = std::min({fewest_samples, alone->count, together->count});
    }
  }
};

std::optional<std::string> why_no_slowdown(const WorkloadSeries& series, const Pairs& pairs) {
  if (pairs.rounds.empty()) {
    return "no round has both phases";
  }
  if (series.alone.overloaded() || series.together.overloaded()) {
    return "overloaded: the backlog kept growing, so a ratio would only tell the phase's length";
  }
  if (series.alone.unfinished() > 0) {
    return "samples did not finish even alone";
  }
  if (pairs.fewest_samples == 0) {
    return "a phase has no sample";
  }
  return std::nullopt;
}

Figure with_estimate(Figure figure, std::span<const double> ratios) {
  const Estimate estimate = geometric_mean(ratios);
  figure.value = estimate.value;
  figure.interval = estimate.interval;
  if (!estimate.interval) {
    figure.reason = fmt::format("an interval needs {} rounds", kLeastRoundsForInterval);
  }
  return figure;
}

// It has no value yet.
Figure empty_slowdown(const WorkloadSeries& series) {
  return {.kind = Kind::slowdown,
          .bound = series.together.unfinished() > 0 ? Bound::at_least : Bound::exact};
}

Figure slowdown(const Statistic& statistic, const WorkloadSeries& series, Nanos phase) {
  const Pairs pairs(series);
  if (const auto reason = why_no_slowdown(series, pairs)) {
    return absent(*reason, Kind::slowdown);
  }
  Figure figure = empty_slowdown(series);
  if (pairs.fewest_samples < statistic.least_samples_per_phase) {
    const double needed_seconds = to_seconds(phase) *
                                  static_cast<double>(statistic.least_samples_per_phase) /
                                  static_cast<double>(pairs.fewest_samples);
    const std::string remedy =
        fmt::format("an interval needs {} in each phase, which phase = \"{:.0f}s\" would give",
                    statistic.least_samples_per_phase, std::ceil(1.1 * needed_seconds));
    const std::int64_t pooled = std::min(series.alone.count(), series.together.count());
    if (pooled < statistic.least_samples) {
      figure.reason = fmt::format("{}; {}", too_few(statistic, pooled).reason, remedy);
    } else {
      figure.value = statistic.of(series.together) / statistic.of(series.alone);
      figure.reason = fmt::format("{} is from pooled samples; {}", statistic.name, remedy);
    }
    return figure;
  }

  std::vector<double> ratios;
  ratios.reserve(pairs.rounds.size());
  for (const auto& [alone, together] : pairs.rounds) {
    ratios.push_back(statistic.of(*together) / statistic.of(*alone));
  }
  return with_estimate(figure, ratios);
}

Figure slowdown_in_bursts(const WorkloadSeries& series) {
  if (const auto reason = why_no_slowdown(series, Pairs(series))) {
    return absent(*reason, Kind::slowdown);
  }
  const std::vector<double> ratios = in_burst_ratios(series);
  if (ratios.empty()) {
    return absent(
        "no sample is known to have met a burst; the bursts were too many to keep, or shorter "
        "than the clocks' error",
        Kind::slowdown);
  }
  Figure figure = with_estimate(empty_slowdown(series), ratios);
  if (!figure.interval && ratios.size() < series.pairs().size()) {
    figure.reason += " in which a sample met a burst";
  }
  return figure;
}

}  // namespace

bool meets_bursts(const Plan& plan, const WorkloadPlan& workload) {
  const auto is_shuffle = [](const WorkloadPlan& each) { return each.shuffle() != nullptr; };
  return !is_shuffle(workload) && std::ranges::any_of(plan.workloads, is_shuffle);
}

std::vector<double> in_burst_ratios(const WorkloadSeries& series) {
  std::vector<double> ratios;
  for (const auto& [alone, together] : series.pairs()) {
    if (alone->mean > 0 && together->in_burst_mean > 0) {
      ratios.push_back(together->in_burst_mean / alone->mean);
    }
  }
  return ratios;
}

void add_slowdowns(const Plan& plan, const WorkloadPlan& workload, const WorkloadSeries& series,
                   const std::string& stem, Figures& figures) {
  for (const Statistic& statistic : kStatistics) {
    figures.add(fmt::format("{}slowdown.{}", stem, statistic.name),
                slowdown(statistic, series, plan.timing.phase),
                {.role = FigureInfo::Role::slowdown, .statistic = &statistic, .value_alone = 1});
  }
  if (meets_bursts(plan, workload)) {
    figures.add(stem + "slowdown.in_burst", slowdown_in_bursts(series),
                {.role = FigureInfo::Role::slowdown, .needs_burst_times = true, .value_alone = 1});
  }
}

// The same work in a longer step leaves the GPUs idle for the difference.
void add_mfu_lost(Figures& figures) {
  const auto lost = [](double ratio) { return 1 - 1 / ratio; };
  Figure figure = figures.at("slowdown.mean");
  if (figure.value) {
    figure.value = lost(*figure.value);
  }
  if (figure.interval) {
    figure.interval = Interval{lost(figure.interval->low), lost(figure.interval->high)};
  }
  figures.add("mfu_lost", figure, {.role = FigureInfo::Role::slowdown, .value_alone = 0});
}

}  // namespace crosstalk::analysis
