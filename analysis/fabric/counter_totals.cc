#include "analysis/fabric/counter_totals.h"

#include <fmt/core.h>

#include <algorithm>

#include "analysis/fabric/cabling.h"
#include "core/util/units.h"

namespace crosstalk::analysis {
namespace {

// A counter that is updated less often than this is not interpolated linearly at the ends of the
// measured time. See rise_between().
constexpr Nanos kSlowRefresh = 250ms;

// Interpolates linearly between two readings. `at` must lie within the points.
double value_at(std::span<const TracePoint> points, Nanos at) {
  const auto after = std::ranges::lower_bound(points, at, {}, &TracePoint::at);
  if (after->at == at) {
    return static_cast<double>(after->value);
  }
  const TracePoint& before = *std::prev(after);
  return static_cast<double>(before.value) + static_cast<double>(after->value - before.value) *
                                                 to_seconds(at - before.at) /
                                                 to_seconds(after->at - before.at);
}

double mean_between(std::span<const TracePoint> points, Nanos from, Nanos to) {
  double area = 0;
  for (std::size_t index = 1; index < points.size(); ++index) {
    const Nanos begin = std::max(points[index - 1].at, from);
    const Nanos end = std::min(points[index].at, to);
    if (begin < end) {
      area += (value_at(points, begin) + value_at(points, end)) / 2 * to_seconds(end - begin);
    }
  }
  return area / to_seconds(to - from);
}

double rate_between(const TracePoint& from, const TracePoint& to) {
  return to.at > from.at ? static_cast<double>(to.value - from.value) / to_seconds(to.at - from.at)
                         : 0;
}

// Estimates how much of the rise between two readings happened in the measured time. `inside` is
// the part of their interval that was measured, and `rate` is the counter's rate in the
// neighbouring measured interval. The inside part is assumed to continue at that rate. The load may
// have stopped outside, so the counter rose there at no more than `rate`, and any excess belongs
// inside.
double part_inside(const TracePoint& from, const TracePoint& to, Nanos inside, double rate) {
  const auto rise = static_cast<double>(to.value - from.value);
  return std::max(std::min(rise, rate * to_seconds(inside)),
                  rise - rate * to_seconds(to.at - from.at - inside));
}

// Returns the counter's rise between `begin` and `end`, which must lie within the points.
//
// A switch may update a counter only every few seconds, so one interval can span the edge of the
// measured time and include time without load. Linear interpolation would then understate the rate.
// For such counters, the intervals that lie wholly inside count exactly, and part_inside()
// estimates the two at the edges.
double rise_between(const CounterTrace& trace, Nanos begin, Nanos end) {
  const std::vector<TracePoint>& points = trace.points;
  const auto first = std::ranges::lower_bound(points, begin, {}, &TracePoint::at);
  const auto last = std::prev(std::ranges::upper_bound(points, end, {}, &TracePoint::at));
  if (trace.refresh <= kSlowRefresh || first > last) {
    return value_at(points, end) - value_at(points, begin);
  }
  auto rise = static_cast<double>(last->value - first->value);
  if (first->at > begin) {
    rise += part_inside(first[-1], *first, first->at - begin,
                        first + 1 < points.end() ? rate_between(*first, first[1]) : 0);
  }
  if (last->at < end) {
    rise += part_inside(*last, last[1], end - last->at,
                        last > points.begin() ? rate_between(last[-1], *last) : 0);
  }
  return rise;
}

// Returns the reason why the trace cannot be used, if there is one.
std::optional<std::string> why_unusable(const CounterTrace& trace, Nanos covered, Nanos measured) {
  if (!trace.refresh) {
    return "they changed too seldom to show that they were being updated";
  }
  if (*trace.refresh > measured / 2) {
    return fmt::format("they are updated only every {}; set plan.phase to twice that or more",
                       format_time(*trace.refresh));
  }
  // Events that were counted are a valid lower bound, however short the covered time.
  const bool counted_events = !is_gauge(trace.id.counter_kind) &&
                              !is_bytes(trace.id.counter_kind) &&
                              trace.points.back().value > trace.points.front().value;
  if (covered <= 0ns || (covered < measured / 2 && !counted_events)) {
    return "they were read for under half of a phase";
  }
  return std::nullopt;
}

// A counter's total survives missing readings in the middle of a phase, but not at either end.
Gap gap_in(const CounterTrace& trace, Nanos from, Nanos to) {
  if (trace.gap != Gap::none || is_gauge(trace.id.counter_kind)) {
    return trace.gap;
  }
  if (trace.points.front().at > from) {
    return Gap::late_start;
  }
  return trace.points.back().at < to ? Gap::early_end : Gap::none;
}

}  // namespace

std::string_view text_of(Gap gap) {
  switch (gap) {
    case Gap::reset:
      return "were reset during a phase";
    case Gap::impossible_reading:
      return "gave impossible readings";
    case Gap::late_start:
      return "do not cover the start of a phase";
    case Gap::early_end:
      return "do not cover the end of a phase";
    case Gap::none:
      break;
  }
  return "are complete";
}

double CounterDelta::share() const { return std::min(rate / 1e9, 1.0); }

MaybeDelta greater(const MaybeDelta& one, const MaybeDelta& other) {
  if (!one || !other) {
    return one ? one : other;
  }
  const bool other_is_larger =
      std::tie(other->rate, other->total) > std::tie(one->rate, one->total);
  return CounterDelta{std::max(one->total, other->total), std::max(one->rate, other->rate),
                      one->lower_bound || other->lower_bound,
                      other_is_larger ? other->name : one->name};
}

MaybeDelta sum(const MaybeDelta& one, const MaybeDelta& other) {
  MaybeDelta both = greater(one, other);
  if (both) {
    both->total = total_of(one) + total_of(other);
    both->rate = rate_of(one) + rate_of(other);
  }
  return both;
}

MaybeDelta CounterTotals::delta_of(const CounterTrace& trace, Nanos from, Nanos to) {
  const std::vector<TracePoint>& points = trace.points;
  const CounterKind counter_kind = trace.id.counter_kind;
  CounterDelta delta{.name = trace.name};
  if (counter_kind == CounterKind::speed_bps) {
    // The speed is a setting, so an old reading is still valid.
    delta.rate = static_cast<double>(points.back().value);
    return delta;
  }
  const Nanos begin = std::max(from, points.front().at);
  const Nanos end = std::min(to, points.back().at);
  if (const auto doubt = why_unusable(trace, end - begin, to - from)) {
    // A NIC's byte counters stay still when the traffic bypasses its kernel driver, which is not a
    // gap in the evidence.
    if (trace.id.port.on_switch || !is_bytes(counter_kind)) {
      doubts_[trace.id.port] = *doubt;
      left_out_.insert(trace.id);
    }
    return std::nullopt;
  }
  if (const Gap gap = gap_in(trace, from, to); gap != Gap::none) {
    delta.lower_bound = true;
    gaps_.emplace(trace.id.port, gap);
  }
  if (is_gauge(counter_kind)) {
    delta.rate = mean_between(points, begin, end);
  } else {
    delta.total = rise_of(trace);
    // Time without readings counts as not paused, so that the share stays a lower bound.
    delta.rate = rise_between(trace, begin, end) /
                 to_seconds(is_pause_time(counter_kind) ? to - from : end - begin);
  }
  return delta;
}

void CounterTotals::add(std::span<const CounterTrace> traces, Nanos from, Nanos to) {
  ++phases_;
  ports_.merge(peers_in(traces));
  std::map<CounterId, MaybeDelta> deltas;
  for (const CounterTrace& trace : traces) {
    if (trace.points.empty()) {
      silent_switches_.insert(trace.id.port.device);
    } else if (const MaybeDelta delta = delta_of(trace, from, to)) {
      MaybeDelta& best = deltas[trace.id];
      best = greater(best, delta);
    }
  }
  for (const auto& [id, delta] : deltas) {
    Sum& so_far = sums_[id];
    so_far.delta = sum(delta, so_far.delta).value_or(CounterDelta{});
    ++so_far.phases;
  }
}

MaybeDelta CounterTotals::find(const CounterId& id) const {
  const auto found = sums_.find(id);
  if (found == sums_.end()) {
    return std::nullopt;
  }
  auto [delta, phases] = found->second;
  delta.rate /= static_cast<double>(is_gauge(id.counter_kind) ? phases : phases_);
  delta.lower_bound |= phases < phases_;
  return delta;
}

MaybeDelta CounterTotals::at(const PortId& port, CounterKind counter_kind,
                             std::optional<int> priority) const {
  MaybeDelta by_priority;
  std::set<double> seen_totals;
  for (int each = 0; each < kPriorityCount; ++each) {
    const MaybeDelta own = find({port, counter_kind, each});
    if (priority.value_or(each) != each) {
      continue;
    }
    // Priorities may be paused at the same time, so their paused times must not be added. bnxt
    // counts bytes by hardware queue, and shows a queue's count for each of its priorities.
    const bool overlaps =
        is_pause_time(counter_kind) ||
        (is_bytes(counter_kind) && !port.on_switch && !seen_totals.insert(total_of(own)).second);
    by_priority = (overlaps ? greater : sum)(by_priority, own);
  }
  MaybeDelta all = by_priority;
  if (!priority || !by_priority || is_pause(counter_kind)) {
    all = greater(by_priority, find({port, counter_kind}));
  }
  if (all) {
    all->lower_bound |= is_left_out(port, counter_kind, priority);
  }
  return all;
}

bool CounterTotals::is_left_out(const PortId& port, CounterKind counter_kind,
                                std::optional<int> priority) const {
  for (auto id = left_out_.lower_bound({port, counter_kind, kWholePort});
       id != left_out_.end() && id->port == port && id->counter_kind == counter_kind; ++id) {
    const bool matters =
        id->priority == kWholePort || priority.value_or(id->priority) == id->priority;
    if (matters && !sums_.contains(*id)) {
      return true;
    }
  }
  return false;
}

bool CounterTotals::counts_by_priority() const {
  return std::ranges::any_of(sums_,
                             [](const auto& entry) { return entry.first.priority != kWholePort; });
}

bool CounterTotals::counts_pauses_by_priority(const PortId& port) const {
  for (auto entry = sums_.lower_bound({port}); entry != sums_.end() && entry->first.port == port;
       ++entry) {
    if (is_pause(entry->first.counter_kind) && entry->first.priority != kWholePort) {
      return true;
    }
  }
  return false;
}

std::vector<CounterId> CounterTotals::ids() const {
  std::vector<CounterId> ids;
  ids.reserve(sums_.size());
  for (const auto& [id, so_far] : sums_) {
    ids.push_back(id);
  }
  return ids;
}

MaybeDelta drops_in_host(const CounterTotals& counter_totals, const PortId& nic, bool over_rdma,
                         std::optional<int> priority) {
  // The whole port's counter is for the receive rings, which RoCE packets never enter.
  MaybeDelta all = over_rdma ? std::nullopt : counter_totals.find({nic, CounterKind::host_drops});
  for (int each = 0; each < kPriorityCount; ++each) {
    if (priority.value_or(each) == each) {
      all = sum(all, counter_totals.find({nic, CounterKind::host_drops, each}));
    }
  }
  return all;
}

}  // namespace crosstalk::analysis
