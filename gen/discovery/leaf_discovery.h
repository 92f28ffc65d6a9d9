#pragma once

#include <functional>
#include <map>
#include <span>

#include "core/plan/plan.h"
#include "core/results/probes.h"

// Which NICs share a leaf, and which can reach each other at all.

namespace crosstalk::controller {

struct LeafDiscovery {
  // Those of NICs that heard another, or were heard. A leaf's NICs are within one router.
  std::vector<Leaf> leaves;
  std::map<std::pair<std::uint32_t, std::string>, std::uint32_t> planes;  // By host and address.
  std::uint32_t max_routers = 0;

  std::optional<std::uint32_t> plane_of(const Rank& rank) const;
};

// One for each cable on which the kernel has an address, rail by rail.
std::vector<ProbeSource> probe_sources_of(const Plan& plan);

// Has every station send to these, and gives what arrived within the time.
using ProbeOnce = std::function<std::vector<ProbeResult>(
    std::span<const std::uint32_t> probe_targets, Nanos span)>;

// A few stations at a time are beacons, until each has its leaf. So the packets, and the neighbours
// that a host must resolve, grow with NICs times leaves and not with pairs.
LeafDiscovery group_into_leaves(const Plan& plan, std::span<const ProbeSource> probe_sources,
                                const ProbeOnce& probe_hops);

}  // namespace crosstalk::controller
