#include "etl/dpdk/port_setup.h"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "core/net/flow_hash.h"
#include "support/plans.h"

namespace crosstalk::etl::dpdk {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// The capabilities that mlx5, ice and bnxt have in common, as their dev_infos_get reports them.
Capabilities nic(std::string driver, std::uint32_t max_mtu, std::uint32_t rss_key_bytes) {
  return {.driver = std::move(driver),
          .max_rx_queues = 64,
          .max_tx_queues = 64,
          .max_mtu = max_mtu,
          .rx_tcp_checksum = true,
          .rx_ip_checksum = true,
          .tx_tcp_checksum = true,
          .tx_ip_checksum = true,
          .tso = true,
          .multi_segment_tx = true,
          .rx_scatter = true,
          .vlan_filter = true,
          .rss = true,
          .rss_key_bytes = rss_key_bytes,
          .rss_table_entries = 512};
}

Capabilities mlx5() {
  Capabilities port = nic("mlx5_pci", 65518, 40);
  port.lro = true;
  port.max_lro_bytes = 65280;
  return port;
}

Capabilities ice() { return nic("net_ice", 9702, 52); }

Capabilities bnxt() {
  Capabilities port = nic("net_bnxt", 9574, 40);
  port.lro = true;
  port.rss_table_entries = 128;
  return port;
}

PortSpec port_spec(std::uint32_t queues = 1, std::uint32_t mtu = 9000) {
  return {.name = "0000:3b:00.0",
          .attachment = Attachment::pci,
          .identity = {.mtu = mtu},
          .queues = queues};
}

// The hash as Microsoft's RSS specification defines it, bit by bit.
std::uint32_t toeplitz(std::span<const std::uint8_t> key, const Flow& flow) {
  const std::array words{flow.address, flow.other_address,
                         std::uint32_t{flow.port} << 16 | flow.other_port};
  const auto key_bit = [&](std::size_t bit) { return (key[bit / 8] >> (7 - bit % 8)) & 1U; };
  std::uint32_t hash = 0;
  for (std::size_t bit = 0; bit < 96; ++bit) {
    for (std::size_t place = 0; place < 32; ++place) {
      hash ^= (words[bit / 32] >> (31 - bit % 32) & key_bit(bit + place)) << (31 - place);
    }
  }
  return hash;
}

TEST(FlowHash, TheReferenceGivesTheSpecificationsOwnExample) {
  const std::vector<std::uint8_t> key{0x6d, 0x5a, 0x56, 0xda, 0x25, 0x5b, 0x0e, 0xc2,
                                      0x41, 0x67, 0x25, 0x3d, 0x43, 0xa3, 0x8f, 0xb0};
  EXPECT_EQ(toeplitz(key, {0x420995bb, 0xa18e6450, 2794, 1766}), 0x51ccc178U);
}

RC_GTEST_PROP(PortSetup, EveryNicBringsBothDirectionsOfAFlowToThePredictedQueue,
              (std::uint32_t one, std::uint32_t other, std::uint16_t port, bool shared)) {
  PortSpec spec = port_spec(*rc::gen::inRange(2U, 65U));
  spec.shared_interface = shared ? "eth2" : "";
  const std::uint32_t expected_queue =
      queue_for_hash(flow_hash({one, other, port, 20001}), spec.queues);
  for (const Capabilities& capabilities : {mlx5(), ice(), bnxt()}) {
    const Setup setup = plan_setup(spec, capabilities);
    RC_ASSERT(setup.rss_key.size() == capabilities.rss_key_bytes);
    for (const Flow& flow : {Flow{one, other, port, 20001}, Flow{other, one, 20001, port}}) {
      RC_ASSERT(setup.rss_table[toeplitz(setup.rss_key, flow) % setup.rss_table.size()] ==
                expected_queue);
    }
  }
}

TEST(PortSetup, Mlx5UsesSingleBufferLroAndTso) {
  const auto setup = plan_setup(port_spec(8), mlx5());
  EXPECT_THAT(setup.offloads(), ElementsAre("checksums", "TSO", "LRO", "RSS"));
  EXPECT_EQ(setup.mtu, 9000U);
  // With scatter, mlx5 would use 32 ring entries for every packet.
  EXPECT_FALSE(setup.rx_scatter);
  EXPECT_GE(setup.rx.buffer_bytes, setup.max_lro_bytes);
  EXPECT_FALSE(setup.isolate);
}

TEST(PortSetup, ASharedMlx5IsIsolatedAndKeepsTheKernelsMtu) {
  PortSpec spec = port_spec(1, 1500);
  spec.shared_interface = "eth2.100";
  spec.kernel_mtu = 4200;
  spec.identity.vlan = 100;
  spec.uses_ecn = true;
  const auto setup = plan_setup(spec, mlx5());
  EXPECT_TRUE(setup.isolate);
  EXPECT_EQ(setup.mtu, 4200U);
  EXPECT_GE(setup.rx.buffer_bytes, 4200U + 22);
  EXPECT_FALSE(setup.vlan_filter);
  EXPECT_THAT(setup.offloads(), ElementsAre("checksums", "TSO"));
}

TEST(PortSetup, IceHasNoLroAndTakesJumboFramesWhole) {
  PortSpec spec = port_spec(4);
  spec.identity.vlan = 100;
  const auto setup = plan_setup(spec, ice());
  EXPECT_THAT(setup.offloads(), ElementsAre("checksums", "TSO", "RSS"));
  EXPECT_GE(setup.rx.buffer_bytes, 9000U + 26);
  EXPECT_TRUE(setup.vlan_filter && setup.tx_ip_checksum && !setup.rx_scatter);
}

TEST(PortSetup, BnxtUsesChainedLroWithBuffersForItsAggregationRing) {
  const auto setup = plan_setup(port_spec(4), bnxt());
  EXPECT_TRUE(setup.lro && setup.rx_scatter);
  EXPECT_EQ(setup.max_lro_bytes, 0U);
  EXPECT_GE(setup.rx.buffer_bytes, 9000U + 26);
  // The driver keeps 512 + 2,048 + 1,024 buffers. One poll can return another 2,048.
  EXPECT_EQ(setup.rx.descriptors, 512U);
  EXPECT_GE(setup.rx.buffers, 3584U + 2048 + 64 + 2 * 512);
}

TEST(PortSetup, TsoAndLroCanBeTurnedOffOnEveryDriver) {
  for (const Capabilities& capabilities : {mlx5(), ice(), bnxt()}) {
    PortSpec spec = port_spec(2);
    spec.allows_tso = spec.allows_lro = false;
    EXPECT_THAT(plan_setup(spec, capabilities).offloads(), ElementsAre("checksums", "RSS"));
  }
}

TEST(PortSetup, PoolsFitTheHugepagesThatAreAskedFor) {
  for (const std::uint32_t mtu : {1500, 4200, 9000}) {
    for (const Capabilities& capabilities : {mlx5(), ice(), bnxt()}) {
      const auto setup = plan_setup(port_spec(3, mtu), capabilities);
      Bytes needed = 0;
      for (const auto& direction : {setup.rx, setup.tx}) {
        needed += 3 * Bytes{direction.buffers} * (direction.buffer_bytes + 320);
      }
      EXPECT_LE(needed, memory_bound(port_spec(3, mtu)));
    }
  }
}

TEST(PortSetup, OnlySharedMemoryPortsSkipChecksumVerification) {
  EXPECT_EQ(plan_setup(port_spec(), {.driver = "net_memif"}).checksums, tcp::Checksums::good);
  EXPECT_EQ(plan_setup(port_spec(), ice()).checksums, tcp::Checksums::unchecked);
}

TEST(PortSetup, EachDscpHasATransmitRingOnANicButNotOnAVirtualPort) {
  PortSpec spec = port_spec(4);
  const auto single = plan_setup(spec, ice());
  spec.dscps = {8, 26};
  const auto setup = plan_setup(spec, ice());
  EXPECT_EQ(setup.transmit_rings, 2U);
  // A paused class keeps its ring's buffers, and must leave enough for the other.
  EXPECT_EQ(setup.tx.buffers, 2 * single.tx.buffers);
  EXPECT_GT(memory_bound(spec), memory_bound(port_spec(4)));
  EXPECT_EQ(plan_setup(spec, nic("net_virtio", 9000, 40)).transmit_rings, 1U);

  Capabilities function = ice();
  function.max_tx_queues = 4;
  EXPECT_THAT(test::error_of([&] { plan_setup(spec, function); }),
              HasSubstr("has queues for 2 threads with 2 DSCPs"));
  function.max_tx_queues = 1;
  EXPECT_THAT(test::error_of([&] { plan_setup(spec, function); }),
              HasSubstr("each of the shuffles' 2 DSCPs needs its own"));
}

TEST(PortSetup, UnsupportedSettingsAreRefusedWithARemedy) {
  Capabilities function = ice();
  function.max_rx_queues = 4;
  EXPECT_THAT(test::error_of([&] { plan_setup(port_spec(8), function); }),
              HasSubstr("--set shuffle.threads=4"));
  EXPECT_THAT(test::error_of([] { plan_setup(port_spec(1, 9600), bnxt()); }),
              HasSubstr("--dpdk-mtu 9574"));
}

TEST(PortSetup, TsoIsNotUsedOnADriverThatCorruptsLargeSegments) {
  EXPECT_TRUE(plan_setup(port_spec(), ice()).tso);
  EXPECT_FALSE(plan_setup(port_spec(), nic("net_vmxnet3", 9000, 40)).tso);
}

}  // namespace
}  // namespace crosstalk::etl::dpdk
