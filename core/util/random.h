#pragma once

#include <concepts>
#include <cstdint>
#include <span>

// Reproducible random numbers for workloads, and secure random numbers for keys and tokens.

namespace crosstalk {

// The SplitMix64 generator. The standard library's distributions are not used, because they differ
// between versions and a seed must give the same run on every host.
class Random {
 public:
  explicit constexpr Random(std::uint64_t seed) : state_(seed) {}

  constexpr std::uint64_t next() {
    state_ += 0x9e3779b97f4a7c15;
    std::uint64_t mixed = state_;
    mixed = (mixed ^ (mixed >> 30)) * 0xbf58476d1ce4e5b9;
    mixed = (mixed ^ (mixed >> 27)) * 0x94d049bb133111eb;
    return mixed ^ (mixed >> 31);
  }

  constexpr std::uint64_t below(std::uint64_t bound) { return next() % bound; }
  // Returns a number in [0, 1).
  constexpr double fraction() { return static_cast<double>(next() >> 11) * 0x1p-53; }

 private:
  std::uint64_t state_;
};

// Returns an independent seed for each combination of `parts`.
constexpr std::uint64_t derive_seed(std::uint64_t seed, std::integral auto... parts) {
  ((seed = Random(Random(seed).next() ^ static_cast<std::uint64_t>(parts)).next()), ...);
  return seed;
}

// Both use the kernel's cryptographic generator.
void fill_secure_random(std::span<std::byte> bytes);
std::uint64_t secure_random_number();

}  // namespace crosstalk
