#include "gen/agent/port_monitor.h"

#include <set>

#include "core/util/text.h"
#include "gen/counters/host_sources.h"

namespace crosstalk::agent {
namespace {

// Returns text that changes if the link goes down, however briefly. It is empty if there is no such
// interface.
std::string link_state(const std::string& interface) {
  const std::string folder = "/sys/class/net/" + interface;
  return read_first_line(folder + "/carrier").value_or("") +
         read_first_line(folder + "/carrier_down_count").value_or("");
}

std::vector<std::string> physical_interfaces_of(const Port& port) {
  return port.bond_members.empty() ? std::vector{port.cable} : port.bond_members;
}

std::vector<counters::Source> sources_of(const Plan& plan, const std::string& host,
                                         const Ports& ports) {
  std::vector<counters::Source> sources;
  std::set<std::string> seen;
  const auto is_new = [&](const std::string& key) { return seen.insert(key).second; };
  for (const LocalRank& local_rank : ports.local_ranks()) {
    const Port& port = local_rank.port;
    const PortId place{false, host, port.cable};
    const TransportKind transport_kind =
        plan.workloads[local_rank.workload].ranks[local_rank.rank].transport_kind;
    if (is_new("cable " + port.cable) && !link_state(port.cable).empty()) {
      sources.push_back(counters::interface_source(place, physical_interfaces_of(port)));
      sources.push_back(counters::link_flap_source(place, physical_interfaces_of(port)));
    }
    if (const std::string folder =
            fmt::format("/sys/class/infiniband/{}/ports/{}", port.rdma_device, port.rdma_port);
        transport_kind == TransportKind::rdma && is_new(folder)) {
      sources.push_back(counters::rdma_source(place, folder));
    } else if (transport_kind == TransportKind::kernel && is_new("tcp")) {
      sources.push_back(counters::kernel_tcp_source(host));
    } else if (transport_kind == TransportKind::dpdk && is_new("dpdk " + port.name)) {
      sources.push_back(counters::dpdk_source(
          place, port.driver,
          [&device = ports.dpdk_device(local_rank)] { return device.extended_statistics(); }));
    }
  }
  return sources;
}

}  // namespace

PortMonitor::PortMonitor(const Plan& plan, std::uint32_t host, const Ports& ports,
                         std::optional<std::uint32_t> cpu) {
  for (const LocalRank& local_rank : ports.local_ranks()) {
    links_[local_rank.port.name] = link_state(local_rank.port.name);
    for (const std::string& interface : physical_interfaces_of(local_rank.port)) {
      links_[interface] = link_state(interface);
    }
  }
  if (const Monitoring& monitoring = plan.monitoring; monitoring.sample_every > 0ns) {
    sampler_.emplace(sources_of(plan, plan.hosts.at(host).name, ports), monitoring.sample_every,
                     monitoring.abort_paused, cpu);
    std::map<PortId, BitRate> link_rates;
    for (const LocalRank& local_rank : ports.local_ranks()) {
      if (const auto rate = local_rank.port.link_rate) {
        link_rates[{false, plan.hosts.at(host).name, local_rank.port.cable}] = *rate;
      }
    }
    sampler_->set_link_rates(link_rates);
  }
}

void PortMonitor::start(Time origin) {
  if (sampler_) {
    sampler_->start(origin);
  }
}

void PortMonitor::end_load() {
  if (sampler_) {
    sampler_->end_load();
  }
}

std::optional<std::string> PortMonitor::failed_link() const {
  for (const auto& [interface, initial_state] : links_) {
    if (link_state(interface) != initial_state) {
      return interface;
    }
  }
  return std::nullopt;
}

void PortMonitor::check_pauses() const {
  if (sampler_) {
    sampler_->check();
  }
}

}  // namespace crosstalk::agent
