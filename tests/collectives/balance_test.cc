#include "collectives/balance.h"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include <numeric>

#include "collectives/collective.h"
#include "collectives/mixed_transport.h"
#include "core/model/ceiling.h"
#include "core/model/volumes.h"
#include "support/collective_kinds.h"
#include "support/draws.h"
#include "support/memory_transport.h"
#include "support/plans.h"
#include "support/ranks.h"

namespace crosstalk::collectives {
namespace {

struct Split {
  std::vector<std::uint64_t> bytes;  // The bytes on each uplink.
  std::map<std::uint64_t, std::size_t> pieces_by_size;
  std::size_t pieces = 0;
};

Split split_of(std::uint32_t flows, std::uint32_t uplinks, std::uint64_t flow_bytes) {
  Split split{std::vector<std::uint64_t>(uplinks)};
  for (const std::vector<std::uint32_t>& route : split_evenly(flows, uplinks)) {
    for (const std::uint32_t uplink : route) {
      split.bytes.at(uplink) += flow_bytes / route.size();
      ++split.pieces_by_size[flow_bytes / route.size()];
      ++split.pieces;
    }
  }
  return split;
}

// Finds by brute force the fewest extra flows that balance the uplinks, when each left-over flow is
// split into equal pieces.
std::size_t fewest_extra_flows(std::uint32_t flows, std::uint32_t uplinks) {
  const std::size_t left_over = flows % uplinks;
  std::size_t pieces = 1;
  while (left_over * pieces % uplinks != 0) {
    ++pieces;
  }
  return left_over * (pieces - 1);
}

TEST(Ethereal, LoadsAllUplinksEquallyWithTheFewestExtraFlows) {
  for (std::uint32_t flows = 1; flows <= 64; ++flows) {
    for (std::uint32_t uplinks = 1; uplinks <= 64; ++uplinks) {
      const Split split = split_of(flows, uplinks, uplinks);
      ASSERT_THAT(split.bytes, testing::Each(flows)) << flows << " over " << uplinks;
      ASSERT_EQ(split.pieces - flows, fewest_extra_flows(flows, uplinks));
    }
  }
}

TEST(Ethereal, MatchesTheReferenceSplitsOfTwelveByteFlows) {
  using Sizes = std::map<std::uint64_t, std::size_t>;
  const auto expect = [](const Split& split, const Sizes& sizes, std::uint64_t each_uplink) {
    EXPECT_EQ(split.pieces_by_size, sizes);
    EXPECT_THAT(split.bytes, testing::Each(each_uplink));
  };
  expect(split_of(6, 4, 12), {{12, 4}, {6, 4}}, 18);
  expect(split_of(5, 4, 12), {{12, 4}, {3, 4}}, 15);
  expect(split_of(4, 6, 12), {{4, 12}}, 8);
  expect(split_of(8, 4, 12), {{12, 8}}, 24);
}

TEST(FlowLabels, MapToTheSameUdpPortsAsInLinux) {
  EXPECT_EQ(udp_port_of(0x12345), 0xe341);
  EXPECT_EQ(udp_port_of(0x4001), 0xc000);
  EXPECT_EQ(udp_port_of(1000), 50152);
}

TEST(FlowLabels, HaveDistinctPortsAndDoNotDependOnHowManyAreDrawn) {
  const std::vector<std::uint32_t> labels = random_flow_labels(7, 1, 2, 8320);
  std::set<std::uint16_t> ports;
  std::ranges::transform(labels, std::inserter(ports, ports.end()), udp_port_of);
  EXPECT_EQ(ports.size(), labels.size());
  EXPECT_GT(std::ranges::min(labels), 0U);
  EXPECT_LE(std::ranges::max(labels), 0xfffffU);
  EXPECT_EQ(random_flow_labels(7, 1, 2, 3), std::vector(labels.begin(), labels.begin() + 3));
}

// Numbers the ranks rail by rail for Placement::rail, and otherwise host by host.
WorkloadPlan workload_on_rails(const CollectiveSpec& spec, std::uint32_t hosts,
                               std::uint32_t rails) {
  WorkloadPlan workload = test::workload_of("job", spec, hosts * rails);
  workload.rails = rails;
  for (std::uint32_t number = 0; Rank & rank : workload.ranks) {
    const bool by_rail = spec.placement == Placement::rail;
    rank.host = by_rail ? number % hosts : number / rails;
    rank.rail = by_rail ? number / hosts : number % rails;
    rank.port = Port{.mtu = 4096, .link_rate = BitRate{400e9}};
    ++number;
  }
  return workload;
}

WorkloadPlan random_workload_on_rails(Bytes max_size) {
  using test::any_between;
  CollectiveSpec spec = test::all_collectives().at(
      any_between(0, static_cast<std::uint32_t>(test::all_collectives().size()) - 1));
  spec.placement = any_between(0, 1) == 0 ? Placement::listed : Placement::rail;
  spec.cross_rail = static_cast<CrossRail>(any_between(0, 1));
  WorkloadPlan workload = workload_on_rails(spec, any_between(2, 3), any_between(1, 3));
  auto& stored_spec = std::get<CollectiveSpec>(workload.spec);
  stored_spec.rotates = workload.rails > 1 && can_rotate(spec) && any_between(0, 3) > 0;
  stored_spec.channels *= any_between(1, 3);
  stored_spec.root = any_between(0, 1);
  stored_spec.size =
      round_up<Bytes>(max_size / any_between(1, 5), size_unit(stored_spec, workload.ring_size()));
  return workload;
}

RC_GTEST_PROP(Flows, CarryWhatTheSchedulesSend, ()) {
  const WorkloadPlan workload = random_workload_on_rails(40 * kMiB);
  const CollectiveTraffic wiring(workload);
  const std::uint32_t rank = test::any_between(0, workload.rank_count() - 1);
  const Schedule schedule = schedule_of(workload, rank, 0);
  std::map<StreamKey, double> sent;
  for (const Program& program : schedule.programs) {
    for (const Step& step : program) {
      for (const auto link : step.to) {
        const StreamKey key = schedule.outbound[link];
        if (step.size > 0 && workload.ranks[key.peer].host != workload.ranks[rank].host) {
          sent[key] += static_cast<double>(step.size);
        }
      }
    }
  }
  const std::vector<RoceFlow> links = links_from(wiring, rank);
  RC_ASSERT(links.size() == sent.size());
  // A flow's bytes ignore that a schedule rounds each channel's share to whole elements.
  for (const RoceFlow& link : links) {
    RC_ASSERT(std::abs(link.bytes / sent[{link.to, link.channel}] - 1) < 1e-3);
  }
}

RC_GTEST_PROP(Rails, EveryCollectiveIsCorrectAndStaysOnItsRailWhenRequired, ()) {
  const WorkloadPlan workload = random_workload_on_rails(5000);
  test::MemoryFabric fabric{.delay = 1ms};
  HostBus bus;
  test::Ranks ranks;
  for (std::uint32_t rank = 0; rank < workload.rank_count(); ++rank) {
    const Assignment assignment = test::assignment_of(workload, rank);
    const Schedule schedule = schedule_of(assignment.workload, assignment.rank, assignment.thread);
    const auto on_nic = [&](std::uint32_t nic, const Schedule& links) {
      RC_ASSERT(workload.ranks[nic].host == workload.ranks[rank].host);
      for (const StreamKey& link : links.outbound) {
        RC_ASSERT(workload.ranks[link.peer].host != workload.ranks[nic].host);
        RC_ASSERT(workload.ranks[link.peer].rail == workload.ranks[nic].rail ||
                  !workload.stays_on_rails());
      }
      return std::make_unique<test::MemoryTransport>(fabric, rank, links);
    };
    ranks.all.push_back(make_collective(
        assignment, schedule, make_mixed_transport(assignment, schedule, bus, on_nic),
        std::make_shared<ThreadBarrier>(1), [&] { return fabric.now; }));
  }
  ranks.start({Time{0ms}, Time{2ms}, Time{4ms}});
  RC_ASSERT(ranks.simulate_until(WorkloadState::settled, fabric.now, 1ms, 10s));
  ranks.stop(fabric.now);
  RC_ASSERT(ranks.simulate_until(WorkloadState::drained, fabric.now, 1ms, 10s));
  RC_ASSERT(ranks.total(&Counters::verified) == workload.rank_count());
  RC_ASSERT(ranks.total(&Counters::wrong) == 0);
}

// Adds up the schedules' messages between hosts, by the NICs that they leave and enter.
std::vector<Traffic> scheduled_bytes_by_nic(const WorkloadPlan& workload) {
  const CollectiveTraffic wiring(workload);
  std::vector<Traffic> bytes(workload.ranks.size());
  for (std::uint32_t rank = 0; rank < workload.rank_count(); ++rank) {
    const Schedule schedule = schedule_of(workload, rank, 0);
    for (const Program& program : schedule.programs) {
      for (const Step& step : program) {
        const std::uint32_t to = step.to.empty() ? rank : schedule.outbound[step.to[0]].peer;
        if (const auto nic = wiring.egress_rank(rank, to)) {
          EXPECT_EQ(workload.ranks[*nic].rail, workload.ranks[to].rail);
          bytes[*nic].sent += static_cast<double>(step.size);
          bytes[to].received += static_cast<double>(step.size);
        }
      }
    }
  }
  return bytes;
}

double ceiling_in_links(const WorkloadPlan& workload) {
  return ceiling_of(workload).value_or(BitRate{}).per_second / (400e9 * 4096 / (4096 + 82));
}

TEST(RotatingRing, LoadsEveryNicEquallyAndItsCeilingIsTheirSum) {
  for (const auto& [hosts, rails] : {std::pair{2U, 2U}, {3U, 2U}, {5U, 3U}, {2U, 8U}}) {
    for (const Op op : {Op::all_reduce, Op::all_gather, Op::reduce_scatter}) {
      const Bytes size = kMiB * hosts * rails * 2;
      const WorkloadPlan workload = workload_on_rails(
          {.size = size, .channels = 2 * rails, .op = op, .rotates = true}, hosts, rails);
      // A rank sends 2 MiB to each other rank in a lap, and one of a host's ranks does so by NIC.
      const double laps = op == Op::all_reduce ? 2 : 1;
      const double expected = laps * 2 * kMiB * (hosts * rails - 1) / rails;
      for (const Traffic& nic : scheduled_bytes_by_nic(workload)) {
        EXPECT_NEAR(nic.sent / expected, 1, 1e-3);
        EXPECT_NEAR(nic.received / expected, 1, 1e-3);
      }
      EXPECT_NEAR(ceiling_in_links(workload), rails, 1e-2);
    }
  }
}

TEST(RotatingRing, ItsExpectedLoadsAreThoseOfItsSchedules) {
  for (const Op op : {Op::all_reduce, Op::all_gather, Op::broadcast}) {
    for (const Bytes size : {9 * kKiB, 90 * kKiB, 9 * kMiB}) {
      const WorkloadPlan workload = workload_on_rails(
          {.size = size, .channels = 4, .op = op, .root = 4, .rotates = true}, 3, 3);
      const std::vector<Traffic> factors = CollectiveTraffic(workload).port_factors();
      for (std::size_t rank = 0; const Traffic& nic : scheduled_bytes_by_nic(workload)) {
        EXPECT_NEAR(nic.sent / static_cast<double>(size), factors[rank].sent, 0.01);
        EXPECT_NEAR(nic.received / static_cast<double>(size), factors[rank++].received, 0.01);
      }
    }
  }
}

TEST(RotatingRing, OnlyTheNicsThatCarryDataCountInItsCeiling) {
  const auto ceiling = [](const CollectiveSpec& spec) {
    return ceiling_in_links(workload_on_rails(spec, 2, 4));
  };
  EXPECT_NEAR(ceiling({.size = 8 * kMiB, .channels = 2, .rotates = true}), 2, 1e-9);
  EXPECT_NEAR(ceiling({.size = kKiB, .channels = 8, .rotates = true}), 1, 1e-9);
  EXPECT_NEAR(ceiling({.size = 8 * kMiB, .channels = 8}), 1, 1e-9);
}

TEST(Rails, TrafficWithinAHostRaisesTheAllToAllCeiling) {
  const WorkloadPlan workload =
      workload_on_rails({.size = kMiB, .op = Op::alltoall, .cross_rail = CrossRail::host}, 4, 8);
  // A rank sends to 31 peers, of which 24 are on other hosts.
  const double link = 400e9 * 4096 / (4096 + 82);
  EXPECT_NEAR(ceiling_of(workload).value_or(BitRate{}).per_second / link, 31.0 / 24, 1e-9);
}

}  // namespace
}  // namespace crosstalk::collectives
