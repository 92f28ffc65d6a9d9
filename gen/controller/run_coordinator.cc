#include "gen/controller/conductor.h"

#include <algorithm>
#include <thread>

#include "analysis/timeline.h"
#include "core/ceiling.h"
#include "core/error.h"
#include "core/shuffle_size.h"
#include "core/text.h"
#include "gen/control/interrupt.h"
#include "gen/controller/arrangement.h"
#include "gen/controller/clocks.h"
#include "gen/controller/probing.h"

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

bool needs_leaves(const WorkloadPlan& workload) {
  const CollectiveSpec* spec = workload.collective();
  return spec != nullptr &&
         (spec->placement == Placement::leaf || spec->placement == Placement::rail ||
          spec->balance == Balance::ethereal);
}

}  // namespace

Conductor::Conductor(const std::vector<Host>& hosts, const Access& access)
    : agents_(hosts, access), spines_(plan_, [this](std::span<const RouteProbe> probes) {
        return send_probes(agents_, plan_, probes);
      }) {
  agents_.send_to_all(Hello{});
  const Nanos limit = kLongestDial * static_cast<int>(1 + divide_up(hosts.size(), kMostDials));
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

Conductor::~Conductor() {
  agents_.hang_up();
  if (switches_) {
    switches_->abandon();
  }
}

std::vector<analysis::ExaminedHost> Conductor::examine(const std::vector<Examine>& orders) {
  for (std::size_t host = 0; host < agents_.size(); ++host) {
    agents_.send(host, orders.at(host));
  }
  std::vector<analysis::ExaminedHost> hosts;
  for (Examined& reply : agents_.require<Examined>(kStepLimit, "examine its host")) {
    hosts.push_back({agents_.host(hosts.size()).name, std::move(reply.examination)});
  }
  return hosts;
}

std::vector<std::string> Conductor::prepare(Plan plan) {
  plan_ = std::move(plan);
  switches_ = std::make_unique<Switches>(plan_);
  std::vector<std::string> warnings = seat_ranks();
  std::ranges::move(open_ports(), std::back_inserter(warnings));
  if (plan_.watching.check_paths || std::ranges::any_of(plan_.workloads, needs_leaves)) {
    sounding_ = sound_fabric(agents_, plan_);
    adopt_leaves(plan_, sounding_);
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

std::vector<std::string> Conductor::seat_ranks() {
  const auto first = std::ranges::find(plan_.workloads, true, &WorkloadPlan::every_nic);
  if (first == plan_.workloads.end()) {
    return {};
  }
  std::vector<Examine> orders;
  orders.reserve(plan_.hosts.size());
  for (const Host& host : plan_.hosts) {
    orders.push_back({{}, host.settings, first->dscp});
  }
  return seat_on_every_nic(plan_, examine(orders));
}

void Conductor::arrange() {
  for (const std::uint32_t workload : all_workloads(plan_)) {
    if (needs_leaves(plan_.workloads[workload])) {
      const Rerank order = rerank_for(plan_, workload, sounding_);
      agents_.send_to_all(order);
      order.apply_to(plan_);
    }
    require_paths(plan_, plan_.workloads[workload], sounding_);
  }
}

void Conductor::size_shuffles() {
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

const std::vector<analysis::TracedRoute>& Conductor::explore_spines() {
  if (!routes_) {
    routes_ = spines_.explore(sounding_.most_routers);
  }
  return *routes_;
}

std::vector<std::string> Conductor::open_ports() {
  std::map<std::string, std::vector<std::string>> hosts_by_warning;
  std::map<std::string, std::uint32_t> agents_on;
  for (const Inventory& inventory : inventories_) {
    ++agents_on[inventory.boot_id];
  }
  std::map<std::string, std::uint32_t> places_taken;
  agents_.send_to_all(Brief{plan_});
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

void Conductor::revise(const Revise& order) {
  agents_.send_to_all(order);
  order.apply_to(plan_);
  flows_.forget();
}

void Conductor::listen(Nanos quiet) {
  agents_.send_to_all(Watch{});
  switches_->start(Clock::now());
  agents_.collect(Settled{}, Clock::now() + quiet + kLead);  // None will come.
}

Conductor::Rehearsal Conductor::try_connections() {
  return rehearse({{.workloads = all_workloads(plan_)}});
}

Conductor::Rehearsal Conductor::check_paths(std::uint32_t reach) {
  return rehearse({{.workloads = all_workloads(plan_)}, reach});
}

Conductor::Rehearsal Conductor::rehearse(const Open& order) {
  connect(order);
  drain();
  Results results = collect();
  Rehearsal rehearsal{.counters = std::move(results.counters)};
  for (const RankResult& rank : results.ranks) {
    rehearsal.paths.insert(rehearsal.paths.end(), rank.paths.begin(), rank.paths.end());
  }
  return rehearsal;
}

// Each host is told only of the steered flows that it has an end of.
void Conductor::open(const Open& order) {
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

void Conductor::connect(const Open& order) {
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

void Conductor::drain() {
  agents_.send_to_all(Stop{});
  agents_.require<Drained>(plan_.timing.deadline + kSlack, "stop its load");
}

Results Conductor::collect() {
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

analysis::PhaseRecord Conductor::run_phase(const Phase& phase, ProgressLine& progress) {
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

std::optional<analysis::PhaseRecord> Conductor::halt() {
  const Time halted_at = Clock::now();
  counters::Sampled counters;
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
