#include "core/algorithms/pairwise.h"

#include <bit>

namespace crosstalk::collectives {
namespace {

// Adds the programs for the transfers of one channel. `base` gives each pair of ranks its own range
// of offsets, and therefore its own payload.
class PairwiseBuilder {
 public:
  PairwiseBuilder(Schedule& schedule, const Shape& shape, std::uint32_t channel)
      : schedule_(schedule), shape_(shape), channel_(channel), channels_(channel_count(shape)) {}

  void send(std::uint32_t to, Bytes base, Bytes size) {
    add({.to = {schedule_.add_outbound({to, channel_})}, .originates = true}, base, size);
  }
  void receive(std::uint32_t from, Bytes base, Bytes size) {
    add({.from = {schedule_.add_inbound({from, channel_})}, .is_result = true}, base, size);
  }

 private:
  // NCCL uses smaller messages for a small transfer, so that it is still pipelined.
  Bytes message_data(Bytes size) const {
    const bool is_simple = shape_.protocol == Protocol::simple;
    const Bytes step = is_simple ? 128 * kKiB : 64 * kKiB;
    Bytes message = size < kMaxSlots * step ? step / 2 : step;
    message = is_simple && size < step ? step / 4 : message;
    const ProtocolUnit unit = unit_of(shape_.protocol);
    return std::min(message, pairwise_staging(shape_).slot_bytes) / unit.wire * unit.data;
  }

  void add(const Step& step, Bytes base, Bytes size) {
    const Bytes share = round_up(divide_up<Bytes>(size, channels_), kChunkAlignment);
    add_pieces(schedule_.programs.emplace_back(), step, Extent{base, size}.piece(channel_, share),
               message_data(size), shape_.protocol);
  }

  Schedule& schedule_;
  const Shape& shape_;
  std::uint32_t channel_;
  std::uint32_t channels_;
};

std::uint32_t depth_of(std::uint32_t rank) { return std::bit_width(rank + 1) - 1; }

// Adds the links of the binary tree that carries the control flags. They use a channel number that
// no data uses. Rank 1 needs no such link, because it receives rank 0's data.
void add_flag_links(Schedule& schedule, const Shape& shape, std::uint32_t rank) {
  PairwiseBuilder builder(schedule, shape, shape.max_channels);
  for (const std::uint32_t child : {2 * rank + 1, 2 * rank + 2}) {
    if (child > 1 && child < shape.ranks) {
      builder.send(child, 0, 0);
    }
  }
  if (rank > 1) {
    builder.receive((rank - 1) / 2, 0, 0);
  }
}

}  // namespace

StagingLayout pairwise_staging(const Shape& shape) {
  return pairwise_staging(shape.op == Op::alltoall ? shape.ranks - 1 : 1);
}

Bytes bytes_between(const Shape& shape, std::uint32_t from, std::uint32_t to) {
  if (!shape.matrix.empty()) {
    return shape.matrix[from][to];
  }
  if (shape.skew == 1) {
    return shape.size / shape.ranks;
  }
  const auto share =
      static_cast<Bytes>(static_cast<double>(shape.size) / (shape.skew + shape.ranks - 1));
  const Bytes usual = share - share % kChunkAlignment;
  return (shape.hot_rank_sends ? from : to) == 0 ? shape.size - usual * (shape.ranks - 1) : usual;
}

Schedule all_to_all(const Shape& shape, const ThreadPosition& position) {
  const std::uint32_t rank = position.rank;
  const auto base = [&](std::uint32_t from, std::uint32_t to) {
    return from * shape.size + to * round_up(shape.size / shape.ranks, kChunkAlignment);
  };
  Schedule schedule;
  for (const Channel& channel : channels_of(shape, position)) {
    PairwiseBuilder builder(schedule, shape, channel.number);
    for (std::uint32_t distance = 1; distance < shape.ranks; ++distance) {
      const std::uint32_t to = (rank + distance) % shape.ranks;
      const std::uint32_t from = (rank + shape.ranks - distance) % shape.ranks;
      builder.send(to, base(rank, to), bytes_between(shape, rank, to));
      builder.receive(from, base(from, rank), bytes_between(shape, from, rank));
    }
  }
  return schedule;
}

Schedule send_receive(const Shape& shape, const ThreadPosition& position) {
  const std::uint32_t rank = position.rank;
  const std::uint32_t previous = (rank + shape.ranks - 1) % shape.ranks;
  Schedule schedule{
      // Deeper ranks get a flag later, so they delay it less. All apply it to the same iteration.
      .sync_policy = {
          .forwards_next_iteration = true,
          .delay_iterations = depth_of(shape.ranks - 1) - std::max(depth_of(rank), 1U)}};
  for (const Channel& channel : channels_of(shape, position)) {
    PairwiseBuilder builder(schedule, shape, channel.number);
    builder.send((rank + 1) % shape.ranks, rank * shape.size, shape.size);
    builder.receive(previous, previous * shape.size, shape.size);
  }
  if (position.thread == 0 && shape.carries_flags) {
    add_flag_links(schedule, shape, rank);
  }
  return schedule;
}

std::optional<std::uint32_t> peer_in_hop(const Shape& shape, PipelineHop hop, std::uint32_t rank) {
  if (hop.forward == hop.sends) {
    return rank + 1 < shape.ranks ? std::optional(rank + 1) : std::nullopt;
  }
  return rank > 0 ? std::optional(rank - 1) : std::nullopt;
}

Schedule pipeline_hop(const Shape& shape, PipelineHop hop, const ThreadPosition& position) {
  Schedule schedule;
  const auto peer = peer_in_hop(shape, hop, position.rank);
  if (!peer) {
    return schedule;
  }
  for (const Channel& channel : channels_of(shape, position)) {
    PairwiseBuilder builder(schedule, shape, channel.number);
    if (hop.sends) {
      builder.send(*peer, position.rank * shape.size, shape.size);
    } else {
      builder.receive(*peer, *peer * shape.size, shape.size);
    }
  }
  return schedule;
}

}  // namespace crosstalk::collectives
