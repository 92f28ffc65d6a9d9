#include "etl/dpdk/environment.h"

#include <rte_dev.h>
#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_ethdev.h>
#include <sched.h>

#include <algorithm>
#include <numeric>
#include <thread>

#include "core/util/bundle.h"
#include "core/util/error.h"
#include "core/util/text.h"
#include "etl/dpdk/ethernet_port.h"

namespace crosstalk::etl::dpdk {
namespace {

// The size of the rings in each direction, over all queues. They are locked in memory, and must fit
// the usual limit of 8 MiB.
constexpr Bytes kPacketRingBytes = 2 * kMiB;
constexpr Nanos kLinkTimeout = 9s;
// The optics of a 200G or 400G port may take much longer to come up.
constexpr Nanos kPciLinkTimeout = 30s;
constexpr Nanos kMemifConnectTimeout = 1s;
constexpr Nanos kMemifDisconnectDelay = 100ms;
constexpr std::string_view kZeroCopy = "zero-copy=yes";

std::string device_name(std::span<const PortSpec> ports, std::size_t index) {
  return ports[index].attachment == Attachment::packet_socket
             ? fmt::format("net_af_packet{}", index)
             : ports[index].name;
}

std::string packet_socket_arguments(const PortSpec& port) {
  // The driver needs blocks that hold a whole number of both pages and frames. The host's queueing
  // discipline stays in the path.
  const auto page = static_cast<std::uint32_t>(::sysconf(_SC_PAGESIZE));
  const std::uint32_t frame = frame_bytes(port.identity.mtu);
  const std::uint32_t block = std::lcm(frame, page);
  const Bytes blocks = std::max<Bytes>(kPacketRingBytes / port.queues / block, 1);
  return fmt::format("iface={},qpairs={},blocksz={},framesz={},framecnt={},qdisc_bypass=0",
                     port.name, port.queues, block, frame, blocks * (block / frame));
}

std::string port_argument(std::span<const PortSpec> ports, std::size_t index) {
  const PortSpec& port = ports[index];
  std::vector<std::string> parts{
      (port.attachment == Attachment::pci ? "--allow=" : "--vdev=") + device_name(ports, index),
      port.attachment == Attachment::packet_socket ? packet_socket_arguments(port) : "",
      port.arguments};
  std::erase(parts, "");
  return join(parts, ",");
}

std::string remedy_for(const PortSpec& port) {
  if (port.attachment == Attachment::pci) {
    return "run the agent as root, with DPDK's driver for this NIC installed, and check any driver "
           "arguments; its log has DPDK's error messages";
  }
  if (port.attachment == Attachment::virtual_device) {
    return "check its arguments, and that its other end runs; the agent's log has DPDK's error "
           "messages";
  }
  return "the agent needs CAP_NET_RAW, a memlock limit (`ulimit -l`) of 8 MiB, and DPDK's "
         "net_af_packet driver";
}

std::unique_ptr<StartedPort> try_port(const std::string& name, const PortSpec& spec,
                                      Nanos link_timeout) {
  std::uint16_t id = 0;
  if (rte_eth_dev_get_port_by_name(name.c_str(), &id) != 0) {
    fail("DPDK cannot open {}; {}", spec.name, remedy_for(spec));
  }
  return open_ethernet_port(id, spec, link_timeout);
}

// A memif client connects only once, as it starts, and is refused if its server has not started
// yet. A zero-copy client does not survive a refusal, so the retries use a client without
// zero-copy.
std::unique_ptr<StartedPort> connect_memif(const PortSpec& spec) {
  const auto try_connect = [&](const std::string& arguments) {
    rte_eal_hotplug_remove("vdev", spec.name.c_str());
    std::this_thread::sleep_for(kMemifDisconnectDelay);
    rte_eal_hotplug_add("vdev", spec.name.c_str(), arguments.c_str());
    return try_port(spec.name, spec, kMemifConnectTimeout);
  };
  std::string without_zero_copy = spec.arguments;
  if (const std::size_t at = without_zero_copy.find(kZeroCopy); at != std::string::npos) {
    without_zero_copy.replace(at, kZeroCopy.size(), "zero-copy=no");
  }
  for (const Time deadline = Clock::now() + kLinkTimeout; Clock::now() < deadline;) {
    if (try_connect(without_zero_copy)) {
      return try_connect(spec.arguments);
    }
  }
  return nullptr;
}

// They are given by name, since DPDK refuses a path through a folder that anyone can write.
void add_bundled_drivers(const std::filesystem::path& bundle, std::vector<std::string>& arguments) {
  for (const auto& file : std::filesystem::directory_iterator(bundle / "lib")) {
    const std::string name = file.path().filename();
    if (!file.is_symlink() &&
        (name.starts_with("librte_net_") || name.starts_with("librte_mempool_"))) {
      arguments.insert(arguments.end(), {"-d", name});
    }
  }
}

std::unique_ptr<StartedPort> open_port(const std::string& name, const PortSpec& spec) {
  const bool is_memif_client =
      name.starts_with("net_memif") && spec.arguments.find("role=server") == std::string::npos;
  auto port = is_memif_client
                  ? connect_memif(spec)
                  : try_port(name, spec,
                             spec.attachment == Attachment::pci ? kPciLinkTimeout : kLinkTimeout);
  if (!port) {
    fail("the link of {} is down; {}", spec.name,
         spec.attachment == Attachment::virtual_device ? "start its other end"
                                                       : "check its cable and switch port");
  }
  return port;
}

}  // namespace

std::vector<std::string> environment_arguments(std::span<const PortSpec> ports, int cpu) {
  std::vector<std::string> arguments{"crosstalk", fmt::format("--lcores=0@{}", cpu),
                                     "--no-telemetry", "--log-level=*:error"};
  if (std::ranges::count(ports, Attachment::pci, &PortSpec::attachment) > 0) {
    arguments.emplace_back("--in-memory");
  } else {
    Bytes memory = kEnvironmentBytes;
    for (const PortSpec& port : ports) {
      memory += memory_bound(port);
    }
    // memif can share this memory, and so spare a copy, only if it is one file.
    arguments.insert(arguments.end(), {"--no-pci", "--no-huge", "--single-file-segments",
                                       "--no-shconf", "-m", std::to_string(memory / kMiB)});
  }
  for (std::size_t index = 0; index < ports.size(); ++index) {
    arguments.push_back(port_argument(ports, index));
  }
  return arguments;
}

std::vector<std::unique_ptr<StartedPort>> start(std::span<const PortSpec> ports) {
  std::vector<std::string> arguments = environment_arguments(ports, ::sched_getcpu());
  if (const auto bundle = bundle_folder()) {
    add_bundled_drivers(*bundle, arguments);
  }
  std::vector<char*> pointers;
  pointers.reserve(arguments.size());
  for (std::string& argument : arguments) {
    pointers.push_back(argument.data());
  }

  // DPDK pins the calling thread. Restore its affinity, since our threads choose their own cores.
  cpu_set_t allowed;
  ::sched_getaffinity(0, sizeof allowed, &allowed);
  const int status = rte_eal_init(static_cast<int>(pointers.size()), pointers.data());
  ::sched_setaffinity(0, sizeof allowed, &allowed);
  if (status < 0) {
    fail("DPDK cannot start on {}: {}; {}", ports.front().name, rte_strerror(rte_errno),
         remedy_for(ports.front()));
  }

  std::vector<std::unique_ptr<StartedPort>> devices;
  devices.reserve(ports.size());
  for (std::size_t index = 0; index < ports.size(); ++index) {
    devices.push_back(open_port(device_name(ports, index), ports[index]));
  }
  return devices;
}

}  // namespace crosstalk::etl::dpdk
