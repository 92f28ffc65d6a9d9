#include "analysis/metrics/metrics.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "analysis/fabric/traffic.h"
#include "analysis/metrics/counter_metrics.h"
#include "analysis/metrics/headroom.h"
#include "analysis/metrics/slowdown.h"
#include "analysis/metrics/uplink_metrics.h"
#include "core/model/ceiling.h"
#include "core/model/step_timetable.h"
#include "core/util/error.h"
#include "core/util/text.h"

namespace crosstalk::analysis {
namespace {

using Bound = Metric::Bound;
using Kind = Metric::Kind;
using Role = MetricInfo::Role;

constexpr double kNanosPerMicro = 1e3;
constexpr double kBitsPerByte = 8;
constexpr double kGiga = 1e9;

Metric counted(std::integral auto count) { return {static_cast<double>(count), Kind::count}; }

Metric scaled(Metric metric, double factor) {
  if (metric.value) {
    *metric.value *= factor;
  }
  return metric;
}

Metric ceiling_metric(const WorkloadPlan& workload) {
  if (!workload.ceiling) {
    return absent("a port does not tell its link rate; give the agent --link-rate");
  }
  return {workload.ceiling->per_second};
}

// In microseconds, with every exchange at the ceiling.
Metric ideal_step(const WorkloadPlan& workload) {
  Metric ideal = ceiling_metric(workload);
  const auto& spec = std::get<CollectiveSpec>(workload.spec);
  if (ideal.value && spec.step) {
    const double seconds = seconds_for(spec.size, {*ideal.value}) * bus_factor(workload);
    ideal.value = real(step_time(*spec.step, from_seconds(seconds)).count()) / kNanosPerMicro;
  }
  return ideal;
}

// Adds the figures under "alone" or "together": a workload's, or after `stem` one rail's.
class ConditionWriter {
 public:
  ConditionWriter(Metrics& metrics, const AnalysisContext& context, std::size_t index,
                  const WorkloadSeries& series, PhaseKind phase,
                  std::optional<std::uint32_t> rail = {})
      : metrics_(metrics),
        context_(context),
        index_(index),
        phase_(phase),
        workload_(context.plan.workloads[index]),
        series_(series.*condition_of(phase)),
        rail_(rail),
        stem_(rail ? fmt::format("rails.{}.", *rail) : "") {}

  void write_times() {
    add("count", counted(series_.count()));
    add("unfinished", counted(series_.unfinished()));
    for (const Statistic& statistic : kStatistics) {
      add(fmt::format("time_us.{}", statistic.name), time(statistic),
          {.role = Role::time, .statistic = &statistic});
    }
    Metric longest = time(kStatistics[0]);
    longest.value = longest.value ? std::optional(series_.max() / kNanosPerMicro) : std::nullopt;
    add("time_us.max", longest, {Role::time});
    if (const auto* collective = workload_.collective()) {
      write_bandwidths(*collective);
    }
  }

  void write() {
    write_times();
    if (const auto* collective = workload_.collective()) {
      write_collective(*collective);
    } else if (workload_.shuffle() != nullptr) {
      write_shuffle();
    }
    add("bytes_sent", counted(series_.total(&Counters::bytes_sent)));
    add("bytes_received", counted(series_.total(&Counters::bytes_received)));
    add("cpu_busy", busiest_core());
    for (const Metrics::Entry& entry : counter_metrics(context_, index_, condition_of(phase_))) {
      add("counters." + entry.path, entry.metric, {Role::counter});
    }
    if (phase_ == PhaseKind::together && meets_bursts(context_.plan, workload_)) {
      write_split("in_burst", series_.in_burst(), false);
      write_split("between_bursts", series_.between_bursts(), true);
      write_recovery();
    }
  }

 private:
  void add(std::string_view path, Metric metric, MetricInfo info = {}) {
    if (series_.rounds().empty()) {
      metric = absent("no such phase finished", metric.kind);
    }
    const auto path_in = [&](PhaseKind phase) {
      return fmt::format("{}{}.{}", stem_, name_of(phase), path);
    };
    info.phase = phase_;
    info.path_alone = path_in(PhaseKind::alone);
    metrics_.add(path_in(phase_), std::move(metric), std::move(info));
  }

  double measured_seconds() const { return to_seconds(series_.measured(context_.plan)); }

  Metric time(const Statistic& statistic) const {
    if (series_.count() < statistic.min_samples) {
      return too_few(statistic, series_.count());
    }
    // Under overload a longer phase would give longer times.
    const bool open_ended = series_.unfinished() > 0 || series_.overloaded();
    return {.value = statistic.of(series_) / kNanosPerMicro,
            .bound = open_ended ? Bound::at_least : Bound::exact};
  }

  void write_bandwidths(const CollectiveSpec& spec) {
    Metric algorithm = time(kStatistics[0]);
    if (algorithm.value) {
      algorithm.value =
          real(spec.size) / exchange_time(workload_, series_);  // Bytes per ns is GB/s.
      algorithm.bound = algorithm.bound == Bound::exact ? Bound::exact : Bound::at_most;
    }
    const Metric bus = scaled(algorithm, bus_factor(workload_));
    add("algbw_GBps", algorithm, {Role::rate});
    add("busbw_GBps", bus, {Role::rate});
    write_ceiling_share(bus);
  }

  void write_collective(const CollectiveSpec& spec) {
    write_completions("message_us", spec.transport == TransportKind::rdma);
    write_rank_means(spec);
    if (spec.step) {
      write_step(*spec.step);
    }
  }

  // A broadcast's root is done once its data is queued, so it is left out.
  void write_rank_means(const CollectiveSpec& spec) {
    std::vector<double> means;
    for (std::uint32_t rank = 0; rank < workload_.rank_count(); ++rank) {
      const std::int64_t samples = series_.total(&Counters::samples, rank);
      if (samples > 0 && (spec.op != Op::broadcast || rank % workload_.ring_size() != spec.root)) {
        means.push_back(real(series_.total(&Counters::total_ns, rank)) / real(samples));
      }
    }
    const auto write = [&](std::string_view name, const auto& pick) {
      Metric metric = time(kStatistics[0]);
      metric.value = means.empty() ? std::nullopt : std::optional(pick() / kNanosPerMicro);
      add(fmt::format("rank_mean_us.{}", name), metric, {Role::time});
    };
    write("first", [&] { return means.front(); });
    write("mean", [&] { return std::reduce(means.begin(), means.end()) / real(means.size()); });
    write("min", [&] { return std::ranges::min(means); });
    write("max", [&] { return std::ranges::max(means); });
  }

  void write_step(const TrainingStep& step) {
    const Metric mean = time(kStatistics[0]);
    Metric exposed = mean;
    if (exposed.value) {
      *exposed.value -= real(step.compute.count()) / kNanosPerMicro;
    }
    add("exposed_us", exposed, {Role::time});
    const Metric ideal = ideal_step(workload_);
    add("ideal_ratio", ideal.value ? scaled(mean, 1 / *ideal.value) : ideal, {Role::time});
  }

  void write_shuffle() {
    const Metric goodput{
        series_.rounds().empty() ? 0 : goodput_of(workload_, series_).per_second / kGiga};
    add("goodput_Gbps", goodput, {Role::rate});
    write_ceiling_share(goodput);
    add("overloaded", {series_.overloaded() ? 1 : 0, Kind::flag}, {Role::time});
    write_completions("block_us", true);
    const auto lateness = [&](std::int64_t nanos, std::int64_t bursts) {
      return series_.count() == 0 ? too_few(kStatistics[0], 0)
                                  : Metric{static_cast<double>(nanos) /
                                           static_cast<double>(bursts) / kNanosPerMicro};
    };
    add("late_us.mean", lateness(series_.total(&Counters::late_ns), series_.count()));
    add("late_us.max", lateness(series_.maximum(&Counters::late_max_ns), 1));
    if (workload_.ingest() != nullptr) {
      std::int64_t worst = 0;
      for (std::size_t rank = 0; rank < workload_.ranks.size(); ++rank) {
        worst = std::max(worst, series_.total(&Counters::starved_ns, rank));
      }
      add("starved_share", {to_seconds(Nanos{worst}) / measured_seconds()}, {Role::time});
    }
    if (workload_.shuffle()->staging) {
      const double sent = real(series_.total(&Counters::bytes_sent));
      add("spilled_share",
          sent > 0 ? Metric{real(series_.total(&Counters::bytes_spilled)) / sent}
                   : absent("nothing was sent"),
          {Role::time});
    }
  }

  // It has the same bound as `rate`, and is absent for the same reason.
  void write_ceiling_share(Metric rate) {
    rate.value = share_of_ceiling(workload_, series_, rail_);
    add("ceiling_share", workload_.ceiling ? rate : ceiling_metric(workload_),
        {.role = Role::rate, .has_unattainable_ceiling = !ceiling_is_attainable(workload_)});
  }

  void write_completions(std::string_view name, bool timed) {
    const Histogram completions = series_.completions();
    for (const Statistic& statistic : kQuantiles) {
      Metric metric = timed ? too_few(statistic, completions.count())
                            : absent("TCP does not tell when a message was delivered");
      if (completions.count() >= statistic.min_samples) {
        metric = {.value = static_cast<double>(completions.quantile(statistic.share).count()) /
                           kNanosPerMicro,
                  .bound = series_.unfinished() > 0 ? Bound::at_least : Bound::exact};
      }
      add(fmt::format("{}.{}", name, statistic.name), metric, {Role::time});
    }
  }

  // This and the next stand beside `together`, which keeps the shape of `alone`.
  void write_split(std::string_view name, const Pool& pool, bool needs_gaps) {
    const bool divided = series_.in_burst().count + series_.between_bursts().count > 0;
    const std::string undivided =
        "the bursts were too many to keep, or shorter than the clocks' error";
    metrics_.add(fmt::format("{}.count", name),
                 divided ? counted(pool.count) : absent(undivided, Kind::count));
    for (const Statistic& statistic : kStatistics) {
      Metric metric = divided ? too_few(statistic, pool.count) : absent(undivided);
      if (pool.count >= statistic.min_samples) {
        metric = {.value = (statistic.share > 0 ? quantile(pool.times, statistic.share)
                                                : pool.total / real(pool.count)) /
                           kNanosPerMicro,
                  .bound = series_.unfinished() > 0 ? Bound::at_least : Bound::exact};
      }
      metrics_.add(fmt::format("{}.time_us.{}", name, statistic.name), metric,
                   {.role = Role::time,
                    .phase = phase_,
                    .statistic = &statistic,
                    .needs_burst_times = true,
                    .needs_gaps = needs_gaps,
                    .path_alone = fmt::format("alone.time_us.{}", statistic.name)});
    }
  }

  void write_recovery() {
    const Recovery& recovery = context_.seen.series[index_].recovery;
    for (const auto& [name, nanos] : {std::pair{"mean", recovery.mean}, {"max", recovery.max}}) {
      Metric metric{nanos / kNanosPerMicro};
      if (recovery.count == 0) {
        metric = absent("no sample is known to lie wholly between two bursts");
      } else if (recovery.lower_bound) {
        metric.bound = Bound::at_least;
        metric.reason = "some bursts came before it had recovered from the last";
      }
      metrics_.add(
          fmt::format("recovery_us.{}", name), metric,
          {.role = Role::time, .phase = phase_, .needs_burst_times = true, .needs_gaps = true});
    }
  }

  Metric busiest_core() const {
    double busiest = 0;
    for (const CoreUse& core : cores_of(context_.plan, workload_, context_.seen.series[index_])) {
      busiest =
          std::max(busiest, (phase_ == PhaseKind::alone ? core.alone : core.together).value_or(0));
    }
    return {busiest};
  }

  Metrics& metrics_;
  const AnalysisContext& context_;
  std::size_t index_;
  PhaseKind phase_;
  const WorkloadPlan& workload_;
  const Series& series_;
  std::optional<std::uint32_t> rail_;
  std::string stem_;
};

void add_collective_metrics(Metrics& metrics, const WorkloadPlan& workload,
                            const WorkloadSeries& series) {
  metrics.add("size_bytes", counted(std::get<CollectiveSpec>(workload.spec).size));
  metrics.add("ceiling_GBps", scaled(ceiling_metric(workload), 1 / kBitsPerByte / kGiga));
  if (const TrainingStep* step = workload.step()) {
    metrics.add("compute_us", {real(step->compute.count()) / kNanosPerMicro});
    metrics.add("ideal_step_us", ideal_step(workload));
  }
  const auto [verified, wrong] = checked_sums(workload, series);
  metrics.add("verified", verified);
  metrics.add("wrong", wrong);
}

void add_shuffle_metrics(Metrics& metrics, const WorkloadPlan& workload) {
  const auto& spec = std::get<ShuffleSpec>(workload.spec);
  metrics.add("burst_bytes", counted(spec.burst));
  metrics.add("ceiling_Gbps", scaled(ceiling_metric(workload), 1 / kGiga));
  const auto offered = offered_rate(spec);
  Metric metric = absent(spec.aim ? "bursts follow the training steps" : "bursts run back to back");
  if (offered && !spec.aim) {
    metric = {sender_count(workload) * offered->per_second / kGiga};
  }
  metrics.add("offered_Gbps", metric);
}

void add_rail_metrics(Metrics& metrics, const AnalysisContext& context, std::size_t index) {
  const Plan& plan = context.plan;
  for (std::uint32_t rail = 0; const WorkloadSeries& series : context.seen.rails[index]) {
    const std::string stem = fmt::format("rails.{}.", rail);
    const bool lost =
        std::ranges::count(plan.workloads[index].lost_rails, rail, &LostRail::rail) > 0;
    Metrics own;
    ConditionWriter(own, context, index, series, PhaseKind::alone, rail).write_times();
    if (plan.workloads.size() > 1) {
      ConditionWriter(own, context, index, series, PhaseKind::together, rail).write_times();
      add_slowdowns(plan, plan.workloads[index], series, stem, own);
    }
    for (const auto& [path, metric, info] : own.entries()) {
      metrics.add(path, lost ? absent("this rail is down", metric.kind) : metric, info);
    }
    ++rail;
  }
}

}  // namespace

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
  return {counted(verified), verified > 0 || wrong > 0
                                 ? counted(wrong)
                                 : absent("no verifying iteration finished", Kind::count)};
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
    fail("there is no figure {}", quote(path));
  }
  return *metric;
}

Metrics metrics_of(const AnalysisContext& context, std::size_t index) {
  const Plan& plan = context.plan;
  const WorkloadPlan& workload = plan.workloads[index];
  const WorkloadSeries& series = context.seen.series[index];
  const auto priority = context.class_of(index).priority;
  Metrics metrics;
  metrics.add("ranks", counted(workload.ranks.size()));
  metrics.add("threads", counted(workload.threads));
  metrics.add("dscp", counted(workload.dscp));
  metrics.add("priority", priority ? counted(*priority)
                                   : absent("no port counts bytes by priority, and no NIC maps its "
                                            "DSCP to one; set its `priority`",
                                            Kind::count));
  if (workload.collective() != nullptr) {
    add_collective_metrics(metrics, workload, series);
  } else if (workload.shuffle() != nullptr) {
    add_shuffle_metrics(metrics, workload);
  }
  if (workload.collective() != nullptr && workload.uses_rdma()) {
    add_uplink_metrics(context, index, metrics);
  }
  add_rail_metrics(metrics, context, index);
  ConditionWriter(metrics, context, index, series, PhaseKind::alone).write();
  if (plan.workloads.size() > 1) {
    ConditionWriter(metrics, context, index, series, PhaseKind::together).write();
    add_slowdowns(plan, workload, series, "", metrics);
    if (workload.step() != nullptr) {
      add_mfu_lost(metrics);
    }
  }
  return metrics;
}

}  // namespace crosstalk::analysis
