#include "analysis/metrics/phase_metrics.h"

#include <algorithm>
#include <numeric>

#include "analysis/fabric/traffic.h"
#include "analysis/metrics/counter_metrics.h"
#include "analysis/metrics/headroom.h"
#include "core/model/collective_traffic.h"
#include "core/model/step_timetable.h"

namespace crosstalk::analysis {
namespace {

using Bound = Metric::Bound;

class PhaseMetrics {
 public:
  PhaseMetrics(const AnalysisContext& context, std::size_t index, const WorkloadSeries& series,
               PhaseKind phase, const MetricWriter& writer)
      : context_(context),
        index_(index),
        phase_(phase),
        workload_(context.plan.workloads[index]),
        series_(series.*series_selector(phase)),
        writer_(writer.in_phase(phase)) {
    if (series_.rounds().empty()) {
      writer_ = writer_.all_absent("no such phase finished");
    }
  }

  // Adds the metrics that a single rail also has.
  void add_times() const {
    writer_.add("count", count_metric(series_.count()));
    writer_.add("unfinished", count_metric(series_.unfinished()));
    for (const MetricId id : MetricIds{"time_us.mean", "time_us.p50", "time_us.p99"}) {
      writer_.add(id, time(id.statistic()));
    }
    Metric longest = time(kMean);
    longest.value = longest.value ? std::optional(series_.max() / kNanosPerMicro) : std::nullopt;
    writer_.add("time_us.max", longest);
    if (const auto* collective = workload_.collective()) {
      add_bandwidths(*collective);
    }
  }

  void add_all() const {
    add_times();
    workload_.visit([this](const CollectiveSpec& spec) { add_collective(spec); },
                    [this](const ShuffleSpec& spec) { add_shuffle(spec); },
                    [](const ProbeSpec&) {});
    writer_.add("bytes_sent", count_metric(series_.total(&Counters::bytes_sent)));
    writer_.add("bytes_received", count_metric(series_.total(&Counters::bytes_received)));
    writer_.add("cpu_busy", busiest_core());
    add_counter_metrics(context_, index_, series_selector(phase_), writer_);
  }

 private:
  double measured_seconds() const { return to_seconds(series_.measured(context_.plan)); }

  Metric time(const Statistic& statistic) const {
    if (series_.count() < statistic.min_samples) {
      return too_few(statistic, series_.count());
    }
    // Under overload the backlog keeps growing, so a longer phase would give longer times.
    const bool open_ended = series_.unfinished() > 0 || series_.overloaded();
    return {.value = statistic.of(series_) / kNanosPerMicro,
            .bound = open_ended ? Bound::at_least : Bound::exact};
  }

  void add_bandwidths(const CollectiveSpec& spec) const {
    Metric algorithm = time(kMean);
    // A lower bound on the time is an upper bound on the rate.
    algorithm.bound = algorithm.bound == Bound::exact ? Bound::exact : Bound::at_most;
    Metric bus = algorithm;
    if (algorithm.value) {
      const double nanos = exchange_time(workload_, series_);
      algorithm.value = algorithm_bandwidth(spec, nanos);
      bus.value = bus_bandwidth(workload_, nanos);
    }
    writer_.add("algbw_GBps", algorithm);
    writer_.add("busbw_GBps", bus);
    add_ceiling_share(bus);
  }

  void add_collective(const CollectiveSpec& spec) const {
    const Histogram messages = series_.completions();
    const Metric no_messages = absent("TCP does not report when a message was delivered");
    const bool timed = spec.transport == TransportKind::rdma;
    writer_.add("message_us.p50", timed ? completion_time(messages, kP50) : no_messages);
    writer_.add("message_us.p99", timed ? completion_time(messages, kP99) : no_messages);
    add_rank_means(spec);
    if (spec.step) {
      add_step(*spec.step);
    }
  }

  // A broadcast's root finishes as soon as its data is queued, so it is left out.
  void add_rank_means(const CollectiveSpec& spec) const {
    std::vector<double> means;
    for (std::uint32_t rank = 0; rank < workload_.rank_count(); ++rank) {
      const std::int64_t samples = series_.total(&Counters::samples, rank);
      if (samples > 0 && (spec.op != Op::broadcast || rank % workload_.ring_size() != spec.root)) {
        means.push_back(real(series_.total(&Counters::total_ns, rank)) / real(samples));
      }
    }
    const auto micros = [&](const auto& select) {
      Metric metric = time(kMean);
      metric.value = means.empty() ? std::nullopt : std::optional(select() / kNanosPerMicro);
      return metric;
    };
    writer_.add("rank_mean_us.first", micros([&] { return means.front(); }));
    writer_.add("rank_mean_us.mean", micros([&] {
                  return std::reduce(means.begin(), means.end()) / real(means.size());
                }));
    writer_.add("rank_mean_us.min", micros([&] { return std::ranges::min(means); }));
    writer_.add("rank_mean_us.max", micros([&] { return std::ranges::max(means); }));
  }

  void add_step(const TrainingStep& step) const {
    const Metric mean = time(kMean);
    Metric exposed = mean;
    const double bubble = real(pipeline_bubble(workload_).count());
    if (exposed.value) {
      *exposed.value -= (real(step.compute.count()) + bubble) / kNanosPerMicro;
    }
    writer_.add("exposed_us", exposed);
    if (workload_.job() != nullptr) {
      add_exposed_times(exposed, bubble);
    }
    const Metric ideal = ideal_step(workload_);
    writer_.add("ideal_ratio", ideal.value ? scaled(mean, 1 / *ideal.value) : ideal);
  }

  // Each is the mean over the ranks. The bubble is a wait for another stage that no traffic causes.
  void add_exposed_times(Metric metric, double bubble) const {
    const double samples = real(series_.total(&Counters::samples));
    for (std::size_t kind = 0;
         const MetricId id : MetricIds{"exposed.data_us", "exposed.pipeline_us",
                                       "exposed.expert_us", "exposed.tensor_us"}) {
      if (metric.value) {
        const double inherent =
            static_cast<TrafficKind>(kind) == TrafficKind::pipeline ? bubble : 0;
        const double waited = real(series_.total(kWaitCounters.at(kind))) / samples;
        metric.value = std::max(waited - inherent, 0.0) / kNanosPerMicro;
      }
      writer_.add(id, metric);
      ++kind;
    }
  }

  void add_shuffle(const ShuffleSpec& spec) const {
    const Metric goodput{series_.total_goodput().per_second / 1e9};
    writer_.add("goodput_Gbps", goodput);
    add_ceiling_share(goodput);
    writer_.add("overloaded", {series_.overloaded() ? 1 : 0});
    const Histogram blocks = series_.completions();
    writer_.add("block_us.p50", completion_time(blocks, kP50));
    writer_.add("block_us.p99", completion_time(blocks, kP99));
    const auto lateness = [&](std::int64_t nanos, std::int64_t bursts) {
      return series_.count() == 0 ? too_few(kMean, 0)
                                  : Metric{static_cast<double>(nanos) /
                                           static_cast<double>(bursts) / kNanosPerMicro};
    };
    writer_.add("late_us.mean", lateness(series_.total(&Counters::late_ns), series_.count()));
    writer_.add("late_us.max", lateness(series_.maximum(&Counters::late_max_ns), 1));
    if (workload_.ingest() != nullptr) {
      std::int64_t worst = 0;
      for (std::size_t rank = 0; rank < workload_.ranks.size(); ++rank) {
        worst = std::max(worst, series_.total(&Counters::starved_ns, rank));
      }
      writer_.add("starved_share", {to_seconds(Nanos{worst}) / measured_seconds()});
    }
    if (spec.staging) {
      const double sent = real(series_.total(&Counters::bytes_sent));
      writer_.add("spilled_share",
                  sent > 0 ? Metric{real(series_.total(&Counters::bytes_spilled)) / sent}
                           : absent("nothing was sent"));
    }
  }

  // The share has the same bound as `rate`, and is absent for the same reason.
  void add_ceiling_share(Metric rate) const {
    rate.value = share_of_ceiling(workload_, series_, writer_.place().rail);
    writer_.add("ceiling_share", workload_.ceiling ? rate : ceiling_metric(workload_));
  }

  Metric completion_time(const Histogram& completions, const Statistic& statistic) const {
    if (completions.count() < statistic.min_samples) {
      return too_few(statistic, completions.count());
    }
    return {.value = real(completions.quantile(statistic.share).count()) / kNanosPerMicro,
            .bound = series_.unfinished() > 0 ? Bound::at_least : Bound::exact};
  }

  Metric busiest_core() const {
    double busiest = 0;
    for (const CoreUse& core :
         cores_of(context_.plan, workload_, context_.observed.series[index_])) {
      busiest =
          std::max(busiest, (phase_ == PhaseKind::alone ? core.alone : core.together).value_or(0));
    }
    return {busiest};
  }

  const AnalysisContext& context_;
  std::size_t index_;
  PhaseKind phase_;
  const WorkloadPlan& workload_;
  const Series& series_;
  MetricWriter writer_;
};

}  // namespace

Metric ceiling_metric(const WorkloadPlan& workload) {
  if (!workload.ceiling) {
    return absent("a port does not report its link rate; give the agent --link-rate");
  }
  return {workload.ceiling->per_second};
}

Metric ideal_step(const WorkloadPlan& workload) {
  Metric ideal = ceiling_metric(workload);
  if (ideal.value) {
    ideal.value =
        real(CollectiveTraffic(workload).ideal_time({*ideal.value}).count()) / kNanosPerMicro;
  }
  return ideal;
}

void add_phase_metrics(const AnalysisContext& context, std::size_t workload, PhaseKind phase,
                       const MetricWriter& writer) {
  PhaseMetrics(context, workload, context.observed.series[workload], phase, writer).add_all();
}

void add_rail_phase_metrics(const AnalysisContext& context, std::size_t workload,
                            const WorkloadSeries& series, PhaseKind phase,
                            const MetricWriter& writer) {
  PhaseMetrics(context, workload, series, phase, writer).add_times();
}

}  // namespace crosstalk::analysis
