#include "gen/controller/run_coordinator.h"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <map>
#include <set>
#include <thread>
#include <utility>

#include "analysis/stats/timeline.h"
#include "core/util/text.h"
#include "gen/controller/clocks.h"
#include "gen/controller/probing.h"
#include "gen/discovery/capacity.h"
#include "gen/discovery/make_plan.h"
#include "gen/protocol/interrupt.h"
#include "rdma/transport.h"

namespace crosstalk::controller {
namespace {

// The time allowed for Start to reach all agents, on top of the control network's measured delay.
constexpr Nanos kStartLeadTime = 150ms;
constexpr Nanos kSwitchPollPeriod = 5ms;

// The endpoint of a rank of an RDMA all-to-all has queue pairs for every other rank. That of a
// job may have as many.
bool has_endpoints_for_all(const WorkloadPlan& workload, const protocol::Open& open) {
  const CollectiveSpec* spec = workload.collective();
  return spec != nullptr && (spec->op == Op::alltoall || spec->job) && workload.uses_rdma() &&
         open.path_check_peers == 0 && !open.phase.workloads.empty();
}

// Adds to each host's command only the queue pairs that connect to that host's ranks.
void add_own_records(const WorkloadPlan& workload,
                     const protocol::RankValue<protocol::Endpoints>& source,
                     std::span<protocol::SetPeers> commands) {
  std::map<std::uint32_t, protocol::Endpoints> by_host;
  for (std::size_t thread = 0; thread < source.value.size(); ++thread) {
    for (const auto& [peer, records] : rdma::split_endpoint(source.value[thread])) {
      Endpoint& part = by_host.try_emplace(workload.ranks.at(peer).host, source.value.size())
                           .first->second[thread];
      part.insert(part.end(), records.begin(), records.end());
    }
  }
  for (auto& [host, by_thread] : by_host) {
    commands[host].endpoints.push_back({source.workload, source.rank, std::move(by_thread)});
  }
}

}  // namespace

RunCoordinator::RunCoordinator(const std::vector<Host>& hosts, const protocol::Access& access)
    : agents_(hosts, access) {
  agents_.send_to_all(protocol::Hello{});
  const Nanos timeout =
      protocol::kDialTimeout * static_cast<int>(1 + divide_up(hosts.size(), protocol::kMaxDials));
  std::vector<HostProblem> mismatches;
  for (protocol::Welcome& welcome : agents_.require<protocol::Welcome>(timeout, "answer")) {
    if (welcome.inventory.version != CROSSTALK_VERSION) {
      mismatches.push_back(
          {hosts[inventories_.size()].name,
           version_mismatch(fmt::format("it is {}, and this crosstalk is {}",
                                        printable(welcome.inventory.version), CROSSTALK_VERSION))});
    }
    inventories_.push_back(std::move(welcome.inventory));
  }
  if (!mismatches.empty()) {
    throw AgentsFailed(mismatches, true);
  }
}

RunCoordinator::~RunCoordinator() {
  agents_.hang_up();
  if (switches_) {
    switches_->abandon();
  }
}

std::vector<analysis::NamedHostInfo> RunCoordinator::query_hosts(
    std::span<const protocol::QueryHost> queries) {
  return controller::query_hosts(agents_, queries);
}

std::vector<std::string> RunCoordinator::prepare(const Plan& requested, FindSpines find_spines) {
  switches_ =
      std::make_unique<SwitchSamplers>(requested.switches, requested.monitoring.abort_paused);
  testbed_ = discover_testbed(agents_, inventories_, requested, find_spines);
  discovery::PlanResult result = discovery::make_plan(requested, testbed_);
  plan_ = std::make_unique<const Plan>(std::move(result.plan));
  discovery::require_capacity(plan(), testbed_);
  steering_labels_ = discovery::find_steering_labels(plan(), tracer());
  return std::move(result.warnings);
}

discovery::RouteTracer RunCoordinator::tracer() { return route_tracer(agents_, plan()); }

void RunCoordinator::resize_collective(const protocol::ResizeCollective& resize) {
  agents_.send_to_all(resize);
  Plan resized = plan();
  resize.apply_to(resized);
  plan_ = std::make_unique<const Plan>(std::move(resized));
  flows_round_.reset();
}

const std::vector<RoceFlow>& RunCoordinator::flows_in(std::uint32_t round) {
  if (flows_round_ != round) {
    flows_ = discovery::flows_in_round(plan(), steering_labels_, round, tracer());
    flows_round_ = round;
  }
  return flows_;
}

void RunCoordinator::watch_idle_network(Nanos idle_time) {
  agents_.send_to_all(protocol::SampleCounters{});
  switches_->start(Clock::now());
  agents_.wait_until(Clock::now() + idle_time + kStartLeadTime);
}

RunCoordinator::PreflightResult RunCoordinator::try_connections() {
  return run_preflight({{.workloads = all_workloads(plan())}});
}

RunCoordinator::PreflightResult RunCoordinator::check_paths(std::uint32_t peers) {
  return run_preflight({{.workloads = all_workloads(plan())}, peers});
}

RunCoordinator::PreflightResult RunCoordinator::run_preflight(const protocol::Open& open) {
  connect(opens_for(open));
  drain();
  protocol::Results results = collect_results();
  PreflightResult preflight{.counters = std::move(results.counters)};
  for (const RankResult& rank : results.ranks) {
    preflight.paths.insert(preflight.paths.end(), rank.paths.begin(), rank.paths.end());
  }
  return preflight;
}

// Each host receives only the steered flows that start or end on it.
std::vector<protocol::Open> RunCoordinator::opens_for(const protocol::Open& open) {
  std::vector<protocol::Open> opens(agents_.size(), open);
  if (open.path_check_peers == 0 && !open.phase.workloads.empty()) {
    for (const RoceFlow& flow : flows_in(open.phase.round)) {
      const WorkloadPlan& workload = plan().workloads[flow.workload];
      if (workload.collective()->balance == Balance::ethereal) {
        for (const std::uint32_t host :
             std::set{workload.ranks[flow.from].host, workload.ranks[flow.to].host}) {
          opens[host].steered.push_back(flow);
        }
      }
    }
  }
  return opens;
}

void RunCoordinator::connect(std::span<const protocol::Open> opens) {
  for (std::size_t host = 0; host < opens.size(); ++host) {
    agents_.send(host, opens[host]);
  }
  auto replies = agents_.require<protocol::Opened>(kLocalWorkTimeout, "set up its buffers");
  std::map<protocol::RankId, protocol::Endpoints> endpoints;
  std::vector<protocol::SetPeers> commands(opens.size());
  for (protocol::Opened& reply : replies) {
    for (auto& source : reply.endpoints) {
      if (const WorkloadPlan& workload = plan().workloads.at(source.workload);
          has_endpoints_for_all(workload, opens.front())) {
        add_own_records(workload, source, commands);
      } else {
        endpoints[{source.workload, source.rank}] = std::move(source.value);
      }
    }
  }
  for (std::size_t host = 0; const protocol::Opened& reply : replies) {
    protocol::SetPeers command = std::move(commands[host]);
    for (const protocol::RankId& peer : std::set(reply.peers.begin(), reply.peers.end())) {
      if (!has_endpoints_for_all(plan().workloads.at(peer.workload), opens.front())) {
        command.endpoints.push_back({peer.workload, peer.rank, endpoints.at(peer)});
      }
    }
    agents_.send(host++, command);
  }
  agents_.require<protocol::PeersSet>(kLocalWorkTimeout, "find the paths to its peers");
  agents_.send_to_all(protocol::Connect{});
  agents_.require_connected();
}

void RunCoordinator::drain() {
  agents_.send_to_all(protocol::Stop{});
  agents_.require<protocol::Drained>(plan().timing.deadline + kTimeoutMargin, "stop its load");
}

protocol::Results RunCoordinator::collect_results() {
  switches_->end_load();
  agents_.send_to_all(protocol::Collect{});
  protocol::Results all;
  for (protocol::Results& reply :
       agents_.require<protocol::Results>(kLocalWorkTimeout, "send its samples")) {
    std::ranges::move(reply.ranks, std::back_inserter(all.ranks));
    all.counters.add(std::move(reply.counters));
  }
  // A slow switch is read until it next updates its counters.
  while (!switches_->have_ended()) {
    agents_.wait_until(Clock::now() + kSwitchPollPeriod);
  }
  all.counters.add(switches_->finish(plan()));
  std::ranges::sort(all.ranks, {}, [](const RankResult& result) {
    return std::pair{result.workload, result.rank};
  });
  return all;
}

analysis::PhaseRecord RunCoordinator::run_phase(const Phase& phase, ProgressLine& progress) {
  progress.begin_phase(phase);
  connect(opens_for({phase}));
  analysis::PhaseRecord record{.phase = phase};
  std::ranges::copy_if(
      flows_in(phase.round), std::back_inserter(record.flows),
      [&](const RoceFlow& flow) { return std::ranges::count(phase.workloads, flow.workload) > 0; });
  record = apply_load(std::move(record), plan().timing, progress);
  analysis::align_clocks(plan(), record);
  progress.end_phase(record);
  return record;
}

std::vector<RankResult> RunCoordinator::run_trial(std::uint32_t workload, Nanos length) {
  const Timing timing{
      .rounds = 1, .warmup = 0ns, .phase = length, .deadline = plan().timing.deadline};
  const Phase phase{.workloads = {workload}};
  ProgressLine progress(plan(), false);
  progress.begin_phase(phase);
  agents_.send_to_all(protocol::SetTiming{timing});
  connect(opens_for({phase}));
  analysis::PhaseRecord record = apply_load({.phase = phase}, timing, progress);
  agents_.send_to_all(protocol::SetTiming{plan().timing});
  return std::move(record.results);
}

analysis::PhaseRecord RunCoordinator::run_flows(std::span<const SteadyFlow> flows,
                                                const Timing& timing, ProgressLine& progress) {
  progress.begin_phase({.workloads = all_workloads(plan())});
  std::vector<protocol::Open> opens(agents_.size(), {.timing = timing});
  for (const SteadyFlow& flow : flows) {
    const std::vector<Rank>& ranks = plan().workloads[flow.workload].ranks;
    for (const std::uint32_t host : std::set{ranks[flow.from].host, ranks[flow.to].host}) {
      opens[host].steady_flows.push_back(flow);
    }
  }
  connect(opens);
  analysis::PhaseRecord record = apply_load({}, timing, progress);
  drop_idle_traces(record.traces);
  progress.end_phase({});
  return record;
}

// Runs a phase that is connected, and adds its clocks, results and counters to `record`.
analysis::PhaseRecord RunCoordinator::apply_load(analysis::PhaseRecord record, const Timing& timing,
                                                 ProgressLine& progress) {
  record.clocks = measure_clocks(agents_, origin_);
  const Nanos max_clock_error =
      std::ranges::max(record.clocks, {}, &analysis::ClockOffset::error).error;
  const Time start = Clock::now() + kStartLeadTime + 4 * max_clock_error;
  for (std::size_t host = 0; host < agents_.size(); ++host) {
    agents_.send(host, protocol::Start{start.time_since_epoch() + record.clocks[host].offset});
  }
  record.began = start + timing.warmup - origin_;
  running_phase_ = record;
  switches_->start(start + timing.warmup);
  progress.begin_load(start);
  // All workloads keep running until every measured sample has finished, or the deadline passes.
  agents_.collect(protocol::SamplesFinished{},
                  start + timing.warmup + timing.phase + timing.deadline,
                  [&](std::size_t host, const protocol::Progress& report) {
                    switches_->check();
                    progress.update(host, report.bits_per_second);
                  });
  drain();
  record.clocks_after = measure_clocks(agents_, origin_);
  auto [ranks, counters] = collect_results();
  running_phase_.reset();
  record.results = std::move(ranks);
  record.traces = std::move(counters.traces);
  record.warnings = std::move(counters.warnings);
  return record;
}

std::optional<analysis::PhaseRecord> RunCoordinator::halt() {
  const Time halted_at = Clock::now();
  SampledCounters counters;
  for (protocol::Halted& reply : agents_.halt()) {
    counters.add(std::move(reply.counters));
  }
  // The load has stopped. The switches' last readings may show why the run failed, so they are
  // awaited unless a signal arrives.
  switches_->read_once_more();
  while (!switches_->have_ended()) {
    if (protocol::was_interrupted()) {
      switches_->abandon();
    }
    std::this_thread::sleep_for(kSwitchPollPeriod);
  }
  counters.add(switches_->finish(plan()));
  if (running_phase_) {
    running_phase_->aborted_at = halted_at - origin_ - running_phase_->began;
    running_phase_->traces = std::move(counters.traces);
    running_phase_->warnings = std::move(counters.warnings);
  }
  return std::exchange(running_phase_, std::nullopt);
}

}  // namespace crosstalk::controller
