#include "gen/counters/sampler.h"

#include <pthread.h>

#include "core/util/error.h"
#include "core/util/random.h"
#include "gen/host/cores.h"

namespace crosstalk::counters {
namespace {

// Once in each phase, this many reads are made at a tenth of the period. If a source changes in
// both, it updates quickly, and the wait after the load can be short.
constexpr int kQuickReads = 2;
// After the load, a source with more consecutive failures than this is not read again.
constexpr std::size_t kMaxFailuresInARow = 1;

}  // namespace

Sampler::Sampler(std::vector<Source> sources, Nanos period, std::optional<PauseLimit> limit,
                 std::optional<std::uint32_t> cpu)
    : period_(period), limit_(limit), cpu_(cpu) {
  for (Source& source : sources) {
    const Recorder recorder(period, source.refresh);
    sources_.push_back({std::move(source), recorder});
  }
}

void Sampler::set_link_rates(const std::map<PortId, BitRate>& rates) {
  for (SourceState& state : sources_) {
    state.recorder.set_link_rates(rates);
  }
}

void Sampler::start(Time origin) {
  thread_ = {};  // Abandons any earlier phase.
  abort_reason_.reset();
  stop_request_.reset();
  ended_ = false;
  for (SourceState& state : sources_) {
    state.recorder.begin_phase();
    state.first_failure.clear();
  }
  thread_ = std::jthread([this, origin](const std::stop_token& stop) {
    ::pthread_setname_np(::pthread_self(), "crosstalk-count");
    const host::ScopedCpuAffinity pinned(cpu_);
    if (const auto stop_request = read_during_load(stop, origin)) {
      read_after_load(stop, origin, *stop_request);
    }
    ended_ = true;
  });
}

// Returns nothing if the sampler was abandoned.
std::optional<Sampler::StopRequest> Sampler::read_during_load(const std::stop_token& stop,
                                                              Time origin) {
  Random jitter(secure_random_number());
  for (int quick_left = kQuickReads; !stop.stop_requested();) {
    const Time began = Clock::now();
    for (SourceState& state : sources_) {
      read(state, stop, origin);
    }
    // The period has jitter. Otherwise reads would keep hitting the same moment of each burst, on
    // every host at once.
    Nanos wait = period_ * 3 / 4 + Nanos{jitter.below(period_.count() / 2)};
    if (began > origin + period_ && quick_left > 0) {
      --quick_left;
      wait = period_ / 10;
    }
    std::unique_lock lock(mutex_);
    if (wakeup_.wait_until(lock, stop, began + wait,
                           [this] { return stop_request_.has_value(); })) {
      return stop_request_;
    }
  }
  return std::nullopt;
}

void Sampler::read_after_load(const std::stop_token& stop, Time origin,
                              const StopRequest& stop_request) {
  std::vector<SourceState*> pending;
  for (SourceState& state : sources_) {
    pending.push_back(&state);
    if (stop_request.awaits_updates) {
      state.recorder.end_load(stop_request.at - origin);
    }
  }
  const std::size_t max_failures = stop_request.awaits_updates ? kMaxFailuresInARow : 0;
  while (!pending.empty() && !stop.stop_requested()) {
    std::optional<Nanos> next;
    std::erase_if(pending, [&](SourceState* state) {
      if (state->failures_in_a_row > max_failures) {
        return true;
      }
      read(*state, stop, origin);
      const auto due = state->recorder.next_read_time();
      next = due ? std::min(*due, next.value_or(Nanos::max())) : next;
      return !due;
    });
    if (next) {
      std::unique_lock lock(mutex_);
      wakeup_.wait_until(lock, stop, origin + *next, [] { return false; });
    }
  }
}

void Sampler::read(SourceState& state, const std::stop_token& stop, Time origin) {
  const Time before = Clock::now();
  std::vector<Reading> readings;
  try {
    readings = state.source.read(stop);
    state.failures_in_a_row = 0;
  } catch (const std::exception& error) {
    if (stop.stop_requested()) {
      return;
    }
    ++state.failures_in_a_row;
    state.first_failure = state.first_failure.empty() ? error.what() : state.first_failure;
  }
  state.recorder.add(before + (Clock::now() - before) / 2 - origin, readings);
  if (auto reason = limit_ ? state.recorder.sustained_pause(*limit_, ignored_) : std::nullopt) {
    const std::scoped_lock lock(mutex_);
    abort_reason_ = std::move(reason);
  }
}

void Sampler::check() const {
  const std::scoped_lock lock(mutex_);
  if (abort_reason_) {
    throw SafetyAbort(*abort_reason_);
  }
}

void Sampler::end(StopRequest stop_request) {
  const std::scoped_lock lock(mutex_);
  stop_request_ = stop_request_.value_or(stop_request);
  wakeup_.notify_all();
}

void Sampler::end_load() { end({Clock::now(), true}); }

void Sampler::end_after_one_read() { end({Clock::now(), false}); }

std::set<FoundCounter> Sampler::found_counters() const {
  std::set<FoundCounter> found;
  for (const SourceState& state : sources_) {
    found.merge(state.recorder.found_counters());
  }
  return found;
}

SampledCounters Sampler::finish() {
  SampledCounters sampled;
  if (!thread_.joinable()) {
    return sampled;
  }
  end_after_one_read();
  thread_.join();
  for (const SourceState& state : sources_) {
    sampled.add({state.recorder.traces()});
    if (!state.first_failure.empty()) {
      sampled.warnings.push_back(
          fmt::format("counters of {} are missing: {}", state.source.name, state.first_failure));
    } else if (state.source.warnings) {
      sampled.add({.warnings = state.source.warnings()});
    }
  }
  return sampled;
}

}  // namespace crosstalk::counters
