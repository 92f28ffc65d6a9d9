#pragma once

#include <vector>

#include "core/plan/specs.h"

// The timing of a training step, modelled on a GPU's two streams. The compute stream runs one slice
// of a pass after another, and the communication stream exchanges one bucket after another. Each
// waits for the other only where it needs its result. Computing only takes time, and uses no CPU.
//
// The forward pass takes a third of the compute time, and the backward pass takes the rest.
// Data-parallel training exchanges a bucket when its slice of the backward pass is done. FSDP
// gathers a bucket's parameters before its slice of each pass, and reduce-scatters its gradients
// after its slice of the backward pass.

namespace crosstalk {

// For each step, call begin(). Then, until finished(), wait for ready_at(), run one exchange and
// call finish_exchange(). Nothing is allocated after construction.
class StepTimetable {
 public:
  explicit StepTimetable(const TrainingStep& step);

  void begin(Time now);
  // When the next exchange may start.
  Time ready_at() const;
  // Whether the next exchange is an all-gather of FSDP parameters.
  bool gathers() const { return exchanges_[finished_exchanges_].gathers; }
  void finish_exchange(Time now);

  std::size_t exchanges() const { return exchanges_.size(); }
  // A step ends with its last exchange.
  bool finished() const { return finished_exchanges_ == exchanges_.size(); }

 private:
  struct Slice {
    Nanos duration{};
    std::size_t after_exchanges = 0;  // It starts once this many exchanges have finished.
  };
  struct Exchange {
    bool gathers = false;
    std::size_t after_slices = 0;  // It starts once this many slices have finished.
  };

  void plan_data_parallel(const TrainingStep& step);
  void plan_fsdp(const TrainingStep& step);
  void schedule_ready_slices(Time now);

  std::vector<Slice> slices_;
  std::vector<Exchange> exchanges_;
  // Element N is when the first N slices will be done, so element 0 is the start of the step.
  std::vector<Time> computed_at_;
  std::size_t finished_exchanges_ = 0;
};

// The duration of a step whose exchanges take `exchange_time` in total, divided equally.
Nanos step_time(const TrainingStep& step, Nanos exchange_time);

}  // namespace crosstalk
