#include "gen/counters/recorder.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/util/text.h"

namespace crosstalk::counters {
namespace {

// How old a cached value may be, in addition to the source's stated refresh time and two periods.
constexpr Nanos kMaxCacheAge = 1s;
constexpr Nanos kMaxWaitForUpdate = 30s;

// Builds the trace of a fast source, whose values are current when they are read.
std::vector<TracePoint> points_at_read_times(std::span<const ValueRun> runs,
                                             std::span<const Nanos> times) {
  std::vector<TracePoint> points;
  for (const ValueRun& run : runs) {
    const auto value = static_cast<std::int64_t>(run.value);
    points.push_back({times[run.first], value});
    if (!run.is_single()) {
      points.push_back({times[run.last], value});
    }
  }
  return points;
}

// Builds the trace of a slow source, whose values are as old as its last update. An update is taken
// to be midway between the two reads that show the change, and its rise is spread over the update
// interval before that. Each counter's own changes are used, because the devices behind one
// endpoint do not update at the same time. `valid_until` is the time up to which the last value is
// known to be complete.
std::vector<TracePoint> points_at_update_times(std::span<const ValueRun> runs,
                                               std::span<const Nanos> times,
                                               const UpdateInterval& interval, Nanos valid_until) {
  const auto updated = [&](std::size_t index) {
    return (times[runs[index - 1].last] + times[runs[index].first]) / 2;
  };
  const Nanos one_interval = interval.upper_bound * 3 / 2;
  std::vector<TracePoint> points{{times[runs[0].first], static_cast<std::int64_t>(runs[0].value)}};
  for (std::size_t index = 1; index < runs.size(); ++index) {
    const Nanos at = updated(index);
    const Nanos to_next = index + 1 < runs.size() ? updated(index + 1) - at : Nanos::max();
    const Nanos began = std::min(at - (to_next <= one_interval ? to_next : interval.shortest_seen),
                                 times[runs[index - 1].last]);
    if (index == 1 && began <= points.back().at) {
      // The first value was already that old, so its point moves back. But a first read that came
      // after the window began must not appear to cover the window's start.
      points.back().at = points.back().at <= 0ns ? began : points.back().at;
    } else if (began > points.back().at && (index == 1 || at - points.back().at > one_interval)) {
      points.push_back({began, points.back().value});
    }
    points.push_back({at, static_cast<std::int64_t>(runs[index].value)});
  }
  if (valid_until > points.back().at) {
    points.push_back({valid_until, points.back().value});
  }
  return points;
}

// The time up to which the counter's last value includes every event.
Nanos valid_until(std::span<const ValueRun> runs, std::span<const Nanos> times,
                  const UpdateInterval& interval) {
  const Nanos from_interval = times[runs.back().last] - interval.upper_bound;
  return runs.size() < 2 ? from_interval
                         : std::max(from_interval, times[runs[runs.size() - 2].last]);
}

// The share of time for which a pause-time counter rose, over at least the latest `span`. It is
// measured from one change to another, so that a slow source's large steps do not inflate it. Each
// step counts for at most its own duration plus `slack`.
double recent_pause_share(std::span<const ValueRun> runs, std::span<const Nanos> times, Nanos span,
                          Nanos slack) {
  // A value counts only after a second read has confirmed it.
  runs = runs.first(runs.size() - (!runs.empty() && runs.back().is_single() ? 1 : 0));
  double seconds = 0;
  for (std::size_t index = runs.size(); index-- > 2;) {
    const ValueRun& from = runs[index - 1];
    const ValueRun& to = runs[index];
    const double rise = (static_cast<double>(to.value) - static_cast<double>(from.value)) / 1e9;
    seconds += std::clamp(rise, 0.0, to_seconds(times[to.first] - times[from.first] + slack));
    if (const Nanos length = times[runs.back().first] - times[from.first]; length >= span) {
      return seconds / to_seconds(length);
    }
  }
  return 0;
}

std::string abort_reason(const CounterId& id, const std::string& peer, double share, Nanos span) {
  return fmt::format(
      "{} {} {} for {:.0f}% of {}{}, which could trip a PFC watchdog, so all load was stopped; fix "
      "the cause, or raise plan.abort_paused",
      printable(id.port.text()),
      id.counter_kind == CounterKind::paused_ns ? "was paused by" : "paused",
      peer.empty() ? "its peer" : printable(peer), 100 * std::min(share, 1.0),
      format_duration(span),
      id.priority == kWholePort ? "" : fmt::format(" in priority {}", id.priority));
}

}  // namespace

void Recorder::begin_phase() {
  const Assessment& last = assessment();
  for (const auto& [id, screened, refresh] : last.counters) {
    ports_.at(id.port).counters.at({id.counter_kind, id.priority}).raw.previous_phase_value =
        screened.last_raw;
  }
  for (auto& [port, history] : ports_) {
    for (auto& [key, counter] : history.counters) {
      counter.raw.runs.clear();
    }
  }
  devices_ = last.devices;
  for (auto& [name, timing] : devices_) {
    timing.begin_phase();
  }
  times_.clear();
  load_end_.reset();
  assessment_.reset();
}

void Recorder::add(Nanos at, std::span<const Reading> readings) {
  assessment_.reset();
  const std::size_t read_index = times_.size();
  times_.push_back(at);
  auto port = ports_.end();
  for (const Reading& reading : readings) {
    if (port == ports_.end() || port->first != reading.id.port) {
      port = ports_.try_emplace(reading.id.port).first;
    }
    if (port->second.peer.empty()) {
      port->second.peer = reading.peer;
    }
    const auto [entry, is_new] =
        port->second.counters.try_emplace({reading.id.counter_kind, reading.id.priority});
    Counter& counter = entry->second;
    std::vector<ValueRun>& runs = counter.raw.runs;
    if (is_new || (runs.empty() && counter.name != reading.name)) {
      counter.raw = {reading.id.counter_kind, reading.scale, reading.bits};
      counter.name = reading.name;
    } else if (counter.name != reading.name) {
      // The usual counter could not be read this time. Its substitute's value is not comparable.
      continue;
    }
    counter.stated_refresh = reading.refresh ? reading.refresh : stated_refresh_;
    if (reading.timestamp && is_bytes(reading.id.counter_kind)) {
      add_timestamp(counter, *reading.timestamp);
    }
    if (!runs.empty() && runs.back().value == reading.value) {
      runs.back().last = read_index;
    } else {
      runs.push_back({read_index, read_index, reading.value});
    }
  }
}

// A timestamp that changes with every read only tells when the exporter answered.
void Recorder::add_timestamp(Counter& counter, Nanos timestamp) {
  if (counter.timestamp && counter.timestamp_repeated && timestamp > *counter.timestamp) {
    timestamp_interval_ =
        std::min(timestamp_interval_.value_or(Nanos::max()), timestamp - *counter.timestamp);
  }
  counter.timestamp_repeated = std::exchange(counter.timestamp, timestamp) == timestamp;
}

std::set<FoundCounter> Recorder::found_counters() const {
  std::set<FoundCounter> found;
  for (const auto& [port, history] : ports_) {
    for (const auto& [key, counter] : history.counters) {
      found.insert({key.first, key.second != kWholePort,
                    std::max(counter.stated_refresh, timestamp_interval_)});
    }
  }
  return found;
}

void Recorder::end_load(Nanos at) { load_end_ = at; }

std::vector<Recorder::Screened> Recorder::screen(const PortId& port,
                                                 const PortHistory& history) const {
  std::vector<const RawCounter*> raw;
  raw.reserve(history.counters.size());
  Nanos slowest{};
  for (const auto& [key, counter] : history.counters) {
    raw.push_back(&counter.raw);
    slowest = std::max(slowest, counter.stated_refresh.value_or(0ns));
  }
  const auto link = link_rates_.find(port);
  std::vector<ScreenedCounter> results =
      screen_port(raw, {times_, kMaxCacheAge + 2 * period_ + slowest,
                        link != link_rates_.end() ? std::optional(link->second) : std::nullopt});
  std::vector<Screened> screened;
  for (auto result = results.begin(); const auto& [key, counter] : history.counters) {
    if (!result->runs.empty()) {
      screened.push_back(
          {{port, key.first, key.second}, std::move(*result), counter.stated_refresh});
    }
    ++result;
  }
  return screened;
}

const Recorder::Assessment& Recorder::assessment() const {
  if (!assessment_) {
    Assessment result{.devices = devices_};
    for (const auto& [port, history] : ports_) {
      UpdateTiming& timing = result.devices[port.device];
      for (Screened& screened : screen(port, history)) {
        timing.add(screened.id, screened.counter.runs, times_, screened.stated_refresh.has_value());
        result.counters.push_back(std::move(screened));
      }
    }
    assessment_ = std::move(result);
  }
  return *assessment_;
}

// Returns the counter's update interval, or nothing if there is no evidence that it was updated.
std::optional<UpdateInterval> Recorder::interval_for(const Screened& screened) const {
  const UpdateTiming& device = assessment().devices.at(screened.id.port.device);
  const std::vector<ValueRun>& runs = screened.counter.runs;
  // An exporter that has lost its device keeps serving its last values. Under load the byte
  // counters must change, so a device with no change in the second half of the load is stale.
  const Nanos end = std::min(times_[runs.back().last], load_end_.value_or(Nanos::max()));
  if (device.has_byte_counters() && (!screened.stated_refresh || screened.id.port.on_switch) &&
      device.last_change().value_or(Nanos::min()) < (times_.front() + end) / 2) {
    return std::nullopt;
  }
  if (screened.stated_refresh) {
    // A collector may sample more slowly than a preset assumes.
    const Nanos refresh = std::max(*screened.stated_refresh, timestamp_interval_.value_or(0ns));
    return UpdateInterval{refresh, refresh};
  }
  // If the device's interval is unknown, a counter that keeps changing still shows its own.
  const auto device_interval = device.interval();
  return device_interval ? device_interval : interval_of(runs, times_);
}

std::optional<Nanos> Recorder::next_read_time() const {
  if (!load_end_ || times_.empty()) {
    return std::nullopt;
  }
  const Nanos end = *load_end_;
  std::optional<Nanos> due;
  for (const Screened& screened : assessment().counters) {
    const auto interval = interval_for(screened);
    if (!interval || interval->shortest_seen > std::min(end / 2, kMaxWaitForUpdate) ||
        valid_until(screened.counter.runs, times_, *interval) >= end) {
      continue;
    }
    // A bad or missing read is retried for two more periods.
    const Nanos updated_by = end + std::min(interval->upper_bound, kMaxWaitForUpdate);
    if (times_.back() < updated_by + 2 * period_) {
      const Nanos next = times_.back() + period_;
      due = std::max(due.value_or(Nanos::min()),
                     times_.back() < updated_by ? std::min(updated_by, next) : next);
    }
  }
  return due;
}

CounterTrace Recorder::trace_of(const Screened& screened) const {
  const auto& [id, counter, refresh] = screened;
  const PortHistory& history = ports_.at(id.port);
  CounterTrace trace{.id = id,
                     .name = history.counters.at({id.counter_kind, id.priority}).name,
                     .peer = history.peer,
                     .gap = counter.gap,
                     .points = points_at_read_times(counter.runs, times_)};
  const auto interval = interval_for(screened);
  if (!interval) {
    return trace;
  }
  trace.refresh = interval->shortest_seen;
  const Nanos valid = valid_until(counter.runs, times_, *interval);
  if (interval->shortest_seen > period_ * 3 / 2) {
    trace.points = points_at_update_times(counter.runs, times_, *interval, valid);
  }
  if (trace.gap == Gap::none && !is_gauge(id.counter_kind) && load_end_ && valid < *load_end_) {
    trace.gap = Gap::early_end;
  }
  // After an unusually long time without change the exporter may have lost its device, so the trace
  // ends there.
  const UpdateTiming& device = assessment().devices.at(id.port.device);
  if (const auto changed = device.last_change();
      changed && id.port.on_switch && device.has_byte_counters()) {
    const Nanos trusted_until =
        *changed + std::max(device.longest_normal_silence(), interval->upper_bound);
    trace.points.back().at =
        std::max(trace.points.front().at, std::min(trace.points.back().at, trusted_until));
  }
  return trace;
}

std::vector<CounterTrace> Recorder::traces() const {
  std::vector<CounterTrace> traces;
  traces.reserve(assessment().counters.size());
  for (const Screened& screened : assessment().counters) {
    traces.push_back(trace_of(screened));
  }
  return traces;
}

std::optional<std::string> Recorder::sustained_pause(const PauseLimit& limit,
                                                     const std::set<PortId>& ignored) const {
  // Screening can only reduce a rise, so skip it unless the raw values rose enough.
  const auto may_exceed = [&](const auto& entry) {
    const RawCounter& raw = entry.second.raw;
    if (!is_pause_time(raw.counter_kind) || raw.runs.size() < 3) {
      return false;
    }
    const auto [minimum, maximum] = std::ranges::minmax(raw.runs, {}, &ValueRun::value);
    return static_cast<double>(maximum.value - minimum.value) * static_cast<double>(raw.scale) >=
           limit.share * static_cast<double>(limit.span.count());
  };
  std::optional<std::string> reason;
  std::pair<bool, double> worst;
  for (const auto& [port, history] : ports_) {
    if (ignored.contains(port) || std::ranges::none_of(history.counters, may_exceed)) {
      continue;
    }
    for (const auto& [id, counter, refresh] : screen(port, history)) {
      const double share = is_pause_time(id.counter_kind)
                               ? recent_pause_share(counter.runs, times_, limit.span, 2 * period_)
                               : 0;
      // Prefer a port that is paused. It is nearer to the cause than a port that passes the pause
      // on.
      const std::pair severity{id.counter_kind == CounterKind::paused_ns, share};
      if (share >= limit.share && (!reason || severity > worst)) {
        worst = severity;
        reason = abort_reason(id, history.peer, share, limit.span);
      }
    }
  }
  return reason;
}

}  // namespace crosstalk::counters
