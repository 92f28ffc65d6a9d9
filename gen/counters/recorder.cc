#include "gen/counters/recorder.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/text.h"

namespace crosstalk::counters {
namespace {

std::uint64_t largest_of(const Reading& reading) {
  return ~std::uint64_t{0} >> (64 - reading.bits);
}

// A fall from anywhere else is a reset.
bool may_have_wrapped(std::uint64_t before, const Reading& reading) {
  const std::uint64_t largest = largest_of(reading);
  return before <= largest && before > largest - largest / 4 && reading.value < largest / 4;
}

void append(std::vector<TracePoint>& points, TracePoint point) {
  if (points.size() >= 2 && points.back().value == point.value &&
      points[points.size() - 2].value == point.value) {
    points.pop_back();
  }
  points.push_back(point);
}

// A reading of a slow source tells of the time at which it was renewed, not of its own.
std::vector<TracePoint> at_renewals(const std::vector<TracePoint>& points,
                                    std::span<const Nanos> renewals) {
  std::vector<TracePoint> kept;
  for (const Nanos at : renewals) {
    if (at >= points.front().at && at <= points.back().at) {
      append(kept,
             {at, std::prev(std::ranges::upper_bound(points, at, {}, &TracePoint::at))->value});
    }
  }
  return kept;
}

// Measured between two changes, so that a slow source's steps do not inflate it.
double latest_share(const std::vector<TracePoint>& points, Nanos span) {
  const TracePoint* latest = nullptr;
  for (std::size_t index = points.size(); index-- > 1;) {
    const TracePoint& point = points[index];
    if (point.value == points[index - 1].value) {
      continue;
    }
    latest = latest == nullptr ? &point : latest;
    if (latest->at - point.at >= span) {
      return to_seconds(Nanos{latest->value - point.value}) / to_seconds(latest->at - point.at);
    }
  }
  return 0;
}

}  // namespace

void Recorder::begin_phase() {
  tracks_.clear();
  renewals_.clear();
}

void Recorder::add(Nanos at, std::span<const Reading> readings) {
  // One counter that has plainly been reset gives away the others.
  const bool any_reset = std::ranges::any_of(readings, [&](const Reading& reading) {
    const auto track = tracks_.find(reading.id);
    return track != tracks_.end() && !is_gauge(reading.id.meaning) &&
           reading.value < track->second.raw && !may_have_wrapped(track->second.raw, reading);
  });
  for (const Reading& reading : readings) {
    const auto [place, first] = tracks_.try_emplace(reading.id);
    Track& track = place->second;
    if (first) {
      track = {{reading.id, reading.name, reading.peer}, reading.value};
    } else if (reading.name != track.trace.name) {
      continue;  // A lesser counter, standing in for one that could not be read this time.
    }
    const std::uint64_t before = std::exchange(track.raw, reading.value);
    if (reading.value != before) {
      note_change(track, at);
    }
    if (is_gauge(reading.id.meaning)) {
      append(track.trace.points, {at, static_cast<std::int64_t>(reading.value) * reading.scale});
      continue;
    }
    const bool reset = reading.value < before && any_reset;
    track.trace.was_reset |= reset;
    const std::uint64_t rise = reading.value >= before
                                   ? reading.value - before
                                   : (reading.value - (reset ? 0 : before)) & largest_of(reading);
    const std::uint64_t so_far = first ? 0 : track.trace.points.back().value;
    append(track.trace.points, {at, static_cast<std::int64_t>(so_far + rise * reading.scale)});
  }
}

void Recorder::note_change(Track& track, Nanos at) {
  if (renewals_.empty() || renewals_.back() != at) {
    renewals_.push_back(at);
  }
  const auto before = std::exchange(track.changed_at, at);
  const auto shorten = [&](std::optional<Nanos>& least) {
    if (before) {
      least = std::min(least.value_or(Nanos::max()), at - *before);
    }
  };
  shorten(track.least_gap);
  shorten(least_gap_of_any_);
  if (const CounterId& id = track.trace.id; is_bytes(id.meaning)) {
    shorten(least_gap_of_bytes_[{id.meaning, id.priority == kWholePort}]);
  }
}

// Under load, bytes change at every renewal. Errors may never, and say nothing of it.
std::optional<Nanos> Recorder::refresh() const {
  if (stated_) {
    return stated_;
  }
  std::optional<Nanos> slowest = least_gap_of_any_;
  for (const auto& [group, gap] : least_gap_of_bytes_) {
    if (!gap) {
      return std::nullopt;
    }
    slowest = std::max(slowest, gap);
  }
  return slowest;
}

// An exporter that has lost its device goes on giving its last values, which would pass for calm.
bool Recorder::may_be_stale() const {
  const auto bytes = std::ranges::find_if(
      tracks_, [](const auto& entry) { return is_bytes(entry.first.meaning); });
  if (bytes == tracks_.end() || (stated_ && !bytes->first.port.on_switch)) {
    return false;
  }
  const std::vector<TracePoint>& points = bytes->second.trace.points;
  return renewals_.empty() || renewals_.back() < (points.front().at + points.back().at) / 2;
}

std::vector<Trace> Recorder::traces() const {
  const bool stale = may_be_stale();
  const auto of_source = refresh();
  std::vector<Trace> traces;
  for (const auto& [id, track] : tracks_) {
    Trace& trace = traces.emplace_back(track.trace);
    // Where its source is in doubt, a counter that keeps changing vouches for itself.
    if (!stale) {
      trace.refresh = of_source ? of_source : track.least_gap;
    }
    if (trace.refresh > period_ * 3 / 2 && renewals_.size() >= 2) {
      trace.points = at_renewals(trace.points, renewals_);
    }
  }
  return traces;
}

std::optional<std::string> Recorder::sustained_pause(const PauseLimit& limit,
                                                     const std::set<PortId>& ignored) const {
  const Trace* worst = nullptr;
  double worst_share = 0;
  for (const auto& [id, track] : tracks_) {
    const double share = is_pause_time(id.meaning) && !ignored.contains(id.port)
                             ? latest_share(track.trace.points, limit.span)
                             : 0;
    // A switch's port that is paused is nearer to the cause than one that passes the pause on.
    const auto rank = [](const Trace& trace, double of) {
      return std::pair{trace.id.meaning == Meaning::paused_ns, of};
    };
    if (share >= limit.share &&
        (worst == nullptr || rank(track.trace, share) > rank(*worst, worst_share))) {
      worst = &track.trace;
      worst_share = share;
    }
  }
  if (worst == nullptr) {
    return std::nullopt;
  }
  const std::string peer = worst->peer.empty() ? "its peer" : printable(worst->peer);
  return fmt::format(
      "{} {} {} for {:.0f}% of {}{}, which could trip a PFC watchdog, so all load was stopped; "
      "mend "
      "the cause, or raise plan.abort_paused",
      printable(worst->id.port.text()),
      worst->id.meaning == Meaning::paused_ns ? "was paused by" : "paused", peer,
      100 * std::min(worst_share, 1.0), format_duration(limit.span),
      worst->id.priority == kWholePort ? "" : fmt::format(" in priority {}", worst->id.priority));
}

}  // namespace crosstalk::counters
