#pragma once

#include <functional>
#include <string>
#include <vector>

#include "analysis/verdict/summary.h"

// Models a ring beside a periodic shuffle on a fabric whose true behaviour is known. It produces
// the samples and totals that agents would return, and passes them to the real analysis. Traffic is
// a fluid: while a burst is in flight the ring gets a fixed share of its link, and the shuffle the
// rest.

namespace crosstalk::test {

struct ModelledRun {
  std::uint64_t seed = 1;
  std::uint32_t hosts = 3;
  std::uint32_t nics = 1;  // The number of NICs on each host.
  std::string shuffle_nic = "eth0";
  BitRate link{400e9};
  Timing timing{.rounds = 3};
  int iterations_in_phase = 200;  // The number that fit in a phase at the link's full rate.
  int bursts_in_phase = 5;
  double load = 0.35;
  double skew = 2;
  std::vector<std::string> checks;

  // The fabric. Rates are shares of the speed that the ports report.
  double link_speed = 1;
  double ring_share_in_burst = 0.95;
  double noise = 0.01;  // The random variation of each iteration, and of each phase as a whole.

  // The hosts. A speed below 1 means that a core is saturated at that share of the link.
  double ring_speed = 1;
  double shuffle_speed = 1;
  // If false, the shuffle's limit does not show in any thread's busy time.
  bool shuffle_cores_show_it = true;
  // How long the threads sleep between polls.
  Nanos nap{};

  // Is called for each phase in order, and returns its counter traces.
  std::function<std::vector<CounterTrace>(const Phase&)> counters;

  Plan plan() const;
  analysis::Summary summarize() const;
};

}  // namespace crosstalk::test
