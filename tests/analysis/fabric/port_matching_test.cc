#include "analysis/fabric/port_matching.h"

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

namespace crosstalk::analysis {
namespace {

// NICs send in a ring across leaves that have one spine. Frames add `overhead` to the payload, and
// acknowledgements travel back.
struct CountedFabric {
  CountedFabric(std::size_t nic_count, std::size_t per_leaf, double overhead,
                double acknowledgements)
      : steps(matching_steps_for(nic_count)) {
    for (std::size_t step = 0; step < steps; ++step) {
      for (std::size_t from = 0; from < nic_count; ++from) {
        const std::size_t to = (from + 1) % nic_count;
        const double payload = 2.5e6 * matching_rate_factor(from, nic_count, step);
        nics.try_emplace(nic(from), steps).first->second.sent[step] += payload;
        nics.try_emplace(nic(to), steps).first->second.received[step] += payload;
        carry(from, to, per_leaf, step, payload * (1 + overhead));
        carry(to, from, per_leaf, step, payload * acknowledgements);
      }
    }
  }

  static PortId nic(std::size_t number) { return {false, fmt::format("h{}", number), "eth0"}; }

  void carry(std::size_t from, std::size_t to, std::size_t per_leaf, std::size_t step,
             double bytes) {
    const auto leaf = [&](std::size_t number) { return fmt::format("leaf{}", number / per_leaf); };
    const auto cross = [&](const PortId& sender, const PortId& receiver) {
      for (const auto& [port, peer] : {std::pair{sender, receiver}, {receiver, sender}}) {
        if (port.on_switch) {
          ByteSteps& counts = switch_ports.try_emplace(port, steps).first->second;
          (port == sender ? counts.sent : counts.received)[step] += bytes;
          truth[port] = peer.text();
        }
      }
    };
    cross(nic(from), {true, leaf(from), fmt::format("p{}", from)});
    if (leaf(from) != leaf(to)) {
      cross({true, leaf(from), "up"}, {true, "spine", leaf(from)});
      cross({true, "spine", leaf(to)}, {true, leaf(to), "up"});
    }
    cross({true, leaf(to), fmt::format("p{}", to)}, nic(to));
  }

  std::size_t steps;
  std::map<PortId, ByteSteps> nics;
  std::map<PortId, ByteSteps> switch_ports;
  std::map<PortId, std::string> truth;
};

RC_GTEST_PROP(PortMatching, NoPortGetsAWrongPeer, ()) {
  const CountedFabric fabric(*rc::gen::inRange<std::size_t>(2, 50),
                             *rc::gen::inRange<std::size_t>(1, 9), *rc::gen::inRange(1, 12) / 100.0,
                             *rc::gen::inRange(0, 25) / 1000.0);
  for (const auto& [port, peer] : match_ports(fabric.nics, fabric.switch_ports)) {
    RC_ASSERT(peer == fabric.truth.at(port));
  }
}

TEST(PortMatching, EveryLinkOfALargeFabricIsFoundInFiveSteps) {
  const CountedFabric fabric(256, 8, 0.05, 0.02);
  EXPECT_EQ(fabric.steps, 5U);
  EXPECT_EQ(match_ports(fabric.nics, fabric.switch_ports), fabric.truth);
}

TEST(PortMatching, APortWithOtherTrafficStaysUnknownAndALogicalUnitIsIgnored) {
  CountedFabric fabric(4, 4, 0.05, 0.02);
  fabric.switch_ports[{true, "leaf0", "p0.0"}] = fabric.switch_ports.at({true, "leaf0", "p0"});
  fabric.switch_ports.at({true, "leaf0", "p1"}).received[0] *= 1.35;
  fabric.truth.erase({true, "leaf0", "p1"});
  EXPECT_EQ(match_ports(fabric.nics, fabric.switch_ports), fabric.truth);
}

TEST(PortMatching, SlowCountersByPriorityDoNotReplaceAPortsOwn) {
  const PortId port{true, "leaf", "p1"};
  const auto trace = [&](CounterKind counter_kind, int priority, std::int64_t rise) {
    return CounterTrace{.id = {port, counter_kind, priority}, .points = {{0s, 0}, {1s, rise}}};
  };
  const std::vector traces{
      trace(CounterKind::bytes_sent, kWholePort, 100), trace(CounterKind::bytes_sent, 3, 180),
      trace(CounterKind::bytes_received, 0, 5), trace(CounterKind::bytes_received, 3, 7)};
  std::map<PortId, ByteSteps> ports;
  add_matching_step(traces, 0, 1, ports);
  EXPECT_EQ(ports.at(port).sent.front(), 100);
  EXPECT_EQ(ports.at(port).received.front(), 12);
}

}  // namespace
}  // namespace crosstalk::analysis
