#include <gmock/gmock.h>

#include "analysis/findings/blame.h"
#include "analysis/findings/traffic_classes.h"
#include "analysis/report/text/run_report.h"
#include "analysis/verdict/summary.h"
#include "core/model/ceiling.h"
#include "core/util/text.h"
#include "support/plans.h"

// Feeds the detectors made-up counters of real NICs and switches, which the lab's Soft-RoCE lacks.

namespace crosstalk::analysis {
namespace {

using enum CounterKind;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

// A ring of four hosts that fills its 400 Gb/s ports alone, for one second.
class Causes : public testing::Test {
 protected:
  Causes() {
    plan.timing = {.rounds = 1, .phase = 1s};
    for (Rank& rank : plan.workloads[0].ranks) {
      rank.port = Port{.cable = "eth0", .mtu = 4096, .link_rate = BitRate{400e9}};
      results.push_back({.rank = rank.host,
                         .counters = {.samples = 1,
                                      .total_ns = 31'000'000,
                                      .bytes_sent = 49'000'000'000,
                                      .verified = 1,
                                      .drained = 1},
                         .samples = {{.duration = 31ms}}});
    }
    plan.workloads[0].ceiling = ceiling_of(plan.workloads[0]);
  }

  // Adds a counter that rises by `rise` during the phase, or a gauge that stays at that value.
  void add_counter(PortId port, std::string peer, CounterKind counter_kind, double rise,
                   int priority) {
    const auto last = static_cast<std::int64_t>(rise);
    traces.push_back({.id = {std::move(port), counter_kind, priority},
                      .name = std::string(name_of(counter_kind)),
                      .peer = std::move(peer),
                      .refresh = 0ns,
                      .points = {{0s, is_gauge(counter_kind) ? last : 0}, {1s, last}}});
  }
  void on_nic(int host, CounterKind counter_kind, double rise, int priority = kWholePort) {
    add_counter({false, fmt::format("h{}", host), "eth0"}, "", counter_kind, rise, priority);
  }
  void on_switch(int host, CounterKind counter_kind, double rise, int priority = kWholePort) {
    add_counter({true, "leaf", fmt::format("p{}", host)}, fmt::format("h{}", host), counter_kind,
                rise, priority);
  }
  void on_every_nic(CounterKind counter_kind, double rise, int priority = kWholePort) {
    for (int host = 1; host <= 4; ++host) {
      on_nic(host, counter_kind, rise, priority);
    }
  }

  Summary summary() const {
    Summarizer summarizer({.plan = plan, .state = RunState::complete});
    summarizer.add({.phase = {0, {0}}, .results = results, .traces = traces});
    return summarizer.summary();
  }
  Metric metric(const std::string& name) const {
    return summary().workloads[0].metrics.at("alone.counters." + name);
  }

  // Each finding as "code:place,place".
  std::vector<std::string> findings() const {
    std::vector<std::string> lines;
    for (const Finding& finding : summary().findings) {
      lines.push_back(std::string(name_of(finding.code)) + ":" + join(finding.where, ","));
    }
    return lines;
  }

  Plan plan = test::plan_of({test::workload_of("ring", CollectiveSpec{.size = 1'000'000'000}, 4)});
  std::vector<RankResult> results;
  std::vector<CounterTrace> traces;
};

TEST_F(Causes, AbsentOrZeroCountersRaiseNoFinding) {
  EXPECT_THAT(findings(), IsEmpty());
  EXPECT_FALSE(metric("paused_share").value);
  for (const CounterKind counter_kind :
       {paused_ns, pausing_ns, ecn_received, cnps_sent, gaps, crc_errors}) {
    on_every_nic(counter_kind, 0);
  }
  on_every_nic(fec_corrected, 1e6);
  EXPECT_THAT(findings(), IsEmpty());
  EXPECT_EQ(metric("paused_share").value, 0);
}

TEST_F(Causes, OnlyPausesInAWorkloadsOwnPriorityCount) {
  on_every_nic(paused_ns, 0.002e9, 3);
  on_every_nic(paused_ns, 0.5e9, 5);
  EXPECT_EQ(metric("paused_share").value, 0.5);
  EXPECT_EQ(metric("paused_share").bound, Metric::Bound::at_most);
  plan.workloads[0].priority = 5;
  EXPECT_EQ(metric("paused_share").bound, Metric::Bound::exact);
  on_every_nic(bytes_sent, 50e9, 3);
  EXPECT_EQ(metric("paused_share").value, 0.002);
  on_every_nic(paused_ns, 0.1e9);  // An 802.3x pause stops every priority.
  EXPECT_EQ(metric("paused_share").value, 0.1);
}

class Classes : public Causes {
 protected:
  Classes() {
    plan.checks = {"ring.alone.ceiling_share >= 0.5"};
    plan.workloads[0].dscp = 26;
    std::string map(64, '0');
    map[26] = '3';
    for (Rank& rank : plan.workloads[0].ranks) {
      rank.port =
          Port{.cable = "eth0", .qos = Qos{1 << 3, map}, .mtu = 4096, .link_rate = BitRate{400e9}};
    }
  }

  // Every host but h2 sends in priority 3.
  void count_bytes(int on_h2, int on_its_switch_port) {
    traces.clear();
    for (int host = 1; host <= 4; ++host) {
      for (int priority = 0; priority < 8; ++priority) {
        on_nic(host, bytes_sent, priority == (host == 2 ? on_h2 : 3) ? 50e9 : 1e6, priority);
        on_switch(host, bytes_received,
                  priority == (host == 2 ? on_its_switch_port : 3) ? 50e9 : 1e6, priority);
      }
    }
  }
};

TEST_F(Classes, TrafficInTheWrongClassAtEitherEndMakesAPassInconclusive) {
  count_bytes(3, 3);
  EXPECT_EQ(summary().verdict, Verdict::pass);
  for (const auto& [on_h2, on_its_switch_port] : {std::pair{0, 3}, {3, 0}, {0, 0}}) {
    count_bytes(on_h2, on_its_switch_port);
    EXPECT_THAT(findings(), ElementsAre("wrong_class:h2"));
    EXPECT_EQ(summary().verdict, Verdict::inconclusive);
    EXPECT_EQ(summary().checks[0].judgement.verdict, Verdict::inconclusive);
    EXPECT_EQ(
        wrong_classes_in(plan, {.phase = {0, {0}}, .results = results, .traces = traces}).size(),
        1U);
  }
}

TEST_F(Classes, LossyPrioritiesMayDifferAndASwitchMayBeMeantToRemark) {
  count_bytes(3, 0);
  plan.workloads[0].expect_dscp = 0;
  EXPECT_THAT(findings(), IsEmpty());
  plan.workloads[0].expect_dscp.reset();
  for (Rank& rank : plan.workloads[0].ranks) {
    rank.port = Port{.cable = "eth0",
                     .qos = Qos{0, std::string(64, '3')},
                     .mtu = 4096,
                     .link_rate = BitRate{400e9}};
  }
  EXPECT_THAT(findings(), IsEmpty());
  plan.workloads[0].priority = 3;
  EXPECT_THAT(findings(), ElementsAre("wrong_class:h2"));
}

TEST_F(Causes, APfcCountForAllPrioritiesFindsTheOriginButIsOnlyAnUpperBound) {
  plan.workloads[0].priority = 3;
  for (int host = 1; host <= 4; ++host) {
    on_switch(host, pfc_frames_sent, host == 3 ? 0 : 5000);
    on_switch(host, bytes_sent, host == 3 ? 49e9 : 20e9);
  }
  EXPECT_THAT(findings(), ElementsAre("pfc_pause:h3"));
  EXPECT_EQ(metric("pauses_received").bound, Metric::Bound::at_most);
  on_nic(1, paused_ns, 0.3e9, 3);
  EXPECT_THAT(findings(), ElementsAre("pfc_pause:h3"));
  EXPECT_THAT(summary().findings[0].evidence, HasSubstr("in priority 3"));
}

TEST_F(Causes, LinkPauseGetsTheAdviceToTurnItOff) {
  on_every_nic(paused_ns, 0.3e9);
  ASSERT_EQ(findings().size(), 1U);
  EXPECT_THAT(summary().findings[0].advice, HasSubstr("ethtool -A"));
}

TEST_F(Causes, DiscardsOnAPortWithAnUnknownPeerPreventAnExactZero) {
  plan.switches = {{.name = "leaf"}};
  for (int host = 1; host <= 4; ++host) {
    on_switch(host, discards_out, 0);
  }
  EXPECT_EQ(metric("discards").bound, Metric::Bound::exact);
  add_counter({true, "leaf", "p49"}, "", discards_out, 70, kWholePort);
  EXPECT_EQ(metric("discards").bound, Metric::Bound::at_least);
}

TEST_F(Causes, ACounterThatSomeHostLacksCanFailACheckButNeverPassIt) {
  plan.checks = {"ring.alone.counters.paused_share <= 0.01"};
  plan.workloads[0].priority = 3;
  on_nic(1, paused_ns, 0, 3);
  EXPECT_EQ(summary().verdict, Verdict::inconclusive);
  EXPECT_THAT(summary().checks[0].judgement.reason, HasSubstr("missing on some port"));
  on_nic(2, paused_ns, 0.2e9, 3);
  EXPECT_EQ(summary().verdict, Verdict::fail);
}

TEST_F(Causes, NicCountersDoNotReplaceASwitchThatWasNotRead) {
  on_every_nic(crc_errors, 0);
  EXPECT_EQ(metric("link_errors").bound, Metric::Bound::exact);
  plan.switches = {{.name = "leaf"}};
  EXPECT_EQ(metric("link_errors").bound, Metric::Bound::at_least);
  for (int host = 1; host <= 4; ++host) {
    on_switch(host, crc_errors, 0);
  }
  EXPECT_EQ(metric("link_errors").bound, Metric::Bound::exact);
  traces.back().refresh = 10s;
  EXPECT_EQ(metric("link_errors").bound, Metric::Bound::at_least);
  traces.back().refresh = 0s;
  traces.push_back({.id = {{true, "spine"}}});
  EXPECT_THAT(metric("link_errors").reason, HasSubstr("spine gave no counters"));
}

TEST_F(Causes, ASpineWhoseCountersNeverChangeMattersOnlyIfItCarriedLoad) {
  for (int host = 1; host <= 4; ++host) {
    on_switch(host, crc_errors, 0);
  }
  add_counter({true, "spine", "p1"}, "leaf", crc_errors, 0, kWholePort);
  traces.back().refresh.reset();
  add_counter({true, "leaf", "up"}, "spine", bytes_sent, 0, kWholePort);
  EXPECT_EQ(metric("link_errors").bound, Metric::Bound::exact);
  traces.back().points.back().value = 1'000'000'000;
  EXPECT_EQ(metric("link_errors").bound, Metric::Bound::at_least);
}

TEST_F(Causes, DropsInsideAHostAreCountedAndNotBlamedOnTheFabric) {
  plan = test::plan_of({test::workload_of(
      "ring", CollectiveSpec{.size = 1'000'000'000, .transport = TransportKind::kernel}, 4)});
  plan.timing = {.rounds = 1, .phase = 1s};
  for (Rank& rank : plan.workloads[0].ranks) {
    rank.transport_kind = TransportKind::kernel;
    rank.port = Port{.cable = "eth0"};
    results[rank.host].counters.bytes_resent = 1'000'000'000;
  }
  on_every_nic(discards_in, 0);
  on_switch(3, discards_out, 40);
  on_every_nic(host_drops, 0);
  EXPECT_THAT(findings(), ElementsAre("loss:h3"));
  on_nic(2, host_drops, 900'000);
  on_nic(2, host_drops, 100'000, 0);
  EXPECT_THAT(findings(), ElementsAre("generator_limited:h2"));
  EXPECT_EQ(metric("host_drops").value, 1'000'000);
  EXPECT_EQ(metric("discards").value, 40);
}

TEST_F(Causes, AFullReceiveRingDoesNotExplainLostRocePackets) {
  on_nic(2, gaps, 100);
  on_nic(2, host_drops, 1000);
  EXPECT_THAT(findings(), ElementsAre("loss:"));
  on_nic(2, host_drops, 100, 3);
  EXPECT_THAT(findings(), ElementsAre("generator_limited:h2"));
}

TEST_F(Causes, PausedHostsAreNotBlamedAndTheMissingCounterIsNamed) {
  on_nic(1, paused_ns, 0.3e9, 3);
  EXPECT_THAT(findings(), ElementsAre("pfc_pause:"));
  EXPECT_THAT(summary().missing_evidence, Contains(HasSubstr("queue_bytes or bytes_sent")));
  on_nic(3, bytes_received, 49e9);
  EXPECT_THAT(findings(), ElementsAre("pfc_pause:h3"));
}

TEST_F(Causes, ANicThatOnlyCountsFramesCanStillBeASlowReceiver) {
  on_nic(2, pauses_sent, 20, 3);
  EXPECT_THAT(findings(), IsEmpty());
  on_nic(4, pauses_sent, 5000, 3);
  on_nic(3, pauses_received, 4000, 3);
  EXPECT_THAT(findings(), ElementsAre("slow_receiver:h4", "pfc_pause:h4"));
}

TEST_F(Causes, WithoutQueueDepthsTheFullestPortIsTheCongestedOne) {
  on_switch(1, pausing_ns, 0.4e9, 3);
  for (int host = 1; host <= 4; ++host) {
    on_switch(host, bytes_sent, host == 2 ? 49e9 : 25e9);
  }
  EXPECT_THAT(findings(), ElementsAre("pfc_pause:h2"));
}

TEST_F(Causes, AChainOfPausesLeadsFromTheCongestedPortBackToTheSenders) {
  add_counter({true, "s2", "swp3"}, "h4", queue_bytes, 70'000, 3);
  add_counter({true, "s2", "swp9"}, "s1", pausing_ns, 0.8e9, 3);
  add_counter({true, "s1", "swp9"}, "s2", paused_ns, 0.8e9, 3);
  add_counter({true, "s1", "swp1"}, "h1", pausing_ns, 0.5e9, 3);
  add_counter({true, "s1", "swp2"}, "h2", pausing_ns, 0.4e9, 3);
  EXPECT_THAT(findings(), ElementsAre("pfc_pause:h4"));
  EXPECT_THAT(summary_to_text(summary()), HasSubstr(": s2/swp3 -> s1/swp9 -> h1, h2\n"));
  EXPECT_THAT(summary_to_text(summary()), HasSubstr("pausing: the port sent PFC pauses"));

  add_counter({true, "s2", "swp1"}, "h3", pausing_ns, 0.1e9, 3);
  EXPECT_EQ(summary().findings.at(0).pause_chain, "s2/swp3 -> s1/swp9, h3 -> h1, h2");
  on_nic(4, pausing_ns, 0.6e9, 3);
  EXPECT_EQ(summary().findings.at(1).pause_chain, "h4 -> s2/swp3 -> s1/swp9, h3 -> h1, h2");
}

TEST_F(Causes, EachPartOfDcqcnCanBeOff) {
  on_nic(1, ecn_received, 900);
  EXPECT_THAT(findings(), IsEmpty());
  on_nic(1, cnps_sent, 0);
  on_nic(2, cnps_ignored, 40);
  EXPECT_THAT(findings(), ElementsAre("congestion_control_off:h1", "congestion_control_off:h2"));
  traces.clear();
  on_every_nic(ecn_received, 0);
  on_nic(1, paused_ns, 0.3e9, 3);
  EXPECT_THAT(findings(), ElementsAre("pfc_pause:", "congestion_control_off:"));
}

TEST_F(Causes, LossIsLocatedByTheBestAvailableEvidence) {
  on_nic(1, naks, 1);
  on_nic(2, gaps, 1);
  EXPECT_THAT(findings(), IsEmpty());
  EXPECT_THAT(summary().missing_evidence, Contains(HasSubstr("1 sequence gap (gaps) and 1 NAK")));
  on_nic(1, timeouts, 1);
  EXPECT_THAT(findings(), ElementsAre("loss:"));
  on_nic(2, naks, 90);
  on_nic(3, gaps, 90);
  EXPECT_THAT(findings(), ElementsAre("loss:h2,h3"));
  on_nic(3, naks, 70);
  on_nic(4, gaps, 70);
  EXPECT_THAT(findings(), ElementsAre("loss:h3"));
  on_switch(4, discards_out, 160, 3);
  EXPECT_THAT(findings(), ElementsAre("loss:h4"));
  traces.clear();
  on_nic(1, fec_uncorrectable, 2);
  EXPECT_THAT(findings(), ElementsAre("loss:h1"));
}

TEST_F(Causes, TwoPortsThatNameOneHostAreNotTrusted) {
  on_switch(2, speed_bps, 100e9);
  EXPECT_THAT(findings(), ElementsAre("slow_link:h2"));
  add_counter({true, "leaf", "p9"}, "h2", speed_bps, 400e9, kWholePort);
  EXPECT_THAT(findings(), IsEmpty());
  EXPECT_THAT(summary().missing_evidence, Contains(HasSubstr("[switch.peers]")));
}

TEST(Blame, FallsOnTheFewestPortsThatExplainEveryFailure) {
  const auto blamed_among_four = [](const auto& fails, bool senders_first = false) {
    std::vector<PathTrial> trials;
    for (const std::string from : {"a", "b", "c", "d"}) {
      for (const std::string to : {"a", "b", "c", "d"}) {
        if (from != to) {
          trials.push_back({from, to, fails(from + to)});
        }
      }
    }
    return join(blame(trials, senders_first), "");
  };
  const auto touches_any_of = [](const char* ports) {
    return
        [ports](const std::string& pair) { return pair.find_first_of(ports) != std::string::npos; };
  };
  EXPECT_EQ(blamed_among_four(touches_any_of("")), "");
  EXPECT_EQ(blamed_among_four(touches_any_of("c")), "c");
  EXPECT_EQ(blamed_among_four(touches_any_of("bd")), "bd");
  EXPECT_EQ(blamed_among_four([](const std::string& pair) { return pair[1] == 'b'; }, true), "b");
  EXPECT_EQ(blamed_among_four([](const std::string& pair) { return pair == "ad"; }), "ad");
  EXPECT_THAT(blame(std::vector<PathTrial>{{"a", "b", true}, {"b", "a", false}}, true),
              ElementsAre("a"));
}

}  // namespace
}  // namespace crosstalk::analysis
