#include "gen/commands/accept/run_plan.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "analysis/format/table.h"
#include "core/util/text.h"

namespace crosstalk::accept {
namespace {

using analysis::TestKind;
using analysis::TestTraffic;

constexpr Nanos kMaxSoakPhase = 30s;
constexpr double kTcpBitsPerSecondPerThread = 50e9;

Timing timing_of(const AcceptSetup& setup, const TestRun& run) {
  const Nanos phase = setup.options.profile.phase;
  const Nanos short_phase = std::min<Nanos>(phase / 2, 1s);
  Timing timing{.rounds = info_of(run.test).runs_ring() && !setup.options.quick ? 3U : 1U,
                .warmup = short_phase,
                .phase = run.traffic() == TestTraffic::round_trip ? short_phase : phase,
                .deadline = 2 * phase + 3s};
  if (run.test == TestKind::soak) {
    timing.rounds =
        static_cast<std::uint32_t>(divide_up(setup.options.soak.count(), kMaxSoakPhase.count()));
    timing.phase = setup.options.soak / timing.rounds;
  }
  return timing;
}

class TestPlanBuilder {
 public:
  TestPlanBuilder(const AcceptSetup& setup, const TestRun& run)
      : setup_(setup),
        run_(run),
        plan_{.name = run.name,
              .timing = timing_of(setup, run),
              .switches = setup.options.profile.switches,
              .only_together = run.traffic() != TestTraffic::ring_beside_tcp} {
    constexpr int kMinReadingsPerPhase = 10;
    plan_.monitoring.sample_every =
        std::min(plan_.monitoring.sample_every, plan_.timing.phase / kMinReadingsPerPhase);
    plan_.monitoring.check_paths = false;  // The doctor stage checks them.
    for (const NicGroup& group : run.groups) {
      add_workloads(group);
    }
  }

  const Plan& plan() const { return plan_; }

 private:
  void add_workloads(const NicGroup& group) {
    switch (run_.traffic()) {
      case TestTraffic::pair_exchange:
        add_collective(
            "pair", group,
            {.verbs = {.queue_pairs = setup_.options.profile.queue_pairs}, .op = Op::sendrecv});
        break;
      case TestTraffic::round_trip:
        // An All-Reduce between two ranks is one message each way, one after the other.
        add_collective("pair", group, {});
        break;
      case TestTraffic::incast:
        // A broadcast between two ranks is a one-way flow.
        for (const std::size_t sender : std::span{group}.subspan(1)) {
          add_collective("flow", {sender, group.front()}, {.op = Op::broadcast});
        }
        break;
      case TestTraffic::ring:
        add_collective("ring", group, {});
        break;
      case TestTraffic::ring_beside_tcp:
        add_collective("ring", group, {});
        add_shuffle(group);
        break;
      case TestTraffic::flows:
        break;
    }
  }

  // Also adds the ranks' hosts to the plan, if they are new to it.
  std::vector<Rank> make_ranks(const NicGroup& group, TransportKind transport) {
    std::vector<Rank> ranks;
    for (const std::size_t index : group) {
      const Nic& nic = setup_.nics[index];
      const auto [entry, is_new] = plan_host_indexes_.try_emplace(nic.host, plan_.hosts.size());
      if (is_new) {
        plan_.hosts.push_back(setup_.options.host_list.hosts[nic.host]);
      }
      ranks.push_back({static_cast<std::uint32_t>(entry->second),
                       transport == TransportKind::dpdk ? "" : nic.device, transport});
    }
    return ranks;
  }

  void add_collective(std::string_view name_prefix, const NicGroup& group, CollectiveSpec spec) {
    spec.size = run_.size;
    spec.transport = setup_.options.transport;
    spec.verbs.credit_dscp = setup_.roce_dscp;
    plan_.workloads.push_back({.name = fmt::format("{}{}", name_prefix, plan_.workloads.size() + 1),
                               .dscp = setup_.roce_dscp,
                               .spec = spec,
                               .ranks = make_ranks(group, spec.transport)});
  }

  // In its own class, TCP sends as fast as it can. In RoCE's class, it is a light background load.
  void add_shuffle(const NicGroup& group) {
    constexpr double kMaxThreads = 16;
    const Profile& profile = setup_.options.profile;
    const bool in_roce_class = run_.test == TestKind::tcp_inside;
    const BitRate rate{setup_.median_link_rate().per_second *
                       (in_roce_class ? profile.background : 1)};
    const auto threads = profile.threads.value_or(static_cast<std::uint32_t>(
        std::min(std::ceil(rate.per_second / kTcpBitsPerSecondPerThread), kMaxThreads)));
    ShuffleSpec spec{.connections = round_up(2U, threads)};
    const Bytes streams = spec.connections * (group.size() - 1);
    spec.burst =
        std::max(static_cast<Bytes>(bytes_in(plan_.timing.phase / 8, rate)), 4 * kKiB * streams);
    spec.rate = in_roce_class ? std::optional(rate) : std::nullopt;
    plan_.workloads.push_back({.name = "tcp",
                               .dscp = in_roce_class ? setup_.roce_dscp : setup_.tcp_dscp,
                               .threads = threads,
                               .spec = spec,
                               .ranks = make_ranks(group, profile.engine)});
  }

  const AcceptSetup& setup_;
  const TestRun& run_;
  Plan plan_;
  // Maps a host's index in the host list to its index in `plan_.hosts`.
  std::map<std::uint32_t, std::size_t> plan_host_indexes_;
};

Nanos expected_duration(const AcceptSetup& setup, const TestRun& run) {
  constexpr Nanos kOverhead = 750ms;  // To connect, finish the last samples and drain.
  const Timing timing = timing_of(setup, run);
  const Nanos phase = timing.warmup + timing.phase + kOverhead;
  // The ring and the TCP each run alone, and then together.
  const int phases_per_round = run.traffic() == TestTraffic::ring_beside_tcp ? 3 : 1;
  return kOverhead + phase * timing.rounds * phases_per_round;
}

}  // namespace

Plan plan_of(const AcceptSetup& setup, const TestRun& run) {
  return TestPlanBuilder(setup, run).plan();
}

std::size_t workload_count(const TestRun& run, const NicGroup& group) {
  if (run.traffic() == TestTraffic::incast) {
    return group.size() - 1;
  }
  return run.traffic() == TestTraffic::ring_beside_tcp ? 2 : 1;
}

std::string duration_forecast(const AcceptSetup& setup) {
  constexpr Nanos kDoctorDuration = 5s;
  analysis::Table table(1);
  Nanos total{};
  for (const Stage stage : setup.options.stages) {
    if (!setup.applies(stage)) {
      continue;
    }
    const std::vector<TestRun> runs = runs_of(setup, stage);
    Nanos duration = stage == Stage::doctor ? kDoctorDuration : 0s;
    for (const TestRun& run : runs) {
      duration += expected_duration(setup, run);
    }
    total += duration;
    table.add_row({std::string(name_of(stage)),
                   stage == Stage::doctor ? "no load" : count_of(runs.size(), "run"),
                   format_duration(std::chrono::round<std::chrono::seconds>(duration))});
  }
  return fmt::format(
      "Testing {} on {} will take about {}, and longer if anything needs a retest:\n{}",
      count_of(setup.nics.size(), "NIC"), count_of(setup.options.host_list.hosts.size(), "host"),
      format_duration(std::chrono::round<std::chrono::seconds>(total)), table.text());
}

}  // namespace crosstalk::accept
