#include "collectives/ring.h"

#include <algorithm>

namespace crosstalk::collectives {
namespace {

constexpr Bytes kChunkBytes = 2 * kSliceBytes;
constexpr Bytes kCellBytes = 16 * kKiB;
constexpr Bytes kLeastPerChannel = 32 * kKiB;
constexpr Bytes kLeastFirstSlice = 32 * kKiB;
constexpr Bytes kChunkAlignment = 16;
constexpr Bytes kSliceAlignmentElements = 16;

struct Extent {
  Bytes offset;
  Bytes size;

  // The `index`th piece of `piece_size`, which the end may cut short or leave empty.
  Extent piece(Bytes index, Bytes piece_size) const {
    const Bytes skipped = std::min(index * piece_size, size);
    return {offset + skipped, std::min(piece_size, size - skipped)};
  }
};

// A chunk is always two messages, even when the second is empty.
void add_chunk(Program& program, Step step, Extent chunk, Datatype type) {
  const Bytes slice_size = std::max(
      round_up(divide_up(chunk.size, Bytes{2}), kSliceAlignmentElements * element_bytes(type)),
      kLeastFirstSlice);
  for (const Bytes half : {0, 1}) {
    const Extent slice = chunk.piece(half, slice_size);
    step.offset = slice.offset;
    step.size = slice.size;
    program.push_back(step);
  }
}

void add_laps(Program& program, std::uint16_t link, Bytes rank, const Ring& ring, Extent loop) {
  const Bytes ranks = ring.ranks;
  const Bytes chunk_size = round_up(divide_up(loop.size, ranks), kChunkAlignment);
  const Bytes last_hop = 2 * (ranks - 1);
  for (Bytes hop = 0; hop <= last_hop; ++hop) {
    Step step{.adds_input = hop < ranks, .is_result = hop >= ranks - 1};
    if (hop > 0) {
      step.from.push_back(link);
    }
    if (hop < last_hop) {
      step.to.push_back(link);
    }
    const Bytes chunk = (rank + 2 * ranks - 1 - hop) % ranks;
    add_chunk(program, step, loop.piece(chunk, chunk_size), ring.datatype);
  }
}

Bytes share_size_of(const Ring& ring) {
  const Bytes channels = std::clamp<Bytes>(ring.size / kLeastPerChannel, 1, ring.most_channels);
  return divide_up(divide_up(ring.size, kCellBytes), channels) * kCellBytes;
}

}  // namespace

std::uint32_t channel_count(const Ring& ring) {
  return static_cast<std::uint32_t>(divide_up(ring.size, share_size_of(ring)));
}

Schedule ring_all_reduce(const Ring& ring, std::uint32_t rank, std::uint32_t thread,
                         std::uint32_t threads) {
  const Bytes loop_size = ring.ranks * kChunkBytes;
  Schedule schedule;
  for (std::uint32_t channel = thread; channel < channel_count(ring); channel += threads) {
    const auto link = static_cast<std::uint16_t>(schedule.programs.size());
    schedule.outbound.push_back({(rank + 1) % ring.ranks, channel});
    schedule.inbound.push_back({(rank + ring.ranks - 1) % ring.ranks, channel});
    Program& program = schedule.programs.emplace_back();
    const Extent share = Extent{0, ring.size}.piece(channel, share_size_of(ring));
    for (Bytes loop = 0; loop * loop_size < share.size; ++loop) {
      add_laps(program, link, rank, ring, share.piece(loop, loop_size));
    }
  }
  return schedule;
}

}  // namespace crosstalk::collectives
