#include "gen/controller/conductor.h"

#include <algorithm>

#include "core/ceiling.h"
#include "core/error.h"
#include "gen/controller/clocks.h"

namespace crosstalk::controller {
namespace {

using namespace control;

// For a step that is only work on the agent.
constexpr Nanos kStepLimit = 60s;
// Beyond a limit that the agent keeps itself, and explains better.
constexpr Nanos kSlack = 4s;
// For the order to start to arrive, on top of the control network's delay.
constexpr Nanos kLead = 150ms;

std::string_view network_of(const Port& port, Carrier carrier) {
  if (port.infiniband && carrier == Carrier::rdma) {
    return "InfiniBand";
  }
  return port.ipv6 ? "IPv6" : "IPv4";
}

void check_ports_match(const Plan& plan, const WorkloadPlan& workload) {
  const Rank& first = workload.ranks.front();
  const std::string_view expected = network_of(first.port.value_or(Port{}), first.carrier);
  for (const Rank& rank : workload.ranks) {
    if (const auto network = network_of(rank.port.value_or(Port{}), rank.carrier);
        network != expected) {
      fail(
          "{}: {} is on {} and {} on {}; choose alike ports with rdma_device or address_family in "
          "[host.all]. The DPDK engine speaks IPv4 only",
          workload.name, rank_name(plan, first), expected, rank_name(plan, rank), network);
    }
  }
}

}  // namespace

Conductor::Conductor(Plan plan, const Key& key)
    : plan_(std::move(plan)), agents_(plan_.hosts, key) {
  agents_.send_to_all(Hello{});
  for (Welcome& welcome : agents_.require<Welcome>(14s, "answer")) {
    inventories_.push_back(std::move(welcome.inventory));
  }
  prepare();
  connect({.workloads = all_workloads(plan_)});
  finish();
  ready_at_ = Clock::now();
}

void Conductor::prepare() {
  std::map<std::string, std::uint32_t> agents_on;
  for (const Inventory& inventory : inventories_) {
    ++agents_on[inventory.boot_id];
  }
  std::map<std::string, std::uint32_t> places_taken;
  for (std::uint32_t host = 0; host < agents_.size(); ++host) {
    const std::string& machine = inventories_[host].boot_id;
    agents_.send(host, Prepare{plan_, host, places_taken[machine]++, agents_on[machine]});
  }
  for (std::size_t host = 0;
       const Prepared& reply : agents_.require<Prepared>(kPrepareLimit, "open its ports")) {
    for (const std::string& warning : reply.warnings) {
      warnings_[warning].push_back(plan_.hosts[host].name);
    }
    ++host;
    for (const auto& [workload, rank, port] : reply.ports) {
      plan_.workloads.at(workload).ranks.at(rank).port = port;
    }
  }
  for (WorkloadPlan& workload : plan_.workloads) {
    check_ports_match(plan_, workload);
    workload.ceiling = ceiling_of(workload);
  }
}

void Conductor::connect(const Phase& phase) {
  Learn learn;
  learn.endpoints.resize(plan_.workloads.size());
  for (const std::uint32_t workload : phase.workloads) {
    learn.endpoints[workload].resize(plan_.workloads[workload].ranks.size());
  }
  agents_.send_to_all(Open{phase});
  for (Opened& reply : agents_.require<Opened>(kStepLimit, "set up its buffers")) {
    for (auto& [workload, rank, endpoint] : reply.endpoints) {
      learn.endpoints.at(workload).at(rank) = std::move(endpoint);
    }
  }
  agents_.send_to_all(learn);
  agents_.require<Learned>(kStepLimit, "find the paths to its peers");
  agents_.send_to_all(Connect{});
  agents_.require<Connected>(kConnectLimit + kSlack, "connect to its peers");
}

std::vector<RankResult> Conductor::finish() {
  agents_.send_to_all(Stop{});
  agents_.require<Drained>(plan_.timing.deadline + kSlack, "stop its load");
  agents_.send_to_all(Collect{});
  std::vector<RankResult> results;
  for (Results& reply : agents_.require<Results>(kStepLimit, "send its samples")) {
    std::ranges::move(reply.ranks, std::back_inserter(results));
  }
  std::ranges::sort(results, {}, [](const RankResult& result) {
    return std::pair{result.workload, result.rank};
  });
  return results;
}

analysis::PhaseRecord Conductor::run_phase(const Phase& phase, ProgressLine& progress) {
  progress.begin_phase(phase);
  connect(phase);
  analysis::PhaseRecord record{.phase = phase, .clocks = measure_clocks(agents_)};

  const Nanos slowest = std::ranges::max(record.clocks, {}, &analysis::ClockOffset::error).error;
  const Time start = Clock::now() + kLead + 4 * slowest;
  for (std::size_t host = 0; host < agents_.size(); ++host) {
    agents_.send(host, Start{start.time_since_epoch() + record.clocks[host].offset});
  }
  const Timing& timing = plan_.timing;
  record.began = start + timing.warmup - ready_at_;
  progress.begin_load(start);
  // Everything keeps loading until every sample that counts has finished, or the deadline passes.
  agents_.collect(Settled{}, start + timing.warmup + timing.phase + timing.deadline,
                  [&](std::size_t host, const Progress& report) {
                    progress.update(host, report.bits_per_second);
                  });
  record.results = finish();
  progress.end_phase();
  return record;
}

}  // namespace crosstalk::controller
