#pragma once

#include <array>
#include <vector>

#include "etl/arrivals.h"
#include "etl/batch_consumer.h"

namespace crosstalk::etl {

// One sender's bursts: when each is due, and how long it took from then. Bursts are numbered from
// zero, and finish in order.
class Bursts {
 public:
  // `assignment` must outlive this.
  explicit Bursts(const Assignment& assignment);

  void start(const Window& window);
  // Begins the next burst if it is due and there is room for it.
  bool try_begin(Time now);
  void finish_oldest(Time now);
  // Records the bursts that count and have not finished as lower bounds. No more begin.
  void stop(Time now);

  std::int64_t begun() const { return begun_; }
  std::int64_t finished() const { return finished_; }
  // Of a burst in flight: when it was due, if it counts.
  std::optional<Time> counted_from(std::int64_t burst) const;
  bool idle() const { return finished_ == begun_; }
  // When try_begin will next succeed, unless a burst finishes first.
  Time next_begin() const;
  bool awaits_step_events() const { return arrivals_ && arrivals_->awaits_step_events(); }
  // Whether every burst that counts has finished.
  bool settled() const;

  // Call after each poll: tracks how the backlog develops through the window.
  void watch_backlog(Time now);
  RankResult result() const;

 private:
  struct Slot {
    Time due;
    Time free_since;
    bool counts = false;
  };

  Slot& slot_of(std::int64_t burst) { return slots_[burst % slots_.size()]; }
  const Slot& slot_of(std::int64_t burst) const { return slots_[burst % slots_.size()]; }
  // Of a burst that has begun, or of the next.
  Time due(std::int64_t burst) const;
  bool would_count(Time due_at) const;
  void record(std::int64_t burst, Time due_at, Time now, bool finished);

  const Assignment& assignment_;
  std::optional<Arrivals> arrivals_;  // Unset: a burst is due when its slot is free.
  std::optional<BatchConsumer> consumer_;
  std::vector<Slot> slots_;
  SampleLog samples_;

  Window window_{kNever, kNever, kNever};
  bool stopped_ = false;
  std::int64_t begun_ = 0;
  std::int64_t finished_ = 0;
  std::int64_t counting_ = 0;  // Begun bursts that count, finished or not.
  Nanos starved_{};
  Nanos late_{};
  Nanos latest_{};
  // The least age of the oldest unfinished burst, in each third of the window.
  std::array<Nanos, 3> min_backlog_{Nanos::max(), Nanos::max(), Nanos::max()};
};

}  // namespace crosstalk::etl
