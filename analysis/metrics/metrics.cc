#include "analysis/metrics/metrics.h"

#include <algorithm>
#include <limits>

#include "analysis/metrics/burst_metrics.h"
#include "analysis/metrics/phase_metrics.h"
#include "analysis/metrics/slowdown.h"
#include "analysis/metrics/uplink_metrics.h"
#include "core/model/ceiling.h"
#include "core/model/step_timetable.h"
#include "core/model/volumes.h"
#include "core/util/error.h"
#include "core/util/text.h"

namespace crosstalk::analysis {
namespace {

void add_collective_metrics(const WorkloadPlan& workload, const CollectiveSpec& spec,
                            const WorkloadSeries& series, const MetricWriter& writer) {
  writer.add("size_bytes", count_metric(spec.size));
  writer.add("ceiling_GBps", scaled(ceiling_metric(workload), 1 / 8e9));
  if (const TrainingStep* step = workload.step()) {
    writer.add("compute_us", {real(step->compute.count()) / kNanosPerMicro});
    writer.add("ideal_step_us", ideal_step(workload));
  }
  if (spec.job) {
    writer.add("bytes_per_nic", count_metric(spec.size));
    writer.add("bubble_us", {real(pipeline_bubble(workload).count()) / kNanosPerMicro});
  }
  const auto [verified, wrong] = checked_sums(workload, series);
  writer.add("verified", verified);
  writer.add("wrong", wrong);
}

void add_shuffle_metrics(const WorkloadPlan& workload, const ShuffleSpec& spec,
                         const MetricWriter& writer) {
  writer.add("burst_bytes", count_metric(spec.burst));
  writer.add("ceiling_Gbps", scaled(ceiling_metric(workload), 1 / 1e9));
  const auto offered = offered_rate(spec);
  Metric metric = absent(spec.aim ? "bursts follow the training steps" : "bursts run back to back");
  if (offered && !spec.aim) {
    metric = {sender_count(workload) * offered->per_second / 1e9};
  }
  writer.add("offered_Gbps", metric);
}

void add_rail_metrics(const AnalysisContext& context, std::size_t index,
                      const MetricWriter& writer) {
  const Plan& plan = context.plan;
  const WorkloadPlan& workload = plan.workloads[index];
  for (std::uint32_t rail = 0; const WorkloadSeries& series : context.observed.rails[index]) {
    MetricWriter rail_writer = writer.on_rail(rail);
    if (std::ranges::count(workload.lost_rails, rail, &LostRail::rail) > 0) {
      rail_writer = rail_writer.all_absent("this rail is down");
    }
    add_rail_phase_metrics(context, index, series, PhaseKind::alone, rail_writer);
    if (plan.workloads.size() > 1) {
      add_rail_phase_metrics(context, index, series, PhaseKind::together, rail_writer);
      add_slowdowns(plan, workload, series, rail_writer);
    }
    ++rail;
  }
}

}  // namespace

Metric scaled(Metric metric, double factor) {
  if (metric.value) {
    *metric.value *= factor;
  }
  return metric;
}

Metric too_few(const Statistic& statistic, std::int64_t count) {
  if (count == 0) {
    return absent("no sample was taken");
  }
  return absent(
      fmt::format("{} needs {} samples, and has {}", statistic.name, statistic.min_samples, count));
}

CheckedSums checked_sums(const WorkloadPlan& collective, const WorkloadSeries& series) {
  std::int64_t verified = std::numeric_limits<std::int64_t>::max();
  for (std::size_t rank = 0; rank < collective.ranks.size(); ++rank) {
    verified = std::min(verified, series.alone.total(&Counters::verified, rank) +
                                      series.together.total(&Counters::verified, rank));
  }
  const std::int64_t wrong =
      series.alone.total(&Counters::wrong) + series.together.total(&Counters::wrong);
  return {count_metric(verified),
          verified > 0 || wrong > 0
              ? count_metric(wrong)
              : absent("no verifying iteration finished", Metric::Kind::count)};
}

const Metrics::Entry* Metrics::entry(std::string_view path) const {
  const auto found = std::ranges::find(entries_, path, &Entry::path);
  return found == entries_.end() ? nullptr : &*found;
}

const Metric* Metrics::find(std::string_view path) const {
  const Entry* found = entry(path);
  return found == nullptr ? nullptr : &found->metric;
}

const Metric& Metrics::at(std::string_view path) const {
  const Metric* metric = find(path);
  if (metric == nullptr) {
    fail("there is no metric {}", quote(path));
  }
  return *metric;
}

Metrics metrics_of(const AnalysisContext& context, std::size_t index) {
  const Plan& plan = context.plan;
  const WorkloadPlan& workload = plan.workloads[index];
  const WorkloadSeries& series = context.observed.series[index];
  const auto priority = context.class_of(index).priority;
  Metrics metrics;
  const MetricWriter writer(metrics, workload);
  writer.add("ranks", count_metric(workload.ranks.size()));
  writer.add("threads", count_metric(workload.threads));
  writer.add("dscp", count_metric(workload.dscp));
  writer.add("priority", priority ? count_metric(*priority)
                                  : absent("no port counts bytes by priority, and no NIC maps its "
                                           "DSCP to one; set its `priority`"));
  workload.visit(
      [&](const CollectiveSpec& spec) {
        add_collective_metrics(workload, spec, series, writer);
        if (workload.uses_rdma()) {
          add_uplink_metrics(context, index, writer);
        }
      },
      [&](const ShuffleSpec& spec) { add_shuffle_metrics(workload, spec, writer); },
      [](const ProbeSpec&) {});
  add_rail_metrics(context, index, writer);
  add_phase_metrics(context, index, PhaseKind::alone, writer);
  if (plan.workloads.size() > 1) {
    add_phase_metrics(context, index, PhaseKind::together, writer);
    if (meets_bursts(plan, workload)) {
      add_burst_metrics(series, writer);
      if (rare_burst_period(plan)) {
        writer.add("lost_per_burst_us", lost_per_burst(series));
      }
    }
    add_slowdowns(plan, workload, series, writer);
    if (workload.step() != nullptr) {
      writer.add("mfu_lost", mfu_lost(metrics.at("slowdown.mean")));
    }
  }
  return metrics;
}

}  // namespace crosstalk::analysis
