#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/plan/plan.h"
#include "core/util/ip_address.h"

namespace crosstalk::rdma {

enum class GidType : std::uint8_t { infiniband, roce_v1, roce_v2 };

struct Gid {
  std::uint32_t index = 0;
  GidType type = GidType::infiniband;
  IpAddress address;
  std::string interface;  // RoCE only. A port's VLANs have entries of their own.
};

// An RDMA port as the host reports it.
struct PortFacts {
  std::string device;
  std::uint8_t number = 1;
  bool active = false;
  bool infiniband = false;
  bool software = false;  // Soft-RoCE.
  std::uint32_t mtu = 0;
  std::optional<BitRate> rate;
  std::vector<Gid> gids;
  // A traffic class that the driver puts in place of the one asked for.
  std::optional<std::uint8_t> forced_traffic_class;
  std::string firmware;
  bool stamps_completions = false;
};

// Every port that carries InfiniBand or RoCE. Empty on a host without RDMA.
std::vector<PortFacts> list_ports();

// The entries of `port` that can carry routed traffic with a DSCP, best first: RoCEv2 before all
// else, IPv4 before IPv6, and never link-local. On InfiniBand, the port's own GID.
std::vector<Gid> usable_gids(const PortFacts& port, const HostSettings& settings);

}  // namespace crosstalk::rdma
