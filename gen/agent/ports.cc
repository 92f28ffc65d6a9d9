#include "gen/agent/ports.h"

#include <algorithm>

#include "collectives/collective.h"
#include "collectives/tcp_transport.h"
#include "core/error.h"
#include "core/text.h"
#include "etl/kernel/engine.h"
#include "etl/shuffle.h"
#include "gen/agent/options.h"
#include "rdma/transport.h"

namespace crosstalk::agent {
namespace {

constexpr std::uint32_t kEthernetMtu = 1500;

const control::DpdkPortOption& choose_dpdk_port(const control::Configure& given,
                                                const std::string& pick) {
  if (given.dpdk_ports.empty()) {
    fail(
        "the agent has no DPDK port; restart it with --dpdk-port and --dpdk-address, or set engine "
        "= \"kernel\"");
  }
  std::vector<std::string> names;
  for (const control::DpdkPortOption& option : given.dpdk_ports) {
    if (pick.empty() || pick == option.name) {
      return option;
    }
    names.push_back(option.name);
  }
  fail("{} is not one of the agent's DPDK ports; {}", quote(pick), suggest(pick, names));
}

Port describe_pci_port(const control::DpdkPortOption& option, const host::Survey& survey) {
  const host::Hardware hardware =
      host::read_hardware("/sys/bus/pci/devices/" + option.name).value_or(host::Hardware{});
  Port port{.name = option.name,
            .mtu = option.mtu.value_or(kEthernetMtu),
            .pcie_rate = hardware.pcie_rate,
            .numa_node = hardware.numa_node};
  // With mlx5 the kernel keeps its interface, and DPDK would take that one's traffic and set its
  // MTU.
  for (const host::Interface& interface : survey.interfaces) {
    if (interface.hardware && interface.hardware->pci_address == option.name) {
      if (!interface.addresses.empty()) {
        fail(
            "{} is in use as {}, and DPDK would take its traffic; give --dpdk-port a virtual "
            "function or another port, or set engine = \"kernel\"",
            option.name, interface.name);
      }
      port.mtu = interface.mtu;
    }
  }
  return port;
}

Port describe_dpdk_port(const control::DpdkPortOption& option, const host::Survey& survey) {
  if (is_pci_address(option.name)) {
    return describe_pci_port(option, survey);
  }
  const host::Interface* interface = survey.interface(option.name);
  if (interface == nullptr || !interface->up) {
    fail("the DPDK port {0} is down; run `ip link set {0} up`, and check its cable", option.name);
  }
  constexpr std::uint32_t kLargestMtu = 9600;
  Port port = host::port_of(*interface);
  port.mtu = std::min(port.mtu, option.mtu.value_or(kLargestMtu));
  port.emulated = true;  // A packet socket is no measure of a NIC.
  return port;
}

}  // namespace

Ports::Ports(const Plan& plan, std::uint32_t host, const control::Configure& given)
    : plan_(plan), settings_(plan.hosts.at(host).settings), given_(given) {
  for (const std::uint32_t workload : all_workloads(plan)) {
    for (std::uint32_t rank = 0; rank < plan.workloads[workload].ranks.size(); ++rank) {
      if (plan.workloads[workload].ranks[rank].host == host) {
        seats_.push_back({workload, rank});
      }
    }
  }
  // Starting DPDK on an interface can move its GIDs, so they are looked up afterwards.
  start_dpdk();
  const host::Survey survey = host::survey_host();
  for (Seat& seat : seats_) {
    place(seat, survey);
  }
}

host::Wish Ports::wish_for(const Seat& seat) const {
  return {given_.nics, given_.control_address, rank_of(seat).nic, settings_};
}

void Ports::start_dpdk() {
  const host::Survey survey = host::survey_host();
  std::vector<etl::dpdk::PortSpec> specs;
  for (Seat& seat : seats_) {
    if (rank_of(seat).carrier == Carrier::rdma) {
      // DPDK is slow to start, so a missing device is reported first.
      host::place_rdma(survey, wish_for(seat), plan_.workloads[seat.workload].dscp);
    }
    if (rank_of(seat).carrier != Carrier::dpdk) {
      continue;
    }
    const control::DpdkPortOption& option = choose_dpdk_port(given_, rank_of(seat).nic);
    seat.lane = std::ranges::find(specs, option.name, &etl::dpdk::PortSpec::name) - specs.begin();
    if (seat.lane == specs.size()) {
      Port port = describe_dpdk_port(option, survey);
      port.address = IpAddress::from_ipv4(option.address).text();
      specs.push_back({option.name,
                       is_pci_address(option.name),
                       {.address = option.address,
                        .prefix_length = option.prefix_length,
                        .gateway = option.gateway,
                        .mtu = port.mtu}});
      dpdk_ports_.push_back({std::move(port)});
    }
  }
  if (specs.empty()) {
    return;
  }
  for (auto& device : etl::dpdk::start(specs)) {
    DpdkPort& started = dpdk_ports_[lanes_++];
    started.port.driver = device->driver();
    started.port.emulated |= started.port.driver == "net_virtio";
    started.port.link_rate = device->link_rate() ? device->link_rate() : started.port.link_rate;
    started.port.congestion_control = "cubic";
    started.device = std::move(device);
  }
}

void Ports::place(Seat& seat, const host::Survey& survey) {
  const Carrier carrier = rank_of(seat).carrier;
  if (carrier == Carrier::dpdk) {
    seat.port = dpdk_ports_[seat.lane].port;
  } else {
    seat.lane = lanes_++;
    seat.port = carrier == Carrier::rdma
                    ? host::place_rdma(survey, wish_for(seat), plan_.workloads[seat.workload].dscp)
                    : host::place_kernel(survey, wish_for(seat));
  }
  for (const auto& stated : {given_.link_rate, settings_.link_rate}) {
    seat.port.link_rate = stated ? stated : seat.port.link_rate;
  }
}

std::vector<std::optional<std::uint32_t>> Ports::numa_nodes() const {
  std::vector<std::optional<std::uint32_t>> nodes(lanes_);
  for (const Seat& seat : seats_) {
    nodes[seat.lane] = seat.port.numa_node;
  }
  return nodes;
}

const rdma::Device& Ports::rdma_device(const Port& port) {
  const std::string key = fmt::format("{}:{}:{}", port.rdma_device, port.rdma_port, port.gid_index);
  return rdma_devices_.try_emplace(key, port).first->second;
}

std::unique_ptr<Workload> Ports::make_workload(const Seat& seat, std::uint32_t round) {
  const WorkloadPlan& workload = plan_.workloads[seat.workload];
  const Assignment assignment{workload, seat.rank, seat.port, rank_names(plan_, workload),
                              round_seed(plan_, round, seat.workload)};
  const Carrier carrier = rank_of(seat).carrier;
  if (workload.collective() != nullptr) {
    collectives::Schedule schedule = collectives::schedule_of(assignment);
    auto transport = carrier == Carrier::rdma
                         ? rdma::make_transport(rdma_device(seat.port), assignment, schedule)
                         : collectives::make_tcp_transport(assignment, schedule);
    return std::make_unique<collectives::Collective>(assignment, std::move(schedule),
                                                     std::move(transport));
  }
  const etl::Pattern pattern = etl::all_to_all(workload, seat.rank);
  if (carrier == Carrier::kernel) {
    return std::make_unique<etl::Shuffle>(assignment, pattern,
                                          etl::kernel::make_engine(assignment, pattern));
  }
  DpdkPort& port = dpdk_ports_[seat.lane];
  const auto stack = port.stack.expired() ? etl::tcp::make_stack(*port.device) : port.stack.lock();
  port.stack = stack;
  return std::make_unique<etl::Shuffle>(assignment, pattern,
                                        etl::tcp::make_engine(stack, assignment, pattern));
}

void Ports::check() const {
  for (const auto& [key, device] : rdma_devices_) {
    device.check_events();
  }
}

}  // namespace crosstalk::agent
