#include "analysis/figures.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "analysis/counter_figures.h"
#include "analysis/headroom.h"
#include "analysis/traffic.h"
#include "analysis/uplink_figures.h"
#include "core/error.h"
#include "core/step_timetable.h"
#include "core/text.h"

namespace crosstalk::analysis {
namespace {

using Bound = Figure::Bound;
using Kind = Figure::Kind;

constexpr double kNanosPerMicro = 1e3;
constexpr double kBitsPerByte = 8;
constexpr double kGiga = 1e9;

Figure absent(const std::string& reason, Kind kind = Kind::real) {
  return {.kind = kind, .reason = reason};
}
Figure counted(std::integral auto count) { return {static_cast<double>(count), Kind::count}; }

Figure scaled(Figure figure, double factor) {
  if (figure.value) {
    *figure.value *= factor;
  }
  return figure;
}

Figure too_few(const Statistic& statistic, std::int64_t count, Kind kind = Kind::real) {
  if (count == 0) {
    return absent("no sample was taken", kind);
  }
  return absent(fmt::format("{} needs {} samples, and has {}", statistic.name,
                            statistic.least_samples, count),
                kind);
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
                  const WorkloadSeries& series, Condition condition,
                  std::optional<std::uint32_t> rail = {})
      : figures_(figures),
        evidence_(evidence),
        index_(index),
        condition_(condition),
        workload_(evidence.plan.workloads[index]),
        series_(series.*condition),
        rail_(rail),
        stem_(rail ? fmt::format("rails.{}.", *rail) : "") {}

  void write_times() {
    add("count", counted(series_.count()));
    add("unfinished", counted(series_.unfinished()));
    for (const Statistic& statistic : kStatistics) {
      add(fmt::format("time_us.{}", statistic.name), time(statistic));
    }
    Figure longest = time(kStatistics[0]);
    longest.value = longest.value ? std::optional(series_.max() / kNanosPerMicro) : std::nullopt;
    add("time_us.max", longest);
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
    for (const auto& [path, figure] : counter_figures(evidence_, index_, condition_)) {
      add("counters." + path, figure);
    }
    const auto is_shuffle = [](const WorkloadPlan& each) { return each.shuffle() != nullptr; };
    if (condition_ == &WorkloadSeries::together && !is_shuffle(workload_) &&
        std::ranges::any_of(evidence_.plan.workloads, is_shuffle)) {
      write_split("in_burst", series_.in_burst());
      write_split("between_bursts", series_.between_bursts());
      write_recovery();
    }
  }

 private:
  void add(std::string_view path, Figure figure) {
    if (series_.rounds().empty()) {
      figure = absent("no such phase finished", figure.kind);
    }
    figures_.add(fmt::format("{}{}.{}", stem_,
                             condition_ == &WorkloadSeries::alone ? "alone" : "together", path),
                 std::move(figure));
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
    add("algbw_GBps", algorithm);
    add("busbw_GBps", bus);
    add("ceiling_share", ceiling_share(bus));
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
      add(fmt::format("rank_mean_us.{}", name), figure);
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
    add("exposed_us", exposed);
    const Figure ideal = ideal_step(workload_);
    add("ideal_ratio", ideal.value ? scaled(mean, 1 / *ideal.value) : ideal);
  }

  void write_shuffle() {
    const Figure goodput{series_.rounds().empty()
                             ? 0
                             : goodput_of(evidence_.plan, workload_, series_).per_second / kGiga};
    add("goodput_Gbps", goodput);
    add("ceiling_share", ceiling_share(goodput));
    add("overloaded", {series_.overloaded() ? 1 : 0, Kind::flag});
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
      add("starved_share", {to_seconds(Nanos{worst}) / measured_seconds()});
    }
    if (workload_.shuffle()->staging) {
      const double sent = real(series_.total(&Counters::bytes_sent));
      add("spilled_share", sent > 0 ? Figure{real(series_.total(&Counters::bytes_spilled)) / sent}
                                    : absent("nothing was sent"));
    }
  }

  // It has the same bound as `rate`, and is absent for the same reason.
  Figure ceiling_share(Figure rate) const {
    if (!workload_.ceiling) {
      return ceiling_figure(workload_);
    }
    rate.value = share_of_ceiling(evidence_.plan, workload_, series_, rail_);
    return rate;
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
      add(fmt::format("{}.{}", name, statistic.name), figure);
    }
  }

  // This and the next stand beside `together`, which keeps the shape of `alone`.
  void write_split(std::string_view name, const Pool& pool) {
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
      figures_.add(fmt::format("{}.time_us.{}", name, statistic.name), figure);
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
      figures_.add(fmt::format("recovery_us.{}", name), figure);
    }
  }

  Figure busiest_core() const {
    double busiest = 0;
    for (const CoreUse& core : cores_of(evidence_.plan, workload_, evidence_.seen.series[index_])) {
      busiest = std::max(
          busiest, (condition_ == &WorkloadSeries::alone ? core.alone : core.together).value_or(0));
    }
    return {busiest};
  }

  Figures& figures_;
  const Evidence& evidence_;
  std::size_t index_;
  Condition condition_;
  const WorkloadPlan& workload_;
  const Series& series_;
  std::optional<std::uint32_t> rail_;
  std::string stem_;
};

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

Figure slowdown(const Statistic& statistic, const WorkloadSeries& series, Nanos phase) {
  const Pairs pairs(series);
  if (const auto reason = why_no_slowdown(series, pairs)) {
    return absent(*reason, Kind::slowdown);
  }
  Figure figure{.kind = Kind::slowdown,
                .bound = series.together.unfinished() > 0 ? Bound::at_least : Bound::exact};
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
  const Estimate estimate = geometric_mean(ratios);
  figure.value = estimate.value;
  figure.interval = estimate.interval;
  if (!estimate.interval) {
    figure.reason = fmt::format("an interval needs {} rounds", kLeastRoundsForInterval);
  }
  return figure;
}

// The same work in a longer step leaves the GPUs idle for the difference.
Figure mfu_lost(Figure slowdown) {
  const auto lost = [](double ratio) { return 1 - 1 / ratio; };
  if (slowdown.value) {
    slowdown.value = lost(*slowdown.value);
  }
  if (slowdown.interval) {
    slowdown.interval = Interval{lost(slowdown.interval->low), lost(slowdown.interval->high)};
  }
  return slowdown;
}

void add_collective_figures(Figures& figures, const WorkloadPlan& workload,
                            const WorkloadSeries& series) {
  std::int64_t verified = std::numeric_limits<std::int64_t>::max();
  for (std::size_t rank = 0; rank < workload.ranks.size(); ++rank) {
    verified = std::min(verified, series.alone.total(&Counters::verified, rank) +
                                      series.together.total(&Counters::verified, rank));
  }
  const std::int64_t wrong =
      series.alone.total(&Counters::wrong) + series.together.total(&Counters::wrong);
  figures.add("size_bytes", counted(std::get<CollectiveSpec>(workload.spec).size));
  figures.add("ceiling_GBps", scaled(ceiling_figure(workload), 1 / kBitsPerByte / kGiga));
  if (const TrainingStep* step = workload.step()) {
    figures.add("compute_us", {real(step->compute.count()) / kNanosPerMicro});
    figures.add("ideal_step_us", ideal_step(workload));
  }
  figures.add("verified", counted(verified));
  figures.add("wrong", verified > 0 || wrong > 0
                           ? counted(wrong)
                           : absent("no verifying iteration finished", Kind::count));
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

void add_slowdowns(Figures& figures, const std::string& stem, const WorkloadSeries& series,
                   Nanos phase) {
  for (const Statistic& statistic : kStatistics) {
    figures.add(fmt::format("{}slowdown.{}", stem, statistic.name),
                slowdown(statistic, series, phase));
  }
}

void add_rail_figures(Figures& figures, const Evidence& evidence, std::size_t index) {
  const Plan& plan = evidence.plan;
  for (std::uint32_t rail = 0; const WorkloadSeries& series : evidence.seen.rails[index]) {
    const std::string stem = fmt::format("rails.{}.", rail);
    const bool lost =
        std::ranges::count(plan.workloads[index].lost_rails, rail, &LostRail::rail) > 0;
    Figures own;
    ConditionWriter(own, evidence, index, series, &WorkloadSeries::alone, rail).write_times();
    if (plan.workloads.size() > 1) {
      ConditionWriter(own, evidence, index, series, &WorkloadSeries::together, rail).write_times();
      add_slowdowns(own, stem, series, plan.timing.phase);
    }
    for (const auto& [path, figure] : own.entries()) {
      figures.add(path, lost ? absent("this rail is down", figure.kind) : figure);
    }
    ++rail;
  }
}

}  // namespace

const Figure* Figures::find(std::string_view path) const {
  const auto found = std::ranges::find(entries_, path, &Entry::path);
  return found == entries_.end() ? nullptr : &found->figure;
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
  ConditionWriter(figures, evidence, index, series, &WorkloadSeries::alone).write();
  if (plan.workloads.size() > 1) {
    ConditionWriter(figures, evidence, index, series, &WorkloadSeries::together).write();
    add_slowdowns(figures, "", series, plan.timing.phase);
    if (workload.step() != nullptr) {
      figures.add("mfu_lost", mfu_lost(figures.at("slowdown.mean")));
    }
  }
  return figures;
}

}  // namespace crosstalk::analysis
