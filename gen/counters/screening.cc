#include "gen/counters/screening.h"

#include <algorithm>
#include <set>

namespace crosstalk::counters {
namespace {

constexpr double kFastestLinkBps = 3.2e12;
// The smallest Ethernet frame, with its preamble and gap. No counter rises more than once per
// frame.
constexpr double kBitsPerEvent = 84 * 8;
constexpr double kClockTolerance = 1.1;
// A link's stated speed may be too low, so a rise is impossible only if it is also this many times
// the counter's median rise.
constexpr std::uint64_t kUnusualRiseFactor = 10;

using Runs = std::vector<ValueRun>;

std::uint64_t max_value_of(const RawCounter& counter) {
  return ~std::uint64_t{0} >> (64 - counter.bits);
}

bool may_have_wrapped(const RawCounter& counter, std::uint64_t before, std::uint64_t after) {
  const std::uint64_t max_value = max_value_of(counter);
  return before <= max_value && before > max_value - max_value / 4 && after < max_value / 4;
}

// A reset restarts at zero. A fall of less than half is taken to be a stale value instead.
bool may_be_reset(std::uint64_t before, std::uint64_t after) { return after <= before / 2; }

// Returns the index of the first run after `index` with at least `value`, or else `runs.size()`.
std::size_t first_run_reaching(const Runs& runs, std::size_t index, std::uint64_t value) {
  std::size_t next = index + 1;
  while (next < runs.size() && runs[next].value < value) {
    ++next;
  }
  return next;
}

// The median rise from one run to the next. Zero if there are too few to tell.
std::uint64_t median_rise(const Runs& runs) {
  std::vector<std::uint64_t> rises;
  for (std::size_t index = 1; index < runs.size(); ++index) {
    if (runs[index].value > runs[index - 1].value) {
      rises.push_back(runs[index].value - runs[index - 1].value);
    }
  }
  std::ranges::sort(rises);
  return rises.size() < 3 ? 0 : rises[(rises.size() - 1) / 2];
}

class PortScreener {
 public:
  PortScreener(std::span<const RawCounter* const> counters, const ScreeningLimits& limits)
      : counters_(counters), limits_(limits), link_bps_(link_bps()) {}

  std::vector<ScreenedCounter> screen() {
    for (const RawCounter* counter : counters_) {
      if (!is_gauge(counter->counter_kind)) {
        find_resets_and_jumps(*counter, drop_bad_runs(*counter));
      }
    }
    std::vector<ScreenedCounter> screened;
    screened.reserve(counters_.size());
    for (const RawCounter* counter : counters_) {
      screened.push_back(accumulate(*counter, accepted_runs(*counter)));
    }
    return screened;
  }

 private:
  double link_bps() const {
    double maximum = 0;
    for (const RawCounter* counter : counters_) {
      if (counter->counter_kind == CounterKind::speed_bps) {
        for (const ValueRun& run : counter->runs) {
          maximum = std::max(maximum, static_cast<double>(run.value * counter->scale));
        }
      }
    }
    return maximum > 0 ? maximum : limits_.link.value_or(BitRate{kFastestLinkBps}).per_second;
  }

  // How long the counter had kept its previous value before that read. The first value's age is
  // unknown, so it is assumed to have lasted at least as long as the second.
  Nanos age_before(const RawCounter& counter, std::size_t read_index) const {
    const Runs& runs = counter.runs;
    const auto next = std::ranges::lower_bound(runs, read_index, {}, &ValueRun::first);
    if (next == runs.begin()) {
      return 0ns;
    }
    const Nanos age = limits_.times[read_index] - limits_.times[std::prev(next)->first];
    return std::prev(next) == runs.begin() && next != runs.end()
               ? std::max(age, limits_.times[next->last] - limits_.times[next->first])
               : age;
  }

  // The longest time over which a rise may have accumulated. If the port's byte counters kept
  // changing, the device was updating, so that time is short.
  Nanos time_covered(const RawCounter& counter, const ValueRun& from, const ValueRun& to) const {
    std::optional<Nanos> byte_counter_age;
    for (const RawCounter* other : counters_) {
      if (is_bytes(other->counter_kind) && other->runs.size() > 1) {
        byte_counter_age = std::max(byte_counter_age.value_or(0ns), age_before(*other, to.first));
      }
    }
    return std::max(
        limits_.times[to.first] - limits_.times[from.last],
        std::min(age_before(counter, to.first), byte_counter_age.value_or(Nanos::max())));
  }

  // Returns whether the link's speed, or the elapsed time for a pause counter, allows this rise.
  bool can_rise(const RawCounter& counter, std::uint64_t rise, const ValueRun& from,
                const ValueRun& to) const {
    const bool is_time = is_pause_time(counter.counter_kind);
    const double per_second =
        is_time ? 1e9 : link_bps_ / (is_bytes(counter.counter_kind) ? 8 : kBitsPerEvent);
    const Nanos slack = limits_.slack;
    const double seconds_needed = static_cast<double>(rise) * static_cast<double>(counter.scale) /
                                  per_second / kClockTolerance;
    return seconds_needed <= to_seconds(slack) ||
           seconds_needed <= to_seconds(slack + time_covered(counter, from, to)) ||
           (!is_time && rise / kUnusualRiseFactor < median_rise(counter.runs));
  }

  bool can_follow(const RawCounter& counter, const ValueRun& from, const ValueRun& to) const {
    // A wrap to exactly zero is far less likely than a response that is all zeros.
    return to.value >= from.value ? can_rise(counter, to.value - from.value, from, to)
                                  : to.value > 0 && may_have_wrapped(counter, from.value, to.value);
  }

  // Returns whether the counter jumped up at this run and then fell back to about its earlier
  // level.
  static bool is_spike(const RawCounter& counter, std::size_t index,
                       std::optional<std::uint64_t> before, bool is_possible) {
    const Runs& runs = counter.runs;
    const ValueRun& run = runs[index];
    if (index + 1 == runs.size()) {
      return false;
    }
    const ValueRun& next = runs[index + 1];
    const bool has_more = index + 2 < runs.size();
    const bool next_is_wrong = has_more && runs[index + 2].value >= run.value;
    if (next.value >= run.value || next.value < before.value_or(0) || next_is_wrong ||
        may_have_wrapped(counter, run.value, next.value)) {
      return false;
    }
    // A counter that held a value and then returned to zero was reset.
    return !is_possible ||
           ((has_more || !next.is_single()) && (run.is_single() || before.value_or(0) > 0));
  }

  // Returns how many runs from `index` on are invalid. `kept` has the valid runs before it.
  std::size_t count_bad_runs(const RawCounter& counter, std::size_t index, const Runs& kept) {
    const Runs& runs = counter.runs;
    const ValueRun& run = runs[index];
    const std::optional<std::uint64_t> before =
        kept.empty() ? counter.previous_phase_value : kept.back().value;
    const bool is_possible = kept.empty() || can_follow(counter, kept.back(), run);
    // A dip from which the counter later recovers is a stale or zeroed value.
    if (before && run.value < *before) {
      const std::size_t recovery = first_run_reaching(runs, index, *before);
      if (recovery < runs.size() &&
          (recovery == index + 1 || (!kept.empty() && !may_be_reset(*before, run.value)))) {
        return recovery - index;
      }
    }
    if (is_spike(counter, index, before, is_possible)) {
      if (is_possible && !run.is_single()) {
        gap_ = Gap::impossible_reading;  // The later values may be the stale ones.
      }
      return 1;
    }
    // An impossible last value is dropped, since no later read confirms it.
    return !is_possible && index + 1 == runs.size() && run.is_single() ? 1 : 0;
  }

  Runs drop_bad_runs(const RawCounter& counter) {
    Runs kept;
    for (std::size_t index = 0; index < counter.runs.size();) {
      if (const std::size_t bad = count_bad_runs(counter, index, kept); bad == 0) {
        kept.push_back(counter.runs[index++]);
      } else {
        const std::size_t last = counter.runs[index + bad - 1].last;
        for (std::size_t read_index = counter.runs[index].first; read_index <= last; ++read_index) {
          dropped_reads_.insert(read_index);
        }
        index += bad;
      }
    }
    return kept;
  }

  // With the temporary errors removed, what remains are lasting changes: resets and impossible
  // rises.
  void find_resets_and_jumps(const RawCounter& counter, const Runs& runs) {
    for (std::size_t index = 1; index < runs.size(); ++index) {
      const ValueRun& from = runs[index - 1];
      const ValueRun& to = runs[index];
      if (to.value < from.value && !may_have_wrapped(counter, from.value, to.value)) {
        reset_reads_.insert(to.first);
      } else if (to.value > from.value && !can_follow(counter, from, to)) {
        jump_reads_.insert(to.first);
        gap_ = Gap::impossible_reading;
      }
    }
  }

  // Returns the counter's runs, without the reads in which any of the port's counters was invalid.
  Runs accepted_runs(const RawCounter& counter) const {
    Runs runs;
    for (ValueRun run : counter.runs) {
      while (run.first <= run.last && dropped_reads_.contains(run.first)) {
        ++run.first;
      }
      while (run.first < run.last && dropped_reads_.contains(run.last)) {
        --run.last;
      }
      if (run.first <= run.last) {
        runs.push_back(run);
      }
    }
    return runs;
  }

  // The minimum by which the counter must have risen.
  std::uint64_t rise_between(const RawCounter& counter, const ValueRun& from,
                             const ValueRun& to) const {
    const auto any_between = [&](const std::set<std::size_t>& reads) {
      const auto found = reads.upper_bound(from.last);
      return found != reads.end() && *found <= to.first;
    };
    if (to.value >= from.value) {
      return any_between(jump_reads_) ? 0 : to.value - from.value;
    }
    // If any counter of the port was clearly reset at that read, this one was too, and did not
    // wrap.
    if (!any_between(reset_reads_) && may_have_wrapped(counter, from.value, to.value)) {
      return (to.value - from.value) & max_value_of(counter);
    }
    return may_be_reset(from.value, to.value) && can_rise(counter, to.value, from, to) ? to.value
                                                                                       : 0;
  }

  ScreenedCounter accumulate(const RawCounter& counter, const Runs& runs) const {
    ScreenedCounter screened;
    std::uint64_t total = 0;
    for (std::size_t index = 0; index < runs.size();) {
      const ValueRun& run = runs[index];
      total = is_gauge(counter.counter_kind) ? run.value : total;
      if (!screened.runs.empty() && screened.runs.back().value == total * counter.scale) {
        screened.runs.back().last = run.last;
      } else {
        screened.runs.push_back({run.first, run.last, total * counter.scale});
      }
      screened.last_raw = run.value;
      if (is_gauge(counter.counter_kind) || index + 1 == runs.size()) {
        ++index;
        continue;
      }
      // A counter that fell and later passed its old value may never have been reset.
      const std::size_t recovery = first_run_reaching(runs, index, run.value);
      index = recovery < runs.size() ? recovery : index + 1;
      total += rise_between(counter, run, runs[index]);
    }
    if (!is_gauge(counter.counter_kind) && !runs.empty()) {
      set_gap(counter, runs.front(), screened);
    }
    return screened;
  }

  void set_gap(const RawCounter& counter, const ValueRun& first, ScreenedCounter& screened) const {
    // If the value has not changed since the previous phase, the missed reads had this value too.
    if (first.value == counter.previous_phase_value) {
      screened.runs.front().first = 0;
    }
    if (!reset_reads_.empty()) {
      screened.gap = Gap::reset;
    } else if (gap_ != Gap::none) {
      screened.gap = gap_;
    } else if (screened.runs.front().first > 0) {
      screened.gap = Gap::late_start;
    }
  }

  std::span<const RawCounter* const> counters_;
  const ScreeningLimits& limits_;
  double link_bps_;
  // These sets hold the indices of reads.
  std::set<std::size_t> dropped_reads_;
  std::set<std::size_t> reset_reads_;
  std::set<std::size_t> jump_reads_;
  Gap gap_ = Gap::none;
};

}  // namespace

std::vector<ScreenedCounter> screen_port(std::span<const RawCounter* const> counters,
                                         const ScreeningLimits& limits) {
  return PortScreener(counters, limits).screen();
}

}  // namespace crosstalk::counters
