// Prints the GB/s that a float32 sum and memcpy touch on 64 MiB, and the vector instructions used.

#include <hwy/targets.h>

#include <cstring>
#include <iostream>

#include "bench/timing.h"
#include "collectives/reduce.h"
#include "core/util/pages.h"

int main() {
  using namespace crosstalk;
  constexpr Bytes kSize = 64 * kMiB;
  constexpr int kTurns = 10;
  constexpr int kTimesPerTurn = 5;
  const Pages from(kSize);
  const Pages to(kSize);
  const std::span sum{to.data(), kSize};
  double adding = 0;
  double copying = 0;
  for (int turn = 0; turn < kTurns; ++turn) {
    adding += bench::seconds_for(kTimesPerTurn, [&] {
      collectives::add(Datatype::float32, sum, {from.data(), kSize}, sum);
    });
    copying += bench::seconds_for(kTimesPerTurn, [&] {
      std::memcpy(to.data(), from.data(), kSize);
      asm volatile("" ::: "memory");  // Or the compiler would copy once.
    });
  }
  // A sum reads two buffers and writes one. A copy reads one and writes one.
  constexpr double kGigabytes = kSize * kTurns * kTimesPerTurn / 1e9;
  std::cout << 3 * kGigabytes / adding << ' ' << 2 * kGigabytes / copying << ' '
            << hwy::TargetName(hwy::SupportedAndGeneratedTargets().front()) << '\n';
}
