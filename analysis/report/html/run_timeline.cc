#include "analysis/report/html/run_timeline.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <map>

#include "analysis/stats/timeline.h"

namespace crosstalk::analysis {
namespace {

using Mark = TimelineChart::Mark;

constexpr std::int64_t kSlicesInRun = 12'000;
// Counters are not read more often than this in one phase.
constexpr std::int64_t kMaxPauseSlices = 200;

// Divides one phase into slices of time, and keeps the maximum value of each.
class Slices {
 public:
  Slices(const PhaseRecord& record, Nanos width) : origin_(record.began), width_(width) {}

  void add(Nanos begin, Nanos end, double value) {
    const Mark added{to_seconds(origin_ + begin), to_seconds(origin_ + end), value};
    Mark& mark = marks_.try_emplace(begin / width_, added).first->second;
    mark = {std::min(mark.begin, added.begin), std::max(mark.end, added.end),
            std::max(mark.value, value)};
  }

  Nanos width() const { return width_; }

  void append_to(std::vector<Mark>& marks) const {
    for (const auto& [slice, mark] : marks_) {
      marks.push_back(mark);
    }
  }

 private:
  Nanos origin_;
  Nanos width_;
  std::map<std::int64_t, Mark> marks_;
};

TimelineChart::Track track_for(const WorkloadPlan& workload) {
  using Track = TimelineChart::Track;
  return workload.visit(
      [&](const CollectiveSpec&) { return Track{workload.name + ": time of an iteration"}; },
      [&](const ShuffleSpec&) {
        return Track{workload.name + ": time of a burst", Unit::micros, true};
      },
      [&](const ProbeSpec&) { return Track{workload.name + ": time of a ping"}; });
}

// Adds the times until `end` in which one sender had a burst in flight. Only bursts that were due
// in the measured time are stored, and perhaps not all of those. The others are known from the
// period, and are taken to last as long as the nearest stored one.
void add_bursts_in_flight(const ShuffleSpec& spec, std::span<const Sample> stored, Nanos end,
                          Slices& slices) {
  if (!spec.every) {
    slices.add(0ns, end, 0);
    return;
  }
  for (const Sample& sample : stored) {
    slices.add(sample.began, sample.began + sample.duration, 0);
  }
  const Nanos period = *spec.every;
  if (stored.empty() || !has_regular_bursts(spec)) {
    return;
  }
  if (period < slices.width()) {
    slices.add(0ns, end, 0);
    return;
  }
  if (const Nanos earlier_end = stored.front().began - period + stored.front().duration;
      earlier_end > 0ns) {
    slices.add(0ns, earlier_end, 0);
  }
  for (const Sample& sample : stored) {
    const Nanos next = &sample == &stored.back() ? end : std::next(&sample)->began - period / 2;
    for (Nanos due = sample.began + period; due < next; due += period) {
      slices.add(due, std::min(due + sample.duration, std::max(end, due)), 0);
    }
  }
}

// Sorts the marks, and joins those that overlap.
std::vector<Mark> joined_marks(std::vector<Mark> marks) {
  std::ranges::sort(marks, {}, &Mark::begin);
  std::vector<Mark> joined;
  for (const Mark& mark : marks) {
    if (!joined.empty() && mark.begin <= joined.back().end) {
      joined.back().end = std::max(joined.back().end, mark.end);
    } else {
      joined.push_back(mark);
    }
  }
  return joined;
}

// Adds the counter's increase per second between each two readings, multiplied by `scale` and
// capped at `maximum`.
void add_rates(const CounterTrace& trace, double scale, double maximum, Slices& slices) {
  for (std::size_t index = 1; index < trace.points.size(); ++index) {
    const TracePoint& from = trace.points[index - 1];
    const TracePoint& to = trace.points[index];
    if (to.at > from.at && to.value > from.value) {
      const double rate = real(to.value - from.value) / to_seconds(to.at - from.at);
      slices.add(from.at, to.at, std::min(scale * rate, maximum));
    }
  }
}

void add_pauses(const PhaseRecord& record, Slices& pause_shares, Slices& frame_rates) {
  for (const CounterTrace& trace : record.traces) {
    const CounterKind counter_kind = trace.id.counter_kind;
    if (is_pause_time(counter_kind)) {
      add_rates(trace, 1e-9, 1, pause_shares);
    } else if (counter_kind == CounterKind::pauses_received ||
               counter_kind == CounterKind::pauses_sent) {
      add_rates(trace, 1, std::numeric_limits<double>::max(), frame_rates);
    }
  }
}

}  // namespace

TimelineChart timeline_of(const StoredRun& run) {
  const Plan& plan = run.header().plan;
  const std::int64_t slices = std::max<std::int64_t>(kSlicesInRun / std::ssize(phases_of(plan)), 1);
  const Nanos width = std::max<Nanos>(plan.timing.phase / slices, 1us);
  const Nanos pause_width = std::max(width, plan.timing.phase / kMaxPauseSlices);
  TimelineChart chart{
      fmt::format("Each dash runs from a sample's start to its end, and its height is the sample's "
                  "duration. Only the slowest sample in each {} is shown. Shading marks the times "
                  "in which any burst was in flight, including untimed ones, whose length is "
                  "estimated. Nothing is measured between phases.",
                  format_time(width))};
  const std::size_t workloads_drawn = std::min(plan.workloads.size(), kMaxWorkloadsDrawn);
  for (const WorkloadPlan& workload : std::span{plan.workloads}.first(workloads_drawn)) {
    chart.tracks.push_back(track_for(workload));
  }
  TimelineChart::Track paused{"time stopped by PFC pauses, on the worst port", Unit::share};
  TimelineChart::Track frames{"PFC pause frames per second, on the worst port", Unit::number};

  run.for_each_phase([&](const PhaseRecord& record, const SampleReader& read) {
    const Nanos duration = std::max(record.aborted_at.value_or(plan.timing.phase), 0ns);
    chart.phases.push_back(
        {phase_name(plan, record.phase) + (record.aborted_at ? ", cut short" : ""),
         to_seconds(record.began), to_seconds(record.began + duration)});
    Nanos end = duration;  // Until the last sample ends, the load goes on.
    for (std::uint32_t index = 0; index < workloads_drawn; ++index) {
      Slices times(record, width);
      for (const RankResult& result :
           std::ranges::equal_range(record.results, index, {}, &RankResult::workload)) {
        const bool timed = is_timed(plan.workloads[index], result.rank);
        for (const Sample& sample : timed ? read(result) : std::vector<Sample>{}) {
          times.add(sample.began, sample.began + sample.duration,
                    real(sample.duration.count()) / 1e3);
          end = std::max(end, sample.began + sample.duration);
        }
      }
      times.append_to(chart.tracks[index].marks);
    }
    Slices bursts(record, width);
    for (const RankResult& result : record.results) {
      if (const WorkloadPlan& workload = plan.workloads[result.workload];
          workload.shuffle() != nullptr && is_timed(workload, result.rank)) {
        add_bursts_in_flight(*workload.shuffle(), read(result), end, bursts);
      }
    }
    bursts.append_to(chart.bursts);
    Slices pause_shares(record, pause_width);
    Slices frame_rates(record, pause_width);
    add_pauses(record, pause_shares, frame_rates);
    pause_shares.append_to(paused.marks);
    frame_rates.append_to(frames.marks);
  });
  chart.tracks.push_back(paused.marks.empty() ? frames : paused);
  chart.bursts = joined_marks(std::move(chart.bursts));
  return chart;
}

}  // namespace crosstalk::analysis
