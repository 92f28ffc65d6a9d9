#include "core/plan/plan.h"

#include <gtest/gtest.h>

#include <set>

#include "core/model/ceiling.h"
#include "support/plans.h"

namespace crosstalk {
namespace {

using test::plan_of;
using test::workload_of;

std::vector<std::string> phase_names_in_round(const Plan& plan, std::uint32_t round) {
  std::vector<std::string> names;
  for (const Phase& phase : phases_of(plan)) {
    if (phase.round == round) {
      names.push_back(phase_name(plan, phase));
    }
  }
  return names;
}

TEST(Phases, EveryRoundHasEachPhaseOnceInEveryPossibleOrder) {
  Plan plan = plan_of({workload_of("a", CollectiveSpec{}, 2), workload_of("b", ShuffleSpec{}, 2)});
  plan.timing.rounds = 60;
  std::set<std::vector<std::string>> orders;
  std::set<std::uint64_t> seeds;
  for (std::uint32_t round = 0; round < plan.timing.rounds; ++round) {
    const auto order = phase_names_in_round(plan, round);
    EXPECT_EQ(std::multiset(order.begin(), order.end()),
              (std::multiset<std::string>{"a alone", "b alone", "together"}));
    orders.insert(order);
    seeds.insert({round_seed(plan, round, 0), round_seed(plan, round, 1)});
  }
  EXPECT_EQ(orders.size(), 6U);
  EXPECT_EQ(seeds.size(), 120U);
}

TEST(Phases, OneWorkloadOnlyRunsAlone) {
  EXPECT_EQ(phase_names_in_round(plan_of({workload_of("a", CollectiveSpec{}, 2)}), 0),
            std::vector<std::string>{"a alone"});
}

// The share of a 400 Gb/s link that is left for payload.
double payload_share(Port port, TransportKind transport_kind, std::uint32_t mtu) {
  port.link_rate = BitRate{400e9};
  return payload_rate(port, transport_kind, mtu).value_or(BitRate{}).per_second / 400e9;
}

TEST(Ceiling, IsTheLinkRateMinusHeaders) {
  EXPECT_DOUBLE_EQ(payload_share({}, TransportKind::rdma, 1024), 1024.0 / 1106);
  EXPECT_DOUBLE_EQ(payload_share({}, TransportKind::rdma, 4096), 4096.0 / 4178);
  EXPECT_DOUBLE_EQ(payload_share({.ipv6 = true, .vlan = true}, TransportKind::rdma, 4096),
                   4096.0 / 4202);
  EXPECT_DOUBLE_EQ(payload_share({.infiniband = true}, TransportKind::rdma, 4096), 4096.0 / 4122);
  EXPECT_DOUBLE_EQ(payload_share({}, TransportKind::dpdk, 1500), 1448.0 / 1538);
  EXPECT_DOUBLE_EQ(payload_share({}, TransportKind::kernel, 9000), 8948.0 / 9038);
}

// PCIe's own headers take a tenth of its rate.
TEST(Ceiling, IsThePcieRateIfThatIsLower) {
  EXPECT_DOUBLE_EQ(payload_share({.pcie_rate = BitRate{252e9}}, TransportKind::rdma, 4096),
                   0.9 * 252 / 400);
}

WorkloadPlan with_link_rates(WorkloadPlan workload, const std::vector<double>& rates) {
  for (Rank& rank : workload.ranks) {
    rank.port = Port{.mtu = 1500, .link_rate = BitRate{rates[rank.host]}};
  }
  return workload;
}

TEST(Ceiling, ARingIsLimitedByItsSlowestLinkAndAnIncastByItsReceiver) {
  const WorkloadPlan ring =
      with_link_rates(workload_of("ring", CollectiveSpec{}, 3), {400e9, 100e9, 400e9});
  EXPECT_DOUBLE_EQ(ceiling_of(ring).value_or(BitRate{}).per_second, 100e9 * 1500 / 1582);

  WorkloadPlan shuffle =
      with_link_rates(workload_of("etl", ShuffleSpec{}, 3), {100e9, 100e9, 100e9});
  EXPECT_DOUBLE_EQ(ceiling_of(shuffle).value_or(BitRate{}).per_second, 300e9 * 1448 / 1538);
  shuffle.ranks[0].sends = shuffle.ranks[1].receives = shuffle.ranks[2].receives = false;
  EXPECT_DOUBLE_EQ(ceiling_of(shuffle).value_or(BitRate{}).per_second, 100e9 * 1448 / 1538);

  shuffle.ranks[1].port = Port{.mtu = 1500};
  EXPECT_FALSE(ceiling_of(shuffle));
}

}  // namespace
}  // namespace crosstalk
