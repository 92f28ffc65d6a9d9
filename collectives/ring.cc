#include "collectives/ring.h"

#include <algorithm>

namespace crosstalk::collectives {
namespace {

constexpr Bytes kChunkBytes = 2 * kSliceBytes;
constexpr Bytes kCellBytes = 16 * kKiB;
constexpr Bytes kLeastPerChannel = 32 * kKiB;
constexpr Bytes kLeastFirstSlice = 32 * kKiB;
constexpr Bytes kChunkAlignment = 16;
constexpr Bytes kSliceAlignment = 16 * kElementBytes;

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
void add_chunk(Program& program, Step step, Extent chunk) {
  const Bytes slice_size =
      std::max(round_up(divide_up(chunk.size, Bytes{2}), kSliceAlignment), kLeastFirstSlice);
  for (const Bytes half : {0, 1}) {
    const Extent slice = chunk.piece(half, slice_size);
    step.offset = slice.offset;
    step.size = slice.size;
    program.push_back(step);
  }
}

void add_laps(Program& program, std::uint16_t link, Bytes rank, Bytes ranks, Extent loop) {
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
    add_chunk(program, step, loop.piece(chunk, chunk_size));
  }
}

}  // namespace

Schedule ring_all_reduce(std::uint32_t rank, std::uint32_t ranks, Bytes size,
                         std::uint32_t most_channels) {
  const Bytes channels = std::clamp<Bytes>(size / kLeastPerChannel, 1, most_channels);
  const Bytes share_size = divide_up(divide_up(size, kCellBytes), channels) * kCellBytes;
  const Bytes loop_size = ranks * kChunkBytes;

  Schedule schedule;
  for (std::uint16_t channel = 0; channel * share_size < size; ++channel) {
    schedule.outbound.push_back({(rank + 1) % ranks, channel});
    schedule.inbound.push_back({(rank + ranks - 1) % ranks, channel});
    Program& program = schedule.programs.emplace_back();
    const Extent share = Extent{0, size}.piece(channel, share_size);
    for (Bytes loop = 0; loop * loop_size < share.size; ++loop) {
      add_laps(program, channel, rank, ranks, share.piece(loop, loop_size));
    }
  }
  return schedule;
}

}  // namespace crosstalk::collectives
