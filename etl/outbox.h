#pragma once

#include "etl/block_turns.h"
#include "etl/burst_tracker.h"
#include "etl/pattern.h"
#include "etl/throttle.h"

namespace crosstalk::etl {

// The sending half of one thread. It sends the bursts that `tracker` announces, and confirms them
// there. All that it is given must outlive it.
class Outbox : NonMovable {
 public:
  Outbox(const Assignment& assignment, const Pattern& pattern, Engine& engine,
         BurstTracker& tracker);

  // Whether every reply was one that was due.
  bool take_replies(std::size_t stream, Bytes replies, Time now);
  // Whether it did anything.
  bool poll(Time now);
  Time wake_at() const { return throttle_ ? throttle_->next_release() : kNever; }

  bool closing() const { return closing_; }
  void count(RankResult& result) const;

 private:
  struct Stream {
    Blocks unsent;
    Blocks unconfirmed;
    bool engaged = false;  // It waits for a turn; or, if pulled, its part has been offered.
  };

  void begin_burst();
  void engage(std::size_t stream);
  bool push_blocks(Time now);
  void send_block(std::size_t stream, Time now);
  bool take_pushed_reply(Stream& stream, Time now);
  bool take_pulled_reply(std::size_t stream, Time now);
  void confirm_part(std::int64_t burst, Time now);
  void confirm_bursts(Time now);
  std::size_t& open_parts(std::int64_t burst) { return open_parts_[burst % open_parts_.size()]; }

  const Pattern& pattern_;
  Engine& engine_;
  BurstTracker& tracker_;
  std::uint32_t thread_;
  bool pulled_;
  std::vector<Stream> streams_;
  BlockTurns turns_;
  std::optional<Throttle> throttle_;

  std::int64_t begun_ = 0;
  std::int64_t confirmed_ = 0;
  std::vector<std::size_t> open_parts_;  // Of each burst in flight.
  bool closing_ = false;
  Histogram part_times_;
  Bytes bytes_sent_ = 0;
};

}  // namespace crosstalk::etl
