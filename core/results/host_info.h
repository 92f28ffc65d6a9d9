#pragma once

#include "core/plan/plan.h"
#include "core/util/error.h"

// What an agent tells `crosstalk doctor`.

namespace crosstalk {

// One NIC's port, as each kind of workload would use it, or why it could not.
struct PortInfo {
  std::string name;  // Empty for the control interface.
  std::optional<Port> rdma;
  std::optional<Port> tcp;
  Problem why_no_rdma;
  Problem why_no_tcp;
};

struct HostInfo {
  std::vector<PortInfo> ports;
  std::optional<Bytes> memlock;  // Unset: unlimited.
  Bytes hugepages = 0;
  std::vector<Problem> dpdk_problems;  // Why a DPDK port would be refused.
};

// Why a host cannot take part.
struct HostProblem {
  std::string host;
  Problem problem;
};

}  // namespace crosstalk
