#include "gen/scenario/scenario.h"

#include <gmock/gmock.h>

#include <map>

#include "analysis/store/plan_json.h"
#include "core/util/text.h"
#include "gen/commands/starter.h"
#include "gen/scenario/hosts.h"
#include "support/generated_file.h"
#include "support/plans.h"

namespace crosstalk::scenario {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

Plan starter_with(std::vector<std::string> overrides, std::optional<HostSource> hosts = {}) {
  return resolve(
      {"s.toml", std::string(starter_scenario()), std::move(overrides), std::move(hosts)});
}

std::string error_with(const std::string& assignment) {
  return test::error_of([&] { starter_with({assignment}); });
}

std::vector<std::string> errors_in(const std::string& text) {
  const std::string all = test::error_of([&] { resolve({"s.toml", text}); });
  const auto lines = split(all, '\n');
  return {lines.begin(), lines.end()};
}

TEST(Scenario, DefaultsMatchNccl) {
  const Plan plan =
      resolve({"dir/small.toml", "hosts = 'a,b'\n[[collective]]\nsize = '1MiB'\ndscp = 26"});
  const auto& spec = std::get<CollectiveSpec>(plan.workloads.at(0).spec);
  EXPECT_EQ(plan.name, "small");
  EXPECT_EQ(plan.timing.rounds, 5U);
  EXPECT_EQ(spec.transport, TransportKind::rdma);
  EXPECT_EQ(spec.channels, 2U);
  EXPECT_EQ(spec.verbs.timeout, 20);
  EXPECT_EQ(spec.verbs.credit_dscp, 26);
}

TEST(Scenario, ThePauseLimitTakesAShareATimeOrBoth) {
  const auto limit_of = [](const std::string& text) {
    const auto limit = starter_with({"plan.abort_paused=" + text}).monitoring.abort_paused;
    return limit ? std::pair{limit->share, limit->span} : std::pair{0.0, Nanos{}};
  };
  EXPECT_EQ(limit_of("0.5"), std::pair(0.5, Nanos{2s}));
  EXPECT_EQ(limit_of("500ms"), std::pair(0.95, Nanos{500ms}));
  EXPECT_EQ(limit_of("25% for 3 s"), std::pair(0.25, Nanos{3s}));
  EXPECT_EQ(limit_of("never").first, 0);
  EXPECT_THAT(error_with("plan.abort_paused=50"), HasSubstr("is not a share"));
  EXPECT_THAT(error_with("plan.abort_paused=soon"), HasSubstr(R"("95% for 2s")"));
}

TEST(Scenario, ProbesSwitchesAndThePauseLimitSurviveBeingStored) {
  Plan plan = resolve({.path = "s.toml",
                       .text = R"(hosts = "a,b"
                                plan.abort_paused = "never"
                                [[probe]]
                                every = "5ms"
                                expect_dscp = 24
                                [[switch]]
                                name = "leaf"
                                url = "http://leaf01/m"
                                counters.paused_us = 'pfc{way="rx"}')",
                       .switches = "leaf=http://moved/m?a=b, http://other:1/m"});
  const Plan stored = analysis::plan_from_json(analysis::plan_to_json(plan));
  for (SwitchPlan& each : plan.switches) {
    each.request_url = {};  // The full URL is a secret, and is never stored.
  }
  EXPECT_TRUE(stored == plan);
  EXPECT_FALSE(stored.monitoring.abort_paused);
  EXPECT_EQ(std::get<ProbeSpec>(stored.workloads.at(0).spec).every, 5ms);
  ASSERT_EQ(stored.switches.size(), 2U);
  EXPECT_EQ(stored.switches[0].url, "http://moved/m?***");
  EXPECT_EQ(stored.switches[0].metrics.size(), 1U);
  EXPECT_EQ(stored.switches[1].name, "other:1");
}

TEST(Scenario, SwitchErrorsAreReportedWithoutThePassword) {
  EXPECT_THAT(
      errors_in(R"(hosts = "a,b"
                 [[probe]]
                 [[switch]]
                 url = "http://admin:secret@leaf01/m"
                 counters.pauses_sendt = "pfc"
                 [[switch]]
                 url = "leaf02:9100"
                 counters.paused_us = "pfc{way=rx}")"),
      ElementsAre(
          "s.toml:4: url: a login in the URL would be stored with the run; put it in ~/.netrc, "
          "and write any other @ as %40",
          HasSubstr(R"(did you mean "pauses_sent"?)"), HasSubstr("is not an HTTP URL"),
          HasSubstr("is not a metric")));
}

TEST(Scenario, AllErrorsComeAtOnceInOrderWithTheirLines) {
  EXPECT_THAT(
      errors_in(R"(hosts = "a,b"
checks = ["training.slowdown.p98 <= 1.1",
          "trainig.wrong == 0"]
[plan]
phase = 10
[[collective]]
name = "training"
szie = "1MiB"
dscp = 106
hosts = "a"
[[shuffle]]
burst = 0
engine = "dpkd"
[host.c]
)"),
      ElementsAre(
          "s.toml:2: checks: training has no metric \"slowdown.p98\"; did you mean "
          "\"slowdown.p99\"?",
          R"(s.toml:3: checks: there is no workload "trainig"; did you mean "training"?)",
          StartsWith("s.toml:5: phase: 10 has no unit"),
          R"(s.toml:8: unknown key "szie" in [[collective]]; did you mean "size"?)",
          "s.toml:9: dscp: 106 is not a DSCP (0 to 63): it is the ToS byte of DSCP 26; write 26",
          StartsWith("s.toml:10: hosts: a ring needs at least 2 ranks"),
          StartsWith("s.toml:12: burst: zero sends nothing"),
          StartsWith(R"(s.toml:13: engine: "dpkd" is invalid; did you mean "dpdk"?)"),
          StartsWith(R"(s.toml:14: "c" is not one of the run's hosts)")));
}

TEST(Scenario, MalformedFilesAreExplained) {
  EXPECT_THAT(errors_in("hosts='a,b'\n[collective]\nsize=4"),
              ElementsAre(HasSubstr("two pairs of brackets")));
  EXPECT_THAT(errors_in("hosts='a,b'\n[[collective]]"),
              ElementsAre(StartsWith("s.toml:2: [[collective]] needs the key `size`")));
  EXPECT_THAT(
      errors_in("\n[[collective]]\nsize = 32MiB"),
      ElementsAre(StartsWith("s.toml:3: not valid TOML"), HasSubstr("32MiB"), HasSubstr("quotes")));
  EXPECT_THAT(errors_in(""), ElementsAre(HasSubstr("no hosts"), HasSubstr("crosstalk init")));
  EXPECT_THAT(errors_in("hosts='a,b'\nchecks='collective.slowdown.mean<2'\n[[collective]]\nsize=4"),
              ElementsAre(HasSubstr("with one workload")));
  EXPECT_THAT(errors_in("hosts='a,b'\n[[shuffle]]\nburst=99\n[[shuffle]]\nburst=99"),
              ElementsAre(HasSubstr("a name of its own")));
  EXPECT_THAT(errors_in("hosts='a,b'\n[[shuffle]]\nburst=99\nchecks=[]"),
              ElementsAre(HasSubstr("above the first table")));
}

TEST(Scenario, OverridesReachEveryTable) {
  const Plan plan = starter_with({"seed=9", "plan.phase=2s", "training.size=1MiB",
                                  "shuffle.dscp=AF11", "collective.0.channels=4",
                                  "host.all.engine=kernel", "host.gpu02.engine=dpdk", "checks=[]"});
  EXPECT_EQ(plan.seed, 9U);
  EXPECT_EQ(plan.timing.phase, 2s);
  EXPECT_EQ(plan.workloads[0].collective()->size, kMiB);
  EXPECT_EQ(plan.workloads[0].collective()->channels, 4U);
  EXPECT_EQ(plan.workloads[1].dscp, 10);
  EXPECT_EQ(plan.workloads[1].ranks[0].transport_kind, TransportKind::kernel);
  EXPECT_EQ(plan.workloads[1].ranks[1].transport_kind, TransportKind::dpdk);
  EXPECT_TRUE(plan.checks.empty());
}

TEST(Scenario, AnErrorInAnOverrideNamesThatOverride) {
  EXPECT_THAT(error_with("training.size=6"),
              StartsWith("--set training.size=6: size: 6 bytes is not a whole"));
  EXPECT_THAT(error_with("etll.dscp=8"), HasSubstr(R"(did you mean "etl"?)"));
  EXPECT_THAT(error_with("plan.round=3"), HasSubstr(R"(did you mean "rounds"?)"));
  EXPECT_THAT(error_with("etl.every=11s"), HasSubstr("longer than a phase"));
  EXPECT_THAT(error_with("etl.burst=5"), HasSubstr("28 connections"));
  EXPECT_THAT(error_with("rounds"), HasSubstr("KEY=VALUE"));
}

TEST(Scenario, ThreadsGetChannelsAndConnectionsToWorkOn) {
  const Plan plan = starter_with({"training.threads=3", "etl.threads=3"});
  EXPECT_EQ(plan.workloads[0].collective()->channels, 3U);
  EXPECT_EQ(plan.workloads[1].shuffle()->connections, 6U);
  const auto errors_with = [](const std::string& table) {
    return errors_in("hosts='a,b'\n" + table);
  };
  EXPECT_THAT(errors_with("[[collective]]\nsize='64KiB'\nthreads=4"),
              ElementsAre(HasSubstr("write 2, or raise `size`")));
  EXPECT_THAT(errors_with("[[shuffle]]\nburst=99\nconnections=1\nthreads=2"),
              ElementsAre(HasSubstr("raise `connections`")));
  EXPECT_THAT(errors_with("[[shuffle]]\nburst=99\nthreads=2\n[[shuffle]]\nname='b'\nburst=99"),
              ElementsAre(HasSubstr("share their ports' queues")));
}

TEST(Scenario, DctcpEnablesEcnAndTheDatatypeSetsTheElementSize) {
  const Plan plan =
      starter_with({"etl.congestion=dctcp", "training.datatype=float16", "training.size=6"});
  EXPECT_TRUE(plan.workloads[1].shuffle()->ecn);
  EXPECT_EQ(plan.workloads[0].collective()->datatype, Datatype::float16);
  EXPECT_THAT(errors_in("hosts='a,b'\n[[shuffle]]\nburst=99\ncongestion='dctcp'\necn=false"),
              ElementsAre(HasSubstr("DCTCP requires ECN")));
  EXPECT_THAT(error_with("etl.congestion=bbr"), HasSubstr("cubic"));
}

TEST(Scenario, TheHostsFlagReplacesTheFilesHostsAndTheirTables) {
  const Plan plan = starter_with({"host.gpu03.rdma_device=mlx5_2"}, HostSource{"--hosts", "h1,h2"});
  EXPECT_THAT(rank_names(plan, plan.workloads[0]), ElementsAre("h1", "h2"));
  EXPECT_EQ(plan.hosts[0].settings.rdma_device, "");
}

TEST(Scenario, WorkloadsPickHostsNicsAndDirections) {
  const Plan plan =
      starter_with({"training.hosts=gpu02/eth[0-1],gpu01", "etl.from=gpu[01-03]", "etl.to=gpu03"});
  EXPECT_THAT(rank_names(plan, plan.workloads[0]),
              ElementsAre("gpu02/eth0", "gpu02/eth1", "gpu01"));
  const std::vector<Rank>& ranks = plan.workloads[1].ranks;
  ASSERT_EQ(ranks.size(), 3U);
  EXPECT_TRUE(ranks[0].sends && !ranks[0].receives);
  EXPECT_TRUE(!ranks[2].sends && ranks[2].receives);
}

TEST(Scenario, APlanGrowsWithHostsAndNotWithPairs) {
  const auto size_for = [](const char* hosts) {
    return analysis::plan_to_json(starter_with({hosts})).size();
  };
  EXPECT_LT(size_for("hosts=gpu[0001-1000]"), 11 * size_for("hosts=gpu[0001-0100]"));
}

TEST(Reference, ScenarioKeys) {
  const std::string page = key_reference();
  EXPECT_THAT(page, testing::Not(HasSubstr("|  |"))) << "a key lacks its default or its help";
  test::expect_file_is_current("docs/reference/scenario-keys.md", page);
}

std::vector<std::string> agents_of(const std::string& list) {
  std::vector<std::string> agents;
  for (const Host& host : make_host_list(parse_host_list(list)).hosts) {
    agents.push_back(host.name + "=" + with_port(host.address, host.port));
  }
  return agents;
}

TEST(Hosts, EveryFormIsRead) {
  EXPECT_THAT(agents_of("a, b:7009 c=192.0.2.1:8,"),
              ElementsAre("a=a:7471", "b=b:7009", "c=192.0.2.1:8"));
  EXPECT_THAT(agents_of("g[09-10,7]"), ElementsAre("g09=g09:7471", "g10=g10:7471", "g7=g7:7471"));
  EXPECT_THAT(agents_of("r[1-2]n[1]=192.0.2.[5-6]:9"),
              ElementsAre("r1n1=192.0.2.5:9", "r2n1=192.0.2.6:9"));
  EXPECT_THAT(agents_of("a=[2001:db8::1]:9,b=2001:db8::2"),
              ElementsAre("a=[2001:db8::1]:9", "b=[2001:db8::2]:7471"));
  EXPECT_THAT(agents_of("x:7001,x:7002"), ElementsAre("x:7001=x:7001", "x:7002=x:7002"));
  EXPECT_THAT(agents_of("a/eth0,a/eth1"), ElementsAre("a=a:7471"));
}

TEST(Hosts, InvalidListsAreRefused) {
  const std::map<std::string, std::string> cases{{"a,a", "listed twice"},
                                                 {"a=x,a=y", "listed twice"},
                                                 {"a=x,b=x", "the same agent"},
                                                 {"g[3-1]", "not a range"},
                                                 {"g[1-2", "lacks a ]"},
                                                 {"a:70000", "port"},
                                                 {"a:0", "port"},
                                                 {"a;b", "not a host"},
                                                 {"g[1-2]=x", "one address for each"},
                                                 {"g[1-9999999999999]", "16384 hosts at most"},
                                                 {"g[1-999][1-999]", "16384 hosts at most"},
                                                 {" ,", "empty"}};
  for (const auto& invalid : cases) {
    EXPECT_THAT(test::error_of([&] { agents_of(invalid.first); }), HasSubstr(invalid.second))
        << invalid.first;
  }
}

}  // namespace
}  // namespace crosstalk::scenario
