#pragma once

#include <string>
#include <vector>

#include "core/net/handshake.h"
#include "gen/host/interfaces.h"
#include "rdma/ports.h"

// A snapshot of this host's interfaces, RDMA devices, hugepages and TCP settings. The functions in
// placement.h and dpdk_placement.h choose ports from it, and tests build one by hand.

namespace crosstalk::host {

struct RdmaPort {
  rdma::PortDetails details;
  std::optional<Hardware> hardware;
};

// Any RDMA device that the kernel has, even one that is iWARP or has no verbs provider.
struct RdmaDevice {
  std::string name;
  std::string parent;  // The interface that a software device runs on.
  std::optional<Hardware> hardware;
  bool iwarp = false;
  std::string device_file;  // Such as "/dev/infiniband/uverbs0". Empty without ib_uverbs.
  bool can_open_file = false;
};

// The pool of hugepages of one size on one NUMA node. `total` and `free` count pages.
struct HugePages {
  std::uint32_t node = 0;
  Bytes page_bytes = 0;
  Bytes total = 0;
  Bytes free = 0;
};

struct HostDevices {
  std::vector<Interface> interfaces;
  std::vector<RdmaPort> rdma_ports;
  std::string congestion_control;  // The kernel's default.
  bool asks_for_ecn = false;       // Whether outgoing connections request ECN.
  std::vector<RdmaDevice> rdma_devices;
  std::vector<HugePages> hugepages;
  PortRange ephemeral_ports{32768, 60999};
  std::vector<PortRange> reserved_ports;
  std::optional<std::uint32_t> rdma_core;  // Its major version.
  bool has_ice_package = false;            // The DDP package that DPDK's ice driver loads.

  const Interface* interface(std::string_view name) const;
  // `name` is an interface or an RDMA device. Returns false if there is no such port.
  bool link_is_down(std::string_view name) const;
};

HostDevices list_host_devices();
// Completes what system calls and libibverbs have told with the files under `root`, which is "/" on
// a real host.
HostDevices describe_host(const std::filesystem::path& root, std::vector<Interface> interfaces,
                          std::vector<rdma::PortDetails> rdma_ports);

}  // namespace crosstalk::host
