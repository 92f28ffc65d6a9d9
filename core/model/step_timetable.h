#pragma once

#include <array>
#include <span>
#include <vector>

#include "core/algorithms/iteration.h"

// Follows one rank through the program of a step, and says when each call may start.

namespace crosstalk {

// A time for each TrafficKind.
using TimeByTraffic = std::array<Nanos, kEnumNames<TrafficKind>.size()>;

// For each step, call begin(). Then, until finished(), wait for a stream's ready_at(), run its
// next_call(), and call finish_call(). Nothing is allocated after construction.
class StepTimetable {
 public:
  StepTimetable(const collectives::Iteration& iteration, std::uint32_t rank);

  void begin(Time now);
  // Returns kNever if the stream has no call left, or if the time depends on an unfinished call.
  Time ready_at(std::size_t stream) const;
  const collectives::Call& next_call(std::size_t stream) const {
    return program_.calls()[streams_[stream].calls[streams_[stream].finished]];
  }
  void finish_call(std::size_t stream, Time now);

  bool finished() const { return computed_at_.size() > program_.slices().size(); }
  // How long the compute has waited for each kind of traffic in this step.
  const TimeByTraffic& waited() const { return waited_; }

 private:
  struct Stream {
    std::vector<std::uint32_t> calls;
    std::size_t finished = 0;
  };

  void schedule_ready_slices();

  collectives::StepProgram program_;
  std::vector<TrafficKind> traffic_;  // Indexed by exchange.
  std::vector<Stream> streams_;
  std::vector<Time> finished_at_;  // Indexed by call.
  // Element N is when the first N slices will be done, so element 0 is the start of the step.
  std::vector<Time> computed_at_;
  TimeByTraffic waited_{};
};

// The duration of a step in which each exchange takes its time in `exchange_times`, or no time if
// that is empty.
Nanos step_time(const collectives::Iteration& iteration,
                std::span<const Nanos> exchange_times = {});

// The time for which a pipeline's GPUs would idle in each step, even if traffic took no time.
Nanos pipeline_bubble(const WorkloadPlan& collective);

}  // namespace crosstalk
