#pragma once

#include <cstdint>
#include <vector>

#include "collectives/reduce.h"

// The data of a collective: a rank's input, and the sums that it must receive. Two tables of about
// 20 KiB serve a collective of any size. If sums are timed, the input's table is repeated, so that
// it is read from memory as an application's buffer would be.
//
// Inputs are whole numbers, small enough that sums are exact in any order. They repeat with a prime
// period and shift with each iteration, so that a misplaced or stale message is detected.

namespace crosstalk::collectives {

class Payload {
 public:
  // The maximum size for one call. A piece and its sum fit in the L1 cache.
  static constexpr Bytes kPieceBytes = 4 * kKiB;

  // The input is read from a buffer of at least `input_bytes`.
  Payload(Datatype type, std::uint32_t rank, std::uint32_t ranks, std::uint64_t seed,
          Bytes input_bytes = 0);

  Datatype type() const { return type_; }

  // `offset` is a position in the collective's buffer.
  Elements input(std::int64_t iteration, Bytes offset, Bytes size) const;
  // Returns the expected sums. Operations that do not sum send these as their data.
  Elements result(std::int64_t iteration, Bytes offset, Bytes size) const;
  std::int64_t count_wrong(std::int64_t iteration, Bytes offset, Elements found) const;

 private:
  Elements piece_of(Elements table, std::int64_t iteration, Bytes offset, Bytes size) const;

  Datatype type_;
  // Each table holds whole periods plus one piece, so that a piece never wraps around.
  std::vector<std::byte> input_;
  std::vector<std::byte> expected_;
};

}  // namespace crosstalk::collectives
