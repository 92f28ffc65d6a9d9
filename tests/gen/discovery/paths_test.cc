// Tests discovery and steering on simulated fabrics that the lab cannot build: large ones, ones
// whose spines have an address on each link, and ones that leave probes unanswered.

#include <gmock/gmock.h>

#include "analysis/verdict/summary.h"
#include "core/util/random.h"
#include "gen/discovery/flow_paths.h"
#include "gen/discovery/leaf_discovery.h"
#include "gen/discovery/make_plan.h"
#include "gen/discovery/spine_discovery.h"
#include "gen/scenario/scenario.h"
#include "support/plans.h"

namespace crosstalk::discovery {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::SizeIs;

// Host N is on leaf N modulo the number of leaves, so every link of a ring in the listed order
// crosses a spine.
class LeafSpine : public testing::Test {
 protected:
  // Takes the same steps as the controller.
  void map(const std::string& scenario) {
    const Plan requested = scenario::resolve({"s.toml", scenario});
    Testbed testbed;
    for (std::uint32_t host = 0; host < requested.hosts.size(); ++host) {
      const Port port{.cable = "eth0",
                      .address = std::to_string(host),
                      .driver = "mlx5_core",
                      .mtu = 4096,
                      .link_rate = BitRate{400e9}};
      testbed.host_ports.push_back({.ports = {{0, host, port}}});
    }
    plan = make_plan(requested, testbed).plan;
    const LeafDiscovery found = discover_leaves(
        plan, probe_sources_of(plan), [&](auto targets, Nanos) { return probe_hops(targets); });
    testbed.leaves = found;
    plan = make_plan(requested, testbed).plan;
    testbed.spines = discover_spines(plan, found.max_routers, tracer);
    plan = make_plan(requested, testbed).plan;
    labels = find_steering_labels(plan, tracer);
  }

  std::vector<ProbeResult> probe_hops(std::span<const std::uint32_t> targets) {
    std::vector<ProbeResult> received;
    for (const std::uint32_t target : targets) {
      for (std::uint32_t host = 0; host < plan.hosts.size(); ++host) {
        if (host != target) {
          received.push_back({host, target, host % leaves == target % leaves ? 1U : 3U});
        }
      }
    }
    packets += received.size();
    return received;
  }

  std::vector<RoceFlow> flows_in(std::uint32_t round) const {
    return flows_in_round(plan, labels, round, tracer);
  }

  static std::string ring(std::size_t hosts, const std::string& keys = "") {
    return fmt::format("hosts = 'h[1-{}]'\n[[collective]]\nsize = '96MiB'\n{}", hosts, keys);
  }

  std::uint32_t true_spine(std::uint32_t from, std::uint32_t to, std::uint32_t label) const {
    const bool lacks_last_spine = uplink_down && (from % leaves == 0 || to % leaves == 0);
    return static_cast<std::uint32_t>(derive_seed(1, from, to, udp_port_of(label)) %
                                      (spines - (lacks_last_spine ? 1 : 0)));
  }

  std::string router_reached_by(const RouteProbe& probe) {
    const std::uint32_t from = plan.workloads[0].ranks[probe.rank].host;
    if (!probe.to_spine) {
      return "gateway";
    }
    if (random.fraction() < unanswered_share) {
      return {};
    }
    const auto to = static_cast<std::uint32_t>(std::stoul(probe.address));
    const std::uint64_t spine = sprays ? random.below(spines) : true_spine(from, to, probe.label);
    return address_per_link ? fmt::format("s{}-{}", spine, from % leaves)
                            : fmt::format("s{}", spine);
  }

  analysis::UplinkUse uplink_use_in(std::uint32_t round) {
    const std::vector<RoceFlow> flows = flows_in(round);
    const std::vector<Rank>& ranks = plan.workloads[0].ranks;
    for (const RoceFlow& flow : flows) {
      if (const auto spine = flow.spine; spine && !address_per_link) {
        EXPECT_EQ(
            plan.topology.spines[*spine].name,
            fmt::format("s{}", true_spine(ranks[flow.from].host, ranks[flow.to].host, flow.label)));
      }
    }
    return analysis::uplink_use(plan, 0, flows);
  }

  // Summarizes one round in which an iteration took `time`.
  analysis::Summary summary_at(Nanos time, std::vector<CounterTrace> traces = {}) {
    plan.timing = {.rounds = 1, .phase = 1s};
    analysis::PhaseRecord record{
        .phase = {0, {0}}, .traces = std::move(traces), .flows = flows_in(0)};
    for (std::uint32_t rank = 0; rank < plan.workloads[0].rank_count(); ++rank) {
      record.results.push_back(
          {.rank = rank,
           .counters =
               {.samples = 1, .total_ns = time.count(), .started = 1, .verified = 1, .drained = 1},
           .samples = {{.duration = time}}});
    }
    analysis::Summarizer summarizer({.plan = plan, .state = analysis::RunState::complete});
    summarizer.add(record);
    return summarizer.summary();
  }

  std::uint32_t leaves = 4;
  std::uint32_t spines = 6;
  bool uplink_down = false;  // The one from the first leaf to the last spine.
  bool address_per_link = false;
  bool sprays = false;
  double unanswered_share = 0;
  std::size_t packets = 0;
  Random random{5};

  Plan plan;
  SteeringLabels labels;
  RouteTracer tracer = [this](std::span<const RouteProbe> probes) {
    std::vector<std::string> routers;
    for (const RouteProbe& probe : probes) {
      routers.push_back(router_reached_by(probe));
    }
    return routers;
  };
};

TEST_F(LeafSpine, ALargeFabricIsMappedWithFarFewerPacketsThanPairs) {
  leaves = 40;
  spines = 16;
  map(ring(640, "placement = 'leaf'"));
  EXPECT_THAT(nics_by_leaf(plan), testing::AllOf(SizeIs(40), Each(SizeIs(16))));
  EXPECT_THAT(plan.topology.leaves, Each(testing::Field(&Leaf::spines, SizeIs(16))));
  EXPECT_LT(packets, 640U * 4 * 32);  // Four passes of 32 targets; all pairs would take twenty.
  // Only one of the ring's links goes out of each leaf.
  EXPECT_NEAR(uplink_use_in(0).bytes.value_or(0), 40 * 2 * (639.0 / 640) * 96 * kMiB, 1);
}

TEST_F(LeafSpine, ALeafIsNotNamedAfterAnAnycastGateway) {
  map(ring(8));
  EXPECT_EQ(plan.topology.leaves[1].name, "leaf of h2");
}

TEST_F(LeafSpine, EcmpLabelsDifferBetweenRoundsAndAreReproducible) {
  map(ring(16));
  const std::uint32_t first = flows_in(0).front().label;
  EXPECT_NE(flows_in(1).front().label, first);
  EXPECT_EQ(flows_in(0).front().label, first);
  EXPECT_GE(uplink_use_in(0).busiest_ratio(), 1.5);  // Eight flows on six uplinks.
}

TEST_F(LeafSpine, EtherealIsIdealThoughHalfOfItsProbesGoUnanswered) {
  unanswered_share = 0.5;
  map(ring(16, "balance = 'ethereal'"));
  EXPECT_NEAR(uplink_use_in(0).busiest_ratio(), 1, 1e-9);
  EXPECT_EQ(uplink_use_in(0).queue_pairs, 16 * 6U);
}

TEST_F(LeafSpine, EtherealGoesAroundAnUplinkThatIsDown) {
  uplink_down = true;
  map(ring(16, "balance = 'ethereal'"));
  EXPECT_THAT(plan.topology.notes, ElementsAre(HasSubstr("from leaf of h1 went through s5")));
  EXPECT_NEAR(uplink_use_in(0).busiest_ratio(), 1, 1e-9);
  EXPECT_EQ(uplink_use_in(0).queue_pairs, 8 * 6 + 8 * 10U);
}

TEST_F(LeafSpine, EtherealAvoidsWhatItIsToldTo) {
  map(ring(8, "balance = 'ethereal'\n[topology]\navoid = ['s0', 'leaf of h1/s1']"));
  const analysis::UplinkUse use = uplink_use_in(0);
  for (const auto& [link, crossing] : use.links) {
    const std::string& spine = plan.topology.spines[link.spine].name;
    EXPECT_TRUE(spine != "s0" && (spine != "s1" || link.leaf != 0)) << spine;
  }
}

TEST_F(LeafSpine, SpinesWithAnAddressForEachLinkStillBalanceTheUplinks) {
  address_per_link = true;
  map(ring(8, "balance = 'ethereal'"));
  EXPECT_THAT(plan.topology.notes, ElementsAre(HasSubstr("only the links up")));
  EXPECT_THAT(uplink_use_in(0).links, SizeIs(4 * 6));
  EXPECT_NEAR(uplink_use_in(0).busiest_ratio(), 1, 1e-9);
}

TEST_F(LeafSpine, EtherealIsRefusedIfTheSourcePortDoesNotDecideTheSpine) {
  sprays = true;
  EXPECT_THAT(test::error_of([&] { map(ring(8, "balance = 'ethereal'")); }),
              HasSubstr("hash on more than that"));
}

TEST_F(LeafSpine, SilentSpinesWithPinnedPortsCanBeSteered) {
  unanswered_share = 1;
  map(ring(8,
           "balance = 'ethereal'\n[topology.spines]\na.ports = '49152-57343'\n"
           "b.ports = '57344-65535'"));
  const std::vector<RoceFlow> flows = flows_in(0);
  EXPECT_EQ(std::ranges::count(
                flows, true, [](const RoceFlow& flow) { return udp_port_of(flow.label) <= 57343; }),
            8);
  EXPECT_THAT(flows, SizeIs(16));
}

TEST_F(LeafSpine, ACollisionIsAFindingOnlyWhereItCostsTime) {
  spines = 3;
  map(ring(16));
  const auto codes = [&](Nanos time) {
    std::vector<std::string> found;
    std::ranges::transform(
        summary_at(time).findings, std::back_inserter(found),
        [](const analysis::Finding& each) { return std::string(name_of(each.code)); });
    return found;
  };
  // A leaf's four NICs need 5.1 ms on its three uplinks; three flows on one need 5.8 ms.
  plan.topology.uplink_rate = BitRate{400e9};
  ASSERT_GE(uplink_use_in(0).busiest().second.flows, 4U);
  EXPECT_THAT(codes(9ms), ElementsAre("ecmp_collision"));
  EXPECT_THAT(codes(5200us), SizeIs(0));
  plan.topology.uplink_rate = BitRate{1600e9};
  EXPECT_THAT(codes(9ms), SizeIs(0));
}

TEST_F(LeafSpine, CountersThatContradictTheProbesWithdrawTheirMetric) {
  leaves = spines = 2;
  map(ring(2, "balance = 'ethereal'\n[topology]\nspines = ['s0', 's1']"));
  const auto counted = [&](double on_first) {
    std::vector<CounterTrace> traces;
    for (const auto& [peer, share] :
         {std::pair{"h1", 1.0}, {"s0", on_first}, {"s1", 1 - on_first}}) {
      traces.push_back({.id = {{true, "leaf1", peer}, CounterKind::bytes_sent},
                        .peer = peer,
                        .refresh = 0ns,
                        .points = {{0s, 0}, {1s, std::llround(share * 98 * kMiB)}}});
    }
    return summary_at(3ms, traces);
  };
  EXPECT_EQ(counted(0.52).workloads[0].metrics.at("uplinks.steering_held").value, 1);
  const analysis::Summary contradicted = counted(1);
  EXPECT_EQ(contradicted.findings.at(0).code, analysis::FindingCode::steering_failed);
  EXPECT_FALSE(contradicted.workloads[0].metrics.at("uplinks.busiest_ratio.max").value);
}

std::vector<std::string> ring_of(const std::string& keys) {
  const Plan plan =
      scenario::resolve({"s.toml", "hosts = 'h[1-3]'\n[[collective]]\nsize = '1M'\n" + keys});
  return rank_names(plan, plan.workloads[0]);
}

TEST(Placement, OrdersTheRing) {
  EXPECT_THAT(ring_of("nic = 'e[0-1]'"),
              ElementsAre("h1/e0", "h1/e1", "h2/e0", "h2/e1", "h3/e0", "h3/e1"));
  EXPECT_THAT(ring_of("nic = ['e0', 'e1']\nplacement = 'rail'"),
              ElementsAre("h1/e0", "h2/e0", "h3/e0", "h1/e1", "h2/e1", "h3/e1"));
  EXPECT_THAT(ring_of("placement = 'leaf'\n[topology]\nleaves = [['h1', 'h3', 'h9'], ['h2']]"),
              ElementsAre("h1", "h3", "h2"));
  const auto shuffled = ring_of("nic = 'e[0-3]'\nplacement = 'random'");
  EXPECT_THAT(shuffled, testing::UnorderedElementsAreArray(ring_of("nic = 'e[0-3]'")));
  EXPECT_NE(shuffled, ring_of("nic = 'e[0-3]'"));
}

TEST(Placement, BadKeysAreRefusedWithTheirRemedy) {
  for (const auto& [keys, remedy] : std::map<std::string, std::string>{
           {"placement = 'rail'\nhosts = 'h1/e[0-1],h2/e0'", "h2 has 1 NIC"},
           {"balance = 'spray'\ntransport = 'tcp'", R"(transport = "rdma")"},
           {"balance = 'ethereal'\nqueue_pairs = 4", "chooses its own"},
           {"[topology]\nleaves = ['h[1-2]', 'h[2-3]']", "h2 is on two leaves"},
           {"[topology]\nspines = 4", "names or addresses"},
           {"[topology.spines]\na.ports = '1-100'", "49152-65535"},
           {"[topology.spines]\na.ports = '50000-60000'\nb.ports = '60000-61000'", "one spine"}}) {
    EXPECT_THAT(test::error_of([&, text = keys] { ring_of(text); }), HasSubstr(remedy));
  }
}

}  // namespace
}  // namespace crosstalk::discovery
