// Writes the run.db of a fabric that is larger than the lab: 32 hosts with 8 NICs each, on which a
// ring and a shuffle take about SAMPLES samples in total. One NIC is slow and paused.
//
// Usage: simulated-run FILE SAMPLES

#include <cmath>
#include <iostream>
#include <random>

#include "analysis/store/store.h"
#include "core/model/ceiling.h"
#include "core/util/error.h"

namespace {

using namespace crosstalk;

constexpr std::uint32_t kHosts = 32;
constexpr std::uint32_t kNics = 8;
constexpr std::uint32_t kSlowRank = 141;

Plan plan_for(std::int64_t samples_in_phase) {
  Plan plan{.name = "simulated"};
  const Nanos every = plan.timing.phase / samples_in_phase;
  plan.workloads = {
      {.name = "training", .dscp = 26, .spec = CollectiveSpec{.size = 16 * kMiB}},
      {.name = "etl", .dscp = 8, .spec = ShuffleSpec{.burst = 32 * kMiB, .every = every}}};
  for (std::uint32_t host = 0; host < kHosts; ++host) {
    plan.hosts.push_back({fmt::format("gpu{:02}", host + 1)});
    for (std::uint32_t nic = 0; nic < kNics; ++nic) {
      const std::string name = fmt::format("eth{}", nic);
      const Port port{
          .name = name, .cable = name, .mtu = 4096, .emulated = true, .link_rate = BitRate{400e9}};
      plan.workloads[0].ranks.push_back({.host = host, .nic = name, .port = port});
      plan.workloads[1].ranks.push_back(
          {.host = host, .nic = name, .transport_kind = TransportKind::kernel, .port = port});
    }
  }
  for (WorkloadPlan& workload : plan.workloads) {
    workload.ceiling = ceiling_of(workload);
  }
  return plan;
}

RankResult simulate(const Plan& plan, const Phase& phase, std::uint32_t workload,
                    std::uint32_t rank, std::int64_t samples, std::mt19937_64& random) {
  const double usual =
      (phase.together() ? 1.2e6 : 0.75e6) * (rank == kSlowRank && workload == 1 ? 1.8 : 1);
  std::lognormal_distribution scatter(0.0, phase.together() ? 0.15 : 0.02);
  SampleLog log(1);
  for (std::int64_t index = 0; index < samples; ++index) {
    log.record(
        {index, plan.timing.phase / samples * index, Nanos{std::llround(usual * scatter(random))}});
  }
  RankResult result = log.result();
  result.workload = workload;
  result.rank = rank;
  result.counters.verified = result.counters.drained = 1;
  result.counters.bytes_measured = samples * 32 * std::int64_t{kMiB};
  result.completions = {{Nanos{std::llround(usual / 30)}, samples}};
  return result;
}

CounterTrace pauses_in(const Plan& plan, const Phase& phase, const Rank& rank, bool slow) {
  CounterTrace trace{
      .id = {{false, plan.hosts[rank.host].name, rank.nic}, CounterKind::paused_ns, 3},
      .name = "rx_prio3_pause_duration",
      .refresh = 100ms};
  std::int64_t paused = 0;
  for (Nanos at{}; at <= plan.timing.phase; at += 100ms) {
    trace.points.push_back({at, paused});
    paused += slow && phase.together() ? (at % 2s).count() / 50 : 0;
  }
  return trace;
}

void write_run(const std::string& path, std::int64_t total) {
  const std::int64_t samples = total / (4 * kHosts * kNics * Timing{}.rounds) + 1;
  const Plan plan = plan_for(samples);
  analysis::RunWriter writer(path, {.started_at = "never: it is simulated", .plan = plan});
  std::mt19937_64 random(plan.seed);
  Nanos began{};
  for (const Phase& phase : phases_of(plan)) {
    analysis::PhaseRecord record{phase, began += plan.timing.warmup + plan.timing.phase};
    for (const std::uint32_t workload : phase.workloads) {
      for (std::uint32_t rank = 0; rank < kHosts * kNics; ++rank) {
        record.results.push_back(simulate(plan, phase, workload, rank, samples, random));
      }
    }
    for (std::uint32_t number = 0; const Rank& rank : plan.workloads[0].ranks) {
      record.traces.push_back(pauses_in(plan, phase, rank, number++ == kSlowRank));
    }
    writer.add(record);
  }
  writer.finish(analysis::RunState::complete, "");
}

}  // namespace

int main(int count, char** arguments) {
  try {
    if (count != 3) {
      fail("usage: simulated-run FILE SAMPLES");
    }
    write_run(arguments[1], std::stoll(arguments[2]));
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
