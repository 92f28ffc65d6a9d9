#pragma once

#include <algorithm>
#include <vector>

#include "core/algorithms/schedule.h"
#include "core/plan/specs.h"

// How a buffer is shared out among channels, and these among a rank's threads.

namespace crosstalk::collectives {

struct Shape {
  std::uint32_t ranks = 2;
  Bytes size = 0;  // A multiple of size_unit().
  std::uint32_t max_channels = 1;
  Datatype datatype = Datatype::float32;
  std::uint32_t root = 0;
};

// Whose schedule it is.
struct ThreadPosition {
  std::uint32_t rank = 0;
  std::uint32_t thread = 0;
  std::uint32_t threads = 1;
};

struct Extent {
  Bytes offset = 0;
  Bytes size = 0;

  // The `index`th piece of `piece_size`, which the end may cut short or leave empty.
  Extent piece(Bytes index, Bytes piece_size) const {
    const Bytes skipped = std::min(index * piece_size, size);
    return {offset + skipped, std::min(piece_size, size - skipped)};
  }
  // At least one, though it be empty: every link carries a message in every iteration.
  std::vector<Extent> pieces(Bytes piece_size) const;
};

struct Channel {
  std::uint32_t number = 0;
  Extent whole;  // Its share of the buffer.
  Extent part;   // Its share of any one rank's part, where the buffer has such parts.
};

inline constexpr Bytes kChunkAlignment = 16;
// One of NCCL's eight steps, which is its message wherever it does not pair them.
inline constexpr Bytes kStepBytes = kSliceBytes / 2;

// A small size uses fewer channels than it may.
std::uint32_t channel_count(const Shape& shape);
std::vector<Channel> channels_of(const Shape& shape, const ThreadPosition& position);

// One message for each piece of `extent`, which begins `base` into the buffer.
void add_pieces(Program& program, Step step, Bytes base, Extent extent, Bytes piece_size);

}  // namespace crosstalk::collectives
