#include "etl/dpdk/ethernet_port.h"

#include <rte_errno.h>
#include <rte_ethdev.h>
#include <rte_mbuf.h>

#include <algorithm>
#include <thread>

#include "core/error.h"

namespace crosstalk::etl::dpdk {
namespace {

constexpr std::uint16_t kBatch = 32;
constexpr unsigned kPoolCache = 0;  // Caches serve only threads that DPDK made.
constexpr Nanos kLinkWait = 9s;

using Pool = Owned<rte_mempool, rte_mempool_free>;

class EthernetPort final : public PortDevice {
 public:
  EthernetPort(std::uint16_t id, const PortSpec& spec)
      : id_(id), spec_(spec), incoming_pool_(make_pool("in")), outgoing_pool_(make_pool("out")) {
    // Outgoing buffers keep their zeros, so that no payload is ever written or summed.
    rte_mempool_obj_iter(
        outgoing_pool_.get(),
        [](rte_mempool*, void*, void* object, unsigned) {
          const auto* buffer = static_cast<rte_mbuf*>(object);
          std::memset(buffer->buf_addr, 0, buffer->buf_len);
        },
        nullptr);
    configure();
    wait_for_link();
  }

  ~EthernetPort() override {
    rte_eth_dev_stop(id_);
    rte_eth_dev_close(id_);
  }

  const tcp::Identity& identity() const override { return spec_.identity; }
  std::string driver() const override { return info_.driver_name; }

  std::optional<BitRate> link_rate() const override {
    // A packet socket claims 10 Gb/s whatever is beneath it.
    if (!spec_.pci || link_.link_speed == RTE_ETH_SPEED_NUM_NONE ||
        link_.link_speed == RTE_ETH_SPEED_NUM_UNKNOWN) {
      return std::nullopt;
    }
    return BitRate{link_.link_speed * 1e6};
  }

  std::span<const tcp::Frame> receive() override {
    rte_pktmbuf_free_bulk(received_.data(), received_count_);
    received_count_ = rte_eth_rx_burst(id_, 0, received_.data(), kBatch);
    for (std::size_t index = 0; index < received_count_; ++index) {
      const rte_mbuf& buffer = *received_[index];
      frames_[index] = {{rte_pktmbuf_mtod(&buffer, const std::byte*), buffer.data_len},
                        checksums_of(buffer)};
    }
    return std::span{frames_}.first(received_count_);
  }

  std::span<std::byte> next_frame() override {
    if (unsent_count_ == kBatch) {
      hand_over();
    }
    if (unsent_count_ == kBatch || !have_spare()) {
      return {};
    }
    return {rte_pktmbuf_mtod(spare_, std::byte*), rte_pktmbuf_tailroom(spare_)};
  }

  void send(std::size_t size) override {
    spare_->data_len = static_cast<std::uint16_t>(size);
    spare_->pkt_len = spare_->data_len;
    unsent_[unsent_count_++] = std::exchange(spare_, nullptr);
  }

  void flush(Time now) override {
    if (unsent_count_ > 0) {
      hand_over();
      nudge_at_ = now + 1ms;
    } else if (!spec_.pci && now >= nudge_at_) {
      nudge_packet_socket();
      nudge_at_ = now + 1ms;
    }
  }

  std::int64_t ring_drops() const override {
    rte_eth_stats stats{};
    rte_eth_stats_get(id_, &stats);
    return static_cast<std::int64_t>(stats.imissed + stats.rx_nombuf);
  }

 private:
  Pool make_pool(std::string_view direction) const {
    Pool pool{rte_pktmbuf_pool_create(
        fmt::format("{}{}", direction, id_).c_str(), kPoolBuffers, kPoolCache, 0,
        static_cast<std::uint16_t>(RTE_PKTMBUF_HEADROOM +
                                   std::max(buffer_bytes(spec_.identity.mtu), 2048U)),
        rte_eth_dev_socket_id(id_))};
    if (!pool) {
      fail(
          "DPDK has no memory for the buffers of {}: {}; add hugepages on its NUMA node "
          "(`sysctl vm.nr_hugepages=256`)",
          spec_.name, rte_strerror(rte_errno));
    }
    return pool;
  }

  tcp::Checksums checksums_of(const rte_mbuf& buffer) const {
    if (!spec_.pci) {
      return tcp::Checksums::maybe_unfinished;
    }
    const bool good =
        (buffer.ol_flags & RTE_MBUF_F_RX_L4_CKSUM_MASK) == RTE_MBUF_F_RX_L4_CKSUM_GOOD;
    return good ? tcp::Checksums::good : tcp::Checksums::unchecked;
  }

  void check(int status, std::string_view action) const {
    if (status < 0) {
      fail("DPDK cannot {} {}: {}; see the agent's log", action, spec_.name, rte_strerror(-status));
    }
  }

  void configure() {
    check(rte_eth_dev_info_get(id_, &info_), "query");
    rte_eth_conf configuration{};
    // A packet socket follows its interface, and refuses to be told of jumbo frames.
    configuration.rxmode.mtu = spec_.pci ? spec_.identity.mtu : 0;
    configuration.rxmode.offloads =
        info_.rx_offload_capa & (RTE_ETH_RX_OFFLOAD_IPV4_CKSUM | RTE_ETH_RX_OFFLOAD_TCP_CKSUM);
    check(rte_eth_dev_configure(id_, 1, 1, &configuration), "configure");

    std::uint16_t incoming = kRingEntries;
    std::uint16_t outgoing = kRingEntries;
    check(rte_eth_dev_adjust_nb_rx_tx_desc(id_, &incoming, &outgoing), "size the queues of");
    const auto node = static_cast<unsigned>(rte_eth_dev_socket_id(id_));
    check(rte_eth_rx_queue_setup(id_, 0, incoming, node, nullptr, incoming_pool_.get()),
          "make a receive queue on");
    check(rte_eth_tx_queue_setup(id_, 0, outgoing, node, nullptr), "make a transmit queue on");
    check(rte_eth_dev_start(id_), "start");

    rte_ether_addr mac{};
    check(rte_eth_macaddr_get(id_, &mac), "read the address of");
    spec_.identity.mac = std::to_array(mac.addr_bytes);
  }

  void wait_for_link() {
    const Time deadline = Clock::now() + kLinkWait;
    while (rte_eth_link_get_nowait(id_, &link_) != 0 || link_.link_status != RTE_ETH_LINK_UP) {
      if (Clock::now() >= deadline) {
        fail("the link of {} is down; check its cable and switch port", spec_.name);
      }
      std::this_thread::sleep_for(50ms);
    }
  }

  bool have_spare() {
    if (spare_ == nullptr) {
      spare_ = rte_pktmbuf_alloc(outgoing_pool_.get());
    }
    return spare_ != nullptr;
  }

  void hand_over() {
    const std::uint16_t taken = rte_eth_tx_burst(id_, 0, unsent_.data(), unsent_count_);
    std::shift_left(unsent_.begin(), unsent_.begin() + unsent_count_, taken);
    unsent_count_ = static_cast<std::uint16_t>(unsent_count_ - taken);
  }

  // When its socket's buffer is full, net_af_packet leaves frames in its ring until the next burst,
  // which after a block's last frame never comes. It discards an oversized frame, but does send.
  void nudge_packet_socket() {
    if (have_spare()) {
      spare_->pkt_len = std::numeric_limits<std::uint32_t>::max();
      unsent_[unsent_count_++] = std::exchange(spare_, nullptr);
      hand_over();
    }
  }

  std::uint16_t id_;
  PortSpec spec_;
  Pool incoming_pool_;
  Pool outgoing_pool_;
  rte_eth_dev_info info_{};
  rte_eth_link link_{};

  std::array<rte_mbuf*, kBatch> received_{};
  std::array<tcp::Frame, kBatch> frames_{};
  std::uint16_t received_count_ = 0;

  std::array<rte_mbuf*, kBatch> unsent_{};
  std::uint16_t unsent_count_ = 0;
  rte_mbuf* spare_ = nullptr;
  Time nudge_at_ = kNever;
};

}  // namespace

std::unique_ptr<PortDevice> open_ethernet_port(std::uint16_t id, const PortSpec& spec) {
  return std::make_unique<EthernetPort>(id, spec);
}

}  // namespace crosstalk::etl::dpdk
