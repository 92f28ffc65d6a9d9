#pragma once

#include <cstdint>
#include <vector>

#include "collectives/reduce.h"

namespace crosstalk::collectives {

// A rank's input and the sums that it must end with, at any size of collective, in a few KiB.
//
// Inputs are whole numbers, small enough that sums are exact in any order. They repeat with a prime
// period and shift with each iteration, so that a misplaced or stale slice shows.
class Payload {
 public:
  // The most that one call covers. It and its sum stay in the nearest cache.
  static constexpr Bytes kPieceBytes = 4 * kKiB;

  Payload(Datatype type, std::uint32_t rank, std::uint32_t ranks, std::uint64_t seed);

  Datatype type() const { return type_; }

  // `offset` is in the collective's buffer.
  Elements input(std::int64_t iteration, Bytes offset, Bytes size) const;
  // Collectives that only copy send these too.
  Elements result(std::int64_t iteration, Bytes offset, Bytes size) const;
  std::int64_t count_wrong(std::int64_t iteration, Bytes offset, Elements found) const;

 private:
  Bytes place_of(std::int64_t iteration, Bytes offset) const;

  Datatype type_;
  std::vector<std::byte> input_;  // A period, and a piece of the next.
  std::vector<std::byte> expected_;
};

}  // namespace crosstalk::collectives
