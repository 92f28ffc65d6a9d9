#include "analysis/metrics/burst_metrics.h"

namespace crosstalk::analysis {
namespace {

Metric pooled_time(const Pool& pool, const Statistic& statistic, bool is_lower_bound) {
  if (pool.count < statistic.min_samples) {
    return too_few(statistic, pool.count);
  }
  const double nanos =
      statistic.share > 0 ? quantile(pool.times, statistic.share) : pool.total / real(pool.count);
  return {.value = nanos / kNanosPerMicro,
          .bound = is_lower_bound ? Metric::Bound::at_least : Metric::Bound::exact};
}

Metric recovery_time(const Recovery& recovery, double nanos) {
  if (recovery.count == 0) {
    return absent("no sample is known to lie wholly between two bursts");
  }
  Metric metric{nanos / kNanosPerMicro};
  if (recovery.lower_bound) {
    metric.bound = Metric::Bound::at_least;
    metric.reason = "some bursts began before the workload had recovered from the previous one";
  }
  return metric;
}

}  // namespace

void add_burst_metrics(const WorkloadSeries& series, const MetricWriter& writer) {
  const Series& together = series.together;
  const MetricWriter split_writer = together.in_burst().count + together.between_bursts().count > 0
                                        ? writer
                                        : writer.all_absent(
                                              "the bursts were too many to store, or shorter than "
                                              "the error between the hosts' clocks");
  const auto add_pool = [&](const Pool& pool, MetricId count, MetricIds times) {
    split_writer.add(count, count_metric(pool.count));
    for (const MetricId id : times) {
      split_writer.add(id, pooled_time(pool, id.statistic(), together.unfinished() > 0));
    }
  };
  add_pool(together.in_burst(), "in_burst.count",
           {"in_burst.time_us.mean", "in_burst.time_us.p50", "in_burst.time_us.p99"});
  add_pool(
      together.between_bursts(), "between_bursts.count",
      {"between_bursts.time_us.mean", "between_bursts.time_us.p50", "between_bursts.time_us.p99"});
  writer.add("recovery_us.mean", recovery_time(series.recovery, series.recovery.mean));
  writer.add("recovery_us.max", recovery_time(series.recovery, series.recovery.max));
}

}  // namespace crosstalk::analysis
