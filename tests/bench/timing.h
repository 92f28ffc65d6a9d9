#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>

namespace crosstalk::bench {

template <typename Action>
double seconds_for(std::int64_t times, Action action) {
  const auto began = std::chrono::steady_clock::now();
  for (std::int64_t done = 0; done < times; ++done) {
    action();
  }
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count();
}

// The mean time of a collective over about `seconds`, after a warm-up. All ranks must run it
// equally often, so `agree` gives each the same figure for their several own.
template <typename Action, typename Agree>
double mean_seconds(double seconds, Action collective, Agree agree) {
  std::int64_t times = 1;
  double warm_up = 0;
  while ((warm_up = agree(seconds_for(times, collective))) < 0.3) {
    times *= 2;
  }
  times = std::max<std::int64_t>(
      1, static_cast<std::int64_t>(static_cast<double>(times) * seconds / warm_up));
  return seconds_for(times, collective) / static_cast<double>(times);
}

}  // namespace crosstalk::bench
