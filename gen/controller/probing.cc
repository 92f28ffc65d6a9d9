#include "gen/controller/probing.h"

#include <algorithm>
#include <span>
#include <string>
#include <vector>

#include "core/util/random.h"
#include "gen/discovery/leaf_discovery.h"

namespace crosstalk::controller {
namespace {

constexpr Nanos kProbingTimeout = 30s;

// Sends at most one second's worth of probes, and stores who answered each in `routers`. Each agent
// spreads its share evenly over the time that the whole batch may take.
void trace_batch(Agents& agents, const Plan& plan, std::span<const RouteProbe> probes,
                 std::span<std::string> routers) {
  std::vector<protocol::TraceRoutes> requests(agents.size());
  std::vector<std::vector<std::size_t>> probe_indices_by_host(agents.size());
  for (std::size_t index = 0; const RouteProbe& probe : probes) {
    const std::uint32_t host = plan.workloads[probe.workload].ranks[probe.rank].host;
    requests[host].probes.push_back(probe);
    probe_indices_by_host[host].push_back(index++);
  }
  const Nanos duration = Nanos{1s} * std::ssize(probes) / plan.topology.probe_rate;
  for (std::size_t host = 0; protocol::TraceRoutes & request : requests) {
    request.gap = duration / std::max<std::int64_t>(std::ssize(request.probes), 1);
    agents.send(host++, request);
  }
  const auto replies = agents.require<protocol::RoutesTraced>(kProbingTimeout, "trace its routes");
  for (std::size_t host = 0; host < replies.size(); ++host) {
    for (std::size_t index = 0; const std::size_t probe_index : probe_indices_by_host[host]) {
      routers[probe_index] = replies[host].routers.at(index++);
    }
  }
}

// Makes every source listen for probes. Returns where each listens, indexed by its number.
std::vector<ProbeTarget> start_listening(Agents& agents, const Plan& plan,
                                         std::span<const ProbeSource> sources) {
  const auto rank_of = [&](const ProbeSource& source) -> const Rank& {
    return plan.workloads[source.workload].ranks[source.rank];
  };
  std::vector<protocol::ListenForProbes> requests(agents.size(), {secure_random_number()});
  for (const ProbeSource& source : sources) {
    requests[rank_of(source).host].probe_sources.push_back(source);
  }
  for (std::size_t host = 0; host < requests.size(); ++host) {
    agents.send(host, requests[host]);
  }
  std::vector<ProbeTarget> listeners(sources.size());
  const auto replies = agents.require<protocol::ProbePorts>(kProbingTimeout, "listen for probes");
  for (std::size_t host = 0; host < requests.size(); ++host) {
    for (std::size_t index = 0; const ProbeSource& source : requests[host].probe_sources) {
      listeners[source.number] = {source.number, rank_of(source).port.value_or(Port{}).address,
                                  replies[host].ports.at(index++)};
    }
  }
  return listeners;
}

}  // namespace

discovery::LeafDiscovery probe_leaves(Agents& agents, const Plan& plan) {
  const std::vector<ProbeSource> sources = discovery::probe_sources_of(plan);
  const std::vector<ProbeTarget> listeners = start_listening(agents, plan, sources);
  const auto probe_hops = [&](std::span<const std::uint32_t> targets, Nanos wait) {
    protocol::SendHopProbes request{{}, wait};
    for (const std::uint32_t target : targets) {
      request.probe_targets.push_back(listeners[target]);
    }
    agents.send_to_all(request);
    std::vector<ProbeResult> all;
    for (const auto& [received] :
         agents.require<protocol::HopProbesReceived>(kProbingTimeout, "send its probes")) {
      all.insert(all.end(), received.begin(), received.end());
    }
    return all;
  };
  return discovery::discover_leaves(plan, sources, probe_hops);
}

discovery::RouteTracer route_tracer(Agents& agents, const Plan& plan) {
  return [&agents, &plan](std::span<const RouteProbe> probes) {
    const std::size_t batch_size = plan.topology.probe_rate;
    std::vector<std::string> routers(probes.size());
    for (std::size_t first = 0; first < probes.size(); first += batch_size) {
      const std::size_t count = std::min(batch_size, probes.size() - first);
      trace_batch(agents, plan, probes.subspan(first, count),
                  std::span{routers}.subspan(first, count));
    }
    return routers;
  };
}

}  // namespace crosstalk::controller
