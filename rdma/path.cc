#include "rdma/path.h"

#include <algorithm>
#include <span>

namespace crosstalk::rdma {
namespace {

constexpr std::uint8_t kEcnCapable = 2;
constexpr std::uint8_t kHopLimit = 255;
constexpr std::uint8_t kRnrTimer = 12;  // 0.64 ms, as in NCCL.
// An InfiniBand GID starts with four fixed bytes, the floating LID and the subnet's number.
constexpr std::size_t kFloatingLidOffset = 4;
constexpr std::size_t kSubnetOffset = 6;

bool in_one_subnet(const IpAddress& one, const IpAddress& other) {
  const auto agree = [&](std::size_t offset, std::size_t size) {
    return std::ranges::equal(std::span{one.bytes}.subspan(offset, size),
                              std::span{other.bytes}.subspan(offset, size));
  };
  return agree(0, kFloatingLidOffset) && agree(kSubnetOffset, 2);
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

ibv_mtu path_mtu(const QueuePairAddress& local, const QueuePairAddress& remote) {
  return static_cast<ibv_mtu>(std::min(local.mtu, remote.mtu));
}

std::uint16_t floating_lid_in(const IpAddress& gid) {
  return static_cast<std::uint16_t>(gid.bytes[kFloatingLidOffset] << 8 |
                                    gid.bytes[kFloatingLidOffset + 1]);
}

ibv_qp_attr path_to(const QueuePairAddress& local, const QueuePairAddress& remote,
                    const Route& route) {
  ibv_qp_attr attributes{};
  attributes.qp_state = IBV_QPS_RTR;
  attributes.path_mtu = path_mtu(local, remote);
  attributes.dest_qp_num = remote.number;
  attributes.rq_psn = remote.first_psn;
  attributes.max_dest_rd_atomic = 1;
  attributes.min_rnr_timer = kRnrTimer;

  ibv_ah_attr& path = attributes.ah_attr;
  path.port_num = route.port;
  path.sl = route.service_level;
  const bool is_routed = !route.infiniband || !in_one_subnet(local.gid, remote.gid);
  if (route.infiniband) {
    const std::uint16_t floating_lid = is_routed ? floating_lid_in(remote.gid) : 0;
    path.dlid = floating_lid != 0 ? floating_lid : static_cast<std::uint16_t>(remote.lid);
  }
  if (is_routed || local.needs_global_route != 0 || remote.needs_global_route != 0) {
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
