#include "rdma/path.h"

#include <gtest/gtest.h>

namespace crosstalk::rdma {
namespace {

QueuePairAddress at(const char* gid, std::uint32_t lid, ibv_mtu mtu = IBV_MTU_4096) {
  return {.gid = IpAddress::parse(gid).value_or(IpAddress{}),
          .lid = lid,
          .mtu = mtu,
          .number = 17,
          .first_psn = 99};
}

TEST(Path, RoceIsRoutedMarkedAndUsesTheSmallerMtu) {
  const ibv_qp_attr path = path_to(at("198.51.100.1", 0), at("198.51.100.2", 0, IBV_MTU_1024),
                                   {.gid_index = 3, .dscp = 26, .flow_label = 0x12345});
  EXPECT_EQ(path.path_mtu, IBV_MTU_1024);
  EXPECT_EQ(path.dest_qp_num, 17U);
  EXPECT_EQ(path.rq_psn, 99U);
  EXPECT_EQ(path.ah_attr.is_global, 1);
  EXPECT_EQ(path.ah_attr.grh.traffic_class, 106);
  EXPECT_EQ(path.ah_attr.grh.sgid_index, 3);
  EXPECT_EQ(path.ah_attr.grh.hop_limit, 255);
  EXPECT_EQ(path.ah_attr.grh.flow_label, 0x12345U);
  EXPECT_EQ(IpAddress{std::to_array(path.ah_attr.grh.dgid.raw)}.text(), "198.51.100.2");
}

TEST(Path, AnotherInfiniBandSubnetIsReachedByTheFloatingLid) {
  const Route route{.infiniband = true};
  const QueuePairAddress local = at("fec0:0:101:1::1", 7);
  const ibv_ah_attr near = path_to(local, at("fec0:0:102:1::2", 9), route).ah_attr;
  EXPECT_EQ(near.is_global, 0);
  EXPECT_EQ(near.dlid, 9);
  const ibv_ah_attr far = path_to(local, at("fec0:0:202:2::2", 9), route).ah_attr;
  EXPECT_EQ(far.is_global, 1);
  EXPECT_EQ(far.dlid, 0x202);
}

TEST(Path, InfiniBandGoesByLidUnlessItMustBeRouted) {
  const Route route{.infiniband = true, .service_level = 5};
  const QueuePairAddress local = at("fe80::1", 7);
  QueuePairAddress remote = at("fe80::2", 9);
  const ibv_ah_attr plain = path_to(local, remote, route).ah_attr;
  EXPECT_EQ(plain.is_global, 0);
  EXPECT_EQ(plain.dlid, 9);
  EXPECT_EQ(plain.sl, 5);

  EXPECT_EQ(path_to(local, at("fec0::2", 9), route).ah_attr.is_global, 1);
  remote.needs_global_route = 1;
  EXPECT_EQ(path_to(local, remote, route).ah_attr.is_global, 1);
}

}  // namespace
}  // namespace crosstalk::rdma
