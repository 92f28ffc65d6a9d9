#pragma once

#include <vector>

#include "core/model/stages.h"
#include "core/net/handshake.h"
#include "core/runtime/workload.h"

namespace crosstalk::etl {

// The traffic pattern of a shuffle, as one thread sees it: which connections ("streams") the thread
// has, and how many bytes of each burst each carries (the stream's "part"). The outgoing streams
// are numbered first, then the incoming ones.
//
// A sender divides its burst among all receivers but itself, and then among its connections to
// each. The parts add up to the burst exactly. A connection belongs to the thread with the same
// number at both ends.
//
// Every rail has the same pattern, so only the StreamKeys count ranks from the first rail.
class Pattern {
 public:
  explicit Pattern(const Assignment& assignment);

  const std::vector<StreamKey>& outgoing() const { return outgoing_; }
  const std::vector<StreamKey>& incoming() const { return incoming_; }
  std::size_t stream_count() const { return streams_.size(); }

  // Under incast a burst goes to a single receiver, so most parts are zero. With stages, the parts
  // differ from burst to burst.
  Bytes part(std::size_t stream, std::int64_t burst) const;

 private:
  struct Stream {
    Bytes part = 0;
    std::uint32_t from = 0;
    std::uint32_t to = 0;
  };

  Bytes bytes_for_receiver(const ShuffleSpec& spec, std::uint32_t from, std::uint32_t to) const;
  bool receives(std::uint32_t rank) const;

  std::vector<std::uint32_t> receivers_;  // Ranks, in ascending order.
  std::optional<std::uint64_t> incast_seed_;
  std::vector<StreamKey> outgoing_;
  std::vector<StreamKey> incoming_;
  std::vector<Stream> streams_;
  std::uint32_t connections_ = 1;
  std::vector<StageShares> stage_shares_;
  std::vector<StageBurst> stage_bursts_;
};

// Iterates over the blocks of one stream, burst after burst. Both ends of a connection compute the
// same sequence, so no size is ever sent.
class BlockCursor {
 public:
  // `pattern` must outlive this object.
  BlockCursor(const Pattern& pattern, std::size_t stream, std::optional<Bytes> max_block);

  // These three functions describe the current block, which is never empty.
  std::int64_t burst() const { return burst_; }
  Bytes size() const { return std::min(left_in_part_, max_block_); }
  bool ends_part() const { return left_in_part_ <= max_block_; }
  void advance();

  bool operator==(const BlockCursor&) const = default;

 private:
  const Pattern* pattern_;
  std::size_t stream_;
  Bytes max_block_;
  std::int64_t burst_ = -1;
  Bytes left_in_part_ = 0;
};

}  // namespace crosstalk::etl
