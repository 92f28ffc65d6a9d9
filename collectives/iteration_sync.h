#pragma once

#include <array>
#include <utility>

#include "collectives/link.h"

// Makes all ranks of a collective measure the same iterations and stop after the same one.
//
// Ranks cannot decide this from their own clocks. They begin an iteration at slightly different
// times, so one could begin an iteration that another never joins, and would wait forever. A
// separate control message would race with the data in the same way.
//
// So only the leader rank looks at the clock and the stop order. It sets a ControlFlags bit in the
// immediate data of an iteration's messages, and every rank copies the flags that it has received
// into the messages that it sends. In most schedules every rank's result depends on a message from
// the leader, so all ranks have the flag by the end of that same iteration.
//
// Where that is not so (sendrecv), a flag moves one level down a tree in each iteration. Each rank
// then delays it by SyncPolicy::delay_iterations, so that all apply it to the same iteration.

namespace crosstalk::collectives {

class IterationSync {
 public:
  IterationSync(const SyncPolicy& sync_policy, std::uint32_t rank, const CollectiveSpec& spec)
      : sync_policy_(sync_policy),
        is_leader_(rank == sync_policy.leader),
        min_warmups_(spec.min_warmups),
        min_iterations_(spec.min_iterations) {}

  // Returns the flags that this rank's messages carry from the start of an iteration.
  ControlFlags flags_to_send(std::int64_t iteration, Time now, const Window& window, bool stopped) {
    if (!is_leader_) {
      return std::exchange(to_forward_, 0);
    }
    if (stopped) {
      return kLastIteration;
    }
    if ((known_ & kFirstMeasured) != 0) {
      const bool enough = now >= window.end && iteration >= first_measured_ + min_iterations_;
      return enough && (known_ & kFirstUnmeasured) == 0 ? kFirstUnmeasured : 0;
    }
    // Measuring starts even if the window has already ended. A phase without a sample would hide
    // the slowest rounds.
    first_measured_ = iteration;
    return now >= window.begin && iteration >= min_warmups_ ? kFirstMeasured : 0;
  }

  // Takes all flags sent or received in an iteration, and returns those that apply to it.
  ControlFlags flags_applying_to(std::int64_t iteration, ControlFlags seen) {
    return seen == 0 && iteration > last_due_iteration_ ? 0 : record_flags(iteration, seen);
  }

 private:
  ControlFlags record_flags(std::int64_t iteration, ControlFlags seen) {
    const ControlFlags new_flags = seen & ~known_;
    known_ |= new_flags;
    to_forward_ |= sync_policy_.forwards_next_iteration ? new_flags : 0;
    ControlFlags due = 0;
    for (std::size_t bit = 0; bit < due_iteration_.size(); ++bit) {
      if ((new_flags >> bit & 1) != 0) {
        last_due_iteration_ = due_iteration_[bit] = iteration + sync_policy_.delay_iterations;
      }
      due |= static_cast<ControlFlags>(due_iteration_[bit] == iteration ? 1 << bit : 0);
    }
    return due;
  }

  SyncPolicy sync_policy_;
  bool is_leader_;
  std::int64_t min_warmups_;
  std::int64_t min_iterations_;

  std::int64_t first_measured_ = 0;  // The iteration in which the leader set kFirstMeasured.
  ControlFlags known_ = 0;           // The flags seen so far. Each takes effect once in a phase.
  ControlFlags to_forward_ = 0;
  // For each flag bit, the iteration to which it applies.
  std::array<std::int64_t, 3> due_iteration_{-1, -1, -1};
  std::int64_t last_due_iteration_ = -1;
};

}  // namespace crosstalk::collectives
