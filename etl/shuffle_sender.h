#pragma once

#include "etl/burst_tracker.h"
#include "etl/in_flight_limiter.h"
#include "etl/pattern.h"
#include "etl/throttle.h"

namespace crosstalk::etl {

// The sending side of the shuffle protocol (see shuffle.h) on one thread. It sends this thread's
// parts of the bursts that `tracker` announces, and reports to `tracker` when the receivers have
// confirmed them. The constructor's arguments must outlive it.
class ShuffleSender : NonMovable {
 public:
  ShuffleSender(const Assignment& assignment, const Pattern& pattern, Engine& engine,
                BurstTracker& tracker);

  // Handles one-byte replies from a receiver. Returns false if one was unexpected.
  bool on_replies(std::size_t stream, Bytes replies, Time now);
  // Returns whether it did any work.
  bool poll(Time now);
  Time wake_at() const { return throttle_ ? throttle_->next_release() : kNever; }

  bool closing() const { return closing_; }
  void add_results(RankResult& result) const;

 private:
  struct Stream {
    BlockCursor unsent;
    BlockCursor unconfirmed;
    // In push mode, the stream is queued in the limiter. In pull mode, the part that holds its next
    // unsent block has been offered.
    bool scheduled = false;
  };

  void begin_burst();
  void schedule_stream(std::size_t stream);
  bool push_blocks(Time now);
  void send_block(std::size_t stream, Time now);
  bool on_push_reply(Stream& stream, Time now);
  bool on_pull_reply(std::size_t stream, Time now);
  void confirm_part(std::int64_t burst, Time now);
  void confirm_bursts(Time now);
  std::size_t& unconfirmed_parts(std::int64_t burst) {
    return unconfirmed_parts_[burst % unconfirmed_parts_.size()];
  }

  const Pattern& pattern_;
  Engine& engine_;
  BurstTracker& tracker_;
  std::uint32_t thread_;
  bool pull_mode_;
  std::vector<Stream> streams_;
  InFlightLimiter limiter_;
  std::optional<Throttle> throttle_;

  std::int64_t begun_ = 0;
  std::int64_t confirmed_ = 0;
  std::vector<std::size_t> unconfirmed_parts_;  // One count for each burst in flight.
  bool closing_ = false;
  Histogram part_times_;
  Bytes bytes_sent_ = 0;
};

}  // namespace crosstalk::etl
