#include <gmock/gmock.h>

#include "analysis/findings/blame.h"
#include "analysis/verdict/summary.h"
#include "core/model/ceiling.h"
#include "core/util/text.h"
#include "support/plans.h"

// What the lab's Soft-RoCE cannot show: the counters of real NICs, with and without a switch's.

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

  void count(PortId port, std::string peer, CounterKind counter_kind, double rise, int priority) {
    const auto last = static_cast<std::int64_t>(rise);
    traces.push_back({.id = {std::move(port), counter_kind, priority},
                      .name = std::string(name_of(counter_kind)),
                      .peer = std::move(peer),
                      .refresh = 0ns,
                      .points = {{0s, is_gauge(counter_kind) ? last : 0}, {1s, last}}});
  }
  void on_nic(int host, CounterKind counter_kind, double rise, int priority = kWholePort) {
    count({false, fmt::format("h{}", host), "eth0"}, "", counter_kind, rise, priority);
  }
  void on_switch(int host, CounterKind counter_kind, double rise, int priority = kWholePort) {
    count({true, "leaf", fmt::format("p{}", host)}, fmt::format("h{}", host), counter_kind, rise,
          priority);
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

  std::vector<std::string> causes() const {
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

TEST_F(Causes, AbsentCountersAndQuietOnesRaiseNothing) {
  EXPECT_THAT(causes(), IsEmpty());
  EXPECT_FALSE(metric("paused_share").value);
  for (const CounterKind counter_kind :
       {paused_ns, pausing_ns, ecn_received, cnps_sent, gaps, crc_errors}) {
    on_every_nic(counter_kind, 0);
  }
  on_every_nic(fec_corrected, 1e6);
  EXPECT_THAT(causes(), IsEmpty());
  EXPECT_EQ(metric("paused_share").value, 0);
}

TEST_F(Causes, AWorkloadAnswersOnlyForPausesInItsOwnPriority) {
  on_every_nic(paused_ns, 0.002e9, 3);
  on_every_nic(paused_ns, 0.5e9, 5);
  EXPECT_EQ(metric("paused_share").value, 0.5);
  EXPECT_EQ(metric("paused_share").bound, Metric::Bound::at_most);
  plan.workloads[0].priority = 5;
  EXPECT_EQ(metric("paused_share").bound, Metric::Bound::exact);
  on_every_nic(bytes_sent, 50e9, 3);
  EXPECT_EQ(metric("paused_share").value, 0.002);
  on_every_nic(paused_ns, 0.1e9);  // 802.3x stops them all.
  EXPECT_EQ(metric("paused_share").value, 0.1);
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

TEST_F(Causes, ANicsCountsDoNotStandInForASwitchThatWasNotRead) {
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
  count({true, "spine", "p1"}, "leaf", crc_errors, 0, kWholePort);
  traces.back().refresh.reset();
  count({true, "leaf", "up"}, "spine", bytes_sent, 0, kWholePort);
  EXPECT_EQ(metric("link_errors").bound, Metric::Bound::exact);
  traces.back().points.back().value = 1'000'000'000;
  EXPECT_EQ(metric("link_errors").bound, Metric::Bound::at_least);
}

TEST_F(Causes, DropsInsideAHostAreCountedAndExcuseTheFabric) {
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
  EXPECT_THAT(causes(), ElementsAre("loss:h3"));
  on_nic(2, host_drops, 900'000);
  on_nic(2, host_drops, 100'000, 0);
  EXPECT_THAT(causes(), ElementsAre("generator_limited:h2"));
  EXPECT_EQ(metric("host_drops").value, 1'000'000);
  EXPECT_EQ(metric("discards").value, 40);
}

TEST_F(Causes, AFullReceiveRingDoesNotExcuseLostRocePackets) {
  on_nic(2, gaps, 100);
  on_nic(2, host_drops, 1000);
  EXPECT_THAT(causes(), ElementsAre("loss:"));
  on_nic(2, host_drops, 100, 3);
  EXPECT_THAT(causes(), ElementsAre("generator_limited:h2"));
}

TEST_F(Causes, PausedHostsAreNotBlamedAndTheMissingCounterIsNamed) {
  on_nic(1, paused_ns, 0.3e9, 3);
  EXPECT_THAT(causes(), ElementsAre("pfc_pause:"));
  EXPECT_THAT(summary().missing_evidence, Contains(HasSubstr("queue_bytes or bytes_sent")));
  on_nic(3, bytes_received, 49e9);
  EXPECT_THAT(causes(), ElementsAre("pfc_pause:h3"));
}

TEST_F(Causes, ANicThatOnlyCountsFramesCanStillBeASlowReceiver) {
  on_nic(2, pauses_sent, 20, 3);
  EXPECT_THAT(causes(), IsEmpty());
  on_nic(4, pauses_sent, 5000, 3);
  on_nic(3, pauses_received, 4000, 3);
  EXPECT_THAT(causes(), ElementsAre("slow_receiver:h4", "pfc_pause:h4"));
}

TEST_F(Causes, WithoutQueueDepthsTheFullestPortIsTheCongestedOne) {
  on_switch(1, pausing_ns, 0.4e9, 3);
  for (int host = 1; host <= 4; ++host) {
    on_switch(host, bytes_sent, host == 2 ? 49e9 : 25e9);
  }
  EXPECT_THAT(causes(), ElementsAre("pfc_pause:h2"));
}

TEST_F(Causes, EachPartOfDcqcnCanBeOff) {
  on_nic(1, ecn_received, 900);
  EXPECT_THAT(causes(), IsEmpty());
  on_nic(1, cnps_sent, 0);
  on_nic(2, cnps_ignored, 40);
  EXPECT_THAT(causes(), ElementsAre("congestion_control_off:h1", "congestion_control_off:h2"));
  traces.clear();
  on_every_nic(ecn_received, 0);
  on_nic(1, paused_ns, 0.3e9, 3);
  EXPECT_THAT(causes(), ElementsAre("pfc_pause:", "congestion_control_off:"));
}

TEST_F(Causes, LossIsPlacedByTheBestEvidenceThereIs) {
  on_nic(1, naks, 1);
  on_nic(2, gaps, 1);
  EXPECT_THAT(causes(), IsEmpty());
  EXPECT_THAT(summary().missing_evidence, Contains(HasSubstr("1 gap (gaps) and 1 NAK")));
  on_nic(1, timeouts, 1);
  EXPECT_THAT(causes(), ElementsAre("loss:"));
  on_nic(2, naks, 90);
  on_nic(3, gaps, 90);
  EXPECT_THAT(causes(), ElementsAre("loss:h2,h3"));
  on_nic(3, naks, 70);
  on_nic(4, gaps, 70);
  EXPECT_THAT(causes(), ElementsAre("loss:h3"));
  on_switch(4, discards_out, 160, 3);
  EXPECT_THAT(causes(), ElementsAre("loss:h4"));
  traces.clear();
  on_nic(1, fec_uncorrectable, 2);
  EXPECT_THAT(causes(), ElementsAre("loss:h1"));
}

TEST_F(Causes, TwoPortsThatNameOneHostAreNotTrusted) {
  on_switch(2, speed_bps, 100e9);
  EXPECT_THAT(causes(), ElementsAre("slow_link:h2"));
  count({true, "leaf", "p9"}, "h2", speed_bps, 400e9, kWholePort);
  EXPECT_THAT(causes(), IsEmpty());
  EXPECT_THAT(summary().missing_evidence, Contains(HasSubstr("[switch.peers]")));
}

TEST(Blame, FallsOnTheFewestPortsThatExplainEveryFailure) {
  const auto among_four = [](const auto& fails, bool senders_first = false) {
    std::vector<Trial> trials;
    for (const std::string from : {"a", "b", "c", "d"}) {
      for (const std::string to : {"a", "b", "c", "d"}) {
        if (from != to) {
          trials.push_back({from, to, fails(from + to)});
        }
      }
    }
    return join(blame(trials, senders_first), "");
  };
  const auto any_of = [](const char* ports) {
    return
        [ports](const std::string& pair) { return pair.find_first_of(ports) != std::string::npos; };
  };
  EXPECT_EQ(among_four(any_of("")), "");
  EXPECT_EQ(among_four(any_of("c")), "c");
  EXPECT_EQ(among_four(any_of("bd")), "bd");
  EXPECT_EQ(among_four([](const std::string& pair) { return pair[1] == 'b'; }, true), "b");
  EXPECT_EQ(among_four([](const std::string& pair) { return pair == "ad"; }), "ad");
  EXPECT_THAT(blame(std::vector<Trial>{{"a", "b", true}, {"b", "a", false}}, true),
              ElementsAre("a"));
}

}  // namespace
}  // namespace crosstalk::analysis
