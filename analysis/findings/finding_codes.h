#pragma once

#include <algorithm>
#include <array>
#include <string_view>

#include "core/util/enum_names.h"

// Declares every kind of finding: its code, rank, title, meaning and usual advice.
// docs/reference/finding-codes.md is generated from the table below.
//
// To add a finding, add its code and its row here, and raise it with Diagnosis::add. A new detector
// function must also be listed in detectors.h.

namespace crosstalk::analysis {

using crosstalk::name_of;

// A code's position is its rank. Findings that put the figures in doubt come first, then faults,
// then their effects, then the generator's own limits, and last those that only `accept` raises.
// clang-format off
CROSSTALK_NAMED_ENUM(FindingCode,
    wrong_sum, unfinished, overloaded, above_ceiling, wrong_class,
    rail_down, steering_failed, wrong_rail, unreachable, mtu_mismatch, slow_link, slow_receiver,
    loss, marks_rewritten,
    pause_spreading, pfc_pause, congestion_control_off, ecmp_collision, shared_queue,
    no_fabric_congestion,
    host_mismatch, host_not_ready, generator_limited,
    missing_link, miswired, intermittent_link, starved_class,
    high_latency, slow_across_rails, low_bisection, slow_incast, slow_ring, slow_beside_tcp)
// clang-format on

struct FindingInfo {
  FindingCode code{};
  std::string_view title;    // A noun phrase, which " at gpu03" can follow.
  std::string_view meaning;  // For the manual, in Markdown: when the finding is raised.
  std::string_view where;    // For the manual: what Finding::where holds. Empty if nothing.
  std::string_view advice;   // Used unless the detector has more specific advice.
  // Only the strongest evidence against each host or port is reported.
  bool once_per_place = false;
  // The verdict may name it as the likely cause of a failed check on a rate, time or slowdown.
  bool explains_slowness = false;
  std::string_view name = name_of(code);
};

inline constexpr auto kFindings = std::to_array<FindingInfo>({
    {.code = FindingCode::wrong_sum,
     .title = "corrupted data",
     .meaning = "A rank's result differs from the true sum. This fails a run, with or without "
                "checks. In `accept` it fails a test at any speed, and no retest can clear it.",
     .advice = "data is corrupted where no checksum detects it; halve the host list until you find "
               "the faulty host, then test its memory and NIC"},
    {.code = FindingCode::unfinished,
     .title = "transfers that never finished",
     .meaning = "A sample, the iteration that verifies the sums, or the drain at the end of a "
                "phase missed `plan.deadline`.",
     .advice = "look for a starved traffic class or a stalled link; if the fabric is only slow, "
               "raise plan.deadline"},
    {.code = FindingCode::overloaded,
     .title = "more load than could be delivered",
     .meaning = "Periodic bursts fall further and further behind. A sender's minimum backlog must "
                "rise through each third of a phase, in total by over half a period and over 1% "
                "of the phase. With random arrivals, stragglers or a peak, the sender must also "
                "need longer for a burst than the mean gap between bursts. Times are then lower "
                "bounds, and no slowdown is reported.",
     .advice = "the goodput is what the fabric can carry; to measure a slowdown, reduce the load "
               "with `every`, `burst` or `load`",
     .explains_slowness = true},
    {.code = FindingCode::above_ceiling,
     .title = "a rate above what the links can carry",
     .meaning = "A workload's rate is 1.2 times its ceiling or more, and the excess is over 128 "
                "KiB on a link in a phase. Either a link's speed is wrong, or the traffic took "
                "another path. The evidence gives the likely cause. This makes a run inconclusive.",
     .advice = "compare the agents' --link-rate with `ethtool`, and check the routes to the other "
               "hosts"},
    {.code = FindingCode::wrong_class,
     .title = "traffic in the wrong class",
     .meaning =
         "A NIC or its switch port counted over half of a workload's bytes in another priority, "
         "and under 10% in the expected one. That is the workload's `priority`, or the one in the "
         "NIC's DSCP map. A switch need not follow the NIC's map unless one of the two priorities "
         "has PFC. It is also raised if a switch pauses a DPDK port whose driver ignores PFC. This "
         "makes a run inconclusive. `doctor --all-dscps` raises it for a port whose DSCPs have "
         "other priorities than on most ports.",
     .where = "Those hosts.",
     .advice = "make the NIC and its switch port trust DSCP and map it alike; `crosstalk doctor "
               "--all-dscps` shows both maps. If the switch only numbers its queues differently, "
               "say so in [switch.priorities]",
     .once_per_place = true},
    {.code = FindingCode::rail_down,
     .title = "a rail that is down",
     .meaning = "One rail's ring was left out of the run. This makes the run inconclusive.",
     .where = "The rail's ports that are down or cannot reach any other port.",
     .advice =
         "check these ports' cables and their leaf switch; `crosstalk doctor` tests each port",
     .once_per_place = true},
    {.code = FindingCode::steering_failed,
     .title = "flows that did not take their traced paths",
     .meaning = "A leaf's uplinks did not carry the shares of traffic that "
                "[path tracing](paths.md) predicted.",
     .where = "That leaf.",
     .advice = "compare a packet capture with the flows in run.db: the NICs may not derive their "
               "UDP source port from the flow label, or the switch may hash or route RoCE "
               "differently from the tracing packets",
     .once_per_place = true},
    {.code = FindingCode::wrong_rail,
     .title = "a NIC on the wrong rail",
     .meaning = "`doctor` finds a NIC that shares a leaf with more NICs of another rail, while "
                "most hosts have each NIC on a different leaf.",
     .where = "That NIC. If the leaf has equally many NICs of both rails, all of them.",
     .advice = "move the cable to its own rail's leaf; or, if the host only lists its NICs in "
               "another order, give its agent the --nic flags in the order of the rails",
     .once_per_place = true},
    {.code = FindingCode::unreachable,
     .title = "no connection",
     .meaning = "In `doctor`, an agent fails and is left out, or nothing arrives on a path. With "
                "`accept --keep-going`, a host's agent cannot be reached or is lost.",
     .where = "That host, or the port that the failed paths share.",
     .advice = "check that the agent is running, and check the port's link, address, routes and "
               "firewall",
     .once_per_place = true},
    {.code = FindingCode::mtu_mismatch,
     .title = "an MTU mismatch",
     .meaning = "Small packets arrive and full-size packets do not, or a port drops frames as too "
                "large. `doctor` also raises it when a host's MTU differs from the other hosts'.",
     .where = "That port.",
     .advice = "raise the MTU of that host's switch port, and of any link between switches, to "
               "match the hosts' MTU",
     .once_per_place = true,
     .explains_slowness = true},
    {.code = FindingCode::slow_link,
     .title = "a slow link",
     .meaning =
         "A link's speed is under 90% of what its host expects, or of the other links in a "
         "ring. Or no other fault was found, a ring running alone stays under 80% of its "
         "ceiling, and messages on one link take 1.5 times as long as on a fast link and "
         "50 µs longer. In `accept`, it also means that a link or a pair missed the `bandwidth` "
         "limit.",
     .where = "The slow port, or the port that the lagging links share. A link between switches is "
              "written `LEAF/SPINE`.",
     .advice = "compare `ethtool` and the PCIe link on the host with the switch port's speed, "
               "lanes and any shaper; then reseat or replace the cable and its optics",
     .once_per_place = true,
     .explains_slowness = true},
    {.code = FindingCode::slow_receiver,
     .title = "a receiver that pauses its switch",
     .meaning = "A host sends PFC pauses to its switch.",
     .where = "That host.",
     .advice = "the NIC cannot pass packets to its host fast enough; check its PCIe link, NUMA "
               "node, IOMMU and firmware, and enable the switch's PFC watchdog",
     .once_per_place = true,
     .explains_slowness = true},
    {.code = FindingCode::loss,
     .title = "packet loss",
     .meaning = "A link has CRC errors, uncorrectable FEC blocks or flaps. Or the NICs count an "
                "RDMA timeout, or ten sequence gaps and NAKs; one is enough while a port discards "
                "packets. Or TCP retransmits 0.5% of its bytes while a port discards packets. In "
                "`accept`, lost RDMA packets and link errors fail a test at any speed, and no "
                "retest can clear a link error.",
     .where = "The faulty link. Otherwise the ports that discard, or else the port that the "
              "ring's lossy links share.",
     .advice = "look for CRC errors and discards on the path, clean or replace any bad cable and "
               "its optics, and check that RoCE's priority is lossless along the whole path",
     .once_per_place = true,
     .explains_slowness = true},
    {.code = FindingCode::marks_rewritten,
     .title = "a rewritten DSCP",
     .meaning = "Packets arrive with a DSCP other than `expect_dscp` or, if that is not set, other "
                "than the DSCP that they were sent with.",
     .where = "The port that the affected paths share.",
     .advice = "make that host's switch port trust DSCP, and check its rewrite rules; if the "
               "fabric is meant to change the DSCP, set the workload's expect_dscp",
     .once_per_place = true,
     .explains_slowness = true},
    {.code = FindingCode::pause_spreading,
     .title = "PFC pauses that spread from congestion",
     .meaning = "A workload that does not use the congested port is slowed, while a link on its "
                "path is paused in its priority.",
     .where = "The congested port, as for `pfc_pause`.",
     .advice = "keep TCP out of the lossless priority, and set the switch's ECN threshold well "
               "below its XOFF threshold",
     .once_per_place = true,
     .explains_slowness = true},
    {.code = FindingCode::pfc_pause,
     .title = "PFC pauses",
     .meaning = "The fabric pauses a host, or a link between switches.",
     .where = "The congested port. That is a slow receiver, if there is one. Otherwise the "
              "candidates are the ports that are on a switch that sends pauses, and that are not "
              "themselves paused by another switch. The one with the deepest queue is named, or "
              "else the fullest. Without a switch's counters, only a host whose link is full can "
              "be named, as the probable origin.",
     .advice = "lower the switch's ECN threshold well below its XOFF threshold, so that senders "
               "slow down before they are paused",
     .once_per_place = true,
     .explains_slowness = true},
    {.code = FindingCode::congestion_control_off,
     .title = "inactive congestion control",
     .meaning = "A NIC ignores CNPs, or receives ECN marks and sends no CNP. Or an RDMA workload "
                "running alone is paused, and no ECN mark arrives.",
     .where = "That NIC's host. Empty if no mark arrives.",
     .advice = "enable ECN marking for RoCE's queue on every switch, at a threshold below XOFF",
     .once_per_place = true,
     .explains_slowness = true},
    {.code = FindingCode::ecmp_collision,
     .title = "flows that collide on one link",
     .meaning = "In some round, the busiest link to or from a spine carries two flows or more, and "
                "both that link and the collective running alone need 1.15 times the "
                "[ideal time](paths.md). Or, if no paths were traced, one uplink of a leaf is 85% "
                "full while the mean of its uplinks is under three quarters of that.",
     .where = "That link.",
     .advice = "set placement = \"leaf\" or \"rail\", so that fewer flows cross a spine; or try "
               "balance = \"ethereal\" or \"spray\". The closest setting in NCCL is "
               "NCCL_IB_QPS_PER_CONNECTION",
     .once_per_place = true,
     .explains_slowness = true},
    {.code = FindingCode::shared_queue,
     .title = "workloads that share a queue",
     .meaning = "A collective is slowed by a workload that takes 10% or more of one of its links, "
                "or is slowed during the bursts of a workload that shares a link. If the switch "
                "counts both in one priority, the finding is always raised. Otherwise, with "
                "`expect_share`, it is raised if the workload gets under 90% of that share. "
                "Without `expect_share`, different priorities give only a note in "
                "`missing_evidence`; unknown priorities raise the finding, although the cause may "
                "then be two queues of similar weight. A shuffle is judged only if it has an "
                "`expect_share`. The finding is not raised while a core, memory or PCIe is the "
                "limit. In `accept`, it means that RoCE missed the `tcp_outside` limit, or "
                "that both classes travel in one priority.",
     .where = "The links that the workloads share.",
     .advice = "map the workloads' DSCPs to different priorities on the switches and NICs, and "
               "give RoCE strict priority or at least half of the link",
     .once_per_place = true,
     .explains_slowness = true},
    {.code = FindingCode::no_fabric_congestion,
     .title = "contention only within the sending NICs",
     .meaning = "A workload is slowed, but the counters show no pause, ECN mark, discard or queue. "
                "The workloads competed only in the senders' NICs, so the switches' QoS was not "
                "tested.",
     .where = "Those senders.",
     .advice = "this run tested the NICs' QoS, not the switches'. To congest a switch, use the "
               "shuffle's `from` and `to` to send from two hosts to one",
     .once_per_place = true,
     .explains_slowness = true},
    {.code = FindingCode::host_mismatch,
     .title = "settings that differ from the other hosts'",
     .meaning = "`doctor` finds that a port's PCIe link, GID index, firmware, PFC setting, trust "
                "mode or DSCP map differs from the other hosts'. A difference in NUMA node, "
                "memlock or hugepages is only marked in its table.",
     .where = "The ports that differ.",
     .advice = "give this port the same settings as the others"},
    {.code = FindingCode::host_not_ready,
     .title = "a host that is not ready",
     .meaning = "`doctor` finds one of these: a port that other hosts have is down or missing; an "
                "address is missing, used twice or in the wrong subnet; two ports answer ARP for "
                "each other; link pause is on beside PFC; a "
                "card has too few PCIe lanes for its link; memlock is under 17 MiB; RoCE's DSCP "
                "maps to a priority without PFC while another priority has PFC; or a DPDK port "
                "would be refused, for example for lack of hugepages.",
     .where = "Those hosts or ports.",
     .advice = "fix the setting that the evidence names, and run `crosstalk doctor` again"},
    {.code = FindingCode::generator_limited,
     .title = "a rate set by the hosts, not the fabric",
     .meaning = "The hosts, not the fabric, limited a workload's rate or dropped its packets. See "
                "headroom in [Results](results.md).",
     .where = "Those hosts.",
     .advice = "give the workload more threads, and give the agent cores that nothing else uses"},
    {.code = FindingCode::missing_link,
     .title = "a missing link",
     .meaning = "In `accept`, no packet crossed a link that should exist. The link is expected "
                "because `--cabling`, `[topology]` or a switch's counters list it, or because "
                "other leaves have a link to that spine.",
     .where = "The link, as `LEAF/SPINE`, or the NIC. The leaf, if the spine cannot be told.",
     .advice = "check that the link is up at both ends and that its routing session is "
               "established; if it is meant to be absent, list it under `avoid` in [topology]"},
    {.code = FindingCode::miswired,
     .title = "a cable in the wrong place",
     .meaning = "In `accept`, a NIC is on another leaf or port than `--cabling` or `[topology]` "
                "says, or a switch reports another neighbour than `--cabling` lists.",
     .where = "That NIC, or the link as `LEAF/SPINE`.",
     .advice = "move the cable, or correct the list if the list is out of date"},
    {.code = FindingCode::intermittent_link,
     .title = "a fault that comes and goes",
     .meaning = "In `accept`, flows missed their limit, and then met it on the same path. Neither "
                "busy hosts nor another faulty link explain the miss.",
     .where = "The links that most likely caused it.",
     .advice = "look at these links' error counters, flaps and optical power, and check that "
               "nothing else was using the fabric; then run again with --retest"},
    {.code = FindingCode::starved_class,
     .title = "a starved traffic class",
     .meaning = "In `accept`, TCP got less than `tcp_share` of a switch port that it shared with "
                "RoCE.",
     .where = "The NICs on those ports.",
     .advice = "give TCP's queue a weight or a minimum rate, instead of giving RoCE strict "
               "priority"},
    {.code = FindingCode::high_latency,
     .title = "slow round trips",
     .meaning = "In `accept`, a pair's round trip missed the latency limit of the `pairs` stage, "
                "with no known cause.",
     .advice = "look for a longer route, a standing queue, or power saving on the host"},
    {.code = FindingCode::slow_across_rails,
     .title = "too little bandwidth between rails",
     .meaning = "In `accept`, two NICs on different rails missed the `bandwidth` limit, with no "
                "known cause.",
     .advice = "these NICs are on different rails, so look at the links between their leaves and "
               "the spines"},
    {.code = FindingCode::low_bisection,
     .title = "too little bandwidth when all NICs send at once",
     .meaning = "In `accept`, flows missed the `bisection` limit while one half of the leaves "
                "exchanged traffic with the other half, with no known cause.",
     .where = "The leaves that those flows ran between, or the NICs if there is only one leaf.",
     .advice = "look for a switch that cannot forward at full rate on all its ports, or for NICs "
               "that share a PCIe switch"},
    {.code = FindingCode::slow_incast,
     .title = "a slow incast",
     .meaning = "In `accept`, up to seven NICs sending to one missed the `incast` limit, with no "
                "known cause.",
     .advice = "check PFC's headroom and the ECN thresholds on the receiver's switch port"},
    {.code = FindingCode::slow_ring,
     .title = "a slow All-Reduce",
     .meaning = "In `accept`, a ring All-Reduce missed the `ring` limit, at the sweep's largest "
                "size or in the soak's worst phase, with no known cause.",
     .advice = "look for ECMP collisions between the ring's switches; that run's report.html shows "
               "each host's message times"},
    {.code = FindingCode::slow_beside_tcp,
     .title = "RoCE that light TCP traffic slows too much",
     .meaning = "In `accept`, RoCE missed the `tcp_inside` limit beside a 10% load of TCP in "
                "RoCE's own class, with no known cause.",
     .advice = "light TCP traffic in RoCE's class slows RoCE too much; check that class's ECN and "
               "PFC thresholds"},
});

constexpr const FindingInfo& info_of(FindingCode code) {
  return kFindings.at(static_cast<std::size_t>(code));
}

static_assert(kFindings.size() == kEnumNames<FindingCode>.size(), "give every code a row");
static_assert(std::ranges::all_of(kFindings,
                                  [](const FindingInfo& row) {
                                    return &info_of(row.code) == &row;
                                  }),
              "list the rows in the order of their codes");

}  // namespace crosstalk::analysis
