#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "core/plan/plan.h"
#include "core/results/probes.h"
#include "gen/discovery/testbed.h"

// Finds which NICs share a leaf switch, and which can reach each other at all.
//
// NICs send small UDP probes to each other, and the receiver counts the routers on the way from how
// far the TTL fell. Two NICs with at most one router between them are on the same leaf. Two NICs
// that exchanged any probe are in the same plane. Both relations are transitive, so each is kept as
// a union-find structure.
//
// Probing all pairs would make every host resolve every other host's address. Instead, each pass
// draws up to 32 targets from the NICs whose leaf is still unknown, and all NICs send to those. A
// pass finds every member of each target's leaf, so the number of packets grows with NICs times
// leaves, not with pairs of NICs.

namespace crosstalk::discovery {

// Probes use kernel sockets, so they need an Ethernet port that DPDK does not drive.
bool can_send_probes(const Rank& rank);

// The NICs that take part, numbered rail by rail: one for each cable that can send probes.
std::vector<ProbeSource> probe_sources_of(const Plan& plan);

// Makes every source send to the sources with the numbers in `targets`, and returns the probes that
// arrived within `wait`.
using HopProber =
    std::function<std::vector<ProbeResult>(std::span<const std::uint32_t> targets, Nanos wait)>;

LeafDiscovery discover_leaves(const Plan& plan, std::span<const ProbeSource> sources,
                              const HopProber& probe_hops);

}  // namespace crosstalk::discovery
