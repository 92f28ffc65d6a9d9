#include "gen/counters/sampler.h"

#include <pthread.h>

#include "core/util/error.h"
#include "core/util/random.h"
#include "gen/host/cores.h"

namespace crosstalk::counters {
namespace {

// Once in each phase, this many readings follow at a tenth of the period. A source that changes in
// both is updated quickly, so there is little to wait for after the load.
constexpr int kQuickReadings = 2;
// A source that has failed more often than this is not waited for after the load.
constexpr std::size_t kMaxFailuresInARow = 1;

}  // namespace

Sampler::Sampler(std::vector<Source> sources, Nanos period, std::optional<PauseLimit> limit,
                 std::optional<std::uint32_t> cpu)
    : period_(period), limit_(limit), cpu_(cpu) {
  for (Source& source : sources) {
    const Recorder recorder(period, source.refresh);
    watched_.push_back({std::move(source), recorder});
  }
}

void Sampler::set_link_rates(const std::map<PortId, BitRate>& rates) {
  for (Watched& watched : watched_) {
    watched.recorder.set_link_rates(rates);
  }
}

void Sampler::start(Time origin) {
  thread_ = {};  // Abandons any earlier phase.
  alarm_.reset();
  stop_request_.reset();
  ended_ = false;
  for (Watched& watched : watched_) {
    watched.recorder.begin_phase();
    watched.failure.clear();
  }
  thread_ = std::jthread([this, origin](const std::stop_token& stop) {
    ::pthread_setname_np(::pthread_self(), "crosstalk-count");
    const host::OnCpu pinned(cpu_);
    if (const auto stop_request = read_until_ending(stop, origin)) {
      read_after_load(stop, origin, *stop_request);
    }
    ended_ = true;
  });
}

// Gives nothing if the sampler was abandoned.
std::optional<Sampler::StopRequest> Sampler::read_until_ending(const std::stop_token& stop,
                                                               Time origin) {
  Random jitter(unguessable_number());
  for (int quick_left = kQuickReadings; !stop.stop_requested();) {
    const Time began = Clock::now();
    for (Watched& watched : watched_) {
      read(watched, stop, origin);
    }
    // At a fixed period it would keep meeting the same moment of each burst, and on every host at
    // once.
    Nanos wait = period_ * 3 / 4 + Nanos{jitter.below(period_.count() / 2)};
    if (began > origin + period_ && quick_left > 0) {
      --quick_left;
      wait = period_ / 10;
    }
    std::unique_lock lock(mutex_);
    if (woken_.wait_until(lock, stop, began + wait, [this] { return stop_request_.has_value(); })) {
      return stop_request_;
    }
  }
  return std::nullopt;
}

void Sampler::read_after_load(const std::stop_token& stop, Time origin,
                              const StopRequest& stop_request) {
  std::vector<Watched*> open;
  for (Watched& watched : watched_) {
    open.push_back(&watched);
    if (stop_request.awaits_updates) {
      watched.recorder.end_load(stop_request.at - origin);
    }
  }
  const std::size_t max_failures = stop_request.awaits_updates ? kMaxFailuresInARow : 0;
  while (!open.empty() && !stop.stop_requested()) {
    std::optional<Nanos> next;
    std::erase_if(open, [&](Watched* watched) {
      if (watched->failures_in_a_row > max_failures) {
        return true;
      }
      read(*watched, stop, origin);
      const auto due = watched->recorder.wants_more();
      next = due ? std::min(*due, next.value_or(Nanos::max())) : next;
      return !due;
    });
    if (next) {
      std::unique_lock lock(mutex_);
      woken_.wait_until(lock, stop, origin + *next, [] { return false; });
    }
  }
}

void Sampler::read(Watched& watched, const std::stop_token& stop, Time origin) {
  const Time before = Clock::now();
  std::vector<Reading> readings;
  try {
    readings = watched.source.read(stop);
    watched.failures_in_a_row = 0;
  } catch (const std::exception& error) {
    if (stop.stop_requested()) {
      return;
    }
    ++watched.failures_in_a_row;
    watched.failure = watched.failure.empty() ? error.what() : watched.failure;
  }
  watched.recorder.add(before + (Clock::now() - before) / 2 - origin, readings);
  if (auto alarm = limit_ ? watched.recorder.sustained_pause(*limit_, ignored_) : std::nullopt) {
    const std::scoped_lock lock(mutex_);
    alarm_ = std::move(alarm);
  }
}

void Sampler::check() const {
  const std::scoped_lock lock(mutex_);
  if (alarm_) {
    throw SafetyAbort(*alarm_);
  }
}

void Sampler::end(StopRequest stop_request) {
  const std::scoped_lock lock(mutex_);
  stop_request_ = stop_request_.value_or(stop_request);
  woken_.notify_all();
}

void Sampler::end_load() { end({Clock::now(), true}); }

void Sampler::wind_up() { end({Clock::now(), false}); }

Sampled Sampler::finish() {
  Sampled sampled;
  if (!thread_.joinable()) {
    return sampled;
  }
  wind_up();
  thread_.join();
  for (const Watched& watched : watched_) {
    sampled.add({watched.recorder.traces()});
    if (!watched.failure.empty()) {
      sampled.warnings.push_back(
          fmt::format("counters of {} are missing: {}", watched.source.name, watched.failure));
    }
  }
  return sampled;
}

}  // namespace crosstalk::counters
