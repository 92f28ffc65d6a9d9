#include "core/algorithms/ring.h"

#include <algorithm>

#include "core/algorithms/algorithms.h"
#include "core/algorithms/operations.h"
#include "core/algorithms/pairwise.h"

namespace crosstalk::collectives {
namespace {

constexpr Bytes kChunkBytes = 2 * kSliceBytes;
constexpr Bytes kMinFirstSlice = 32 * kKiB;
constexpr Bytes kSliceAlignmentElements = 16;

// One rank's program for one channel.
class Laps {
 public:
  Laps(Schedule& schedule, const Shape& shape, std::uint32_t rank, std::uint32_t channel)
      : shape_(shape),
        rank_(rank),
        to_(schedule.add_outbound({(rank + 1) % shape.ranks, channel})),
        from_(schedule.add_inbound({behind(1), channel})),
        program_(schedule.programs.emplace_back()) {}

  void all_reduce(Extent loop) {
    const std::uint32_t ranks = shape_.ranks;
    const Bytes chunk_size = round_up(divide_up<Bytes>(loop.size, ranks), kChunkAlignment);
    const std::uint32_t last_hop = 2 * (ranks - 1);
    for (std::uint32_t hop = 0; hop <= last_hop; ++hop) {
      add_hop({.adds_input = hop < ranks, .is_result = hop >= ranks - 1}, hop, last_hop,
              loop.piece(behind(hop + 1), chunk_size));
    }
  }

  void reduce_scatter(Extent chunk) {
    const std::uint32_t last_hop = shape_.ranks - 1;
    for (std::uint32_t hop = 0; hop <= last_hop; ++hop) {
      add_hop({.adds_input = true, .is_result = hop == last_hop}, hop, last_hop,
              in_part(behind(hop + 1), chunk));
    }
  }

  void all_gather(Extent chunk) {
    const std::uint32_t last_hop = shape_.ranks - 1;
    for (std::uint32_t hop = 0; hop <= last_hop; ++hop) {
      add_hop({.is_result = hop > 0, .originates = hop == 0}, hop, last_hop,
              in_part(behind(hop), chunk));
    }
  }

 private:
  std::uint32_t behind(std::uint32_t hops) const {
    return (rank_ + 2 * shape_.ranks - hops) % shape_.ranks;
  }

  Extent in_part(std::uint32_t rank, Extent chunk) const {
    return {shape_.size / shape_.ranks * rank + chunk.offset, chunk.size};
  }

  // A chunk is always two messages, even when the second is empty.
  void add_hop(Step step, std::uint32_t hop, std::uint32_t last_hop, Extent chunk) {
    if (hop > 0) {
      step.from.push_back(from_);
    }
    if (hop < last_hop) {
      step.to.push_back(to_);
    }
    const Bytes slice_size =
        std::max(round_up(divide_up(chunk.size, Bytes{2}),
                          kSliceAlignmentElements * element_bytes(shape_.datatype)),
                 kMinFirstSlice);
    for (const Bytes half : {0, 1}) {
      const Extent slice = chunk.piece(half, slice_size);
      step.offset = slice.offset;
      step.size = slice.size;
      program_.push_back(step);
    }
  }

  const Shape& shape_;
  std::uint32_t rank_;
  std::uint16_t to_;
  std::uint16_t from_;
  Program& program_;
};

Schedule ring_of(const Shape& shape, const ThreadPosition& position, Extent Channel::* share,
                 Bytes loop_size, void (Laps::*go_round)(Extent)) {
  Schedule schedule;
  for (const Channel& channel : channels_of(shape, position)) {
    Laps laps(schedule, shape, position.rank, channel.number);
    for (const Extent& loop : (channel.*share).pieces(loop_size)) {
      (laps.*go_round)(loop);
    }
  }
  return schedule;
}

}  // namespace

Schedule ring_all_reduce(const Shape& shape, const ThreadPosition& position) {
  return ring_of(shape, position, &Channel::whole, shape.ranks * kChunkBytes, &Laps::all_reduce);
}

Schedule ring_reduce_scatter(const Shape& shape, const ThreadPosition& position) {
  return ring_of(shape, position, &Channel::part, kChunkBytes, &Laps::reduce_scatter);
}

Schedule ring_all_gather(const Shape& shape, const ThreadPosition& position) {
  return ring_of(shape, position, &Channel::part, kChunkBytes, &Laps::all_gather);
}

Schedule ring_broadcast(const Shape& shape, const ThreadPosition& position) {
  const std::uint32_t next = (position.rank + 1) % shape.ranks;
  const std::uint32_t previous = (position.rank + shape.ranks - 1) % shape.ranks;
  const bool is_root = position.rank == shape.root;
  Schedule schedule{.sync_policy = {.leader = shape.root}};
  for (const Channel& channel : channels_of(shape, position)) {
    Step step{.is_result = !is_root, .originates = is_root};
    if (!is_root) {
      step.from.push_back(schedule.add_inbound({previous, channel.number}));
    }
    if (next != shape.root) {
      step.to.push_back(schedule.add_outbound({next, channel.number}));
    }
    add_pieces(schedule.programs.emplace_back(), step, 0, channel.whole, kStepBytes);
  }
  return schedule;
}

namespace {

Schedule ring_schedule(const CollectiveSpec& spec, const Shape& shape,
                       const ThreadPosition& position) {
  if (spec.is_fsdp()) {
    Schedule schedule = ring_reduce_scatter(shape, position);
    std::ranges::move(ring_all_gather(shape, position).programs,
                      std::back_inserter(schedule.programs));
    schedule.routines = 2;
    return schedule;
  }
  switch (spec.op) {
    case Op::all_gather:
      return ring_all_gather(shape, position);
    case Op::reduce_scatter:
      return ring_reduce_scatter(shape, position);
    case Op::alltoall:
      return all_to_all(shape, position);
    case Op::broadcast:
      return ring_broadcast(shape, position);
    case Op::sendrecv:
      return send_receive(shape, position);
    case Op::all_reduce:
      break;
  }
  return ring_all_reduce(shape, position);
}

std::vector<Transfer> ring_transfers(const CollectiveSpec& spec, std::uint32_t ranks,
                                     std::uint32_t rank) {
  const std::uint32_t next = (rank + 1) % ranks;
  std::vector<Transfer> transfers;
  if (spec.op == Op::alltoall) {
    for (std::uint32_t distance = 1; distance < ranks; ++distance) {
      transfers.push_back({(rank + distance) % ranks, 1.0 / ranks});
    }
  } else if (spec.op != Op::broadcast || next != spec.root) {
    transfers.push_back({next, bus_factor(spec, ranks)});
  }
  return transfers;
}

}  // namespace

Algorithm ring_algorithm() {
  return {.name = "ring",
          .title = "Simple protocol",
          .ops = {Op::all_reduce, Op::all_gather, Op::reduce_scatter, Op::alltoall, Op::broadcast,
                  Op::sendrecv},
          .is_ring = true,
          .schedule = ring_schedule,
          .transfers = ring_transfers};
}

}  // namespace crosstalk::collectives
