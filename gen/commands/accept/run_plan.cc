#include "gen/commands/accept/run_plan.h"

#include <fmt/core.h>

#include <algorithm>

namespace crosstalk::accept {

using analysis::TestTraffic;

PlanBuilder::PlanBuilder(const AcceptSetup& setup, std::string name, const Timing& timing)
    : setup_(setup),
      plan_{.name = std::move(name),
            .timing = timing,
            .switches = setup.options.profile.switches,
            .only_together = true} {
  constexpr int kMinReadingsPerPhase = 10;
  plan_.monitoring.sample_every =
      std::min(plan_.monitoring.sample_every, timing.phase / kMinReadingsPerPhase);
  plan_.monitoring.check_paths = false;  // The doctor stage checks them.
}

void PlanBuilder::add(WorkloadPlan workload, const NicGroup& nics, TransportKind transport) {
  for (const std::size_t index : nics) {
    const Nic& nic = setup_.nics[index];
    const auto [entry, is_new] = plan_host_indexes_.try_emplace(nic.host, plan_.hosts.size());
    if (is_new) {
      plan_.hosts.push_back(setup_.options.host_list.hosts[nic.host]);
    }
    workload.ranks.push_back({static_cast<std::uint32_t>(entry->second),
                              transport == TransportKind::dpdk ? nic.dpdk_port : nic.device,
                              transport});
  }
  plan_.workloads.push_back(std::move(workload));
}

Timing timing_of(const AcceptSetup& setup, const TestRun& run) {
  constexpr Nanos kMaxSoakPhase = 30s;
  const Nanos phase = setup.options.profile.phase;
  const Nanos short_phase = std::min<Nanos>(phase / 2, 1s);
  const bool is_short = run.traffic() == TestTraffic::round_trip || !run.has_limit;
  Timing timing{
      .rounds =
          run.traffic() == TestTraffic::ring && run.has_limit && !setup.options.quick ? 3U : 1U,
      .warmup = is_short ? short_phase / 4 : short_phase,
      .phase = is_short ? short_phase : phase,
      .deadline = 2 * phase + 3s + from_seconds(8 * seconds_for(run.size, setup.median_link_rate))};
  if (run.test == analysis::TestKind::soak) {
    timing.rounds =
        static_cast<std::uint32_t>(divide_up(setup.options.soak.count(), kMaxSoakPhase.count()));
    timing.phase = setup.options.soak / timing.rounds;
  }
  return timing;
}

std::uint32_t max_samples_for(std::size_t ranks) {
  constexpr std::size_t kSamplesPerPhase = 100'000;
  constexpr std::size_t kMinSamples = 16;
  return static_cast<std::uint32_t>(std::clamp<std::size_t>(
      kSamplesPerPhase / std::max<std::size_t>(ranks, 1), kMinSamples, kDefaultMaxSamples));
}

Plan plan_of(const AcceptSetup& setup, const TestRun& run) {
  std::size_t ranks = 0;
  for (const NicGroup& group : run.groups) {
    ranks += group.size();
  }
  // A round trip is an All-Reduce between two ranks: one message each way, one after the other.
  CollectiveSpec spec{.size = run.size,
                      .transport = setup.options.transport,
                      .verbs = {.credit_dscp = setup.roce_dscp}};
  if (run.traffic() == TestTraffic::pair_exchange) {
    spec.op = Op::sendrecv;
    spec.verbs.queue_pairs = setup.options.profile.queue_pairs;
  }
  PlanBuilder builder(setup, run.name, timing_of(setup, run));
  for (std::size_t number = 0; const NicGroup& group : run.groups) {
    builder.add({.name = fmt::format("{}{}", run.traffic() == TestTraffic::ring ? "ring" : "pair",
                                     ++number),
                 .dscp = setup.roce_dscp,
                 .spec = spec,
                 .max_samples = max_samples_for(ranks)},
                group, spec.transport);
  }
  return builder.plan();
}

std::string name_of_try(const std::string& run, int attempt) {
  return attempt == 1 ? run : fmt::format("{}-try{}", run, attempt);
}

}  // namespace crosstalk::accept
