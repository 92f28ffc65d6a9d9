#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace crosstalk::collectives {

// A rank's input and the sums that it must end with, at any size of collective, in a few KiB.
//
// Inputs are small whole numbers, so sums are exact in any order. They repeat with a prime period
// and shift with each iteration, so that a misplaced or stale slice shows.
class Payload {
 public:
  Payload(std::uint32_t rank, std::uint32_t ranks, std::uint64_t seed);

  // The position that the other calls take, for an element of an iteration.
  static std::uint64_t position(std::uint64_t element, std::int64_t iteration);

  void write_input(std::uint64_t position, std::span<float> out) const;
  void add_input(std::uint64_t position, std::span<const float> partial,
                 std::span<float> out) const;
  std::int64_t count_wrong(std::uint64_t position, std::span<const float> result) const;

 private:
  std::vector<float> input_;
  std::vector<float> expected_;
};

void add(std::span<const float> left, std::span<const float> right, std::span<float> out);

// A partial sum with a fraction was damaged, in bits that the next addition could round away.
std::int64_t count_fractional(std::span<const float> partial);

}  // namespace crosstalk::collectives
