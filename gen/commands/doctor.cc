#include "gen/controller/doctor.h"

#include <algorithm>
#include <thread>

#include "gen/controller/conductor.h"
#include "gen/controller/other_traffic.h"

namespace crosstalk::controller {
namespace {

// For agents to end one visit's workers before the next.
constexpr Nanos kBetweenVisits = 1s;
constexpr std::uint32_t kMostRoundsMapped = 20;

std::vector<control::Examine> examinations_for(const DoctorsOrders& orders,
                                               std::span<const Host> hosts) {
  std::map<std::string, std::vector<std::string>> picks;
  for (const Rank& rank : orders.picks) {
    std::vector<std::string>& nics = picks[orders.hosts.at(rank.host).name];
    if (!rank.nic.empty() && std::ranges::count(nics, rank.nic) == 0) {
      nics.push_back(rank.nic);
    }
  }
  std::vector<control::Examine> all;
  for (const Host& host : hosts) {
    all.push_back({picks[host.name], host.settings, orders.roce.sent});
  }
  return all;
}

std::string network_name(const Port& port, bool rdma) {
  if (rdma && port.infiniband) {
    return "InfiniBand";
  }
  return fmt::format("{}{}", rdma ? "RDMA" : "TCP", port.ipv6 ? " over IPv6" : "");
}

// Stand-ins, of which only the ranks and the marks are used. Ports of unlike networks cannot meet.
std::vector<WorkloadPlan> workloads_for(const DoctorsOrders& orders,
                                        std::span<const analysis::ExaminedHost> hosts) {
  const std::vector<analysis::CheckupRow> rows = analysis::rows_of(hosts);
  const bool has_rails = std::ranges::any_of(rows, [](const auto& row) { return row.rail > 0; });
  std::map<std::string, WorkloadPlan> by_name;
  for (const analysis::CheckupRow& row : rows) {
    for (const bool rdma : {true, false}) {
      const std::optional<Port>& port = rdma ? row.port->rdma : row.port->tcp;
      if (!port) {
        continue;
      }
      const Marks& marks = rdma ? orders.roce : orders.tcp;
      const std::string name =
          network_name(*port, rdma) + (has_rails ? fmt::format(", rail {}", row.rail) : "");
      const WorkloadPlan empty{.name = name, .dscp = marks.sent, .expect_dscp = marks.expected};
      by_name.try_emplace(name, empty)
          .first->second.ranks.push_back({static_cast<std::uint32_t>(row.host - hosts.data()),
                                          row.port->name, rdma ? Carrier::rdma : Carrier::kernel});
      by_name.at(name).ranks.back().rail = static_cast<std::uint32_t>(row.rail);
    }
  }
  std::vector<WorkloadPlan> workloads;
  for (auto& [name, workload] : by_name) {
    if (workload.ranks.size() > 1) {
      workloads.push_back(std::move(workload));
    }
  }
  return workloads;
}

analysis::Checkup examine(const DoctorsOrders& orders, const std::vector<Host>& hosts,
                          Conductor& conductor) {
  analysis::Checkup checkup{.hosts = conductor.examine(examinations_for(orders, hosts)),
                            .roce_dscp = orders.roce.sent};
  conductor.prepare({.name = "doctor",
                     .watching = {.abort_paused = std::nullopt},
                     .hosts = hosts,
                     .switches = orders.switches,
                     .workloads = workloads_for(orders, checkup.hosts),
                     .loads = false});
  checkup.plan = conductor.plan();
  return checkup;
}

analysis::Checkup examine_and_try(const DoctorsOrders& orders, const std::vector<Host>& hosts,
                                  Conductor& conductor) {
  analysis::Checkup checkup = examine(orders, hosts, conductor);
  conductor.listen(kLongestQuiet);
  auto [paths, counters] = conductor.check_paths(static_cast<std::uint32_t>(hosts.size()));
  checkup.paths = std::move(paths);
  checkup.watched = kLongestQuiet;
  checkup.warnings = warn_of_other_traffic(checkup.plan, counters.traces, kLongestQuiet);
  std::ranges::move(counters.warnings, std::back_inserter(checkup.warnings));
  checkup.traces = std::move(counters.traces);
  return checkup;
}

analysis::Checkup visit_those_that_answer(const DoctorsOrders& orders, const Access& access,
                                          decltype(examine)* visit) {
  std::vector<Host> hosts = orders.hosts;
  std::vector<HostProblem> lost;
  while (true) {
    try {
      Conductor conductor(hosts, access);
      analysis::Checkup checkup = visit(orders, hosts, conductor);
      checkup.lost_agents = lost;
      return checkup;
    } catch (const AgentsFailed& failure) {
      std::ranges::copy(failure.troubles(), std::back_inserter(lost));
      std::erase_if(hosts, [&](const Host& host) {
        return std::ranges::count(lost, host.name, &HostProblem::host) > 0;
      });
      if (hosts.empty()) {
        throw AgentsFailed(lost, failure.are_lost());
      }
    }
    std::this_thread::sleep_for(kBetweenVisits);
  }
}

}  // namespace

analysis::Checkup check_up(const DoctorsOrders& orders, const Access& access) {
  return visit_those_that_answer(orders, access, examine_and_try);
}

analysis::Checkup look_over(const DoctorsOrders& orders, const Access& access) {
  return visit_those_that_answer(orders, access, examine);
}

analysis::PathMap map_paths(const DoctorsOrders& orders, const Access& access) {
  Conductor conductor(orders.hosts, access);
  examine(orders, orders.hosts, conductor);
  const std::vector<analysis::TracedRoute> routes = conductor.explore_spines();
  return {conductor.plan(), routes};
}

analysis::PathMap map_paths(const Plan& plan, const Access& access) {
  Conductor conductor(plan.hosts, access);
  conductor.prepare(plan);
  analysis::PathMap map{.routes = conductor.explore_spines()};
  for (std::uint32_t round = 0; round < std::min(plan.timing.rounds, kMostRoundsMapped); ++round) {
    map.flows.push_back(conductor.flows_in(round));
  }
  map.plan = conductor.plan();
  return map;
}

}  // namespace crosstalk::controller
