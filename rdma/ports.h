#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/plan/plan.h"
#include "core/util/ip_address.h"

// Lists a host's RDMA ports and their GID tables, and chooses the GID that a run uses.

namespace crosstalk::rdma {

enum class GidType : std::uint8_t { infiniband, roce_v1, roce_v2 };

struct Gid {
  std::uint32_t index = 0;
  GidType type = GidType::infiniband;
  IpAddress address;
  std::string interface;  // RoCE only. A port's VLANs have entries of their own.
};

// An RDMA port as the host reports it.
struct PortDetails {
  std::string device;
  std::uint8_t number = 1;
  bool active = false;
  bool infiniband = false;
  bool software = false;  // Soft-RoCE.
  std::uint32_t mtu = 0;
  std::optional<BitRate> rate;
  std::vector<Gid> gids;
  // Set if the driver overrides the requested traffic class with this one.
  std::optional<std::uint8_t> forced_traffic_class;
  std::string firmware;
  bool has_completion_timestamps = false;
  std::vector<std::uint16_t> partition_keys;  // InfiniBand only. An empty entry is zero.
};

// Returns every InfiniBand or RoCE port. The list is empty on a host without RDMA.
std::vector<PortDetails> list_ports();

// Returns the major version of the rdma-core that this program has loaded, if its file shows it.
std::optional<std::uint32_t> rdma_core_version();

// Returns the GIDs of `port` that can carry routed traffic with a DSCP. These are its RoCEv2
// entries that are not link-local, IPv4 before IPv6. On InfiniBand it returns the GID that has a
// floating LID, or else the port's own.
std::vector<Gid> usable_gids(const PortDetails& port, const HostSettings& settings);

}  // namespace crosstalk::rdma
