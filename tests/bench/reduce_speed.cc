// Prints the memory bandwidth in GB/s of a float32 sum and of memcpy on 64 MiB, and the name of the
// SIMD instruction set in use.

#include <hwy/targets.h>

#include <cstring>
#include <iostream>

#include "bench/timing.h"
#include "collectives/reduce.h"
#include "core/util/pages.h"

int main() {
  using namespace crosstalk;
  constexpr Bytes kSize = 64 * kMiB;
  constexpr int kRounds = 10;
  constexpr int kRepeatsPerRound = 5;
  const Pages from(kSize);
  const Pages to(kSize);
  const std::span sum{to.data(), kSize};
  double adding = 0;
  double copying = 0;
  for (int round = 0; round < kRounds; ++round) {
    adding += bench::seconds_for(kRepeatsPerRound, [&] {
      collectives::add(Datatype::float32, sum, {from.data(), kSize}, sum);
    });
    copying += bench::seconds_for(kRepeatsPerRound, [&] {
      std::memcpy(to.data(), from.data(), kSize);
      asm volatile("" ::: "memory");  // Stops the compiler from merging the copies.
    });
  }
  // A sum reads two buffers and writes one. A copy reads one and writes one.
  constexpr double kGigabytes = kSize * kRounds * kRepeatsPerRound / 1e9;
  std::cout << 3 * kGigabytes / adding << ' ' << 2 * kGigabytes / copying << ' '
            << hwy::TargetName(hwy::SupportedAndGeneratedTargets().front()) << '\n';
}
