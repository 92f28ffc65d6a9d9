#include "gen/controller/run_coordinator.h"

#include <algorithm>
#include <thread>

#include "analysis/stats/timeline.h"
#include "core/model/ceiling.h"
#include "core/model/shuffle_size.h"
#include "core/util/error.h"
#include "core/util/text.h"
#include "gen/controller/clocks.h"
#include "gen/controller/probing.h"
#include "gen/discovery/arrangement.h"
#include "gen/protocol/interrupt.h"

namespace crosstalk::controller {
namespace {

using namespace protocol;

// For a step that is only work on the agent.
constexpr Nanos kStepLimit = 60s;
// Beyond a limit that the agent keeps itself, and explains better.
constexpr Nanos kSlack = 4s;
// For the order to start to arrive, on top of the control network's delay.
constexpr Nanos kLead = 150ms;

std::string_view network_of(const Port& port, TransportKind transport_kind) {
  if (port.infiniband && transport_kind == TransportKind::rdma) {
    return "InfiniBand";
  }
  return port.ipv6 ? "IPv6" : "IPv4";
}

void check_ports_match(const Plan& plan, const WorkloadPlan& workload) {
  const Rank& first = workload.ranks.front();
  const std::string_view expected = network_of(first.port.value_or(Port{}), first.transport_kind);
  for (const Rank& rank : workload.ranks) {
    if (const auto network = network_of(rank.port.value_or(Port{}), rank.transport_kind);
        network != expected) {
      fail(
          "{}: {} is on {} and {} on {}; choose alike ports with rdma_device or address_family in "
          "[host.all]. The DPDK engine speaks IPv4 only",
          workload.name, rank_name(plan, first), expected, rank_name(plan, rank), network);
    }
  }
}

bool needs_leaves(const WorkloadPlan& workload) {
  const CollectiveSpec* spec = workload.collective();
  return spec != nullptr &&
         (spec->placement == Placement::leaf || spec->placement == Placement::rail ||
          spec->balance == Balance::ethereal);
}

}  // namespace

RunCoordinator::RunCoordinator(const std::vector<Host>& hosts, const protocol::Access& access)
    : agents_(hosts, access), spines_(plan_, [this](std::span<const RouteProbe> probes) {
        return send_probes(agents_, plan_, probes);
      }) {
  agents_.send_to_all(Hello{});
  const Nanos limit = kLongestDial * static_cast<int>(1 + divide_up(hosts.size(), kMaxDials));
  std::vector<HostProblem> unlike;
  for (Welcome& welcome : agents_.require<Welcome>(limit, "answer")) {
    if (welcome.inventory.version != CROSSTALK_VERSION) {
      unlike.push_back(
          {hosts[inventories_.size()].name,
           other_version(fmt::format("it is {}, and this crosstalk {}",
                                     printable(welcome.inventory.version), CROSSTALK_VERSION))});
    }
    inventories_.push_back(std::move(welcome.inventory));
  }
  if (!unlike.empty()) {
    throw AgentsFailed(unlike, true);
  }
}

RunCoordinator::~RunCoordinator() {
  agents_.hang_up();
  if (switches_) {
    switches_->abandon();
  }
}

std::vector<analysis::NamedHostInfo> RunCoordinator::query_hosts(
    const std::vector<QueryHost>& orders) {
  for (std::size_t host = 0; host < agents_.size(); ++host) {
    agents_.send(host, orders.at(host));
  }
  std::vector<analysis::NamedHostInfo> hosts;
  for (HostInfoReply& reply : agents_.require<HostInfoReply>(kStepLimit, "examine its host")) {
    hosts.push_back({agents_.host(hosts.size()).name, std::move(reply.host_info)});
  }
  return hosts;
}

std::vector<std::string> RunCoordinator::prepare(Plan plan) {
  plan_ = std::move(plan);
  switches_ = std::make_unique<Switches>(plan_);
  std::vector<std::string> warnings = assign_ranks();
  std::ranges::move(open_ports(), std::back_inserter(warnings));
  if (plan_.monitoring.check_paths || std::ranges::any_of(plan_.workloads, needs_leaves)) {
    leaf_discovery_ = discover_leaves(agents_, plan_);
    adopt_leaves(plan_, leaf_discovery_);
  }
  if (plan_.loads) {
    arrange();
    size_shuffles();
  }
  for (WorkloadPlan& workload : plan_.workloads) {
    check_ports_match(plan_, workload);
    workload.ceiling = ceiling_of(workload);
  }
  if (plan_.loads && flows_.crosses_spines()) {
    explore_spines();
  }
  flows_.prepare();
  return warnings;
}

std::vector<std::string> RunCoordinator::assign_ranks() {
  const auto first = std::ranges::find(plan_.workloads, true, &WorkloadPlan::every_nic);
  if (first == plan_.workloads.end()) {
    return {};
  }
  std::vector<QueryHost> orders;
  orders.reserve(plan_.hosts.size());
  for (const Host& host : plan_.hosts) {
    orders.push_back({{}, host.settings, first->dscp});
  }
  return assign_every_nic(plan_, query_hosts(orders));
}

void RunCoordinator::arrange() {
  for (const std::uint32_t workload : all_workloads(plan_)) {
    if (needs_leaves(plan_.workloads[workload])) {
      const ReorderRanks order = rank_order_for(plan_, workload, leaf_discovery_);
      agents_.send_to_all(order);
      order.apply_to(plan_);
    }
    require_paths(plan_, plan_.workloads[workload], leaf_discovery_);
  }
}

void RunCoordinator::size_shuffles() {
  for (const std::uint32_t index : all_workloads(plan_)) {
    const WorkloadPlan& workload = plan_.workloads[index];
    if (workload.shuffle() == nullptr || !workload.shuffle()->load) {
      continue;
    }
    const auto link = sender_link_rate(workload);
    if (!link) {
      fail(
          "{0}: `load` is a share of the link, and a sender's port does not tell its rate; give "
          "the agent --link-rate, set link_rate in [host.all], or give a size, as in --set "
          "{0}.burst=1GiB",
          workload.name);
    }
    const SizeShuffle order{index, sized_for_link(workload, *workload.shuffle(), *link)};
    agents_.send_to_all(order);
    order.apply_to(plan_);
  }
}

const std::vector<analysis::TracedRoute>& RunCoordinator::explore_spines() {
  if (!routes_) {
    routes_ = spines_.explore(leaf_discovery_.max_routers);
  }
  return *routes_;
}

std::vector<std::string> RunCoordinator::open_ports() {
  std::map<std::string, std::vector<std::string>> hosts_by_warning;
  std::map<std::string, std::uint32_t> agents_on;
  for (const Inventory& inventory : inventories_) {
    ++agents_on[inventory.boot_id];
  }
  std::map<std::string, std::uint32_t> places_taken;
  agents_.send_to_all(SetPlan{plan_});
  for (std::uint32_t host = 0; host < agents_.size(); ++host) {
    const std::string& machine = inventories_[host].boot_id;
    agents_.send(host, Prepare{host, places_taken[machine]++, agents_on[machine]});
  }
  for (std::size_t host = 0;
       const Prepared& reply : agents_.require<Prepared>(kPrepareLimit, "open its ports")) {
    for (const std::string& warning : reply.warnings) {
      hosts_by_warning[warning].push_back(plan_.hosts[host].name);
    }
    plan_.hosts[host++].nics = reply.nics;
    for (const auto& [workload, rank, port] : reply.ports) {
      plan_.workloads.at(workload).ranks.at(rank).port = port;
    }
  }
  std::vector<std::string> warnings;
  warnings.reserve(hosts_by_warning.size());
  for (const auto& [warning, hosts] : hosts_by_warning) {
    warnings.push_back(fmt::format("{}: {}", list_briefly(hosts), warning));
  }
  return warnings;
}

void RunCoordinator::resize_collective(const ResizeCollective& order) {
  agents_.send_to_all(order);
  order.apply_to(plan_);
  flows_.forget();
}

void RunCoordinator::listen(Nanos quiet) {
  agents_.send_to_all(Watch{});
  switches_->start(Clock::now());
  agents_.collect(Settled{}, Clock::now() + quiet + kLead);  // None will come.
}

RunCoordinator::PreflightResult RunCoordinator::try_connections() {
  return run_preflight({{.workloads = all_workloads(plan_)}});
}

RunCoordinator::PreflightResult RunCoordinator::check_paths(std::uint32_t reach) {
  return run_preflight({{.workloads = all_workloads(plan_)}, reach});
}

RunCoordinator::PreflightResult RunCoordinator::run_preflight(const Open& order) {
  connect(order);
  drain();
  Results results = collect();
  PreflightResult preflight{.counters = std::move(results.counters)};
  for (const RankResult& rank : results.ranks) {
    preflight.paths.insert(preflight.paths.end(), rank.paths.begin(), rank.paths.end());
  }
  return preflight;
}

// Each host is told only of the steered flows that it has an end of.
void RunCoordinator::open(const Open& order) {
  std::vector<Open> orders(agents_.size(), order);
  if (order.path_reach == 0) {
    for (const RoceFlow& flow : flows_.flows_in(order.phase.round)) {
      const WorkloadPlan& workload = plan_.workloads[flow.workload];
      if (workload.collective()->balance == Balance::ethereal) {
        for (const std::uint32_t host :
             std::set{workload.ranks[flow.from].host, workload.ranks[flow.to].host}) {
          orders[host].steered.push_back(flow);
        }
      }
    }
  }
  for (std::size_t host = 0; host < orders.size(); ++host) {
    agents_.send(host, orders[host]);
  }
}

void RunCoordinator::connect(const Open& order) {
  Learn learn;
  learn.endpoints.resize(plan_.workloads.size());
  for (const std::uint32_t workload : order.phase.workloads) {
    learn.endpoints[workload].resize(plan_.workloads[workload].ranks.size());
  }
  open(order);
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

void RunCoordinator::drain() {
  agents_.send_to_all(Stop{});
  agents_.require<Drained>(plan_.timing.deadline + kSlack, "stop its load");
}

Results RunCoordinator::collect() {
  switches_->end_load();
  agents_.send_to_all(Collect{});
  Results all;
  for (Results& reply : agents_.require<Results>(kStepLimit, "send its samples")) {
    std::ranges::move(reply.ranks, std::back_inserter(all.ranks));
    all.counters.add(std::move(reply.counters));
  }
  // A slow switch is read until its next update. Signals and lost agents are heard meanwhile.
  while (!switches_->have_ended()) {
    agents_.collect(Settled{}, Clock::now() + 5ms);
  }
  all.counters.add(switches_->finish());
  std::ranges::sort(all.ranks, {}, [](const RankResult& result) {
    return std::pair{result.workload, result.rank};
  });
  return all;
}

analysis::PhaseRecord RunCoordinator::run_phase(const Phase& phase, ProgressLine& progress) {
  progress.begin_phase(phase);
  connect({phase});
  analysis::PhaseRecord record{.phase = phase, .clocks = measure_clocks(agents_, origin_)};
  std::ranges::copy_if(
      flows_.flows_in(phase.round), std::back_inserter(record.flows),
      [&](const RoceFlow& flow) { return std::ranges::count(phase.workloads, flow.workload) > 0; });

  const Nanos slowest = std::ranges::max(record.clocks, {}, &analysis::ClockOffset::error).error;
  const Time start = Clock::now() + kLead + 4 * slowest;
  for (std::size_t host = 0; host < agents_.size(); ++host) {
    agents_.send(host, Start{start.time_since_epoch() + record.clocks[host].offset});
  }
  const Timing& timing = plan_.timing;
  record.began = start + timing.warmup - origin_;
  running_ = record;
  switches_->start(start + timing.warmup);
  progress.begin_load(start);
  // Everything keeps loading until every sample that counts has finished, or the deadline passes.
  agents_.collect(Settled{}, start + timing.warmup + timing.phase + timing.deadline,
                  [&](std::size_t host, const Progress& report) {
                    switches_->check();
                    progress.update(host, report.bits_per_second);
                  });
  drain();
  record.clocks_after = measure_clocks(agents_, origin_);
  auto [ranks, counters] = collect();
  running_.reset();
  record.results = std::move(ranks);
  record.traces = std::move(counters.traces);
  record.warnings = std::move(counters.warnings);
  analysis::align_clocks(plan_, record);
  progress.end_phase(record);
  return record;
}

std::optional<analysis::PhaseRecord> RunCoordinator::halt() {
  const Time halted_at = Clock::now();
  Sampled counters;
  for (Halted& answer : agents_.halt()) {
    counters.add(std::move(answer.counters));
  }
  // The load is off. The last readings may show why the run broke, but a signal ends the wait.
  switches_->wind_up();
  while (!switches_->have_ended()) {
    if (was_interrupted()) {
      switches_->abandon();
    }
    std::this_thread::sleep_for(5ms);
  }
  counters.add(switches_->finish());
  if (running_) {
    running_->cut_at = halted_at - origin_ - running_->began;
    running_->traces = std::move(counters.traces);
    running_->warnings = std::move(counters.warnings);
  }
  return std::exchange(running_, std::nullopt);
}

}  // namespace crosstalk::controller
