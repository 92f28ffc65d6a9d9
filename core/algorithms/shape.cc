#include "core/algorithms/shape.h"

#include <numeric>

namespace crosstalk::collectives {
namespace {

// A channel's share is a whole number of these cells.
constexpr Bytes kCellBytes = 16 * kKiB;
constexpr Bytes kMinPerChannel = 32 * kKiB;

Bytes share_size_of(const Shape& shape) {
  const Bytes channels = std::clamp<Bytes>(shape.size / kMinPerChannel, 1, shape.max_channels);
  return std::max<Bytes>(divide_up(divide_up(shape.size, kCellBytes), channels), 1) * kCellBytes;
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

void add_pieces(Program& program, Step step, Bytes base, Extent extent, Bytes piece_size) {
  for (const Extent& piece : extent.pieces(piece_size)) {
    step.offset = base + piece.offset;
    step.size = piece.size;
    program.push_back(step);
  }
}

}  // namespace crosstalk::collectives
