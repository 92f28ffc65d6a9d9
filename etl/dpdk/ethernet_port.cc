#include "etl/dpdk/ethernet_port.h"

#include <rte_errno.h>
#include <rte_ethdev.h>
#include <rte_flow.h>

#include <algorithm>
#include <thread>

#include "core/net/handshake.h"
#include "core/util/error.h"
#include "etl/dpdk/queue.h"

namespace crosstalk::etl::dpdk {
namespace {

Capabilities capabilities_of(const rte_eth_dev_info& info) {
  const auto has_rx = [&](std::uint64_t flag) { return (info.rx_offload_capa & flag) != 0; };
  const auto has_tx = [&](std::uint64_t flag) { return (info.tx_offload_capa & flag) != 0; };
  return {.driver = info.driver_name,
          .max_rx_queues = info.max_rx_queues,
          .max_tx_queues = info.max_tx_queues,
          .max_mtu = std::min<std::uint32_t>(
              info.max_mtu, info.max_rx_pktlen - RTE_ETHER_HDR_LEN - RTE_ETHER_CRC_LEN),
          .rx_tcp_checksum = has_rx(RTE_ETH_RX_OFFLOAD_TCP_CKSUM),
          .rx_ip_checksum = has_rx(RTE_ETH_RX_OFFLOAD_IPV4_CKSUM),
          .tx_tcp_checksum = has_tx(RTE_ETH_TX_OFFLOAD_TCP_CKSUM),
          .tx_ip_checksum = has_tx(RTE_ETH_TX_OFFLOAD_IPV4_CKSUM),
          .tso = has_tx(RTE_ETH_TX_OFFLOAD_TCP_TSO),
          .multi_segment_tx = has_tx(RTE_ETH_TX_OFFLOAD_MULTI_SEGS),
          .lro = has_rx(RTE_ETH_RX_OFFLOAD_TCP_LRO),
          .rx_scatter = has_rx(RTE_ETH_RX_OFFLOAD_SCATTER),
          .vlan_filter = has_rx(RTE_ETH_RX_OFFLOAD_VLAN_FILTER),
          .rss = (info.flow_type_rss_offloads & RTE_ETH_RSS_NONFRAG_IPV4_TCP) != 0,
          .max_lro_bytes = info.max_lro_pkt_size,
          .rss_key_bytes = info.hash_key_size,
          .rss_table_entries = info.reta_size};
}

// The result points into `setup`, which must outlive it.
rte_eth_conf configuration_of(Setup& setup) {
  const auto when = [](bool wanted, std::uint64_t flags) { return wanted ? flags : 0; };
  rte_eth_conf configuration{};
  configuration.rxmode.mtu = setup.mtu;
  configuration.rxmode.max_lro_pkt_size = setup.max_lro_bytes;
  configuration.rxmode.offloads = when(setup.rx_tcp_checksum, RTE_ETH_RX_OFFLOAD_TCP_CKSUM) |
                                  when(setup.rx_ip_checksum, RTE_ETH_RX_OFFLOAD_IPV4_CKSUM) |
                                  when(setup.lro, RTE_ETH_RX_OFFLOAD_TCP_LRO) |
                                  when(setup.rx_scatter, RTE_ETH_RX_OFFLOAD_SCATTER) |
                                  when(setup.vlan_filter, RTE_ETH_RX_OFFLOAD_VLAN_FILTER);
  configuration.txmode.offloads =
      when(setup.tso, RTE_ETH_TX_OFFLOAD_TCP_TSO | RTE_ETH_TX_OFFLOAD_TCP_CKSUM |
                          RTE_ETH_TX_OFFLOAD_MULTI_SEGS) |
      when(setup.tx_ip_checksum, RTE_ETH_TX_OFFLOAD_IPV4_CKSUM);
  if (!setup.rss_key.empty()) {
    configuration.rxmode.mq_mode = RTE_ETH_MQ_RX_RSS;
    rte_eth_rss_conf& rss = configuration.rx_adv_conf.rss_conf;
    rss.rss_key = setup.rss_key.data();
    rss.rss_key_len = static_cast<std::uint8_t>(setup.rss_key.size());
    rss.rss_hf = RTE_ETH_RSS_NONFRAG_IPV4_TCP;
  }
  return configuration;
}

class EthernetPort final : public StartedPort {
 public:
  EthernetPort(std::uint16_t id, PortSpec spec) : id_(id), spec_(std::move(spec)) {}

  ~EthernetPort() override {
    rte_eth_dev_stop(id_);
    rte_eth_dev_close(id_);
  }

  // Returns false if the link stays down. This is separate from the constructor so that, after a
  // failure midway, the destructor stops the port before its pools are freed.
  bool open(Nanos link_timeout) {
    check(rte_eth_dev_info_get(id_, &info_), "query");
    setup_ = plan_setup(spec_, capabilities_of(info_));
    // Isolation must come first, or the driver's default rules would take the kernel's traffic.
    if (rte_flow_error error{}; setup_.isolate && rte_flow_isolate(id_, 1, &error) != 0) {
      fail_to_share(error);
    }
    const rte_eth_conf configuration = configuration_of(setup_);
    const auto count = static_cast<std::uint16_t>(spec_.queues);
    const auto rings = static_cast<std::uint16_t>(spec_.queues * setup_.transmit_rings);
    check(rte_eth_dev_configure(id_, count, rings, &configuration), "configure");
    check(rte_eth_dev_adjust_nb_rx_tx_desc(id_, &setup_.rx.descriptors, &setup_.tx.descriptors),
          "size the queues of");
    rte_ether_addr mac{};
    check(rte_eth_macaddr_get(id_, &mac), "read the address of");
    spec_.identity.mac = std::to_array(mac.addr_bytes);
    for (std::uint16_t queue = 0; queue < count; ++queue) {
      devices_.push_back(queues_.emplace_back(open_queue(id_, queue, spec_, setup_)).get());
    }
    if (const int status = rte_eth_dev_start(id_); spec_.attachment != Attachment::virtual_device) {
      // A virtual device fails to start if its other end is absent. The wait for its link reports
      // that.
      check(status, "start");
    }
    if (!link_comes_up(link_timeout)) {
      return false;
    }
    if (setup_.vlan_filter) {
      check(rte_eth_dev_vlan_filter(id_, spec_.identity.vlan, 1), "add the VLAN to");
    }
    if (setup_.isolate) {
      steer_borrowed_ports();
    } else {
      set_rss_table();
    }
    return true;
  }

  std::span<tcp::Device* const> queues() const override { return devices_; }
  std::string driver() const override { return info_.driver_name; }
  std::vector<std::string> offloads() const override { return setup_.offloads(); }

  std::optional<BitRate> link_rate() const override {
    // A virtual port reports 10 Gb/s regardless of the real link's speed.
    if (spec_.attachment != Attachment::pci || link_.link_speed == RTE_ETH_SPEED_NUM_NONE ||
        link_.link_speed == RTE_ETH_SPEED_NUM_UNKNOWN) {
      return std::nullopt;
    }
    return BitRate{link_.link_speed * 1e6};
  }

  bool link_is_up() const override {
    rte_eth_link link{};
    // A virtual device has no link to check. If its other end goes away, the connections fail.
    return spec_.attachment != Attachment::pci || rte_eth_link_get_nowait(id_, &link) != 0 ||
           link.link_status == RTE_ETH_LINK_UP;
  }

  std::vector<NamedCount> extended_statistics() const override {
    const int count = std::max(rte_eth_xstats_get_names(id_, nullptr, 0), 0);
    std::vector<rte_eth_xstat_name> names(count);
    std::vector<rte_eth_xstat> values(count);
    std::vector<NamedCount> statistics;
    if (rte_eth_xstats_get_names(id_, names.data(), count) == count &&
        rte_eth_xstats_get(id_, values.data(), count) == count) {
      for (const rte_eth_xstat& statistic : values) {
        statistics.push_back({names.at(statistic.id).name, statistic.value});
      }
    }
    return statistics;
  }

 private:
  void check(int status, std::string_view action) const {
    if (status < 0) {
      fail("DPDK cannot {} {}: {}; see the agent's log", action, spec_.name, rte_strerror(-status));
    }
  }

  [[noreturn]] void fail_to_share(const rte_flow_error& error) const {
    fail(
        R"(DPDK cannot share {} with the kernel: {}; give it a virtual function, or set engine = "kernel")",
        spec_.name, error.message != nullptr ? error.message : rte_strerror(rte_errno));
  }

  bool link_comes_up(Nanos link_timeout) {
    for (const Time deadline = Clock::now() + link_timeout; Clock::now() < deadline;
         std::this_thread::sleep_for(20ms)) {
      if (rte_eth_link_get_nowait(id_, &link_) == 0 && link_.link_status == RTE_ETH_LINK_UP) {
        return true;
      }
    }
    return false;
  }

  // If the NIC rejects the table, SoftwareSteering redirects and counts the misplaced packets.
  void set_rss_table() const {
    const std::vector<std::uint16_t>& table = setup_.rss_table;
    std::vector<rte_eth_rss_reta_entry64> groups(
        divide_up<std::size_t>(table.size(), RTE_ETH_RETA_GROUP_SIZE));
    for (std::size_t entry = 0; entry < table.size(); ++entry) {
      rte_eth_rss_reta_entry64& group = groups[entry / RTE_ETH_RETA_GROUP_SIZE];
      group.mask |= std::uint64_t{1} << entry % RTE_ETH_RETA_GROUP_SIZE;
      group.reta[entry % RTE_ETH_RETA_GROUP_SIZE] = table[entry];
    }
    if (!table.empty()) {
      rte_eth_dev_rss_reta_update(id_, groups.data(), static_cast<std::uint16_t>(table.size()));
    }
  }

  // Adds one narrow flow rule, for TCP to this address and the borrowed ports. ARP and RoCE stay
  // with the kernel.
  void steer_borrowed_ports() const {
    constexpr std::uint16_t kFirst = kSharedAddressPorts.listening.first;
    static_assert((kFirst | (kFirst - 1)) == 0xffff && kSharedAddressPorts.source.last == 0xffff,
                  "the first borrowed port must also be the mask for the range");
    rte_flow_item_vlan tag{};
    rte_flow_item_vlan tag_mask{};
    tag.hdr.vlan_tci = rte_cpu_to_be_16(spec_.identity.vlan);
    tag_mask.hdr.vlan_tci = rte_cpu_to_be_16(RTE_ETHER_MAX_VLAN_ID);
    rte_flow_item_ipv4 address{};
    rte_flow_item_ipv4 address_mask{};
    address.hdr.dst_addr = rte_cpu_to_be_32(spec_.identity.address);
    address_mask.hdr.dst_addr = ~0U;
    rte_flow_item_tcp ports{};
    ports.hdr.dst_port = rte_cpu_to_be_16(kFirst);
    const bool tagged = spec_.identity.vlan != tcp::kUntagged;
    const auto pattern = std::to_array<rte_flow_item>({
        {.type = RTE_FLOW_ITEM_TYPE_ETH},
        tagged ? rte_flow_item{.type = RTE_FLOW_ITEM_TYPE_VLAN, .spec = &tag, .mask = &tag_mask}
               : rte_flow_item{.type = RTE_FLOW_ITEM_TYPE_VOID},
        {.type = RTE_FLOW_ITEM_TYPE_IPV4, .spec = &address, .mask = &address_mask},
        {.type = RTE_FLOW_ITEM_TYPE_TCP, .spec = &ports, .mask = &ports},
        {.type = RTE_FLOW_ITEM_TYPE_END},
    });

    const rte_flow_action_queue queue_zero{};
    const rte_flow_action_rss rss{.types = RTE_ETH_RSS_NONFRAG_IPV4_TCP,
                                  .key_len = static_cast<std::uint32_t>(setup_.rss_key.size()),
                                  .queue_num = static_cast<std::uint32_t>(setup_.rss_table.size()),
                                  .key = setup_.rss_key.data(),
                                  .queue = setup_.rss_table.data()};
    const auto actions = std::to_array<rte_flow_action>({
        setup_.rss_table.empty() ? rte_flow_action{RTE_FLOW_ACTION_TYPE_QUEUE, &queue_zero}
                                 : rte_flow_action{RTE_FLOW_ACTION_TYPE_RSS, &rss},
        {RTE_FLOW_ACTION_TYPE_END},
    });
    const rte_flow_attr incoming{.ingress = 1};
    if (rte_flow_error error{};
        rte_flow_create(id_, &incoming, pattern.data(), actions.data(), &error) == nullptr) {
      fail_to_share(error);
    }
  }

  std::uint16_t id_;
  PortSpec spec_;
  rte_eth_dev_info info_{};
  Setup setup_;
  rte_eth_link link_{};
  std::vector<std::unique_ptr<tcp::Device>> queues_;
  std::vector<tcp::Device*> devices_;
};

}  // namespace

std::unique_ptr<StartedPort> open_ethernet_port(std::uint16_t id, const PortSpec& spec,
                                                Nanos link_timeout) {
  auto port = std::make_unique<EthernetPort>(id, spec);
  return port->open(link_timeout) ? std::move(port) : nullptr;
}

}  // namespace crosstalk::etl::dpdk
