#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/plan/dscp.h"
#include "core/plan/stored_fields.h"
#include "core/util/ip_address.h"
#include "core/util/units.h"

// The hosts of a run and their network ports. A Host comes from the scenario, and a Port is
// reported by the host's agent.

namespace crosstalk {

inline constexpr std::uint16_t kDefaultAgentPort = 7471;

// Settings that override what the agent would choose or detect.
struct HostSettings {
  std::string rdma_device;
  std::string rdma_filter;  // In the syntax of NCCL_IB_HCA.
  std::optional<std::uint32_t> gid_index;
  std::optional<std::uint16_t> pkey_index;
  AddressFamily address_family = AddressFamily::any;
  std::optional<BitRate> link_rate;
  bool nic_clock = true;  // Use the NIC's completion timestamps if it has them.

  bool operator==(const HostSettings&) const = default;
  static void fields(auto& self, auto visit) {
    visit(stored("rdma_device", self.rdma_device), stored("rdma_filter", self.rdma_filter),
          stored("gid_index", self.gid_index), stored("pkey_index", self.pkey_index),
          stored("address_family", self.address_family), stored("link_rate_bps", self.link_rate),
          stored("nic_clock", self.nic_clock));
  }
};

// How ssh logs in to a host, if its host list says so.
struct Login {
  std::string user;
  std::optional<std::uint16_t> port;

  bool operator==(const Login&) const = default;
  static void fields(auto& self, auto visit) {
    visit(stored("ssh_user", self.user), stored("ssh_port", self.port));
  }
};

struct Host {
  std::string name;
  std::string address;  // The address and port on which the host's agent listens.
  std::uint16_t port = kDefaultAgentPort;
  HostSettings settings;
  std::uint32_t nics = 0;  // The number of NICs that the agent can use. Zero until it has answered.
  Login login;

  bool operator==(const Host&) const = default;
  static void fields(auto& self, auto visit) {
    visit(stored("name", self.name), stored("address", self.address), stored("port", self.port),
          flattened(self.settings), stored("nics", self.nics), flattened(self.login));
  }
};

// A NIC's QoS configuration, read through DCB netlink.
struct Qos {
  std::uint8_t lossless = 0;  // Bit N is set if priority N has PFC.
  // Character N is the priority of DSCP N as a digit, or '-' if that DSCP is not mapped. The string
  // is empty if the NIC trusts PCP.
  std::string priorities;

  // Returns nothing if the NIC trusts PCP. An unmapped DSCP has priority 0.
  std::optional<int> priority_of(Dscp dscp) const {
    if (dscp >= priorities.size()) {
      return std::nullopt;
    }
    return priorities[dscp] == '-' ? 0 : priorities[dscp] - '0';
  }
  bool is_lossless(int priority) const { return (lossless >> priority & 1) != 0; }

  bool operator==(const Qos&) const = default;
  static void fields(auto& self, auto visit) {
    visit(stored("lossless", self.lossless), stored("priorities", self.priorities));
  }
};

// The link from a PCIe device towards the CPU.
struct PcieLink {
  std::string slot;  // The device's PCI domain and bus, such as "0000:3b".
  BitRate rate;      // The rate after line coding.

  bool operator==(const PcieLink&) const = default;
  static void fields(auto& self, auto visit) {
    visit(stored("slot", self.slot), stored("rate_bps", self.rate));
  }
};

// The network port that an agent chose for a rank.
struct Port {
  std::string name;  // An interface name or a PCI address. It may be empty on InfiniBand.
  // The physical port beneath any VLAN or virtual function. Ranks on one host that have the same
  // value share a link.
  std::string cable;
  std::string address;
  std::string driver;
  std::string firmware;
  std::optional<Qos> qos;
  std::uint32_t mtu = 0;  // The path MTU for RDMA, or the IP MTU for TCP.
  bool ipv6 = false;
  bool vlan = false;
  bool emulated = false;
  std::optional<BitRate> link_rate;
  std::optional<BitRate> pcie_rate;
  std::uint32_t pcie_lanes = 0;      // The negotiated link width, or zero if unknown.
  std::uint32_t pcie_max_lanes = 0;  // The width that the card supports, or zero if unknown.
  std::optional<std::uint32_t> numa_node;
  std::string pci_address;
  std::string congestion_control;         // TCP only.
  std::vector<PcieLink> pcie_uplinks;     // The uplinks of the PCIe switches above the card.
  std::vector<std::string> bond_members;  // Set if `cable` is a bond.
  std::optional<bool> link_pause;         // Whether IEEE 802.3x pause is on in either direction.

  // DPDK only.
  std::vector<std::string> offloads;
  bool shared = false;  // The kernel also uses the port, and DPDK borrows its IP address.

  // RDMA only.
  std::string rdma_device;
  std::uint8_t rdma_port = 0;
  std::uint32_t gid_index = 0;
  bool infiniband = false;
  bool nic_clock = false;  // The NIC timestamps completions. Otherwise they are timed when polled.
  std::uint16_t pkey_index = 0;
  std::uint16_t partition = 0;  // On InfiniBand, the partition key without its membership bit.

  bool operator==(const Port&) const = default;
  static void fields(auto& self, auto visit) {
    visit(stored("name", self.name), stored("address", self.address), stored("cable", self.cable),
          stored("driver", self.driver), stored("firmware", self.firmware), stored("qos", self.qos),
          stored("mtu", self.mtu), stored("ipv6", self.ipv6), stored("vlan", self.vlan),
          stored("emulated", self.emulated), stored("link_rate_bps", self.link_rate),
          stored("pcie_rate_bps", self.pcie_rate), stored("pcie_lanes", self.pcie_lanes),
          stored("pcie_most_lanes", self.pcie_max_lanes), stored("numa_node", self.numa_node),
          stored("pci_address", self.pci_address),
          stored("congestion_control", self.congestion_control), stored("offloads", self.offloads),
          stored("shared", self.shared), stored("rdma_device", self.rdma_device),
          stored("rdma_port", self.rdma_port), stored("gid_index", self.gid_index),
          stored("infiniband", self.infiniband), stored("nic_clock", self.nic_clock),
          stored("pcie_uplinks", self.pcie_uplinks), stored("bond_members", self.bond_members),
          stored("link_pause", self.link_pause), stored("pkey_index", self.pkey_index),
          stored("partition", self.partition));
  }
};

}  // namespace crosstalk
