#pragma once

#include <array>
#include <vector>

#include "etl/arrival_process.h"
#include "etl/batch_consumer.h"

namespace crosstalk::etl {

// Decides when one sender's bursts begin, and times each from when it was due, so that waiting
// behind earlier bursts counts. At most `in_flight` bursts run at once. They are numbered from zero
// and finish in order. A burst is "measured" if it was due within the measured window.
class BurstQueue {
 public:
  // `assignment` must outlive this object.
  explicit BurstQueue(const Assignment& assignment);

  void start(const Window& window);
  // Begins the next burst if it is due and a slot is free.
  bool try_begin(Time now);
  void finish_oldest(Time now);
  // Begins no more bursts, and records the unfinished measured ones as lower bounds.
  void stop(Time now);

  std::int64_t begun() const { return begun_; }
  std::int64_t finished() const { return finished_; }
  // The due time of a burst in flight, or unset if the burst is not measured.
  std::optional<Time> measured_from(std::int64_t burst) const;
  bool idle() const { return finished_ == begun_; }
  // When try_begin will next succeed, unless a burst finishes first.
  Time next_begin() const;
  bool awaits_step_events() const { return arrivals_ && arrivals_->awaits_step_events(); }
  // Returns whether every measured burst has finished.
  bool settled() const;

  // Call after each poll: tracks how the backlog develops through the window.
  void track_backlog(Time now);
  RankResult result() const;

 private:
  struct Slot {
    Time due;
    Time free_since;
    bool measured = false;
  };

  Slot& slot_of(std::int64_t burst) { return slots_[burst % slots_.size()]; }
  const Slot& slot_of(std::int64_t burst) const { return slots_[burst % slots_.size()]; }
  // `burst` must be in flight, or be the next to begin.
  Time due(std::int64_t burst) const;
  bool is_measured(Time due_at) const;
  void record(std::int64_t burst, Time due_at, Time now, bool finished);

  const Assignment& assignment_;
  // If unset, a burst is due as soon as its slot is free.
  std::optional<ArrivalProcess> arrivals_;
  std::optional<BatchConsumer> consumer_;
  std::vector<Slot> slots_;
  SampleLog samples_;

  Window window_{kNever, kNever, kNever};
  bool stopped_ = false;
  std::int64_t begun_ = 0;
  std::int64_t finished_ = 0;
  std::int64_t measured_begun_ = 0;  // How many measured bursts have begun.
  Nanos starved_{};
  Nanos total_start_delay_{};
  Nanos max_start_delay_{};
  // The minimum age of the oldest unfinished burst in each third of the window. If it keeps
  // growing, the shuffle is overloaded.
  std::array<Nanos, 3> min_backlog_{Nanos::max(), Nanos::max(), Nanos::max()};
};

}  // namespace crosstalk::etl
