#include "rdma/path.h"

#include <algorithm>

namespace crosstalk::rdma {
namespace {

constexpr std::uint8_t kEcnCapable = 2;
constexpr std::uint8_t kHopLimit = 255;
constexpr std::uint8_t kRnrTimer = 12;  // 0.64 ms, as in NCCL.
constexpr std::ptrdiff_t kSubnetPrefixBytes = 8;

bool needs_global_route(const QueuePairAddress& local, const QueuePairAddress& remote) {
  const bool same_subnet =
      std::equal(local.gid.bytes.begin(), local.gid.bytes.begin() + kSubnetPrefixBytes,
                 remote.gid.bytes.begin());
  return !same_subnet || local.needs_global_route != 0 || remote.needs_global_route != 0;
}

}  // namespace

Route route_from(const Port& port, Dscp dscp, std::uint8_t service_level,
                 std::uint32_t flow_label) {
  return {.infiniband = port.infiniband,
          .port = port.rdma_port,
          .gid_index = static_cast<std::uint8_t>(port.gid_index),
          .dscp = dscp,
          .service_level = service_level,
          .flow_label = flow_label};
}

ibv_qp_attr path_to(const QueuePairAddress& local, const QueuePairAddress& remote,
                    const Route& route) {
  ibv_qp_attr attributes{};
  attributes.qp_state = IBV_QPS_RTR;
  attributes.path_mtu = static_cast<ibv_mtu>(std::min(local.mtu, remote.mtu));
  attributes.dest_qp_num = remote.number;
  attributes.rq_psn = remote.first_psn;
  attributes.max_dest_rd_atomic = 1;
  attributes.min_rnr_timer = kRnrTimer;

  ibv_ah_attr& path = attributes.ah_attr;
  path.port_num = route.port;
  path.sl = route.service_level;
  path.dlid = static_cast<std::uint16_t>(route.infiniband ? remote.lid : 0);
  if (!route.infiniband || needs_global_route(local, remote)) {
    path.is_global = 1;
    std::ranges::copy(remote.gid.bytes, path.grh.dgid.raw);
    path.grh.sgid_index = route.gid_index;
    path.grh.hop_limit = kHopLimit;
    path.grh.flow_label = route.flow_label;
    path.grh.traffic_class = tos_byte(route.dscp) | (route.infiniband ? 0 : kEcnCapable);
  }
  return attributes;
}

}  // namespace crosstalk::rdma
