#pragma once

#include <vector>

#include "core/net/handshake.h"
#include "core/runtime/workload.h"

namespace crosstalk::etl {

// A thread's connections in a shuffle, and the part of each burst that each carries. Streams are
// numbered outgoing first.
//
// A sender divides its burst among the other receivers, then among its connections to each. The
// parts add up to the burst exactly. Connections are dealt to threads, alike at both ends.
class Pattern {
 public:
  explicit Pattern(const Assignment& assignment);

  const std::vector<StreamKey>& outgoing() const { return outgoing_; }
  const std::vector<StreamKey>& incoming() const { return incoming_; }
  std::size_t stream_count() const { return streams_.size(); }

  // Under incast, zero in most bursts.
  Bytes part(std::size_t stream, std::int64_t burst) const;

 private:
  struct Stream {
    Bytes part = 0;
    std::uint32_t from = 0;
    std::uint32_t to = 0;
  };

  Bytes divided(const ShuffleSpec& spec, std::uint32_t from, std::uint32_t to) const;
  bool receives(std::uint32_t rank) const;

  std::vector<std::uint32_t> receivers_;  // Ascending.
  std::optional<std::uint64_t> incast_seed_;
  std::vector<StreamKey> outgoing_;
  std::vector<StreamKey> incoming_;
  std::vector<Stream> streams_;
};

// Walks the blocks of one stream, burst after burst. Both ends do, so no size is ever sent.
class Blocks {
 public:
  // `pattern` must outlive this.
  Blocks(const Pattern& pattern, std::size_t stream, std::optional<Bytes> largest);

  // These three: of the present block, which is never empty.
  std::int64_t burst() const { return burst_; }
  Bytes size() const { return std::min(left_, largest_); }
  bool ends_part() const { return left_ <= largest_; }
  void advance();

  bool operator==(const Blocks&) const = default;

 private:
  const Pattern* pattern_;
  std::size_t stream_;
  Bytes largest_;
  std::int64_t burst_ = -1;
  Bytes left_ = 0;
};

}  // namespace crosstalk::etl
