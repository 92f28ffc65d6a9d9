#include <fmt/core.h>
#include <gmock/gmock.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "core/model/ceiling.h"
#include "gen/host/host_info.h"
#include "support/plans.h"

// Discovers made-up hosts from sysfs trees that are laid out as the kernel lays them out.

namespace crosstalk::host {
namespace {

namespace fs = std::filesystem;

class Sysfs : public testing::Test {
 protected:
  ~Sysfs() override { fs::remove_all(root); }

  void write(const fs::path& file, const std::string& text) const {
    fs::create_directories((root / file).parent_path());
    std::ofstream(root / file) << text << '\n';
  }
  void link(const fs::path& from, const fs::path& to) const {
    fs::create_directories((root / from).parent_path());
    fs::create_directories(root / to);
    fs::create_directory_symlink(root / to, root / from);
  }

  fs::path add_pci(const fs::path& parent, const std::string& address, int gigatransfers = 32,
                   int lanes = 16) const {
    const fs::path device = parent / address;
    link(device / "subsystem", "sys/bus/pci");
    for (const char* prefix : {"current", "max"}) {
      write(device / fmt::format("{}_link_speed", prefix),
            fmt::format("{}.0 GT/s PCIe", gigatransfers));
      write(device / fmt::format("{}_link_width", prefix), std::to_string(lanes));
    }
    return device;
  }
  fs::path add_card(const fs::path& parent, const std::string& address,
                    const std::string& driver = "mlx5_core", int node = 0, int gigatransfers = 32,
                    int lanes = 16) const {
    fs::path card = add_pci(parent, address, gigatransfers, lanes);
    link(card / "driver", "sys/bus/pci/drivers/" + driver);
    write(card / "numa_node", std::to_string(node));
    return card;
  }
  fs::path add_root_port(int bus) const {
    return add_pci(fmt::format("sys/devices/pci0000:{:02x}", bus),
                   fmt::format("0000:{:02x}:01.0", bus));
  }

  // `card` is empty for a virtual interface.
  Interface& add_interface(const std::string& name, const fs::path& card,
                           const std::string& address, int megabits = 400'000) {
    write("sys/class/net" / fs::path(name) / "speed", std::to_string(megabits));
    write("sys/class/net" / fs::path(name) / "type", "1");
    if (!card.empty()) {
      link("sys/class/net" / fs::path(name) / "device", card);
    }
    Interface& interface =
        interfaces.emplace_back(Interface{.name = name, .up = true, .mtu = 9000});
    if (const auto parsed = IpAddress::parse(address)) {
      interface.addresses.push_back({*parsed, 24});
    }
    return interface;
  }
  void add_kernel_device(const std::string& name, const fs::path& card,
                         const std::string& guid = "") const {
    const fs::path folder = card / "infiniband" / name;
    write(folder / "node_type", "1: CA");
    write(folder / "sys_image_guid", guid.empty() ? name : guid);
    link(folder / "device", card);
    link("sys/class/infiniband" / fs::path(name), folder);
    write("sys/class/infiniband_verbs/uverbs_" + name + "/ibdev", name);
    write("dev/infiniband/uverbs_" + name, "");
  }
  rdma::PortDetails& add_roce(const std::string& name, const fs::path& card, const Interface& on,
                              const std::string& guid = "") {
    add_kernel_device(name, card, guid);
    rdma::PortDetails& port = ports.emplace_back(
        rdma::PortDetails{.device = name, .number = 1, .active = true, .mtu = 4096});
    port.rate = BitRate{400e9};
    port.gids = {{3, rdma::GidType::roce_v2, on.addresses.at(0).address, on.name}};
    return port;
  }
  void add_management_port() {
    add_interface("eno1", add_card(add_root_port(1), "0000:02:00.0", "igb", 0, 5, 1), "192.0.2.1",
                  1000);
  }

  HostDevices devices() const { return describe_host(root, interfaces, ports); }
  std::vector<PortInfo> port_infos() const { return collect_port_info(devices(), request, {}, 26); }
  std::string rdma_refusal() const {
    return test::error_of([&] { place_rdma(devices(), request, 26); });
  }

  // The ceiling of one ring on each rail between two such hosts, summed over the rails.
  double sum_of_rails() const {
    WorkloadPlan rings{.spec = CollectiveSpec{.size = kGiB}};
    const std::vector<PortInfo> infos = port_infos();
    rings.rails = static_cast<std::uint32_t>(infos.size());
    for (std::uint32_t rail = 0; rail < rings.rails; ++rail) {
      for (const std::uint32_t host : {0U, 1U}) {
        Rank& rank = rings.ranks.emplace_back(Rank{host, infos[rail].name, TransportKind::rdma});
        rank.port = infos[rail].rdma;
        rank.rail = rail;
      }
    }
    double sum = 0;
    for (std::uint32_t rail = 0; rail < rings.rails; ++rail) {
      sum += ceiling_of_rail(rings, rail).value_or(BitRate{}).per_second;
    }
    return sum;
  }

  // Two sockets have two PCIe switches each, and each switch has two NICs.
  void add_gpu_server(int uplink_lanes) {
    add_management_port();
    for (int number = 0; number < 4; ++number) {
      const int bus = 0x10 + 0x30 * number;
      const fs::path upstream =
          add_pci(add_root_port(bus), fmt::format("0000:{:02x}:00.0", bus + 1), 32, uplink_lanes);
      for (int slot = 0; slot < 2; ++slot) {
        const int nic = 2 * number + slot;
        const fs::path card =
            add_card(add_pci(upstream, fmt::format("0000:{:02x}:0{}.0", bus + 2, slot)),
                     fmt::format("0000:{:02x}:00.0", bus + 3 + slot), "mlx5_core", number / 2);
        add_roce(fmt::format("mlx5_{}", nic), card,
                 add_interface(fmt::format("rail{}", nic), card, fmt::format("198.18.{}.1", nic)));
      }
    }
  }

  static constexpr double kRocePayload = 400e9 * 4096 / 4178;
  static constexpr double kGen5Lane = 32e9 * 128 / 130;

  const fs::path root = fs::temp_directory_path() / fmt::format("crosstalk-sysfs-{}", ::getpid());
  std::vector<Interface> interfaces;
  std::vector<rdma::PortDetails> ports;
  PortRequest request{.control_address = "192.0.2.1"};
};

TEST_F(Sysfs, AGpuServerHasEightRailsOnTwoSocketsAndEachPairSharesItsSwitchsUplink) {
  add_gpu_server(16);
  const std::vector<PortInfo> infos = port_infos();
  ASSERT_EQ(infos.size(), 8U);
  for (std::uint32_t nic = 0; nic < 8; ++nic) {
    const Port port = infos[nic].rdma.value_or(Port{});
    EXPECT_EQ(port.name, fmt::format("rail{}", nic));
    EXPECT_EQ(port.numa_node, nic / 4);
    ASSERT_EQ(port.pcie_uplinks.size(), 1U);
    EXPECT_EQ(port.pcie_uplinks[0].slot, fmt::format("0000:{:02x}", 0x11 + 0x30 * (nic / 2)));
  }
  // Four uplinks of 16 lanes carry less than the eight ports.
  EXPECT_NEAR(sum_of_rails(), 4 * 0.9 * 16 * kGen5Lane, 1e6);
}

TEST_F(Sysfs, ANarrowUplinkLimitsOneNicAlone) {
  add_gpu_server(8);
  const Port port = place_rdma(devices(), request, 26);
  EXPECT_EQ(port.pcie_lanes, 16U);
  EXPECT_NEAR(payload_rate(port, TransportKind::rdma, 4096).value_or(BitRate{}).per_second,
              0.9 * 8 * kGen5Lane, 1e6);
}

TEST_F(Sysfs, LoadNeverFallsBackToTheManagementPort) {
  add_management_port();
  const fs::path card = add_card(add_root_port(0x10), "0000:11:00.0", "ice");
  add_interface("ens1", card, "", 100'000);
  EXPECT_THAT(test::error_of([&] { place_kernel(devices(), request); }),
              testing::HasSubstr("eno1 looks like the management port"));
  request.allowed_nics = {"eno1"};
  EXPECT_EQ(place_kernel(devices(), request).name, "eno1");
}

TEST_F(Sysfs, ADeviceThatVerbsDoesNotOfferIsExplained) {
  using testing::HasSubstr;
  add_management_port();
  const fs::path card = add_card(add_root_port(0x10), "0000:11:00.0", "ice");
  add_interface("ens1", card, "198.18.0.1", 100'000);
  add_kernel_device("irdma0", card);
  EXPECT_THAT(rdma_refusal(), HasSubstr("no verbs provider accepts irdma0"));
  HostDevices old = devices();
  old.rdma_core = 33;
  EXPECT_THAT(test::error_of([&] { place_rdma(old, request, 26); }),
              HasSubstr("needs rdma-core 36"));
  fs::remove(root / "dev/infiniband/uverbs_irdma0");
  EXPECT_THAT(rdma_refusal(), HasSubstr("cannot open /dev/infiniband/uverbs_irdma0"));
  write(card / "infiniband/irdma0/node_type", "4: RNIC");
  EXPECT_THAT(rdma_refusal(), HasSubstr("iWARP"));
  EXPECT_THAT(test::error_of([&] { place_kernel(devices(), request); }), HasSubstr("iWARP"));
}

TEST_F(Sysfs, ABondHasItsMembersAndTheirSummedSpeed) {
  add_management_port();
  const fs::path slot = add_root_port(0x10);
  const fs::path first = add_card(slot, "0000:11:00.0");
  add_interface("ens1f0", first, "", 200'000).qos = Qos{.lossless = 8};
  add_interface("ens1f1", add_card(slot, "0000:11:00.1"), "", 200'000);
  add_interface("bond0", "", "");
  write("sys/class/net/bond0/bonding/mode", "802.3ad 4");
  link("sys/class/net/bond0/lower_ens1f0", "sys/class/net/ens1f0");
  link("sys/class/net/bond0/lower_ens1f1", "sys/class/net/ens1f1");
  add_roce("mlx5_bond_0", first, add_interface("bond0.7", "", "198.18.0.1")).rate = BitRate{200e9};
  link("sys/class/net/bond0.7/lower_bond0", "sys/class/net/bond0");
  for (const Port& port : {place_rdma(devices(), request, 26), place_kernel(devices(), request)}) {
    EXPECT_EQ(port.name, "bond0.7");
    EXPECT_EQ(port.cable, "bond0");
    EXPECT_THAT(port.bond_members, testing::ElementsAre("ens1f0", "ens1f1"));
    EXPECT_EQ(port.link_rate, BitRate{400e9});
    EXPECT_EQ(port.qos, Qos{.lossless = 8});
    EXPECT_EQ(port.driver, "mlx5_core");
    EXPECT_FALSE(port.emulated);
  }
}

TEST_F(Sysfs, AContainersMacvlanGetsItsCardFromItsGid) {
  add_interface("eth0", "", "192.0.2.1", 10'000);
  const fs::path card = add_card(add_root_port(0x10), "0000:11:00.0", "mlx5_core", 1);
  add_roce("mlx5_4", card, add_interface("net1", "", "198.18.0.1", -1));
  for (const Port& port : {place_rdma(devices(), request, 26), place_kernel(devices(), request)}) {
    EXPECT_EQ(port.name, "net1");
    EXPECT_EQ(port.link_rate, BitRate{400e9});
    EXPECT_EQ(port.numa_node, 1U);
    EXPECT_FALSE(port.emulated);
  }
}

TEST_F(Sysfs, SocketDirectsTwoDevicesShareOneCable) {
  add_management_port();
  for (int half = 0; half < 2; ++half) {
    const fs::path card =
        add_card(add_root_port(0x10 + 0x80 * half),
                 fmt::format("0000:{:x}:00.0", 0x11 + 0x80 * half), "mlx5_core", half);
    add_roce(fmt::format("mlx5_{}", half), card,
             add_interface(fmt::format("ens{}", half), card, fmt::format("198.18.{}.1", half)),
             "b83f:d203:0001:0002");
  }
  EXPECT_NEAR(sum_of_rails(), kRocePayload, 1e6);
}

TEST_F(Sysfs, AnInfiniBandPortUsesAFullMembershipAndItsRoutableGid) {
  add_management_port();
  const fs::path card = add_card(add_root_port(0x10), "0000:11:00.0");
  rdma::PortDetails& details = add_roce("mlx5_0", card, add_interface("ib0", card, "198.18.0.1"));
  write("sys/class/net/ib0/type", "32");
  details.infiniband = true;
  details.partition_keys = {0x7fff, 0x8012, 0x0013, 0};
  details.gids = {
      {0, rdma::GidType::infiniband, IpAddress::parse("fe80::9").value_or(IpAddress{})},
      {1, rdma::GidType::infiniband, IpAddress::parse("fec0:0:101:1::9").value_or(IpAddress{})}};
  const Port port = place_rdma(devices(), request, 26);
  EXPECT_TRUE(port.infiniband);
  EXPECT_EQ(port.name, "ib0");
  EXPECT_EQ(port.gid_index, 1U);
  EXPECT_EQ(port.pkey_index, 1);
  EXPECT_EQ(port.partition, 0x12);
  EXPECT_EQ(place_kernel(devices(), request).address, "198.18.0.1");
  request.settings.pkey_index = 2;
  EXPECT_EQ(place_rdma(devices(), request, 26).partition, 0x13);
  request.settings.pkey_index = 3;
  EXPECT_THAT(rdma_refusal(), testing::HasSubstr("no partition at index 3"));
}

TEST_F(Sysfs, PortsInOneSubnetAnswerForEachOtherUnlessTheKernelIsToldNotTo) {
  add_gpu_server(16);
  write("proc/sys/net/ipv4/conf/all/arp_ignore", "0");
  write("proc/sys/net/ipv4/conf/all/arp_filter", "0");
  EXPECT_THAT(port_infos()[0].also_answer_arp, testing::IsEmpty());
  interfaces[2].addresses[0].prefix_length = 16;
  EXPECT_THAT(port_infos()[0].also_answer_arp, testing::ElementsAre("rail1"));
  write("proc/sys/net/ipv4/conf/rail1/arp_ignore", "1");
  EXPECT_THAT(port_infos()[0].also_answer_arp, testing::IsEmpty());
}

}  // namespace
}  // namespace crosstalk::host
