#pragma once

#include <array>
#include <utility>

#include "collectives/link.h"

namespace crosstalk::collectives {

// One rank reads the window and the stop order, and tells the others in band. Every rank has one of
// these, by which all measure and end on the same iterations.
class Herald {
 public:
  Herald(const Hearsay& hearsay, std::uint32_t rank, const CollectiveSpec& spec)
      : hearsay_(hearsay),
        announces_(rank == hearsay.announcer),
        least_warmups_(spec.least_warmups),
        least_iterations_(spec.least_iterations) {}

  // What this rank's messages say from the start of an iteration.
  Notices opening(std::int64_t iteration, Time now, const Window& window, bool stopped) {
    if (!announces_) {
      return std::exchange(to_pass_, 0);
    }
    if (stopped) {
      return kLastIteration;
    }
    if ((known_ & kFirstMeasured) != 0) {
      const bool enough = now >= window.end && iteration >= first_measured_ + least_iterations_;
      return enough && (known_ & kFirstUnmeasured) == 0 ? kFirstUnmeasured : 0;
    }
    // Even past the window's end: a phase without a sample would hide the slowest rounds.
    first_measured_ = iteration;
    return now >= window.begin && iteration >= least_warmups_ ? kFirstMeasured : 0;
  }

  // Given all that was said and heard in an iteration: the notices that are about it.
  Notices about(std::int64_t iteration, Notices heard) {
    return heard == 0 && iteration > last_due_ ? 0 : note(iteration, heard);
  }

 private:
  Notices note(std::int64_t iteration, Notices heard) {
    const Notices fresh = heard & ~known_;
    known_ |= fresh;
    to_pass_ |= hearsay_.passed_late ? fresh : 0;
    Notices due = 0;
    for (std::size_t bit = 0; bit < due_in_.size(); ++bit) {
      if ((fresh >> bit & 1) != 0) {
        last_due_ = due_in_[bit] = iteration + hearsay_.wait;
      }
      due |= static_cast<Notices>(due_in_[bit] == iteration ? 1 << bit : 0);
    }
    return due;
  }

  Hearsay hearsay_;
  bool announces_;
  std::int64_t least_warmups_;
  std::int64_t least_iterations_;

  std::int64_t first_measured_ = 0;  // In which it was announced.
  Notices known_ = 0;                // Each is given once in a phase.
  Notices to_pass_ = 0;
  std::array<std::int64_t, 3> due_in_{-1, -1, -1};  // By notice.
  std::int64_t last_due_ = -1;
};

}  // namespace crosstalk::collectives
