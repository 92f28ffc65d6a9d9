#pragma once

#include <cstdint>
#include <string>

// The probes that map a fabric. Each leaves by the port of one of the agent's own ranks.

namespace crosstalk {

// A NIC that takes part in a sounding.
struct ProbeSource {
  std::uint32_t number = 0;
  std::uint32_t workload = 0;
  std::uint32_t rank = 0;
};

// A station to which all others send.
struct ProbeTarget {
  std::uint32_t probe_source = 0;
  std::string address;
  std::uint16_t port = 0;
};

struct ProbeResult {
  std::uint32_t from = 0;
  std::uint32_t to = 0;
  std::uint32_t routers = 0;  // By how far the TTL fell.
};

// A packet with a RoCE flow's 5-tuple, which ends at a router on its way.
struct RouteProbe {
  std::uint32_t workload = 0;
  std::uint32_t rank = 0;
  std::string address;
  std::uint32_t label = 0;
  bool to_spine = true;  // Or else to the leaf.
};

}  // namespace crosstalk
