#pragma once

#include <infiniband/verbs.h>

#include <cstdint>

#include "core/plan/plan.h"

// Computes the address vector and path attributes of a queue pair, for RoCE and InfiniBand. These
// functions call no verbs, so they are tested without a device.

namespace crosstalk::rdma {

constexpr std::uint32_t mtu_bytes(ibv_mtu mtu) { return 128U << mtu; }

// The details that the two ends of a queue pair exchange before they connect.
struct QueuePairAddress {
  IpAddress gid;
  std::uint32_t lid = 0;
  std::uint32_t needs_global_route = 0;
  std::uint32_t mtu = 0;     // An ibv_mtu.
  std::uint32_t number = 0;  // The queue pair number.
  std::uint32_t first_psn = 0;
  std::uint32_t ece_vendor = 0;  // Zero without enhanced connection establishment.
  std::uint32_t ece_options = 0;
};

// The local port and the markings that one end's packets use.
struct Route {
  bool infiniband = false;
  std::uint8_t port = 1;
  std::uint8_t gid_index = 0;
  Dscp dscp = 0;
  std::uint8_t service_level = 0;
  std::uint32_t flow_label = 0;
};

Route route_from(const Port& port, Dscp dscp, std::uint8_t service_level, std::uint32_t flow_label);

ibv_mtu path_mtu(const QueuePairAddress& local, const QueuePairAddress& remote);

// Returns the floating LID in an InfiniBand GID, by which other subnets reach the port, or zero.
std::uint16_t floating_lid_in(const IpAddress& gid);

// Returns the attributes that move a queue pair to RTR (ready to receive) from `remote`.
ibv_qp_attr path_to(const QueuePairAddress& local, const QueuePairAddress& remote,
                    const Route& route);

}  // namespace crosstalk::rdma
