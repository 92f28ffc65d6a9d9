#pragma once

#include "collectives/iteration_sync.h"

// Every rank goes through the same stages in a phase, on the same iteration numbers. The control
// flags, described in iteration_sync.h, move it from one stage to the next:
//
//   warmup     Runs until an iteration has kFirstMeasured.
//   measured   Each iteration is a sample. Runs until an iteration has kFirstUnmeasured.
//   closing    That one iteration. A rank may learn of the flag only at its end, which is too
//              late to start summing in it.
//   verifying  One iteration that computes and checks the sums, under the phase's load.
//   trailing   Keeps the load on while other workloads finish their samples.
//
// After the controller's Stop, the leader rank sets kLastIteration. Every rank finishes that
// iteration and begins no other, so no message is left without a receiver.

namespace crosstalk::collectives {

// Counts and times the iterations of a rank's first thread.
class Iterations {
 public:
  Iterations(const Assignment& assignment, const SyncPolicy& sync_policy)
      : samples_(assignment.seed, assignment.workload.max_samples),
        sync_(sync_policy, assignment.rank % assignment.workload.ring_size(),
              std::get<CollectiveSpec>(assignment.workload.spec)),
        always_sums_(std::get<CollectiveSpec>(assignment.workload.spec).always_reduce) {}

  // Returns the flags that this rank's messages carry from the start of the iteration.
  ControlFlags begin(Time now, const Window& window) {
    began_ = now;
    return sync_.flags_to_send(++number_, now, window, stopped_);
  }

  // Takes all flags sent or received in the iteration, and returns whether it was the last.
  bool end(Time now, const Window& window, ControlFlags seen) {
    verified_ += sums() ? 1 : 0;
    const bool last = (update_stage(seen) & kLastIteration) != 0;
    if (stage_ == IterationStage::measured && !stopped_ && !last) {
      record(now, window, true);
    } else if (stage_ == IterationStage::closing) {
      stage_ = IterationStage::verifying;
    } else if (stage_ == IterationStage::verifying) {
      stage_ = IterationStage::trailing;
    }
    return last;
  }

  // `seen` must be set if an iteration is running, which may then be kept as a lower bound. That is
  // also done for a collective that is stuck in its warm-up.
  void stop(Time now, const Window& window, std::optional<ControlFlags> seen) {
    if (seen) {
      update_stage(*seen);
      if (stage_ == IterationStage::measured || stage_ == IterationStage::warmup) {
        record(now, window, false);
      }
    }
    stopped_ = true;
  }

  std::int64_t number() const { return number_; }
  std::int64_t sample_count() const { return samples_.count(); }
  bool sums() const { return always_sums_ || stage_ == IterationStage::verifying; }
  bool settled() const { return stage_ == IterationStage::trailing; }

  RankResult result() const {
    RankResult result = samples_.result();
    result.counters.started = number_ + 1;
    result.counters.verified = verified_;
    return result;
  }

 private:
  enum class IterationStage : std::uint8_t { warmup, measured, closing, verifying, trailing };

  // Moves to the stage that the current iteration's flags call for, and returns those flags.
  ControlFlags update_stage(ControlFlags seen) {
    const ControlFlags flags = sync_.flags_applying_to(number_, seen);
    if ((flags & kFirstMeasured) != 0) {
      stage_ = IterationStage::measured;
    }
    if ((flags & kFirstUnmeasured) != 0) {
      stage_ = IterationStage::closing;
    }
    return flags;
  }

  void record(Time now, const Window& window, bool finished) {
    samples_.record({.index = number_,
                     .began = began_ - window.begin,
                     .duration = now - began_,
                     .finished = finished});
  }

  SampleLog samples_;
  IterationSync sync_;
  bool always_sums_;
  IterationStage stage_ = IterationStage::warmup;
  bool stopped_ = false;
  std::int64_t number_ = -1;
  Time began_;
  std::int64_t verified_ = 0;
};

}  // namespace crosstalk::collectives
