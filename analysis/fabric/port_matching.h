#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "core/results/traces.h"

// Works out what switch ports are cabled to from their byte counters. In each of a few steps, every
// NIC sends at one of several rates, so that no two NICs have the same sequence. A switch port
// whose counters show one NIC's sequence leads to that NIC. Two ports that mirror each other are
// the ends of a link between switches. Whatever is ambiguous stays unknown.

namespace crosstalk::analysis {

// The bytes that a port sent and received in each step.
struct ByteSteps {
  explicit ByteSteps(std::size_t steps = 0) : sent(steps), received(steps) {}

  std::vector<double> sent;
  std::vector<double> received;
};

std::size_t matching_steps_for(std::size_t nics);
// The rate of one NIC in one step, as a multiple of the lowest rate. It is under 5.
double matching_rate_factor(std::size_t nic, std::size_t nics, std::size_t step);

// Adds one step's counts for each switch port in the traces.
void add_matching_step(std::span<const CounterTrace> traces, std::size_t step, std::size_t steps,
                       std::map<PortId, ByteSteps>& switch_ports);

// `nics` has the payload of each NIC. Returns the peers of the switch ports that could be matched.
std::map<PortId, std::string> match_ports(const std::map<PortId, ByteSteps>& nics,
                                          std::map<PortId, ByteSteps> switch_ports);

}  // namespace crosstalk::analysis
