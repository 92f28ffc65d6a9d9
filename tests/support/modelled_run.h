#pragma once

#include <functional>
#include <string>
#include <vector>

#include "analysis/verdict/summary.h"

// A ring beside a periodic shuffle on a modelled fabric, whose truth is known. It makes the samples
// and totals that agents would return, and gives them to the real analysis. Traffic is a fluid:
// while a burst is in flight the ring gets a fixed share of its link, and the shuffle the rest.

namespace crosstalk::test {

struct ModelledRun {
  std::uint64_t seed = 1;
  std::uint32_t hosts = 3;
  std::uint32_t nics = 1;  // On each host.
  std::string shuffle_nic = "eth0";
  BitRate link{400e9};
  Timing timing{.rounds = 3};
  int iterations_in_phase = 200;  // At the link's full rate.
  int bursts_in_phase = 5;
  double load = 0.35;
  double skew = 2;
  std::vector<std::string> checks;

  // The fabric. Rates are shares of the speed that the ports report.
  double link_speed = 1;
  double ring_share_in_burst = 0.95;
  double noise = 0.01;  // Of each iteration, and of each phase as a whole.

  // The hosts. Below 1, a core is full at that rate.
  double ring_speed = 1;
  double shuffle_speed = 1;
  bool shuffle_cores_show_it = true;  // If not, something that no thread's time shows is the limit.
  Nanos nap{};

  // Gives the counters of each phase, in order.
  std::function<std::vector<CounterTrace>(const Phase&)> counters;

  Plan plan() const;
  analysis::Summary summarize() const;
};

}  // namespace crosstalk::test
