#include "gen/discovery/choose_threads.h"

#include <gmock/gmock.h>

#include "analysis/store/plan_json.h"
#include "gen/discovery/capacity.h"
#include "gen/discovery/make_plan.h"
#include "gen/scenario/scenario.h"
#include "support/plans.h"

namespace crosstalk::discovery {
namespace {

using testing::AllOf;
using testing::HasSubstr;

// The expected counts are those of the manual's table "Cores for a port".
class SizedPlan : public testing::Test {
 protected:
  static constexpr const char* kOneWay = "[[shuffle]]\nburst='1GiB'\nfrom='h1'\nto='h2'\n";
  static constexpr const char* kRing = "[[collective]]\nsize='32MiB'\n";

  // Returns the plan with its ports.
  Plan plan_of(const std::string& workloads) {
    const Plan requested = scenario::resolve({"s.toml", "hosts='" + hosts + "'\n" + workloads});
    testbed = assumed_testbed(requested);
    for (HostPorts& host : testbed.host_ports) {
      host.limits = limits;
      for (RankPort& rank : host.ports) {
        rank.port = port;
      }
    }
    return make_plan(requested, testbed).plan;
  }

  Plan chosen(const std::string& workloads, const TrialNeeds& needs = {}) {
    const Plan plan = plan_of(workloads);
    return choose_threads(plan, testbed, needs);
  }

  // Returns text such as "6 link_rate, 1 given".
  std::string choice(const std::string& workloads, const TrialNeeds& needs = {}) {
    std::string text;
    for (const WorkloadPlan& workload : chosen(workloads, needs).workloads) {
      text += fmt::format("{}{} {}", text.empty() ? "" : ", ", workload.threads,
                          name_of(workload.threads_reason));
    }
    return text;
  }

  std::string refusal(const std::string& workloads) {
    const Plan plan = plan_of(workloads);
    try {
      require_capacity(plan, testbed);
    } catch (const Error& error) {
      return error.what();
    }
    return "";
  }

  std::string hosts = "h1,h2";
  Port port{.name = "e0", .mtu = 1500, .link_rate = BitRate{400e9}};
  AgentLimits limits;
  Testbed testbed;
  const std::string one_way = kOneWay;
  const std::string ring = kRing;
};

TEST_F(SizedPlan, ThreadsFollowTheLinkTheEngineAndTheMtu) {
  port.link_rate = BitRate{800e9};
  EXPECT_EQ(choice(one_way), "6 link_rate");
  EXPECT_EQ(choice("[[shuffle]]\nburst='1GiB'"), "11 link_rate");  // 2 x 753 Gb/s of payload.
  EXPECT_EQ(choice(one_way + "rate='200G'"), "2 link_rate");
  EXPECT_EQ(choice(ring), "1 link_rate");
  port.mtu = 9000;
  EXPECT_EQ(choice(one_way), "2 link_rate");
  EXPECT_EQ(choice(one_way + "engine='kernel'\nthreads='auto'"), "12 link_rate");
  EXPECT_EQ(choice(one_way + "threads=1"), "1 given");
  port.link_rate.reset();
  EXPECT_EQ(choice(one_way), "1 unknown_link_rate");
}

TEST_F(SizedPlan, ASlowLinkGetsOneThreadAndNoTrial) {
  port.link_rate = BitRate{1e9};
  EXPECT_EQ(choice(ring + "transport='tcp'\n" + one_way), "1 link_rate, 1 link_rate");
  EXPECT_FALSE(may_saturate_a_core(plan_of(one_way).workloads[0]));
}

TEST_F(SizedPlan, NoAgentGetsMoreThreadsThanCores) {
  port.link_rate = BitRate{800e9};
  limits.cores = 5;
  EXPECT_EQ(choice(ring + one_way), "1 link_rate, 4 free_cores");
  EXPECT_EQ(choice(ring + "threads=2\n" + one_way), "2 given, 3 free_cores");
  const std::string kernel = one_way + "engine='kernel'\n";
  EXPECT_EQ(choice(kernel + kernel + "name='b'"), "3 free_cores, 2 free_cores");
  const Plan plan = plan_of(one_way);
  testbed.host_ports[1].limits.cores = 0;
  EXPECT_EQ(choose_threads(plan, testbed).workloads[0].threads, 1U);
}

TEST_F(SizedPlan, ShufflesOnADpdkPortShareTheirThreads) {
  port.link_rate = BitRate{800e9};
  limits.cores = 6;
  EXPECT_EQ(choice(one_way + one_way + "name='b'\nrate='1G'"), "6 link_rate, 6 shared_port");
  EXPECT_EQ(choice(one_way + one_way + "name='b'\nthreads=1"), "1 shared_port, 1 given");
}

TEST_F(SizedPlan, OnlyDefaultConnectionsAreRaised) {
  port.link_rate = BitRate{800e9};
  EXPECT_EQ(chosen(one_way).workloads[0].shuffle()->connections, 6U);
  EXPECT_EQ(choice(one_way + "connections=3"), "3 indivisible");
  EXPECT_EQ(choice(one_way + "preset='spark'"), "1 indivisible");
  EXPECT_EQ(choice(one_way + "bytes_in_flight='4MiB'\nblock='2MiB'"), "2 indivisible");
  EXPECT_EQ(choice(ring + "transport='tcp'"), "4 indivisible");  // One for each channel.
  hosts = "h[1-20]";
  EXPECT_EQ(
      chosen("[[shuffle]]\nburst='1GiB'\nengine='kernel'\nconnections=1").workloads[0].threads,
      19U);  // Each has one of the connections.
}

TEST_F(SizedPlan, ATrialAddsThreadsAndTheChoiceIsStored) {
  EXPECT_EQ(choice(one_way, {{0, 12}}), "12 trial");
  const Plan stored = analysis::plan_from_json(analysis::plan_to_json(chosen(one_way, {{0, 12}})));
  EXPECT_EQ(stored.workloads[0].threads_reason, ThreadsReason::trial);
  limits.cores = 8;
  EXPECT_EQ(choice(one_way, {{0, 12}}), "8 free_cores");
}

TEST_F(SizedPlan, ATrialBlamesTheCoresOnlyIfOneIsSaturatedAndTheLinkIsNotFull) {
  const auto is_limited = [&](const std::string& keys, Nanos busy, std::int64_t gigabytes) {
    RankResult result{.threads = {{.busy = busy}}};
    result.counters.bytes_measured = gigabytes * 1'000'000'000;
    result.counters.total_ns = 300'000'000;
    return was_limited_by_cores(plan_of(one_way + keys).workloads[0], {&result, 1}, 1s);
  };
  EXPECT_TRUE(is_limited("", 990ms, 20));
  EXPECT_FALSE(is_limited("", 990ms, 46));
  EXPECT_FALSE(is_limited("", 290ms, 5));
  EXPECT_FALSE(is_limited("rate='160G'", 990ms, 20));
  EXPECT_TRUE(is_limited("every='200ms'", 290ms, 5));
}

TEST_F(SizedPlan, APlanThatCannotFitIsRefusedWithTheNumbers) {
  hosts = "h[1-11]";
  const std::string all_to_all = "[[collective]]\nop='alltoall'\nsize='11MiB'\nchannels=1\n";
  const std::string kernel = "[[shuffle]]\nburst='1GiB'\nengine='kernel'\nconnections=5000\n";
  EXPECT_EQ(refusal(all_to_all + kernel), "");
  limits = {.memory = 15 * kMiB};
  EXPECT_THAT(refusal(ring),
              AllOf(HasSubstr("16 MiB of staging memory on h1"), HasSubstr("15 MiB")));
  limits = {.queue_pairs = 39};
  EXPECT_THAT(refusal(all_to_all + "queue_pairs=2"), HasSubstr("40 queue pairs"));
  limits = {.completion_queue_entries = 200};
  EXPECT_THAT(refusal(all_to_all), HasSubstr("260 entries"));
  limits = {.open_files = 1024};
  EXPECT_THAT(refusal(kernel), HasSubstr("100000 sockets"));
  limits = {};
  port.shared = true;
  EXPECT_THAT(refusal(kernel), AllOf(HasSubstr("5000 TCP source ports"), HasSubstr("3968")));
}

}  // namespace
}  // namespace crosstalk::discovery
