#include "analysis/figures.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "analysis/counter_figures.h"
#include "analysis/headroom.h"
#include "analysis/slowdown.h"
#include "analysis/traffic.h"
#include "analysis/uplink_figures.h"
#include "core/ceiling.h"
#include "core/error.h"
#include "core/step_timetable.h"
#include "core/text.h"

namespace crosstalk::analysis {
namespace {

using Bound = Figure::Bound;
using Kind = Figure::Kind;
using Role = FigureInfo::Role;

constexpr double kNanosPerMicro = 1e3;
constexpr double kBitsPerByte = 8;
constexpr double kGiga = 1e9;

Figure counted(std::integral auto count) { return {static_cast<double>(count), Kind::count}; }

Figure scaled(Figure figure, double factor) {
  if (figure.value) {
    *figure.value *= factor;
  }
  return figure;
}

Figure ceiling_figure(const WorkloadPlan& workload) {
  if (!workload.ceiling) {
    return absent("a port does not tell its link rate; give the agent --link-rate");
  }
  return {workload.ceiling->per_second};
}

// In microseconds, with every exchange at the ceiling.
Figure ideal_step(const WorkloadPlan& workload) {
  Figure ideal = ceiling_figure(workload);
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
  ConditionWriter(Figures& figures, const Evidence& evidence, std::size_t index,
                  const WorkloadSeries& series, PhaseKind phase,
                  std::optional<std::uint32_t> rail = {})
      : figures_(figures),
        evidence_(evidence),
        index_(index),
        phase_(phase),
        workload_(evidence.plan.workloads[index]),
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
    Figure longest = time(kStatistics[0]);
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
    for (const Figures::Entry& entry : counter_figures(evidence_, index_, condition_of(phase_))) {
      add("counters." + entry.path, entry.figure, {Role::counter});
    }
    if (phase_ == PhaseKind::together && meets_bursts(evidence_.plan, workload_)) {
      write_split("in_burst", series_.in_burst(), false);
      write_split("between_bursts", series_.between_bursts(), true);
      write_recovery();
    }
  }

 private:
  void add(std::string_view path, Figure figure, FigureInfo info = {}) {
    if (series_.rounds().empty()) {
      figure = absent("no such phase finished", figure.kind);
    }
    const auto path_in = [&](PhaseKind phase) {
      return fmt::format("{}{}.{}", stem_, name_of(phase), path);
    };
    info.phase = phase_;
    info.path_alone = path_in(PhaseKind::alone);
    figures_.add(path_in(phase_), std::move(figure), std::move(info));
  }

  double measured_seconds() const { return to_seconds(series_.measured(evidence_.plan)); }

  Figure time(const Statistic& statistic) const {
    if (series_.count() < statistic.least_samples) {
      return too_few(statistic, series_.count());
    }
    // Under overload a longer phase would give longer times.
    const bool open_ended = series_.unfinished() > 0 || series_.overloaded();
    return {.value = statistic.of(series_) / kNanosPerMicro,
            .bound = open_ended ? Bound::at_least : Bound::exact};
  }

  void write_bandwidths(const CollectiveSpec& spec) {
    Figure algorithm = time(kStatistics[0]);
    if (algorithm.value) {
      algorithm.value =
          real(spec.size) / exchange_time(workload_, series_);  // Bytes per ns is GB/s.
      algorithm.bound = algorithm.bound == Bound::exact ? Bound::exact : Bound::at_most;
    }
    const Figure bus = scaled(algorithm, bus_factor(workload_));
    add("algbw_GBps", algorithm, {Role::rate});
    add("busbw_GBps", bus, {Role::rate});
    write_ceiling_share(bus);
  }

  void write_collective(const CollectiveSpec& spec) {
    write_completions("message_us", spec.transport == Carrier::rdma);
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
      Figure figure = time(kStatistics[0]);
      figure.value = means.empty() ? std::nullopt : std::optional(pick() / kNanosPerMicro);
      add(fmt::format("rank_mean_us.{}", name), figure, {Role::time});
    };
    write("first", [&] { return means.front(); });
    write("mean", [&] { return std::reduce(means.begin(), means.end()) / real(means.size()); });
    write("min", [&] { return std::ranges::min(means); });
    write("max", [&] { return std::ranges::max(means); });
  }

  void write_step(const TrainingStep& step) {
    const Figure mean = time(kStatistics[0]);
    Figure exposed = mean;
    if (exposed.value) {
      *exposed.value -= real(step.compute.count()) / kNanosPerMicro;
    }
    add("exposed_us", exposed, {Role::time});
    const Figure ideal = ideal_step(workload_);
    add("ideal_ratio", ideal.value ? scaled(mean, 1 / *ideal.value) : ideal, {Role::time});
  }

  void write_shuffle() {
    const Figure goodput{
        series_.rounds().empty() ? 0 : goodput_of(workload_, series_).per_second / kGiga};
    add("goodput_Gbps", goodput, {Role::rate});
    write_ceiling_share(goodput);
    add("overloaded", {series_.overloaded() ? 1 : 0, Kind::flag}, {Role::time});
    write_completions("block_us", true);
    const auto lateness = [&](std::int64_t nanos, std::int64_t bursts) {
      return series_.count() == 0 ? too_few(kStatistics[0], 0)
                                  : Figure{static_cast<double>(nanos) /
                                           static_cast<double>(bursts) / kNanosPerMicro};
    };
    add("late_us.mean", lateness(series_.total(&Counters::late_ns), series_.count()));
    add("late_us.max", lateness(series_.greatest(&Counters::late_max_ns), 1));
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
          sent > 0 ? Figure{real(series_.total(&Counters::bytes_spilled)) / sent}
                   : absent("nothing was sent"),
          {Role::time});
    }
  }

  // It has the same bound as `rate`, and is absent for the same reason.
  void write_ceiling_share(Figure rate) {
    rate.value = share_of_ceiling(workload_, series_, rail_);
    add("ceiling_share", workload_.ceiling ? rate : ceiling_figure(workload_),
        {.role = Role::rate, .has_unattainable_ceiling = !ceiling_is_attainable(workload_)});
  }

  void write_completions(std::string_view name, bool timed) {
    const Histogram completions = series_.completions();
    for (const Statistic& statistic : kQuantiles) {
      Figure figure = timed ? too_few(statistic, completions.count())
                            : absent("TCP does not tell when a message was delivered");
      if (completions.count() >= statistic.least_samples) {
        figure = {.value = static_cast<double>(completions.quantile(statistic.share).count()) /
                           kNanosPerMicro,
                  .bound = series_.unfinished() > 0 ? Bound::at_least : Bound::exact};
      }
      add(fmt::format("{}.{}", name, statistic.name), figure, {Role::time});
    }
  }

  // This and the next stand beside `together`, which keeps the shape of `alone`.
  void write_split(std::string_view name, const Pool& pool, bool needs_gaps) {
    const bool divided = series_.in_burst().count + series_.between_bursts().count > 0;
    const std::string undivided =
        "the bursts were too many to keep, or shorter than the clocks' error";
    figures_.add(fmt::format("{}.count", name),
                 divided ? counted(pool.count) : absent(undivided, Kind::count));
    for (const Statistic& statistic : kStatistics) {
      Figure figure = divided ? too_few(statistic, pool.count) : absent(undivided);
      if (pool.count >= statistic.least_samples) {
        figure = {.value = (statistic.share > 0 ? quantile(pool.times, statistic.share)
                                                : pool.total / real(pool.count)) /
                           kNanosPerMicro,
                  .bound = series_.unfinished() > 0 ? Bound::at_least : Bound::exact};
      }
      figures_.add(fmt::format("{}.time_us.{}", name, statistic.name), figure,
                   {.role = Role::time,
                    .phase = phase_,
                    .statistic = &statistic,
                    .needs_burst_times = true,
                    .needs_gaps = needs_gaps,
                    .path_alone = fmt::format("alone.time_us.{}", statistic.name)});
    }
  }

  void write_recovery() {
    const Recovery& recovery = evidence_.seen.series[index_].recovery;
    for (const auto& [name, nanos] : {std::pair{"mean", recovery.mean}, {"max", recovery.max}}) {
      Figure figure{nanos / kNanosPerMicro};
      if (recovery.count == 0) {
        figure = absent("no sample is known to lie wholly between two bursts");
      } else if (recovery.lower_bound) {
        figure.bound = Bound::at_least;
        figure.reason = "some bursts came before it had recovered from the last";
      }
      figures_.add(
          fmt::format("recovery_us.{}", name), figure,
          {.role = Role::time, .phase = phase_, .needs_burst_times = true, .needs_gaps = true});
    }
  }

  Figure busiest_core() const {
    double busiest = 0;
    for (const CoreUse& core : cores_of(evidence_.plan, workload_, evidence_.seen.series[index_])) {
      busiest =
          std::max(busiest, (phase_ == PhaseKind::alone ? core.alone : core.together).value_or(0));
    }
    return {busiest};
  }

  Figures& figures_;
  const Evidence& evidence_;
  std::size_t index_;
  PhaseKind phase_;
  const WorkloadPlan& workload_;
  const Series& series_;
  std::optional<std::uint32_t> rail_;
  std::string stem_;
};

void add_collective_figures(Figures& figures, const WorkloadPlan& workload,
                            const WorkloadSeries& series) {
  figures.add("size_bytes", counted(std::get<CollectiveSpec>(workload.spec).size));
  figures.add("ceiling_GBps", scaled(ceiling_figure(workload), 1 / kBitsPerByte / kGiga));
  if (const TrainingStep* step = workload.step()) {
    figures.add("compute_us", {real(step->compute.count()) / kNanosPerMicro});
    figures.add("ideal_step_us", ideal_step(workload));
  }
  const auto [verified, wrong] = checked_sums(workload, series);
  figures.add("verified", verified);
  figures.add("wrong", wrong);
}

void add_shuffle_figures(Figures& figures, const WorkloadPlan& workload) {
  const auto& spec = std::get<ShuffleSpec>(workload.spec);
  figures.add("burst_bytes", counted(spec.burst));
  figures.add("ceiling_Gbps", scaled(ceiling_figure(workload), 1 / kGiga));
  const auto offered = offered_rate(spec);
  Figure figure = absent(spec.aim ? "bursts follow the training steps" : "bursts run back to back");
  if (offered && !spec.aim) {
    figure = {sender_count(workload) * offered->per_second / kGiga};
  }
  figures.add("offered_Gbps", figure);
}

void add_rail_figures(Figures& figures, const Evidence& evidence, std::size_t index) {
  const Plan& plan = evidence.plan;
  for (std::uint32_t rail = 0; const WorkloadSeries& series : evidence.seen.rails[index]) {
    const std::string stem = fmt::format("rails.{}.", rail);
    const bool lost =
        std::ranges::count(plan.workloads[index].lost_rails, rail, &LostRail::rail) > 0;
    Figures own;
    ConditionWriter(own, evidence, index, series, PhaseKind::alone, rail).write_times();
    if (plan.workloads.size() > 1) {
      ConditionWriter(own, evidence, index, series, PhaseKind::together, rail).write_times();
      add_slowdowns(plan, plan.workloads[index], series, stem, own);
    }
    for (const auto& [path, figure, info] : own.entries()) {
      figures.add(path, lost ? absent("this rail is down", figure.kind) : figure, info);
    }
    ++rail;
  }
}

}  // namespace

Figure too_few(const Statistic& statistic, std::int64_t count) {
  if (count == 0) {
    return absent("no sample was taken");
  }
  return absent(fmt::format("{} needs {} samples, and has {}", statistic.name,
                            statistic.least_samples, count));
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

const Figures::Entry* Figures::entry(std::string_view path) const {
  const auto found = std::ranges::find(entries_, path, &Entry::path);
  return found == entries_.end() ? nullptr : &*found;
}

const Figure* Figures::find(std::string_view path) const {
  const Entry* found = entry(path);
  return found == nullptr ? nullptr : &found->figure;
}

const Figure& Figures::at(std::string_view path) const {
  const Figure* figure = find(path);
  if (figure == nullptr) {
    fail("there is no figure {}", quote(path));
  }
  return *figure;
}

Figures figures_of(const Evidence& evidence, std::size_t index) {
  const Plan& plan = evidence.plan;
  const WorkloadPlan& workload = plan.workloads[index];
  const WorkloadSeries& series = evidence.seen.series[index];
  const auto priority = evidence.class_of(index).priority;
  Figures figures;
  figures.add("ranks", counted(workload.ranks.size()));
  figures.add("threads", counted(workload.threads));
  figures.add("dscp", counted(workload.dscp));
  figures.add("priority", priority ? counted(*priority)
                                   : absent("no port counts bytes by priority, and no NIC maps its "
                                            "DSCP to one; set its `priority`",
                                            Kind::count));
  if (workload.collective() != nullptr) {
    add_collective_figures(figures, workload, series);
  } else if (workload.shuffle() != nullptr) {
    add_shuffle_figures(figures, workload);
  }
  if (workload.collective() != nullptr && workload.uses_rdma()) {
    add_uplink_figures(evidence, index, figures);
  }
  add_rail_figures(figures, evidence, index);
  ConditionWriter(figures, evidence, index, series, PhaseKind::alone).write();
  if (plan.workloads.size() > 1) {
    ConditionWriter(figures, evidence, index, series, PhaseKind::together).write();
    add_slowdowns(plan, workload, series, "", figures);
    if (workload.step() != nullptr) {
      add_mfu_lost(figures);
    }
  }
  return figures;
}

}  // namespace crosstalk::analysis
