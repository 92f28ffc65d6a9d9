#pragma once

#include <span>

#include "core/plan/plan.h"
#include "core/results/traces.h"

// Reads an interface's Data Center Bridging state over netlink: its PFC priorities, its DSCP map
// and its counts of pause frames.

namespace crosstalk::host {

struct Dcb {
  Qos qos;
  // Only priorities with PFC are listed. It is empty while all counts are zero, because a driver
  // that does not count also reports zeros.
  std::vector<NamedCount> pauses;
};

// Returns nothing if the interface does not support DCB.
std::optional<Dcb> read_dcb(const std::string& interface);
// `attributes` are those of a reply to DCB_CMD_IEEE_GET.
std::optional<Dcb> parse_dcb(std::span<const std::byte> attributes);

}  // namespace crosstalk::host
