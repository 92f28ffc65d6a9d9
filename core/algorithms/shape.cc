#include "core/algorithms/shape.h"

#include <numeric>

namespace crosstalk::collectives {
namespace {

Bytes share_size_of(const Shape& shape) {
  // A channel's share is a whole number of cells.
  const Bytes cell = shape.protocol == Protocol::simple ? 16 * kKiB : kKiB;
  const Bytes channels =
      std::clamp<Bytes>(shape.size / shape.min_per_channel, 1, shape.max_channels);
  return std::max<Bytes>(divide_up(divide_up(shape.size, cell), channels), 1) * cell;
}

// Threads take the channels in turn, and so do a rotating ring's NICs. Whenever both start over
// together, the threads skip a turn. Otherwise one thread could get all the channels of a NIC.
std::uint32_t thread_of_channel(const Shape& shape, std::uint32_t channel, std::uint32_t threads) {
  const std::uint32_t skipped =
      shape.rotated_nics > 1 ? channel / std::lcm(shape.rotated_nics, threads) : 0;
  return (channel + skipped) % threads;
}

}  // namespace

std::vector<Extent> Extent::pieces(Bytes piece_size) const {
  std::vector<Extent> all{piece(0, piece_size)};
  while (all.size() * piece_size < size) {
    all.push_back(piece(all.size(), piece_size));
  }
  return all;
}

std::uint32_t channel_count(const Shape& shape) {
  return std::max(static_cast<std::uint32_t>(divide_up(shape.size, share_size_of(shape))), 1U);
}

std::vector<Channel> channels_of(const Shape& shape, const ThreadPosition& position) {
  const std::uint32_t count = channel_count(shape);
  const Extent part{0, shape.size / shape.ranks};
  const Bytes share_of_part = round_up(divide_up<Bytes>(part.size, count), kChunkAlignment);
  std::vector<Channel> channels;
  for (std::uint32_t number = 0; number < count; ++number) {
    if (thread_of_channel(shape, number, position.threads) == position.thread) {
      channels.push_back({number, Extent{0, shape.size}.piece(number, share_size_of(shape)),
                          part.piece(number, share_of_part)});
    }
  }
  return channels;
}

void add_step(Program& program, Step step, Extent piece, Protocol protocol) {
  step.offset = piece.offset;
  step.size = wire_size(protocol, piece.size);
  step.flag_bytes = static_cast<std::uint32_t>(step.size - piece.size);
  program.push_back(step);
}

void add_pieces(Program& program, const Step& step, Extent extent, Bytes piece_size,
                Protocol protocol) {
  for (const Extent& piece : extent.pieces(piece_size)) {
    add_step(program, step, piece, protocol);
  }
}

}  // namespace crosstalk::collectives
