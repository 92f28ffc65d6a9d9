#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/plan/plan.h"
#include "core/util/error.h"

// The details of its host that an agent reports to `crosstalk doctor`.

namespace crosstalk {

// One NIC port as RDMA and TCP workloads would use it, or the reason why they cannot.
struct PortInfo {
  std::string name;  // Empty for the control interface.
  std::optional<Port> rdma;
  std::optional<Port> tcp;
  Problem why_no_rdma;
  Problem why_no_tcp;
  std::vector<InterfaceAddress> addresses;  // All addresses of the port's interface.
  // The host's other interfaces that answer ARP for this port's address, from the same subnet.
  std::vector<std::string> also_answer_arp;
  bool is_virtual_function = false;
};

struct DpdkPortInfo {
  std::string name;
  std::string cable;  // As Port::cable. Empty if the port would be refused.
};

struct HostInfo {
  std::vector<PortInfo> ports;
  std::optional<Bytes> memlock;  // The limit on locked memory. Unset means unlimited.
  Bytes hugepages = 0;
  std::vector<Problem> dpdk_problems;  // Why a DPDK port would be refused.
  std::string
      network_id;  // Agents with the same value share a network namespace, and its addresses.
  std::vector<DpdkPortInfo> dpdk_ports;  // In the order of the agent's flags.
  bool in_pod = false;
  std::optional<double> cpu_limit;  // In cores. It is set only if the agent could use more.
};

// Why a host cannot take part.
struct HostProblem {
  std::string host;
  Problem problem;
};

}  // namespace crosstalk
