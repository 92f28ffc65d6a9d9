#pragma once

#include <memory>
#include <vector>

#include "etl/burst_queue.h"
#include "etl/shuffle_receiver.h"
#include "etl/shuffle_sender.h"

namespace crosstalk::etl {

// The shuffle workload on one thread. Its wire protocol is the same over every engine.
//
// A connection opens with a greeting in each direction (see Handshake). It then carries its part of
// each burst, cut into blocks. Both ends compute every size from the plan, so there are no headers
// and the payload is never read. Every control message is a single byte whose value is ignored; its
// meaning follows from its place in the exchange:
//
//   Push mode                             Pull mode
//   sender            receiver            sender            receiver
//   block      ---->                      offer      ---->                 once for each part
//              <----  confirmation                   <----  request        for each block
//                                         block      ---->
//                                                    <----  confirmation   once for each part
//
// The offer of a part follows the last block of the previous part at once, if its burst has begun.
// Several blocks may be outstanding, up to `bytes_in_flight`. The sender enforces that limit in
// push mode, and the receiver in pull mode. A burst ends when all of its parts are confirmed. After
// the last burst the sender closes its direction, and the receiver then closes the other.
//
// Thread 0 of a rank decides when bursts begin, and times them. The other threads follow it through
// `tracker`.
class Shuffle final : public Workload {
 public:
  // The assignment's workload must outlive this object.
  Shuffle(Assignment assignment, Pattern pattern, std::unique_ptr<Engine> engine,
          std::shared_ptr<BurstTracker> tracker, ClockReader clock = Clock::now);

  Endpoint endpoint() const override { return engine_->endpoint(); }
  void set_peers(std::span<const Endpoint> ranks) override { engine_->set_peers(ranks); }
  void connect() override { engine_->connect(); }
  std::size_t connections_made() const override { return engine_->connections_made(); }
  std::string describe_unconnected() const override { return engine_->describe_unconnected(); }

  void start(const Window& window) override;
  void stop(Time now) override;
  bool poll(Time now) override;
  Wakeup wakeup() const override;

  WorkloadState state() const override;
  Bytes bytes_received() const override { return bytes_received_; }
  RankResult result() const override;

 private:
  bool run_bursts(BurstQueue& bursts, Time now);
  void on_receive(const ReceiveEvent& event, Time now);
  [[noreturn]] void fail_peer(std::size_t stream, std::string_view problem) const;

  Assignment assignment_;
  Pattern pattern_;
  std::unique_ptr<Engine> engine_;
  ClockReader clock_;
  std::shared_ptr<BurstTracker> tracker_;
  std::optional<BurstQueue> bursts_;  // Only thread 0 of a sending rank has one.
  ShuffleSender sender_;
  ShuffleReceiver receiver_;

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
