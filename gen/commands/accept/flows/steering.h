#pragma once

#include <vector>

#include "gen/commands/accept/flows/flow.h"

// Finds a source port for each flow that makes ECMP send it through its spine.
//
// The switches' hash is unknown, so random ports are probed. With S spines, a port for one given
// flow takes S probes on average. But where it does not matter which NICs load which uplink, any
// pair of NICs between the same two leaves may take any spine that still lacks a flow. All S spines
// are then found with about S ln S probes, instead of S squared.

namespace crosstalk::accept {

// Flows that are judged together, because together they load one link to its full rate.
struct Trial {
  std::vector<Flow> flows;
  bool tests_uplink = false;
  bool takes_any_nics = false;  // Steering may exchange its NICs with those of another such trial.
};

// The trials of one run. Together they ask no link for more than it can carry.
using Round = std::vector<Trial>;

// Gives every flow of the round a label. A trial for which no port was found is removed. Each
// `seed` gives other ports.
void steer(const AcceptSetup& setup, FlowRunner& runner, std::uint64_t seed, Round& round);

// About how many probes steer() sends for this round.
double expected_probes(const AcceptSetup& setup, Round round);

std::vector<Flow> flows_in(const Round& round);

}  // namespace crosstalk::accept
