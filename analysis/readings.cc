#include "analysis/readings.h"

#include <fmt/core.h>

#include <algorithm>

#include "analysis/cabling.h"
#include "core/units.h"

namespace crosstalk::analysis {
namespace {

// Between two readings a counter is taken to have risen evenly. `at` lies within the points.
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

std::optional<std::string> doubt_about(const Trace& trace, Nanos covered, Nanos measured) {
  if (!trace.refresh) {
    return "they changed too seldom to show that they were being renewed";
  }
  if (*trace.refresh > measured / 2) {
    return fmt::format("they are renewed only every {}; make plan.phase twice that",
                       format_time(*trace.refresh));
  }
  if (covered < measured / 2 || covered <= 0ns) {
    return "they were read for under half of a phase";
  }
  return std::nullopt;
}

}  // namespace

double Tally::share() const { return std::min(rate / 1e9, 1.0); }

MaybeTally greater(const MaybeTally& one, const MaybeTally& other) {
  if (!one || !other) {
    return one ? one : other;
  }
  const bool other_leads = std::tie(other->rate, other->total) > std::tie(one->rate, one->total);
  return Tally{std::max(one->total, other->total), std::max(one->rate, other->rate),
               one->lower_bound || other->lower_bound, other_leads ? other->name : one->name};
}

MaybeTally sum(const MaybeTally& one, const MaybeTally& other) {
  MaybeTally both = greater(one, other);
  if (both) {
    both->total = total_of(one) + total_of(other);
    both->rate = rate_of(one) + rate_of(other);
  }
  return both;
}

void Readings::add(std::span<const Trace> traces, Nanos from, Nanos to) {
  ++phases_;
  ports_.merge(peers_in(traces));
  std::map<CounterId, MaybeTally> tallies;
  for (const Trace& trace : traces) {
    const std::vector<TracePoint>& points = trace.points;
    if (points.empty()) {
      continue;
    }
    const Nanos begin = std::max(from, points.front().at);
    const Nanos end = std::min(to, points.back().at);
    Tally tally{.lower_bound = trace.was_reset, .name = trace.name};
    if (trace.id.meaning == Meaning::speed_bps) {
      tally.rate = static_cast<double>(points.back().value);  // A setting, however old.
    } else if (const auto doubt = doubt_about(trace, end - begin, to - from)) {
      // An interface that another driver's traffic passes by has nothing to miss.
      if (trace.id.port.on_switch || !is_bytes(trace.id.meaning)) {
        doubts_[trace.id.port] = *doubt;
      }
      continue;
    } else if (is_gauge(trace.id.meaning)) {
      tally.rate = mean_between(points, begin, end);
    } else {
      tally.total = static_cast<double>(points.back().value - points.front().value);
      tally.rate = (value_at(points, end) - value_at(points, begin)) / to_seconds(end - begin);
    }
    tallies[trace.id] = greater(tallies[trace.id], tally);
  }
  for (const auto& [id, tally] : tallies) {
    Sum& so_far = sums_[id];
    so_far.tally = sum(tally, so_far.tally).value_or(Tally{});
    ++so_far.phases;
  }
}

MaybeTally Readings::find(const CounterId& id) const {
  const auto found = sums_.find(id);
  if (found == sums_.end()) {
    return std::nullopt;
  }
  auto [tally, phases] = found->second;
  tally.rate /= static_cast<double>(is_gauge(id.meaning) ? phases : phases_);
  tally.lower_bound |= phases < phases_;
  return tally;
}

MaybeTally Readings::at(const PortId& port, Meaning meaning, std::optional<int> priority) const {
  MaybeTally by_priority;
  for (int each = 0; each < kPriorityCount; ++each) {
    if (priority.value_or(each) == each) {
      // Priorities may be paused at the same time.
      by_priority =
          (is_pause_time(meaning) ? greater : sum)(by_priority, find({port, meaning, each}));
    }
  }
  const bool is_pause = meaning >= Meaning::pauses_received && meaning <= Meaning::pausing_ns;
  return priority && by_priority && !is_pause ? by_priority
                                              : greater(by_priority, find({port, meaning}));
}

bool Readings::counts_by_priority() const {
  return std::ranges::any_of(sums_,
                             [](const auto& entry) { return entry.first.priority != kWholePort; });
}

std::vector<CounterId> Readings::ids() const {
  std::vector<CounterId> ids;
  ids.reserve(sums_.size());
  for (const auto& [id, so_far] : sums_) {
    ids.push_back(id);
  }
  return ids;
}

}  // namespace crosstalk::analysis
