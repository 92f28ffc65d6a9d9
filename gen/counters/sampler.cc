#include "gen/counters/sampler.h"

#include <pthread.h>

#include <condition_variable>

#include "core/error.h"
#include "core/random.h"
#include "gen/host/cores.h"

namespace crosstalk::counters {

Sampler::Sampler(std::vector<Source> sources, Nanos period, std::optional<PauseLimit> limit,
                 std::optional<std::uint32_t> cpu)
    : period_(period), limit_(limit), cpu_(cpu) {
  for (Source& source : sources) {
    const Recorder recorder(period, source.refresh);
    watched_.push_back({std::move(source), recorder});
  }
}

void Sampler::start(Time origin) {
  finish();
  alarm_.reset();
  for (Watched& watched : watched_) {
    watched.recorder.begin_phase();
    watched.failure.clear();
  }
  thread_ = std::jthread([this, origin](const std::stop_token& stop) { run(stop, origin); });
}

void Sampler::run(const std::stop_token& stop, Time origin) {
  ::pthread_setname_np(::pthread_self(), "crosstalk-count");
  const host::OnCpu pinned(cpu_);
  std::condition_variable_any woken;
  Random jitter(unguessable_number());
  while (!stop.stop_requested()) {
    const Time began = Clock::now();
    for (Watched& watched : watched_) {
      read(watched, origin);
    }
    // At a fixed period it would keep meeting the same moment of each burst, and on every host at
    // once.
    const Nanos wait = period_ * 3 / 4 + Nanos{jitter.below(period_.count() / 2)};
    std::unique_lock lock(mutex_);
    woken.wait_until(lock, stop, began + wait, [] { return false; });
  }
  for (Watched& watched : watched_) {
    if (watched.answering) {
      read(watched, origin);
    }
  }
}

void Sampler::read(Watched& watched, Time origin) {
  try {
    const Time before = Clock::now();
    const std::vector<Reading> readings = watched.source.read();
    watched.recorder.add(before + (Clock::now() - before) / 2 - origin, readings);
    watched.answering = true;
  } catch (const std::exception& error) {
    watched.answering = false;
    watched.failure = watched.failure.empty() ? error.what() : watched.failure;
  }
  if (auto alarm = limit_ ? watched.recorder.sustained_pause(*limit_, ignored_) : std::nullopt) {
    const std::scoped_lock lock(mutex_);
    alarm_ = std::move(alarm);
  }
}

void Sampler::check() const {
  const std::scoped_lock lock(mutex_);
  if (alarm_) {
    throw Brake(*alarm_);
  }
}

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
