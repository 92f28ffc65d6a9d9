#pragma once

#include <memory>
#include <vector>

#include "core/workload.h"
#include "etl/burst_board.h"
#include "etl/bursts.h"
#include "etl/engine.h"
#include "etl/pattern.h"
#include "etl/throttle.h"

namespace crosstalk::etl {

// The shuffle protocol, the same over every engine. In each burst a sender writes one block on each
// of its connections. Both ends know the block's size; the receiver confirms it with one byte.
// A rank's first thread decides when bursts begin, and times them; the others follow `board`.
class Shuffle final : public Workload {
 public:
  Shuffle(const Assignment& assignment, const Pattern& pattern, std::unique_ptr<Engine> engine,
          std::shared_ptr<BurstBoard> board, ClockReader clock = Clock::now);

  Endpoint endpoint() const override { return engine_->endpoint(); }
  void learn(std::span<const Endpoint> ranks) override { engine_->learn(ranks); }
  void connect() override { engine_->connect(); }
  std::string unconnected() const override { return engine_->unconnected(); }

  void start(const Window& window) override;
  void stop(Time now) override;
  bool poll(Time now) override;
  Wakeup wakeup() const override;

  Stage stage() const override;
  Bytes bytes_received() const override { return bytes_received_; }
  RankResult result() const override;

 private:
  struct Stream {
    Bytes block = 0;
    Bytes received = 0;  // Payload, or on an outgoing stream, confirmations.
    std::uint32_t peer = 0;
  };

  bool lead(Bursts& bursts, Time now);
  bool follow(Time now);
  void send_burst(Time now);
  void take(const Arrival& arrival, Time now);
  void take_payload(std::size_t stream, Bytes bytes, Time now);
  void take_confirmation(Stream& stream, Time now);
  std::size_t& unconfirmed_blocks(std::int64_t burst) {
    return unconfirmed_blocks_[burst % unconfirmed_blocks_.size()];
  }

  std::unique_ptr<Engine> engine_;
  ClockReader clock_;
  std::vector<std::string> rank_names_;
  std::vector<Stream> streams_;
  std::size_t outgoing_count_;
  std::uint32_t thread_;
  std::shared_ptr<BurstBoard> board_;
  std::optional<Bursts> bursts_;  // On a sender's first thread.
  std::optional<Throttle> throttle_;
  std::int64_t bursts_sent_ = 0;
  Histogram block_times_;
  std::vector<std::size_t> unconfirmed_blocks_;  // Of each burst in flight.

  Window window_{kNever, kNever, kNever};
  bool window_passed_ = false;
  bool stopped_ = false;
  bool closing_ = false;
  std::size_t closed_by_peers_ = 0;

  Bytes bytes_sent_ = 0;
  Bytes bytes_received_ = 0;
  Bytes bytes_measured_ = 0;
};

}  // namespace crosstalk::etl
