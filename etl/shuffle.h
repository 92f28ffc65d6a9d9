#pragma once

#include <memory>
#include <vector>

#include "etl/bursts.h"
#include "etl/inbox.h"
#include "etl/outbox.h"

namespace crosstalk::etl {

// The shuffle protocol, the same over every engine. Each connection carries its part of a burst in
// blocks, whose sizes both ends know. All else is single bytes, told apart by their order:
//
//   push   the sender writes blocks, and the receiver confirms each
//   pull   the sender offers its part; the receiver asks for each block, then confirms the part
//
// A rank's first thread decides when bursts begin, and times them; the others follow `tracker`.
class Shuffle final : public Workload {
 public:
  // The assignment's workload must outlive this.
  Shuffle(Assignment assignment, Pattern pattern, std::unique_ptr<Engine> engine,
          std::shared_ptr<BurstTracker> tracker, ClockReader clock = Clock::now);

  Endpoint endpoint() const override { return engine_->endpoint(); }
  void learn(std::span<const Endpoint> ranks) override { engine_->learn(ranks); }
  void connect() override { engine_->connect(); }
  std::string unconnected() const override { return engine_->unconnected(); }

  void start(const Window& window) override;
  void stop(Time now) override;
  bool poll(Time now) override;
  Wakeup wakeup() const override;

  WorkloadState state() const override;
  Bytes bytes_received() const override { return bytes_received_; }
  RankResult result() const override;

 private:
  bool lead(Bursts& bursts, Time now);
  void take(const Arrival& arrival, Time now);
  [[noreturn]] void fail_peer(std::size_t stream, std::string_view deed) const;

  Assignment assignment_;
  Pattern pattern_;
  std::unique_ptr<Engine> engine_;
  ClockReader clock_;
  std::shared_ptr<BurstTracker> tracker_;
  std::optional<Bursts> bursts_;  // On a sender's first thread.
  Outbox outbox_;
  Inbox inbox_;

  Window window_{kNever, kNever, kNever};
  Window goodput_window_ = window_;
  bool window_passed_ = false;
  bool stopped_ = false;
  std::size_t closed_by_peers_ = 0;
  Bytes bytes_received_ = 0;
  Bytes bytes_measured_ = 0;
  Bytes goodput_bytes_ = 0;
};

}  // namespace crosstalk::etl
