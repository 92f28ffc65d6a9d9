#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <vector>

#include "core/algorithms/protocols.h"
#include "core/algorithms/schedule.h"
#include "core/plan/specs.h"

// Divides a collective's buffer among channels as NCCL does, and the channels among a rank's
// threads. Algorithms use these helpers to build their schedules.

namespace crosstalk::collectives {

// One side of a transfer between neighbouring stages of a pipeline.
struct PipelineHop {
  bool forward = true;  // The data goes to the next rank, and otherwise to the previous one.
  bool sends = true;

  bool operator==(const PipelineHop&) const = default;
};

// The parameters of one exchange.
struct Shape {
  std::uint32_t ranks = 2;
  Bytes size = 0;  // A multiple of size_unit().
  std::uint32_t max_channels = 1;
  Datatype datatype = Datatype::float32;
  std::uint32_t root = 0;
  std::uint32_t rotated_nics = 1;  // See ChannelOrder. It divides `ranks`.
  Op op = Op::all_reduce;
  Protocol protocol = Protocol::simple;
  Bytes min_per_channel = 32 * kKiB;  // A channel is used only if it gets this much of `size`.
  // The next three make an all-to-all uneven; see CollectiveSpec.
  double skew = 1;
  bool hot_rank_sends = false;  // The skew applies to what the first rank sends instead.
  std::span<const std::vector<Bytes>> matrix;
  // The next two are for sendrecv.
  std::optional<PipelineHop> hop;
  bool carries_flags = true;  // If not, another exchange of the step carries the control flags.
};

// The order of the ranks in one channel's ring. Each host has `nics` consecutive ranks, and the
// ring visits them starting from number `channel` modulo `nics`. With two hosts of three NICs:
//
//   channel 0:  0 1 2  3 4 5
//   channel 1:  1 2 0  4 5 3
//   channel 2:  2 0 1  5 3 4
struct ChannelOrder {
  std::uint32_t nics = 1;
  std::uint32_t channel = 0;

  std::uint32_t rank_at(std::uint32_t place) const {
    return place - place % nics + (place + channel) % nics;
  }
  std::uint32_t place_of(std::uint32_t rank) const {
    return rank - rank % nics + (rank + nics - channel % nics) % nics;
  }
};

// Identifies the thread for which a schedule is built.
struct ThreadPosition {
  std::uint32_t rank = 0;
  std::uint32_t thread = 0;
  std::uint32_t threads = 1;
};

// A range of bytes in the collective's buffer.
struct Extent {
  Bytes offset = 0;
  Bytes size = 0;

  // Returns piece number `index`. A piece at or past the end is shorter than `piece_size`, or
  // empty.
  Extent piece(Bytes index, Bytes piece_size) const {
    const Bytes skipped = std::min(index * piece_size, size);
    return {offset + skipped, std::min(piece_size, size - skipped)};
  }
  // Returns at least one piece, even an empty one, so that every link carries a message in every
  // iteration.
  std::vector<Extent> pieces(Bytes piece_size) const;
};

struct Channel {
  std::uint32_t number = 0;
  Extent whole;  // The channel's share of the buffer.
  Extent part;   // Its share of each rank's part, for operations that have a part per rank.
};

inline constexpr std::uint32_t kMaxChannels = 64;
inline constexpr Bytes kChunkAlignment = 16;

// Returns the number of channels in use. A small size uses fewer than `max_channels`.
std::uint32_t channel_count(const Shape& shape);
// Returns the channels that this thread runs. Threads take the channels in turn.
std::vector<Channel> channels_of(const Shape& shape, const ThreadPosition& position);

// Appends a copy of `step` that carries the data of `piece`.
void add_step(Program& program, Step step, Extent piece, Protocol protocol);
// Appends a copy of `step` for each piece of `extent`.
void add_pieces(Program& program, const Step& step, Extent extent, Bytes piece_size,
                Protocol protocol);

}  // namespace crosstalk::collectives
