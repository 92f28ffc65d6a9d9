#include "gen/controller/probing.h"

#include "core/util/random.h"

namespace crosstalk::controller {
namespace {

constexpr Nanos kProbingLimit = 30s;

// At most a second's worth.
void send_batch(Agents& agents, const Plan& plan, std::span<const RouteProbe> probes,
                std::span<std::string> routers) {
  std::vector<protocol::TraceRoutes> orders(agents.size());
  std::vector<std::vector<std::size_t>> places(agents.size());
  for (std::size_t index = 0; const RouteProbe& probe : probes) {
    const std::uint32_t host = plan.workloads[probe.workload].ranks[probe.rank].host;
    orders[host].probes.push_back(probe);
    places[host].push_back(index++);
  }
  const Nanos span = Nanos{1s} * std::ssize(probes) / plan.topology.probe_rate;
  for (std::size_t host = 0; protocol::TraceRoutes & order : orders) {
    order.gap = span / std::max<std::int64_t>(std::ssize(order.probes), 1);
    agents.send(host++, order);
  }
  const auto replies = agents.require<protocol::RoutesTraced>(kProbingLimit, "trace its routes");
  for (std::size_t host = 0; host < replies.size(); ++host) {
    for (std::size_t index = 0; const std::size_t place : places[host]) {
      routers[place] = replies[host].routers.at(index++);
    }
  }
}

}  // namespace

LeafDiscovery discover_leaves(Agents& agents, const Plan& plan) {
  const std::vector<ProbeSource> probe_sources = probe_sources_of(plan);
  const auto rank_at = [&](const ProbeSource& probe_source) -> const Rank& {
    return plan.workloads[probe_source.workload].ranks[probe_source.rank];
  };
  std::vector<protocol::Listen> orders(agents.size(), {unguessable_number()});
  for (const ProbeSource& probe_source : probe_sources) {
    orders[rank_at(probe_source).host].probe_sources.push_back(probe_source);
  }
  for (std::size_t host = 0; host < orders.size(); ++host) {
    agents.send(host, orders[host]);
  }
  std::vector<ProbeTarget> all(probe_sources.size());
  const auto replies = agents.require<protocol::Listening>(kProbingLimit, "listen for probes");
  for (std::size_t host = 0; host < orders.size(); ++host) {
    for (std::size_t index = 0; const ProbeSource& probe_source : orders[host].probe_sources) {
      all[probe_source.number] = {probe_source.number,
                                  rank_at(probe_source).port.value_or(Port{}).address,
                                  replies[host].ports.at(index++)};
    }
  }
  return group_into_leaves(
      plan, probe_sources, [&](std::span<const std::uint32_t> probe_targets, Nanos span) {
        protocol::SendHopProbes order{.span = span};
        for (const std::uint32_t probe_source : probe_targets) {
          order.probe_targets.push_back(all[probe_source]);
        }
        agents.send_to_all(order);
        std::vector<ProbeResult> heard;
        for (const auto& reply :
             agents.require<protocol::HopProbesReceived>(kProbingLimit, "send its probes")) {
          heard.insert(heard.end(), reply.heard.begin(), reply.heard.end());
        }
        return heard;
      });
}

std::vector<std::string> send_probes(Agents& agents, const Plan& plan,
                                     std::span<const RouteProbe> probes) {
  std::vector<std::string> routers(probes.size());
  for (std::size_t first = 0; first < probes.size(); first += plan.topology.probe_rate) {
    const std::size_t count =
        std::min<std::size_t>(plan.topology.probe_rate, probes.size() - first);
    send_batch(agents, plan, probes.subspan(first, count),
               std::span{routers}.subspan(first, count));
  }
  return routers;
}

}  // namespace crosstalk::controller
