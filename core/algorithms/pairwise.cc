#include "core/algorithms/pairwise.h"

#include <bit>

#include "core/algorithms/staging.h"

namespace crosstalk::collectives {
namespace {

// `base` gives each pair of ranks its own range of offsets, and therefore its own payload.
void add_sending(Schedule& schedule, StreamKey key, Bytes base, Extent extent,
                 Bytes piece_size = kStepBytes) {
  add_pieces(schedule.programs.emplace_back(),
             {.to = {schedule.add_outbound(key)}, .originates = true}, base, extent, piece_size);
}

void add_receiving(Schedule& schedule, StreamKey key, Bytes base, Extent extent,
                   Bytes piece_size = kStepBytes) {
  add_pieces(schedule.programs.emplace_back(),
             {.from = {schedule.add_inbound(key)}, .is_result = true}, base, extent, piece_size);
}

std::uint32_t depth_of(std::uint32_t rank) { return std::bit_width(rank + 1) - 1; }

// Adds the links of the binary tree that carries the control flags. They use a channel number that
// no data uses. Rank 1 needs no such link, because it receives rank 0's data.
void add_flag_links(Schedule& schedule, const Shape& shape, std::uint32_t rank) {
  for (const std::uint32_t child : {2 * rank + 1, 2 * rank + 2}) {
    if (child > 1 && child < shape.ranks) {
      add_sending(schedule, {child, shape.max_channels}, 0, {});
    }
  }
  if (rank > 1) {
    add_receiving(schedule, {(rank - 1) / 2, shape.max_channels}, 0, {});
  }
}

}  // namespace

Schedule all_to_all(const Shape& shape, const ThreadPosition& position) {
  const std::uint32_t rank = position.rank;
  const auto base = [&](std::uint32_t from, std::uint32_t to) {
    return from * shape.size + to * (shape.size / shape.ranks);
  };
  const Bytes piece_size = all_to_all_staging(shape.ranks).slot_bytes;
  Schedule schedule;
  for (const Channel& channel : channels_of(shape, position)) {
    for (std::uint32_t distance = 1; distance < shape.ranks; ++distance) {
      const std::uint32_t to = (rank + distance) % shape.ranks;
      const std::uint32_t from = (rank + shape.ranks - distance) % shape.ranks;
      add_sending(schedule, {to, channel.number}, base(rank, to), channel.part, piece_size);
      add_receiving(schedule, {from, channel.number}, base(from, rank), channel.part, piece_size);
    }
  }
  return schedule;
}

Schedule send_receive(const Shape& shape, const ThreadPosition& position) {
  const std::uint32_t rank = position.rank;
  const std::uint32_t next = (rank + 1) % shape.ranks;
  const std::uint32_t previous = (rank + shape.ranks - 1) % shape.ranks;
  Schedule schedule{
      // Deeper ranks get a flag later, so they delay it less. All apply it to the same iteration.
      .sync_policy = {
          .forwards_next_iteration = true,
          .delay_iterations = depth_of(shape.ranks - 1) - std::max(depth_of(rank), 1U)}};
  for (const Channel& channel : channels_of(shape, position)) {
    add_sending(schedule, {next, channel.number}, rank * shape.size, channel.whole);
    add_receiving(schedule, {previous, channel.number}, previous * shape.size, channel.whole);
  }
  if (position.thread == 0) {
    add_flag_links(schedule, shape, rank);
  }
  return schedule;
}

}  // namespace crosstalk::collectives
