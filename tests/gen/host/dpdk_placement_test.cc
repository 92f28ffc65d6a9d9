#include "gen/host/dpdk_placement.h"

#include <gmock/gmock.h>

#include "gen/agent/core_budget.h"
#include "support/plans.h"

namespace crosstalk::host {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

constexpr std::uint32_t kSpareAddress = 0xc6336407;

class PciPort : public testing::Test {
 protected:
  Interface& add_interface(std::string name, const char* address = "") {
    Interface interface{.name = std::move(name), .up = true, .mtu = 4200, .hardware = device};
    if (const auto parsed = IpAddress::parse(address)) {
      interface.addresses.push_back({*parsed, 24});
    }
    return devices.interfaces.emplace_back(interface);
  }

  void make_mellanox() {
    device.driver = "mlx5_core";
    device.vendor = "0x15b3";
    devices.rdma_devices.push_back({.name = "mlx5_0", .hardware = device});
  }

  DpdkPlacement place() const { return place_dpdk(devices, option, device); }
  std::string refusal() const {
    return test::error_of([&] { check_hugepages(devices, std::array{place()}); });
  }

  Hardware device{
      .driver = "ice", .pci_address = "0000:3b:00.0", .numa_node = 1, .max_virtual_functions = 128};
  etl::dpdk::DpdkPortOption option{.name = device.pci_address,
                                   .attachment = etl::dpdk::Attachment::pci,
                                   .address = kSpareAddress};
  HostDevices devices{.hugepages = {{0, 2 * kMiB, 512, 512}, {1, 2 * kMiB, 0, 0}, {1, kGiB, 1, 1}}};
};

TEST_F(PciPort, AnIdlePortOnTheKernelsDriverGetsTheCommandThatBindsIt) {
  add_interface("eth2");
  EXPECT_THAT(refusal(), HasSubstr("dpdk-devbind.py --bind=vfio-pci 0000:3b:00.0"));
  device.driver = "vfio-pci";
  EXPECT_EQ(refusal(), "");
  device.vendor = "0x15b3";
  EXPECT_THAT(refusal(), HasSubstr("--bind=mlx5_core"));
}

TEST_F(PciPort, AnE810NeedsItsDdpPackageButItsVirtualFunctionDoesNot) {
  device.driver = "vfio-pci";
  device.vendor = "0x8086";
  device.pci_device = "0x1889";
  EXPECT_EQ(refusal(), "");
  device.pci_device = "0x1592";
  EXPECT_THAT(refusal(), HasSubstr("intel/ice/ddp/ice.pkg"));
  option.arguments = "safe-mode-support=1";
  EXPECT_EQ(refusal(), "");
  option.arguments = "";
  devices.has_ice_package = true;
  EXPECT_EQ(refusal(), "");
}

TEST_F(PciPort, APortInUseIsNeverOfferedForRebinding) {
  const auto suggests_alternatives = AllOf(
      Not(HasSubstr("bind")), HasSubstr("0000:3b:00.0/sriov_numvfs"), HasSubstr("engine=kernel"));
  add_interface("eth2");
  devices.rdma_devices = {{.name = "irdma0", .hardware = device}};
  EXPECT_THAT(refusal(), AllOf(suggests_alternatives, HasSubstr("irdma0")));
  devices.rdma_devices = {{.name = "rxe0", .parent = "eth2"}};
  EXPECT_THAT(refusal(), suggests_alternatives);
  devices.rdma_devices.clear();
  devices.interfaces[0].enslaved = true;
  EXPECT_THAT(refusal(), suggests_alternatives);
  devices.interfaces[0].enslaved = false;
  add_interface("eth2.100", "2001:db8::1").vlan = 100;
  EXPECT_THAT(refusal(), AllOf(suggests_alternatives, HasSubstr("eth2.100 has the address")));
}

TEST_F(PciPort, HugepagesCountOnlyOnThePortsNode) {
  device.driver = "vfio-pci";
  devices.hugepages.pop_back();
  devices.hugepages[1].total = 100;  // All of them are in use.
  EXPECT_THAT(refusal(),
              testing::ContainsRegex(
                  "on NUMA node 1, and there are none; run `echo 1[23]. > "
                  "/sys/devices/system/node/node1/hugepages/hugepages-2048kB/nr_hugepages`"));
}

TEST_F(PciPort, AnMlx5InUseSharesItsAddressVlanAndMtu) {
  make_mellanox();
  add_interface("eth2").mtu = 9000;
  add_interface("eth2.100", "192.0.2.1").vlan = 100;
  EXPECT_THAT(refusal(), AllOf(HasSubstr("leave out --dpdk-address"), Not(HasSubstr("bind"))));
  option.address.reset();
  const auto [spec, port] = place();
  EXPECT_EQ(spec.shared_interface, "eth2.100");
  EXPECT_EQ(spec.kernel_mtu, 9000U);
  EXPECT_EQ(std::tuple(port.address, port.mtu, spec.identity.vlan),
            std::tuple("192.0.2.1", 4200U, 100));
  EXPECT_TRUE(port.shared && port.vlan && !port.emulated);

  option.mtu = 9216;
  EXPECT_THAT(refusal(), HasSubstr("ip link set eth2 mtu 9216"));
  option.mtu.reset();
  devices.ephemeral_ports.last = 65535;
  devices.reserved_ports = {{9100, 9100}};
  EXPECT_THAT(refusal(), HasSubstr("ip_local_reserved_ports=9100-9100,61440-65535"));
  devices.reserved_ports.push_back({61000, 65535});
  EXPECT_EQ(refusal(), "");
}

TEST_F(PciPort, AnMlx5WithoutAnAddressIsOwned) {
  make_mellanox();
  add_interface("eth2v0");
  EXPECT_EQ(place().spec.shared_interface, "");
  EXPECT_EQ(place().port.mtu, 4200U);
  option.address.reset();
  EXPECT_THAT(refusal(), HasSubstr("--dpdk-address"));
}

TEST(CoreBudget, TooFewCoresAreRefusedForARealDpdkPortAndOtherwiseWarnedOf) {
  Plan plan = test::plan_of({test::workload_of("etl", ShuffleSpec{}, 2)});
  plan.workloads[0].threads = 2;
  std::vector<agent::LocalRank> local_ranks(1);
  const std::vector<std::optional<std::uint32_t>> nodes(2);
  const std::vector<Core> cores{{0}, {1}, {2}};
  const auto budget = [&](std::size_t listed, std::size_t usable) {
    return agent::budget_cores(plan, local_ranks, nodes, std::span{cores}.first(listed),
                               std::span{cores}.first(usable));
  };
  const auto remedy = AllOf(HasSubstr("too few cores"), HasSubstr("crosstalk agent --cores 1-2"),
                            HasSubstr("--set shuffle.threads=1"));
  EXPECT_EQ(budget(0, 3).cores.at(0).cpu, 1U);
  EXPECT_EQ(budget(0, 3).spare_cpu, 0U);
  EXPECT_EQ(budget(2, 3).spare_cpu, 2U);
  EXPECT_EQ(budget(2, 0).cores.at(0).cpu, 0U);
  EXPECT_THAT(test::error_of([&] { budget(0, 2); }), remedy);
  EXPECT_THAT(
      test::error_of([&] { agent::budget_cores(plan, local_ranks, nodes, {}, cores, 2.5); }),
      HasSubstr("raise its container's CPU limit to 3"));
  EXPECT_EQ(agent::budget_cores(plan, local_ranks, nodes, {}, cores, 3).cores.size(), 2);
  local_ranks[0].port.emulated = true;
  EXPECT_THAT(budget(0, 2).warnings, testing::ElementsAre(remedy));
  EXPECT_THAT(test::error_of([&] { budget(1, 3); }), remedy);
}

}  // namespace
}  // namespace crosstalk::host
