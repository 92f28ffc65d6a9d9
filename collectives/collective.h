#pragma once

#include <memory>
#include <optional>

#include "collectives/executor.h"
#include "core/workload.h"

namespace crosstalk::collectives {

// The schedule that an assignment asks for.
Schedule schedule_of(const Assignment& assignment);

// Runs iterations back to back and times them. Rank 0 alone reads the window and the stop order,
// and tells the others in band, so that all ranks measure and end on the same iterations.
class Collective final : public Workload {
 public:
  Collective(const Assignment& assignment, Schedule schedule, std::unique_ptr<Transport> transport,
             ClockReader clock = Clock::now);

  Endpoint endpoint() const override { return transport_->endpoint(); }
  void learn(std::span<const Endpoint> ranks) override { transport_->learn(ranks); }
  void connect() override { transport_->connect(); }
  std::string unconnected() const override { return transport_->unconnected(); }

  void start(const Window& window) override;
  void stop(Time now) override;
  bool poll(Time now) override;
  Wakeup wakeup() const override;

  Stage stage() const override;
  Bytes bytes_received() const override { return executor_.bytes_received(); }
  RankResult result() const override;

 private:
  enum class Activity : std::uint8_t { waiting, iterating, over };
  // Which part of the phase the current iteration belongs to.
  enum class Part : std::uint8_t { warmup, measured, closing, verifying, trailing };

  void begin_iteration(Time now);
  void end_iteration(Time now);
  Notices announcements(Time now) const;
  void heed(Notices notices);
  bool sums() const { return always_reduce_ || part_ == Part::verifying; }
  void record(Time now, bool finished);

  std::unique_ptr<Transport> transport_;
  Executor executor_;
  ClockReader clock_;
  SampleLog samples_;
  bool leads_;
  bool always_reduce_;

  Window window_{kNever, kNever, kNever};
  Activity activity_ = Activity::waiting;
  Part part_ = Part::warmup;
  bool stopped_ = false;
  std::int64_t iterations_begun_ = 0;
  Time iteration_began_;
  std::int64_t verified_ = 0;
};

}  // namespace crosstalk::collectives
