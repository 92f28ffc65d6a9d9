#pragma once

#include <vector>

#include "core/plan/specs.h"

namespace crosstalk {

// Follows a training step as a GPU's two streams would. One computes slice after slice, the other
// exchanges bucket after bucket, and each waits for the other only where it must. Computing takes
// time and no more. It allocates nothing once made.
//
// The forward pass is a third of the compute, and the backward pass the rest. Data-parallel
// training exchanges a bucket when its slice of the backward pass is done. FSDP gathers a bucket's
// parameters before its slice of either pass, and scatters its gradients after the second.
class StepTimetable {
 public:
  explicit StepTimetable(const TrainingStep& step);

  void begin(Time now);
  // These two: of the next exchange.
  Time ready_at() const;
  bool gathers() const { return exchanges_[exchanged_].gathers; }
  void finish_exchange(Time now);

  std::size_t exchanges() const { return exchanges_.size(); }
  // A step ends with its last exchange.
  bool finished() const { return exchanged_ == exchanges_.size(); }

 private:
  struct Slice {
    Nanos lasts{};
    std::size_t after_exchanges = 0;
  };
  struct Exchange {
    bool gathers = false;
    std::size_t after_slices = 0;
  };

  void plan_data_parallel(const TrainingStep& step);
  void plan_fsdp(const TrainingStep& step);
  void compute_what_is_ready(Time now);

  std::vector<Slice> slices_;
  std::vector<Exchange> exchanges_;
  std::vector<Time> computed_at_;  // When so many slices will be done. The first is the beginning.
  std::size_t exchanged_ = 0;
};

// What a step takes if exchanges take `exchanging` in all, in equal parts.
Nanos step_time(const TrainingStep& step, Nanos exchanging);

}  // namespace crosstalk
