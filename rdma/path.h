#pragma once

#include <infiniband/verbs.h>

#include <cstdint>

#include "core/plan/plan.h"

namespace crosstalk::rdma {

constexpr std::uint32_t mtu_bytes(ibv_mtu mtu) { return 128U << mtu; }

// What one end of a queue pair tells the other.
struct QueuePairAddress {
  IpAddress gid;
  std::uint32_t lid = 0;
  std::uint32_t needs_global_route = 0;
  std::uint32_t mtu = 0;  // An ibv_mtu.
  std::uint32_t number = 0;
  std::uint32_t first_sequence = 0;
  std::uint32_t ece_vendor = 0;  // Zero without enhanced connection establishment.
  std::uint32_t ece_options = 0;
};

// How one end's packets travel.
struct Route {
  bool infiniband = false;
  std::uint8_t port = 1;
  std::uint8_t gid_index = 0;
  Dscp dscp = 0;
  std::uint8_t service_level = 0;
  std::uint32_t flow_label = 0;
};

Route route_from(const Port& port, Dscp dscp, std::uint8_t service_level, std::uint32_t flow_label);

// The attributes that make a queue pair ready to receive from `remote`.
ibv_qp_attr path_to(const QueuePairAddress& local, const QueuePairAddress& remote,
                    const Route& route);

}  // namespace crosstalk::rdma
