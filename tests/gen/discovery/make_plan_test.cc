#include "gen/discovery/make_plan.h"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "analysis/store/plan_json.h"
#include "core/model/ceiling.h"
#include "gen/scenario/scenario.h"
#include "support/plans.h"

namespace crosstalk::discovery {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;

// Four hosts with two NICs each. A test requests a plan, and then fills the testbed step by step.
class MakePlan : public testing::Test {
 protected:
  static constexpr std::uint32_t kHosts = 4;

  void request(const std::string& workloads) {
    requested = scenario::resolve({"s.toml", "hosts = 'h[1-4]'\n" + workloads});
  }
  void request_ring(const std::string& keys) { request("[[collective]]\nsize = '1MiB'\n" + keys); }

  Port port_of(std::uint32_t host, const std::string& nic) const {
    return {.name = nic,
            .cable = nic,
            .address = fmt::format("{}.{}", host, nic),
            .mtu = 4096,
            .link_rate = link_rate};
  }

  // Each host also has a third port, which is down.
  void list_nics() {
    for (std::uint32_t host = 0; host < kHosts; ++host) {
      HostInfo info;
      for (const char* nic : {"e0", "e1"}) {
        info.ports.push_back({nic, port_of(host, nic), port_of(host, nic)});
      }
      info.ports.push_back({"spare"});
      testbed.host_nics.push_back({requested.hosts[host].name, info});
    }
  }

  // Opens a port for each rank of the first workload, except the ranks named in `down`.
  void open_ports(const std::vector<std::string>& down = {}) {
    const Plan provisional = plan();
    testbed.host_ports.resize(kHosts, {.nic_count = 2});
    for (std::uint32_t number = 0; const Rank& rank : provisional.workloads[0].ranks) {
      if (std::ranges::count(down, rank_name(provisional, rank)) == 0) {
        testbed.host_ports[rank.host].ports.push_back(
            {0, number, port_of(rank.host, rank.nic.empty() ? "e0" : rank.nic)});
      }
      ++number;
    }
  }

  // Puts h1 and h3 on one leaf, and h2 and h4 on another.
  void set_rank_leaves(bool separate_planes = false) {
    LeafDiscovery found{.leaves = std::vector<Leaf>(2), .max_routers = 3};
    for (std::uint32_t host = 0; host < kHosts; ++host) {
      for (const RankPort& opened : testbed.host_ports[host].ports) {
        found.leaves[host % 2].nics.push_back({host, opened.port.cable});
        found.planes[{host, opened.port.address}] = separate_planes ? host % 2 : 0;
      }
    }
    testbed.leaves = found;
  }

  PlanResult result() const { return make_plan(requested, testbed); }
  Plan plan() const { return result().plan; }
  std::string error() const {
    return test::error_of([&] { result(); });
  }
  static std::vector<std::string> ranks_in(const Plan& made) {
    return rank_names(made, made.workloads[0]);
  }

  Plan requested;
  Testbed testbed;
  std::optional<BitRate> link_rate = BitRate{100e9};
};

class DriverChecks : public MakePlan {
 protected:
  void open_with(const std::string& driver, const std::optional<Qos>& qos = {}) {
    testbed = {};
    open_ports();
    for (auto& host : testbed.host_ports) {
      host.ports.at(0).port.driver = driver;
      host.ports.at(0).port.qos = qos;
    }
    set_rank_leaves();
  }
};

TEST_F(DriverChecks, ALosslessDscpIsRefusedOnADpdkQueueThatIgnoresPfc) {
  std::string map(64, '0');
  map[26] = '3';
  for (const auto& [driver, dscp, refused] : {std::tuple{"net_bnxt", 26, true},
                                              {"net_ice", 26, true},
                                              {"net_unheard_of", 26, true},
                                              {"net_bnxt", 8, false},
                                              {"mlx5_pci", 26, false}}) {
    request(fmt::format("[[shuffle]]\nburst = '1MiB'\nengine = 'dpdk'\ndscp = {}", dscp));
    open_with(driver, Qos{1 << 3, map});
    EXPECT_EQ(error().find("PFC does not stop") != std::string::npos, refused) << driver << dscp;
  }
}

TEST_F(DriverChecks, SteeringIsRefusedOnANicThatChoosesItsOwnSourcePorts) {
  request_ring("balance = 'ethereal'");
  for (const char* driver : {"bnxt_en", "unheard_of"}) {
    open_with(driver);
    EXPECT_THAT(error(), HasSubstr("may choose those itself"));
  }
}

TEST_F(DriverChecks, ASettingThatTheDriverIgnoresGetsAWarning) {
  request_ring("qp_timeout = 14");
  open_with("mlx5_core");
  EXPECT_THAT(result().warnings, IsEmpty());
  open_with("ice");
  EXPECT_THAT(result().warnings,
              ElementsAre(HasSubstr("ignores `service_level` and `qp_timeout`")));
}

TEST_F(DriverChecks, HostsInDifferentPartitionsAreRefused) {
  request_ring("");
  open_with("mlx5_core");
  testbed.host_ports[2].ports[0].port.partition = 0x12;
  EXPECT_THAT(error(), HasSubstr("h3 in 0x12"));
}

TEST_F(DriverChecks, ABondGetsEnoughQueuePairsToUseEveryMember) {
  request_ring("");
  open_with("mlx5_core");
  for (auto& host : testbed.host_ports) {
    host.ports[0].port.bond_members = {"a", "b"};
  }
  const Plan made = plan();
  const CollectiveSpec& spec = *made.workloads[0].collective();
  EXPECT_GE(spec.channels * spec.verbs.queue_pairs, 16U);
}

TEST_F(MakePlan, TheAssumedTestbedGivesPortsAndCeilingsWithoutAnyDiscovery) {
  request_ring("nic = 'all'\nplacement = 'leaf'\n[[shuffle]]\nload = '50%'\nevery = '1s'");
  testbed = assumed_testbed(requested);
  const Plan assumed = plan();
  // RoCEv2 adds 82 bytes to each 4096 of payload.
  EXPECT_DOUBLE_EQ(assumed.workloads[0].ceiling.value_or(BitRate{}).per_second,
                   400e9 * 4096 / 4178);
  EXPECT_EQ(ranks_in(assumed), ranks_in(requested));
  // The burst is half of a second's payload. TCP carries 4044 bytes in each 4134 on the wire.
  EXPECT_EQ(std::get<ShuffleSpec>(assumed.workloads[1].spec).burst,
            Bytes{25'000'000'000} * 4044 / 4134);
  EXPECT_THAT(result().warnings, IsEmpty());
}

TEST_F(MakePlan, EveryNicBecomesARankForEachUsableNic) {
  request_ring("nic = 'all'");
  list_nics();
  EXPECT_THAT(ranks_in(plan()),
              ElementsAre("h1/e0", "h1/e1", "h2/e0", "h2/e1", "h3/e0", "h3/e1", "h4/e0", "h4/e1"));
  EXPECT_FALSE(plan().workloads[0].every_nic);
  EXPECT_EQ(plan().workloads[0].rails, 2U);
  EXPECT_THAT(result().warnings, ElementsAre(HasSubstr("h1/spare")));
}

TEST_F(MakePlan, ARingOnEveryNicRotatesWithTwoChannelsForEach) {
  const auto rotation_of = [&](const std::string& keys) {
    request_ring(keys);
    testbed = {};
    list_nics();
    const Plan made = plan();
    return std::pair{made.workloads[0].rotated_nics(), made.workloads[0].collective()->channels};
  };
  EXPECT_EQ(rotation_of("nic = 'all'"), std::pair(2U, 4U));
  EXPECT_EQ(rotation_of("nic = 'e[0-2]'"), std::pair(3U, 6U));
  EXPECT_EQ(rotation_of("nic = 'all'\nchannels = 2"), std::pair(2U, 2U));
  for (const char* keys : {"nic = 'e0'", "placement = 'rail'", "nic = 'all'\nop = 'sendrecv'",
                           "hosts = 'h1/e0,h2/e0,h1/e1,h2/e1'", "hosts = 'h1/e[0-1],h2/e0'"}) {
    EXPECT_EQ(rotation_of(keys), std::pair(1U, 2U)) << keys;
  }
}

TEST_F(MakePlan, ARingOnEveryNicNeedsTheSameNumberOnEachHost) {
  request_ring("nic = 'all'");
  list_nics();
  testbed.host_nics[2].host_info.ports.resize(1);
  EXPECT_THAT(error(), HasSubstr("h3 has 1 NIC, but h1 has 2"));
}

TEST_F(MakePlan, ARingsDefaultChannelsDoubleOnLinksFasterThan400G) {
  const auto channels_on = [&](double gigabits, const std::string& keys) {
    link_rate = BitRate{gigabits * 1e9};
    request_ring(keys);
    testbed = {};
    list_nics();
    open_ports();
    set_rank_leaves();
    // A stored plan that is run again, as by `budget`, keeps its channels.
    const std::uint32_t channels = plan().workloads[0].collective()->channels;
    requested = plan();
    EXPECT_EQ(plan().workloads[0].collective()->channels, channels);
    return channels;
  };
  EXPECT_EQ(channels_on(400, ""), 2U);
  EXPECT_EQ(channels_on(800, ""), 4U);
  EXPECT_EQ(channels_on(800, "nic = 'all'"), 8U);
  EXPECT_EQ(channels_on(800, "channels = 2"), 2U);
}

TEST_F(MakePlan, AShuffleOnEveryNicRunsOnEachRailAndItsCeilingIsTheirSum) {
  const auto ceiling_with = [&](const std::string& keys) {
    request("[[shuffle]]\nburst = '1MiB'\nengine = 'kernel'\n" + keys);
    testbed = {};
    list_nics();
    open_ports();
    set_rank_leaves();
    return plan().workloads[0].ceiling.value_or(BitRate{}).per_second;
  };
  for (const std::string keys : {"", "skew = 4\n", "from = 'h1'\nto = 'h[2-4]'\n"}) {
    const double one_rail = ceiling_with(keys);
    EXPECT_GT(one_rail, 90e9);
    EXPECT_DOUBLE_EQ(ceiling_with(keys + "nic = 'e[0-1]'"), 2 * one_rail) << keys;
    EXPECT_DOUBLE_EQ(ceiling_with(keys + "nic = 'all'"), 2 * one_rail) << keys;
  }
  EXPECT_THAT(ranks_in(plan()),
              ElementsAre("h1/e0", "h2/e0", "h3/e0", "h4/e0", "h1/e1", "h2/e1", "h3/e1", "h4/e1"));
}

TEST_F(MakePlan, ADpdkPortIsOnTheRailOfTheNicWhoseLinkItShares) {
  request("[[shuffle]]\nburst = '1MiB'\nhosts = 'h[1-2]'\nnic = 'all'");
  list_nics();
  testbed.host_nics[0].host_info.dpdk_ports = {{"a", "e0"}, {"b", "e1"}};
  testbed.host_nics[1].host_info.dpdk_ports = {{"a", "e1"}, {"b", "e0"}};
  EXPECT_THAT(ranks_in(plan()), ElementsAre("h1/a", "h2/b", "h1/b", "h2/a"));
  testbed.host_nics[1].host_info.dpdk_ports.pop_back();
  EXPECT_THAT(error(), HasSubstr("h2 has 1 NIC, but h1 has 2"));
}

TEST_F(MakePlan, AnIngestOnTwoRailsReadsTheSameTotal) {
  const auto bytes_per_period = [&](const std::string& nic) {
    request("[[ingest]]\ngpus = 8\nsamples = 100\nsample_size = '1MB'\nnic = " + nic);
    const WorkloadPlan& ingest = requested.workloads[0];
    return std::get<ShuffleSpec>(ingest.spec).burst *
           std::ranges::count(ingest.ranks, true, &Rank::sends);
  };
  EXPECT_EQ(bytes_per_period("'0000:3b:00.0'"), 8 * 32 * 1'000'000);
  EXPECT_EQ(bytes_per_period("'0000:3b:00.0, 0000:5e:00.0'"), 8 * 32 * 1'000'000);
  EXPECT_EQ(requested.workloads[0].ranks.back().nic, "0000:5e:00.0");
}

TEST_F(MakePlan, AHostsOnlyNicStaysUnnamed) {
  request_ring("nic = 'all'");
  list_nics();
  for (analysis::NamedHostInfo& host : testbed.host_nics) {
    host.host_info.ports.resize(1);
  }
  EXPECT_THAT(ranks_in(plan()), ElementsAre("h1", "h2", "h3", "h4"));
  EXPECT_EQ(plan().workloads[0].collective()->channels, 2U);
  EXPECT_THAT(result().warnings, IsEmpty());
}

TEST_F(MakePlan, RanksGetTheirPortsAndEqualWarningsAreMerged) {
  request_ring("");
  open_ports();
  testbed.host_ports[0].warnings = testbed.host_ports[2].warnings = {"few cores"};
  EXPECT_EQ(plan().workloads[0].ranks[3].port.value_or(Port{}).address, "3.e0");
  EXPECT_EQ(plan().hosts[3].nics, 2U);
  EXPECT_THAT(result().warnings, ElementsAre("h1, h3: few cores"));
}

TEST_F(MakePlan, LeafPlacementWaitsForTheLeavesAndThenOrdersTheRing) {
  request_ring("nic = 'e0'\nplacement = 'leaf'");
  open_ports();
  EXPECT_THAT(ranks_in(plan()), ElementsAre("h1/e0", "h2/e0", "h3/e0", "h4/e0"));
  EXPECT_FALSE(plan().workloads[0].ceiling);
  EXPECT_THAT(result().agent_updates, IsEmpty());

  set_rank_leaves();
  const PlanResult made = result();
  EXPECT_THAT(ranks_in(made.plan), ElementsAre("h1/e0", "h3/e0", "h2/e0", "h4/e0"));
  EXPECT_EQ(made.plan.topology.leaves[1].name, "leaf of h2");
  EXPECT_TRUE(made.plan.workloads[0].ceiling);
  ASSERT_THAT(made.agent_updates, SizeIs(1));
  EXPECT_THAT(std::get<protocol::ReorderRanks>(made.agent_updates[0]).order,
              ElementsAre(0, 2, 1, 3));
}

TEST_F(MakePlan, LeafPlacementIsRefusedIfALeafIsUnknown) {
  request_ring("nic = 'e0'\nplacement = 'leaf'");
  open_ports();
  testbed.leaves = LeafDiscovery{};
  EXPECT_THAT(error(), HasSubstr("the leaf of h1/e0 is unknown"));
}

TEST_F(MakePlan, ARailWithANicThatIsDownIsLeftOut) {
  request_ring("placement = 'rail'");
  list_nics();
  open_ports({"h3/e1"});
  set_rank_leaves();
  const Plan made = plan();
  EXPECT_THAT(ranks_in(made), ElementsAre("h1/e0", "h3/e0", "h2/e0", "h4/e0"));
  ASSERT_THAT(made.workloads[0].lost_rails, SizeIs(1));
  EXPECT_EQ(made.workloads[0].lost_rails[0].rail, 1U);
  EXPECT_THAT(made.workloads[0].lost_rails[0].nics, ElementsAre("h3/e1"));
  EXPECT_TRUE(made.workloads[0].ceiling);
}

TEST_F(MakePlan, LosingEveryRailIsRefused) {
  request_ring("placement = 'rail'");
  list_nics();
  open_ports({"h1/e0", "h3/e1"});
  set_rank_leaves();
  EXPECT_THAT(error(), HasSubstr("every rail has a NIC that is down"));
}

TEST_F(MakePlan, ARingAcrossSeparatePlanesIsRefused) {
  request_ring("");
  open_ports();
  set_rank_leaves(true);
  EXPECT_THAT(error(), HasSubstr("h1 must send to h2, and no path joins"));
}

TEST_F(MakePlan, LoadSizesAShuffleFromTheRealLinkSpeed) {
  request("[[shuffle]]\nload = '50%'\nevery = '1s'");
  requested.monitoring.check_paths = false;  // The plan is then final without any leaves.
  open_ports();
  const PlanResult made = result();
  const WorkloadPlan& shuffle = made.plan.workloads[0];
  const BitRate payload = link_payload_rate(port_of(0, "e0"), shuffle.ranks[0].transport_kind, 4096)
                              .value_or(BitRate{});
  EXPECT_NEAR(static_cast<double>(shuffle.shuffle()->burst), 0.5 * payload.per_second / 8, 1);
  EXPECT_TRUE(shuffle.ceiling);
  ASSERT_THAT(made.agent_updates, SizeIs(1));
  EXPECT_EQ(std::get<protocol::SizeShuffle>(made.agent_updates[0]).spec.burst,
            shuffle.shuffle()->burst);
}

TEST_F(MakePlan, LoadIsRefusedIfTheLinkSpeedIsUnknown) {
  request("[[shuffle]]\nload = '50%'\nevery = '1s'");
  link_rate.reset();
  open_ports();
  set_rank_leaves();
  EXPECT_THAT(error(), HasSubstr("--link-rate"));
}

}  // namespace
}  // namespace crosstalk::discovery
