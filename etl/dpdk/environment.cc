#include "etl/dpdk/environment.h"

#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_ethdev.h>
#include <sched.h>

#include <algorithm>
#include <numeric>

#include "core/error.h"
#include "etl/dpdk/ethernet_port.h"

namespace crosstalk::etl::dpdk {
namespace {

// Each way. The rings are locked in memory, and must fit the usual limit of 8 MiB.
constexpr Bytes kPacketRingBytes = 2 * kMiB;

std::string device_name(std::span<const PortSpec> ports, std::size_t index) {
  return ports[index].pci ? ports[index].name : fmt::format("net_af_packet{}", index);
}

std::string packet_socket_arguments(const PortSpec& port) {
  // The driver needs blocks that are both whole pages and whole frames. The host's queueing is not
  // bypassed.
  const auto page = static_cast<std::uint32_t>(::sysconf(_SC_PAGESIZE));
  const std::uint32_t frame = buffer_bytes(port.identity.mtu);
  const std::uint32_t block = std::lcm(frame, page);
  return fmt::format("iface={},blocksz={},framesz={},framecnt={},qdisc_bypass=0", port.name, block,
                     frame, kPacketRingBytes / block * (block / frame));
}

std::string remedy_for(const PortSpec& port) {
  if (port.pci) {
    return "it needs a driver that DPDK can use (see `dpdk-devbind.py --status`), hugepages "
           "(`sysctl vm.nr_hugepages=256`) and root";
  }
  return "the agent needs CAP_NET_RAW, a memlock limit (`ulimit -l`) of 8 MiB, and DPDK's "
         "net_af_packet driver";
}

}  // namespace

std::vector<std::string> environment_arguments(std::span<const PortSpec> ports, int cpu) {
  std::vector<std::string> arguments{"crosstalk", fmt::format("--lcores=0@{}", cpu),
                                     "--no-telemetry", "--log-level=*:error"};
  if (std::ranges::any_of(ports, &PortSpec::pci)) {
    arguments.emplace_back("--in-memory");
  } else {
    Bytes memory = 16 * kMiB;
    for (const PortSpec& port : ports) {
      memory += pool_bytes(port.identity.mtu);
    }
    arguments.insert(arguments.end(),
                     {"--no-pci", "--no-huge", "--no-shconf", "-m", std::to_string(memory / kMiB)});
  }
  for (std::size_t index = 0; index < ports.size(); ++index) {
    const PortSpec& port = ports[index];
    arguments.push_back(port.pci ? "--allow=" + port.name
                                 : fmt::format("--vdev={},{}", device_name(ports, index),
                                               packet_socket_arguments(port)));
  }
  return arguments;
}

std::vector<std::unique_ptr<PortDevice>> start(std::span<const PortSpec> ports) {
  std::vector<std::string> arguments = environment_arguments(ports, ::sched_getcpu());
  std::vector<char*> pointers;
  pointers.reserve(arguments.size());
  for (std::string& argument : arguments) {
    pointers.push_back(argument.data());
  }

  // DPDK pins the thread that starts it. Ours choose their own cores.
  cpu_set_t allowed;
  ::sched_getaffinity(0, sizeof allowed, &allowed);
  const int status = rte_eal_init(static_cast<int>(pointers.size()), pointers.data());
  ::sched_setaffinity(0, sizeof allowed, &allowed);
  if (status < 0) {
    fail("DPDK cannot start on {}: {}; {}", ports.front().name, rte_strerror(rte_errno),
         remedy_for(ports.front()));
  }

  std::vector<std::unique_ptr<PortDevice>> devices;
  for (std::size_t index = 0; index < ports.size(); ++index) {
    std::uint16_t id = 0;
    if (rte_eth_dev_get_port_by_name(device_name(ports, index).c_str(), &id) != 0) {
      fail("DPDK cannot open {}; {}", ports[index].name, remedy_for(ports[index]));
    }
    devices.push_back(open_ethernet_port(id, ports[index]));
  }
  return devices;
}

}  // namespace crosstalk::etl::dpdk
