#include "gen/host/placement.h"

#include <gmock/gmock.h>

#include "etl/dpdk/environment.h"
#include "gen/host/cores.h"
#include "support/plans.h"

namespace crosstalk::host {
namespace {

using rdma::GidType;
using testing::ElementsAre;
using testing::HasSubstr;

IpAddress ip(const char* text) { return IpAddress::parse(text).value_or(IpAddress{}); }

Interface interface(const char* name, const char* address, double rate) {
  return {.name = name,
          .up = true,
          .mtu = 9000,
          .addresses = {{ip(address), 24}},
          .link_rate = BitRate{rate},
          .hardware = Hardware{"mlx5_core", name}};
}

// Like real hardware, it lists each address twice, RoCEv1 first, and link-local addresses before
// the others.
RdmaPort roce_port(const char* device, const Interface& on) {
  RdmaPort port{{.device = device, .active = true, .mtu = 4096}, on.hardware};
  for (const IpAddress& address : {ip("fe80::1"), ip("2001:db8::1"), on.addresses[0].address}) {
    for (const GidType type : {GidType::roce_v1, GidType::roce_v2}) {
      port.details.gids.push_back(
          {static_cast<std::uint32_t>(port.details.gids.size()), type, address, on.name});
    }
  }
  return port;
}

// A slow management NIC that also has RDMA, and two fabric NICs.
class GpuHost : public testing::Test {
 protected:
  GpuHost() {
    for (const Interface& each : devices.interfaces) {
      devices.rdma_ports.push_back(
          roce_port(("mlx5_" + std::to_string(devices.rdma_ports.size())).c_str(), each));
    }
  }

  std::string rdma_error() {
    return test::error_of([&] { place_rdma(devices, request, 26); });
  }

  HostDevices devices{{interface("mgmt", "192.0.2.1", 25e9),
                       interface("eth1", "198.51.100.1", 400e9),
                       interface("eth2", "203.0.113.1", 400e9)}};
  PortRequest request{.control_address = "192.0.2.1"};
};

TEST_F(GpuHost, RoceAndTcpShareTheFastestPortWithItsRoutableV2Gid) {
  const Port roce = place_rdma(devices, request, 26);
  EXPECT_EQ(roce.rdma_device, "mlx5_1");
  EXPECT_EQ(roce.gid_index, 5U);
  EXPECT_EQ(roce.mtu, 4096U);
  EXPECT_FALSE(roce.emulated);
  const Port tcp = place_kernel(devices, request);
  EXPECT_EQ(tcp.name, "eth1");
  EXPECT_EQ(tcp.address, "198.51.100.1");
  EXPECT_EQ(tcp.mtu, 9000U);
}

TEST_F(GpuHost, APodsControlInterfaceIsLoadedOnlyByName) {
  request = {.control_address = "198.51.100.1", .in_pod = true};
  EXPECT_EQ(place_rdma(devices, request, 26).name, "eth2");
  EXPECT_EQ(place_kernel(devices, request).name, "eth2");
  devices.rdma_ports = {devices.rdma_ports[1]};
  EXPECT_THAT(rdma_error(), HasSubstr("eth1 is the pod's control interface"));
  request.allowed_nics = {"eth1"};
  EXPECT_EQ(place_rdma(devices, request, 26).name, "eth1");
}

TEST_F(GpuHost, HostSettingsApplyToBothRoceAndTcp) {
  request.settings = {.rdma_device = "mlx5_2", .address_family = AddressFamily::ipv6};
  EXPECT_EQ(place_rdma(devices, request, 26).gid_index, 3U);
  EXPECT_TRUE(place_rdma(devices, request, 26).ipv6);
  EXPECT_EQ(place_kernel(devices, request).name, "eth2");
}

TEST_F(GpuHost, AControllerCannotPickAPortThatTheAgentWasNotGiven) {
  request.allowed_nics = {"eth2"};
  EXPECT_EQ(place_rdma(devices, request, 26).rdma_device, "mlx5_2");
  request.nic = "mgmt";
  EXPECT_THAT(rdma_error(), HasSubstr("not one of the ports that this agent may load"));
  EXPECT_THAT(test::error_of([&] { place_kernel(devices, request); }), HasSubstr("may load"));
}

TEST_F(GpuHost, AVlanHasItsOwnGid) {
  devices.interfaces.push_back(interface("eth1.100", "198.51.100.129", 400e9));
  devices.interfaces.back().vlan = 100;
  devices.rdma_ports[1].details.gids.push_back(
      {9, GidType::roce_v2, ip("198.51.100.129"), "eth1.100"});
  request.allowed_nics = {"eth1.100"};
  EXPECT_EQ(place_rdma(devices, request, 26).gid_index, 9U);
  EXPECT_TRUE(place_rdma(devices, request, 26).vlan);
}

TEST_F(GpuHost, AVrfIsFoundOnAVlanOfAPortThatTheAgentWasGiven) {
  devices.interfaces.push_back(interface("eth2.7", "203.0.113.129", 400e9));
  devices.interfaces.back().cable = "eth2";
  devices.interfaces.back().vrf = request.vrf = "etl";
  EXPECT_EQ(place_kernel(devices, request).address, "203.0.113.129");
  EXPECT_EQ(place_kernel(devices, request).cable, "eth2");
  request.allowed_nics = {"eth1"};
  EXPECT_THAT(test::error_of([&] { place_kernel(devices, request); }), HasSubstr("ip vrf show"));
}

TEST_F(GpuHost, NcclsListOfDevicesIsReadAsNcclReadsIt) {
  const std::map<std::string, std::string> chosen{{"mlx5", "mlx5_1"},
                                                  {"mlx5_0,mlx5_2", "mlx5_2"},
                                                  {"=mlx5_0:1", "mlx5_0"},
                                                  {"^mlx5_1", "mlx5_2"},
                                                  {"^=mlx5_1,mlx5_2", "mlx5_0"}};
  for (const auto& [filter, device] : chosen) {
    request.settings.rdma_filter = filter;
    EXPECT_EQ(place_rdma(devices, request, 26).rdma_device, device) << filter;
  }
  for (const char* filter : {"=mlx5", "mlx5_1:2", "^mlx5"}) {
    request.settings.rdma_filter = filter;
    EXPECT_THAT(rdma_error(), HasSubstr("leaves no active RDMA port")) << filter;
  }
}

TEST_F(GpuHost, AForcedDscpOrARoceV1GidIsRefused) {
  devices.rdma_ports[1].details.forced_traffic_class = 98;
  EXPECT_THAT(rdma_error(), HasSubstr("DSCP 24, not 26"));
  request.settings.gid_index = 4;
  EXPECT_THAT(rdma_error(), HasSubstr("RoCEv1"));
}

TEST_F(GpuHost, OnlyAHostWithoutRdmaOrAFasterNicFallsBackToTheControlInterface) {
  for (RdmaPort& port : devices.rdma_ports) {
    port.details.active = false;
  }
  EXPECT_THAT(test::error_of([&] { place_kernel(devices, request); }),
              HasSubstr("no RDMA port is active"));
  devices.rdma_ports.clear();
  EXPECT_THAT(test::error_of([&] { place_kernel(devices, request); }),
              HasSubstr("management port"));
  devices.interfaces.resize(1);
  EXPECT_EQ(place_kernel(devices, request).name, "mgmt");
  EXPECT_THAT(rdma_error(), HasSubstr("no RDMA device"));
}

TEST_F(GpuHost, InfiniBandUsesItsOwnGidAndRateAndIpoibForTcp) {
  devices.interfaces[2].infiniband = true;
  devices.rdma_ports[2].details = {.device = "mlx5_2",
                                   .active = true,
                                   .infiniband = true,
                                   .mtu = 4096,
                                   .rate = BitRate{800e9},
                                   .gids = {{0, GidType::infiniband, ip("fe80::2")}}};
  const Port port = place_rdma(devices, request, 0);
  EXPECT_TRUE(port.infiniband);
  EXPECT_EQ(port.gid_index, 0U);
  EXPECT_EQ(port.link_rate, BitRate{800e9});
  EXPECT_EQ(place_kernel(devices, request).address, "203.0.113.1");
}

TEST(Cores, ThreadsGetCoresOnTheirNicsNodeOrNoneIfThereAreTooFew) {
  const std::vector<Core> cores{{0, 0}, {1, 0}, {2, 1}, {3, 1}};
  using Nodes = std::vector<std::optional<std::uint32_t>>;
  const auto cpus = [](std::span<const Core> offered, const Nodes& nodes) {
    std::vector<std::uint32_t> numbers;
    std::ranges::transform(assign_cores(offered, nodes), std::back_inserter(numbers), &Core::cpu);
    return numbers;
  };
  EXPECT_THAT(cpus(cores, Nodes{1, 0}), ElementsAre(2, 0));
  EXPECT_THAT(cpus(cores, Nodes{std::nullopt, 0, 0}), ElementsAre(2, 0, 1));
  EXPECT_THAT(cpus(cores, Nodes(5)), testing::IsEmpty());
  EXPECT_THAT(cpus(cores_for_agent(cores, 1, 2), Nodes(2)), ElementsAre(1, 3));
  EXPECT_THAT(cpus(cores_for_agent(cores, 0, 3), Nodes(2)), testing::IsEmpty());
}

TEST(Dpdk, UsesOnlyThePciDevicesThatItWasGiven) {
  using etl::dpdk::PortSpec;
  EXPECT_THAT(etl::dpdk::environment_arguments(std::vector{PortSpec{"eth1"}}, 0),
              testing::Contains("--no-pci"));
  EXPECT_THAT(etl::dpdk::environment_arguments(
                  std::vector{PortSpec{"0000:3b:00.2", etl::dpdk::Attachment::pci}}, 0),
              testing::Contains("--allow=0000:3b:00.2"));
}

}  // namespace
}  // namespace crosstalk::host
