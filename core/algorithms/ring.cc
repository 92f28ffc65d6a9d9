// The ring algorithm. Each of N ranks sends only to the next rank and receives from the previous.
//
// The buffer is divided as in NCCL. Each channel takes a share. A share is processed in loops of N
// chunks, of at most 2 MiB each. A chunk is sent as two slices, and a slice is one message. Under
// the protocols LL and LL128, a chunk is smaller and is one message.
//
// In one loop of an all-reduce, every chunk travels 2(N-1) links. On the first lap (reduce-scatter)
// each rank adds its own input to the chunk, so the sum is complete after N-1 links. On the second
// lap (all-gather) the sum is copied to the other ranks. All N chunks travel at once, each starting
// at a different rank. At hop h, rank r handles chunk (r - 1 - h) mod N. For rank 0 of 3:
//
//   hop  chunk  receives  adds input  holds the sum  sends
//    0     2       -         yes           -          yes
//    1     1      yes        yes           -          yes
//    2     0      yes        yes          yes         yes
//    3     2      yes         -           yes         yes
//    4     1      yes         -           yes          -
//
// Each rank therefore sends 2(N-1)/N times the buffer's size, which is nccl-tests' bus factor.
//
// On hosts with several NICs, each channel has its own order of the ranks (see ChannelOrder), and
// "next" and "r - 1" refer to that order.

#include "core/algorithms/ring.h"

#include <algorithm>

#include "core/algorithms/algorithms.h"
#include "core/algorithms/operations.h"
#include "core/algorithms/pairwise.h"

namespace crosstalk::collectives {
namespace {

constexpr Bytes kMinFirstSlice = 32 * kKiB;
constexpr Bytes kSliceAlignmentElements = 16;

Bytes chunk_size_of(const Shape& shape) {
  return shape.protocol == Protocol::simple ? 2 * kSliceBytes : step_data(shape.protocol);
}

// Returns the rank that is `hops` places before `rank` in the channel's ring, for up to two laps.
std::uint32_t rank_behind(const Shape& shape, std::uint32_t channel, std::uint32_t rank,
                          std::uint32_t hops) {
  const ChannelOrder order{shape.rotated_nics, channel};
  return order.rank_at((order.place_of(rank) + 2 * shape.ranks - hops) % shape.ranks);
}

// Builds one rank's program for one channel. Each public function appends one loop.
class RingProgramBuilder {
 public:
  RingProgramBuilder(Schedule& schedule, const Shape& shape, std::uint32_t rank,
                     std::uint32_t channel)
      : shape_(shape),
        rank_(rank),
        channel_(channel),
        to_(schedule.add_outbound({rank_before(shape.ranks - 1), channel})),
        from_(schedule.add_inbound({rank_before(1), channel})),
        program_(schedule.programs.emplace_back()) {}

  void all_reduce(Extent loop) {
    const std::uint32_t ranks = shape_.ranks;
    const Bytes chunk_size = round_up(divide_up<Bytes>(loop.size, ranks), kChunkAlignment);
    const std::uint32_t last_hop = 2 * (ranks - 1);
    for (std::uint32_t hop = 0; hop <= last_hop; ++hop) {
      add_hop({.adds_input = hop < ranks, .is_result = hop >= ranks - 1}, hop, last_hop,
              loop.piece(rank_before(hop + 1), chunk_size));
    }
  }

  void reduce_scatter(Extent chunk) {
    const std::uint32_t last_hop = shape_.ranks - 1;
    for (std::uint32_t hop = 0; hop <= last_hop; ++hop) {
      add_hop({.adds_input = true, .is_result = hop == last_hop}, hop, last_hop,
              in_part(rank_before(hop + 1), chunk));
    }
  }

  void all_gather(Extent chunk) {
    const std::uint32_t last_hop = shape_.ranks - 1;
    for (std::uint32_t hop = 0; hop <= last_hop; ++hop) {
      add_hop({.is_result = hop > 0, .originates = hop == 0}, hop, last_hop,
              in_part(rank_before(hop), chunk));
    }
  }

 private:
  // Returns the rank that is `hops` places before this one in the ring.
  std::uint32_t rank_before(std::uint32_t hops) const {
    return rank_behind(shape_, channel_, rank_, hops);
  }

  // Returns the position of `chunk` within the part of the buffer that belongs to `rank`.
  Extent in_part(std::uint32_t rank, Extent chunk) const {
    return {shape_.size / shape_.ranks * rank + chunk.offset, chunk.size};
  }

  // Appends the steps for one chunk. As in NCCL, a Simple chunk is always two messages, even when
  // the second is empty.
  void add_hop(Step step, std::uint32_t hop, std::uint32_t last_hop, Extent chunk) {
    if (hop > 0) {
      step.from.push_back(from_);
    }
    if (hop < last_hop) {
      step.to.push_back(to_);
    }
    if (shape_.protocol != Protocol::simple) {
      add_step(program_, step, chunk, shape_.protocol);
      return;
    }
    const Bytes slice_size =
        std::max(round_up(divide_up(chunk.size, Bytes{2}),
                          kSliceAlignmentElements * element_bytes(shape_.datatype)),
                 kMinFirstSlice);
    for (const Bytes half : {0, 1}) {
      add_step(program_, step, chunk.piece(half, slice_size), Protocol::simple);
    }
  }

  const Shape& shape_;
  std::uint32_t rank_;
  std::uint32_t channel_;
  std::uint16_t to_;
  std::uint16_t from_;
  Program& program_;
};

// Divides each channel's `share` into loops, and appends each loop with `add_loop`.
Schedule build_ring(const Shape& shape, const ThreadPosition& position, Extent Channel::* share,
                    Bytes loop_size, void (RingProgramBuilder::*add_loop)(Extent)) {
  Schedule schedule;
  for (const Channel& channel : channels_of(shape, position)) {
    RingProgramBuilder builder(schedule, shape, position.rank, channel.number);
    for (const Extent& loop : (channel.*share).pieces(loop_size)) {
      (builder.*add_loop)(loop);
    }
  }
  return schedule;
}

}  // namespace

Schedule ring_all_reduce(const Shape& shape, const ThreadPosition& position) {
  return build_ring(shape, position, &Channel::whole, shape.ranks * chunk_size_of(shape),
                    &RingProgramBuilder::all_reduce);
}

Schedule ring_reduce_scatter(const Shape& shape, const ThreadPosition& position) {
  return build_ring(shape, position, &Channel::part, chunk_size_of(shape),
                    &RingProgramBuilder::reduce_scatter);
}

Schedule ring_all_gather(const Shape& shape, const ThreadPosition& position) {
  return build_ring(shape, position, &Channel::part, chunk_size_of(shape),
                    &RingProgramBuilder::all_gather);
}

Schedule ring_broadcast(const Shape& shape, const ThreadPosition& position) {
  const bool is_root = position.rank == shape.root;
  Schedule schedule{.sync_policy = {.leader = shape.root}};
  for (const Channel& channel : channels_of(shape, position)) {
    const std::uint32_t next = rank_behind(shape, channel.number, position.rank, shape.ranks - 1);
    const std::uint32_t previous = rank_behind(shape, channel.number, position.rank, 1);
    Step step{.is_result = !is_root, .originates = is_root};
    if (!is_root) {
      step.from.push_back(schedule.add_inbound({previous, channel.number}));
    }
    if (next != shape.root) {
      step.to.push_back(schedule.add_outbound({next, channel.number}));
    }
    add_pieces(schedule.programs.emplace_back(), step, channel.whole, step_data(shape.protocol),
               shape.protocol);
  }
  return schedule;
}

namespace {

Schedule ring_schedule(const Shape& shape, const ThreadPosition& position) {
  switch (shape.op) {
    case Op::all_gather:
      return ring_all_gather(shape, position);
    case Op::reduce_scatter:
      return ring_reduce_scatter(shape, position);
    case Op::alltoall:
      return all_to_all(shape, position);
    case Op::broadcast:
      return ring_broadcast(shape, position);
    case Op::sendrecv:
      return shape.hop ? pipeline_hop(shape, *shape.hop, position) : send_receive(shape, position);
    case Op::all_reduce:
      break;
  }
  return ring_all_reduce(shape, position);
}

std::vector<Transfer> all_to_all_transfers(const Shape& shape, std::uint32_t rank) {
  std::vector<Transfer> transfers;
  for (std::uint32_t distance = 1; distance < shape.ranks; ++distance) {
    const std::uint32_t to = (rank + distance) % shape.ranks;
    transfers.push_back({to, shape.size == 0 ? 1.0 / shape.ranks
                                             : static_cast<double>(bytes_between(shape, rank, to)) /
                                                   static_cast<double>(shape.size)});
  }
  return transfers;
}

std::vector<Transfer> ring_transfers(const Shape& shape, std::uint32_t rank) {
  if (shape.op == Op::alltoall) {
    return all_to_all_transfers(shape, rank);
  }
  if (const auto hop = shape.hop) {
    const auto peer = peer_in_hop(shape, *hop, rank);
    return hop->sends && peer ? std::vector<Transfer>{{*peer, 1}} : std::vector<Transfer>{};
  }
  std::vector<Transfer> transfers;
  for (std::uint32_t group = 0; group < shape.rotated_nics; ++group) {
    const std::uint32_t next = rank_behind(shape, group, rank, shape.ranks - 1);
    if (shape.op != Op::broadcast || next != shape.root) {
      transfers.push_back({next, bus_factor(shape.op, shape.ranks), group});
    }
  }
  return transfers;
}

}  // namespace

Algorithm ring_algorithm() {
  return {.name = "ring",
          .title = "Ring",
          .ops = {Op::all_reduce, Op::all_gather, Op::reduce_scatter, Op::alltoall, Op::broadcast,
                  Op::sendrecv},
          .is_ring = true,
          .schedule = ring_schedule,
          .transfers = ring_transfers};
}

}  // namespace crosstalk::collectives
