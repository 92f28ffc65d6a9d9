#pragma once

#include <array>
#include <utility>

#include "collectives/link.h"

namespace crosstalk::collectives {

// One rank reads the window and the stop order, and tells the others in band. Every rank has one of
// these, by which all measure and end on the same iterations.
class IterationSync {
 public:
  IterationSync(const SyncPolicy& sync_policy, std::uint32_t rank, const CollectiveSpec& spec)
      : sync_policy_(sync_policy),
        announces_(rank == sync_policy.leader),
        min_warmups_(spec.min_warmups),
        min_iterations_(spec.min_iterations) {}

  // What this rank's messages say from the start of an iteration.
  ControlFlags opening(std::int64_t iteration, Time now, const Window& window, bool stopped) {
    if (!announces_) {
      return std::exchange(to_pass_, 0);
    }
    if (stopped) {
      return kLastIteration;
    }
    if ((known_ & kFirstMeasured) != 0) {
      const bool enough = now >= window.end && iteration >= first_measured_ + min_iterations_;
      return enough && (known_ & kFirstUnmeasured) == 0 ? kFirstUnmeasured : 0;
    }
    // Even past the window's end: a phase without a sample would hide the slowest rounds.
    first_measured_ = iteration;
    return now >= window.begin && iteration >= min_warmups_ ? kFirstMeasured : 0;
  }

  // Given all that was said and heard in an iteration: the notices that are about it.
  ControlFlags about(std::int64_t iteration, ControlFlags heard) {
    return heard == 0 && iteration > last_due_ ? 0 : note(iteration, heard);
  }

 private:
  ControlFlags note(std::int64_t iteration, ControlFlags heard) {
    const ControlFlags fresh = heard & ~known_;
    known_ |= fresh;
    to_pass_ |= sync_policy_.passed_late ? fresh : 0;
    ControlFlags due = 0;
    for (std::size_t bit = 0; bit < due_in_.size(); ++bit) {
      if ((fresh >> bit & 1) != 0) {
        last_due_ = due_in_[bit] = iteration + sync_policy_.wait;
      }
      due |= static_cast<ControlFlags>(due_in_[bit] == iteration ? 1 << bit : 0);
    }
    return due;
  }

  SyncPolicy sync_policy_;
  bool announces_;
  std::int64_t min_warmups_;
  std::int64_t min_iterations_;

  std::int64_t first_measured_ = 0;  // In which it was announced.
  ControlFlags known_ = 0;           // Each is given once in a phase.
  ControlFlags to_pass_ = 0;
  std::array<std::int64_t, 3> due_in_{-1, -1, -1};  // By notice.
  std::int64_t last_due_ = -1;
};

}  // namespace crosstalk::collectives
