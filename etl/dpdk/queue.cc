#include "etl/dpdk/queue.h"

#include <rte_errno.h>
#include <rte_ethdev.h>
#include <rte_ip.h>
#include <rte_mbuf.h>
#include <rte_tcp.h>

#include <algorithm>

#include "core/util/error.h"
#include "etl/dpdk/kernel_routes.h"

namespace crosstalk::etl::dpdk {
namespace {

using Pool = Owned<rte_mempool, rte_mempool_free>;

constexpr unsigned kPoolCache = 128;
constexpr std::uint16_t kMaxBufferBytes = 0xffff;

// Registers the calling thread with DPDK for this object's lifetime. Only a registered thread has
// per-thread buffer caches.
class ThreadRegistration : NonMovable {
 public:
  explicit ThreadRegistration(std::array<rte_mempool*, 2> pools)
      : pools_(pools), registered_(rte_lcore_id() == LCORE_ID_ANY && rte_thread_register() == 0) {}

  ~ThreadRegistration() {
    if (registered_) {
      for (rte_mempool* pool : pools_) {
        // The next thread may get a different lcore ID.
        rte_mempool_cache_flush(nullptr, pool);
      }
      rte_thread_unregister();
    }
  }

 private:
  std::array<rte_mempool*, 2> pools_;
  bool registered_;
};

// Such a buffer can go straight back to the pool, without rte_pktmbuf_free()'s work.
bool is_plain(const rte_mbuf& buffer, const rte_mempool* pool) {
  return buffer.pool == pool && buffer.nb_segs == 1 && rte_mbuf_refcnt_read(&buffer) == 1 &&
         RTE_MBUF_DIRECT(&buffer);
}

std::byte* frame_in(const rte_mbuf& buffer) {
  return static_cast<std::byte*>(buffer.buf_addr) + RTE_PKTMBUF_HEADROOM;
}

// Transmit buffers come from the pool as rte_mbuf_raw_alloc() returns them. This sets the fields
// that an earlier frame, or the driver, may have changed.
void describe_frame(rte_mbuf& buffer, std::size_t size) {
  buffer.data_off = RTE_PKTMBUF_HEADROOM;
  buffer.ol_flags = 0;
  buffer.tx_offload = 0;
  buffer.data_len = static_cast<std::uint16_t>(size);
  buffer.pkt_len = static_cast<std::uint32_t>(size);
}

class Queue final : public tcp::Device {
 public:
  Queue(std::uint16_t port, std::uint16_t queue, const PortSpec& spec, const Setup& setup)
      : port_(port),
        queue_(queue),
        spec_(spec),
        default_checksums_(setup.checksums),
        tx_ip_checksum_(setup.tx_ip_checksum),
        rx_pool_(make_pool("in", setup.rx)),
        tx_pool_(make_pool("out", setup.tx)) {
    const auto node = static_cast<unsigned>(rte_eth_dev_socket_id(port));
    if (const int status =
            std::min(rte_eth_rx_queue_setup(port, queue, setup.rx.descriptors, node, nullptr,
                                            rx_pool_.get()),
                     rte_eth_tx_queue_setup(port, queue, setup.tx.descriptors, node, nullptr));
        status < 0) {
      fail("DPDK cannot make queue {} of {}: {}; see the agent's log", queue, spec.name,
           rte_strerror(-status));
    }
    if (setup.tso) {
      zeros_pool_ = make_pool(
          "zeros", {.buffers = 1, .buffer_bytes = kMaxBufferBytes - RTE_PKTMBUF_HEADROOM});
      zeros_ = rte_pktmbuf_alloc(zeros_pool_.get());
      zeros_->data_off = 0;
    }
    if (!spec.shared_interface.empty()) {
      routes_ = kernel_routes(spec.shared_interface, spec.identity.address);
    }
  }

  const tcp::Identity& identity() const override { return spec_.identity; }
  tcp::HostRoutes* host_routes() override { return routes_.get(); }

  void register_thread() override {
    thread_local const ThreadRegistration registration({rx_pool_.get(), tx_pool_.get()});
  }

  std::span<const tcp::Frame> receive() override {
    free_received();
    const std::size_t count = rte_eth_rx_burst(port_, queue_, received_.data(), kBatch);
    const rte_mempool* const pool = rx_pool_.get();
    bool plain = true;
    for (std::size_t index = 0; index < count; ++index) {
      const rte_mbuf& buffer = *received_[index];
      const auto* bytes = rte_pktmbuf_mtod(&buffer, const std::byte*);
      rte_prefetch0(bytes);
      rte_prefetch0(bytes + RTE_CACHE_LINE_SIZE);
      if (is_plain(buffer, pool)) [[likely]] {
        frames_[index] = {{bytes, buffer.data_len}, checksums_of(buffer), 0};
      } else {
        plain = false;
        frames_[index] = {
            {bytes, buffer.data_len}, checksums_of(buffer), buffer.pkt_len - buffer.data_len};
      }
    }
    received_count_ = static_cast<unsigned>(count);
    received_are_plain_ = plain;
    return std::span{frames_}.first(count);
  }

  std::size_t transmit_room() override {
    if (unsent_count_ > kBatch && !ring_full_) {
      transmit_pending();
    }
    if (spare_count_ < kBatch &&
        rte_mempool_get_bulk(tx_pool_.get(), reinterpret_cast<void**>(&spares_[spare_count_]),
                             kBatch) == 0) {
      spare_count_ += kBatch;
    }
    return ring_full_ ? 0 : std::min(spare_count_, unsent_.size() - unsent_count_);
  }

  std::span<std::byte> next_frame() override {
    const rte_mbuf& buffer = *spares_[spare_count_ - 1];
    return {frame_in(buffer), std::size_t{buffer.buf_len} - RTE_PKTMBUF_HEADROOM};
  }

  void send(std::size_t size) override {
    rte_mbuf* buffer = spares_[--spare_count_];
    describe_frame(*buffer, size);
    unsent_[unsent_count_++] = buffer;
  }

  void send_frames(const tcp::FrameTemplate& frames, std::size_t count) override {
    // The compiler can keep a local copy in registers, since writing a frame cannot change it.
    tcp::FrameTemplate local = frames;
    spare_count_ -= count;
    rte_mbuf** unsent = unsent_.data() + std::exchange(unsent_count_, unsent_count_ + count);
    for (rte_mbuf* buffer : std::span{spares_}.subspan(spare_count_, count)) {
      local.write_next(frame_in(*buffer));
      describe_frame(*buffer, local.frame_size());
      *unsent++ = buffer;
    }
  }

  bool supports_tso() const override { return zeros_ != nullptr; }

  void send_with_tso(const tcp::Layout& layout, std::uint32_t gso_size) override {
    rte_mbuf* head = spares_[spare_count_ - 1];
    send(layout.payload_offset);
    // All payloads share one buffer of zeros, which therefore stays in the cache that the NIC
    // reads.
    rte_mbuf* payload = spares_[--spare_count_];
    rte_pktmbuf_attach(payload, zeros_);
    payload->data_len = static_cast<std::uint16_t>(layout.size - layout.payload_offset);
    payload->pkt_len = payload->data_len;
    head->next = payload;
    head->nb_segs = 2;
    head->pkt_len += payload->data_len;

    head->ol_flags = RTE_MBUF_F_TX_IPV4 | RTE_MBUF_F_TX_TCP_SEG;
    head->tx_offload =
        rte_mbuf_tx_offload(layout.ip_offset, layout.tcp_offset - layout.ip_offset,
                            layout.payload_offset - layout.tcp_offset, gso_size, 0, 0, 0);
    auto* ip = rte_pktmbuf_mtod_offset(head, rte_ipv4_hdr*, layout.ip_offset);
    if (tx_ip_checksum_) {
      head->ol_flags |= RTE_MBUF_F_TX_IP_CKSUM;
      ip->hdr_checksum = 0;
    }
    rte_pktmbuf_mtod_offset(head, rte_tcp_hdr*, layout.tcp_offset)->cksum =
        rte_ipv4_phdr_cksum(ip, head->ol_flags);
    if (rte_eth_tx_prepare(port_, queue_, &head, 1) != 1) {
      fail(
          R"({} rejects TSO of {} bytes into segments of {} bytes: {}; check that its peers have a similar MTU, or set engine = "kernel")",
          spec_.name, layout.size, gso_size, rte_strerror(rte_errno));
    }
  }

  bool flush(Time now) override {
    if (unsent_count_ > 0) {
      kick_at_ = now + 1ms;
      return transmit_pending();
    }
    if (spec_.attachment == Attachment::packet_socket && now >= kick_at_) {
      kick_packet_socket();
      kick_at_ = now + 1ms;
    }
    return false;
  }

  // The statistics cover the whole port, so only queue 0 reports them.
  std::int64_t ring_drops() const override {
    rte_eth_stats stats{};
    if (queue_ == 0) {
      rte_eth_stats_get(port_, &stats);
    }
    return static_cast<std::int64_t>(stats.imissed + stats.rx_nombuf);
  }

 private:
  // Buffers are zeroed once. Transmit payloads stay zero, so they are never written or checksummed.
  Pool make_pool(std::string_view use, const Setup::QueueSize& size) const {
    Pool pool{rte_pktmbuf_pool_create(
        fmt::format("{}{}.{}", use, port_, queue_).c_str(), size.buffers,
        size.buffers > 2 * kPoolCache ? kPoolCache : 0, 0,
        static_cast<std::uint16_t>(RTE_PKTMBUF_HEADROOM + size.buffer_bytes),
        rte_eth_dev_socket_id(port_))};
    if (!pool) {
      fail(
          "DPDK has no memory for the buffers of {}: {}; add hugepages on its NUMA node, or use "
          "fewer threads",
          spec_.name, rte_strerror(rte_errno));
    }
    rte_mempool_obj_iter(
        pool.get(),
        [](rte_mempool*, void*, void* object, unsigned) {
          const auto* buffer = static_cast<rte_mbuf*>(object);
          std::memset(buffer->buf_addr, 0, buffer->buf_len);
        },
        nullptr);
    return pool;
  }

  void free_received() {
    if (!received_are_plain_) {
      rte_pktmbuf_free_bulk(received_.data(), received_count_);
    } else if (received_count_ > 0) {
      rte_mempool_put_bulk(rx_pool_.get(), reinterpret_cast<void**>(received_.data()),
                           received_count_);
    }
  }

  tcp::Checksums checksums_of(const rte_mbuf& buffer) const {
    // CKSUM_NONE marks an LRO frame: its data was verified, but its checksum field is not valid.
    const std::uint64_t checksum_status = buffer.ol_flags & RTE_MBUF_F_RX_L4_CKSUM_MASK;
    const bool good = checksum_status == RTE_MBUF_F_RX_L4_CKSUM_GOOD ||
                      checksum_status == RTE_MBUF_F_RX_L4_CKSUM_NONE;
    return good ? tcp::Checksums::good : default_checksums_;
  }

  bool transmit_pending() {
    std::size_t taken = 0;
    // Some drivers take only part of a burst though they have room for more.
    for (std::size_t more = 1; more > 0 && taken < unsent_count_; taken += more) {
      more = rte_eth_tx_burst(port_, queue_, &unsent_[taken],
                              static_cast<std::uint16_t>(unsent_count_ - taken));
    }
    std::shift_left(unsent_.begin(), unsent_.begin() + unsent_count_,
                    static_cast<std::ptrdiff_t>(taken));
    unsent_count_ -= taken;
    ring_full_ = unsent_count_ > 0;
    return taken > 0;
  }

  // When its socket buffer is full, net_af_packet leaves frames in its ring until the next transmit
  // call, and after a block's last frame there is none. This passes it an oversized frame, which it
  // discards while sending the waiting ones.
  void kick_packet_socket() {
    if (transmit_room() > 0) {
      send(0);
      unsent_[0]->pkt_len = std::numeric_limits<std::uint32_t>::max();
      transmit_pending();
    }
  }

  std::uint16_t port_;
  std::uint16_t queue_;
  PortSpec spec_;
  tcp::Checksums default_checksums_;
  bool tx_ip_checksum_;
  Pool rx_pool_;
  Pool tx_pool_;
  Pool zeros_pool_;
  rte_mbuf* zeros_ = nullptr;
  std::unique_ptr<tcp::HostRoutes> routes_;

  std::array<rte_mbuf*, kBatch> received_{};
  std::array<tcp::Frame, kBatch> frames_{};
  unsigned received_count_ = 0;
  bool received_are_plain_ = true;

  std::array<rte_mbuf*, 2 * kBatch> spares_{};
  std::size_t spare_count_ = 0;
  std::array<rte_mbuf*, 2 * kBatch> unsent_{};
  std::size_t unsent_count_ = 0;
  bool ring_full_ = false;
  Time kick_at_ = kNever;
};

}  // namespace

std::unique_ptr<tcp::Device> open_queue(std::uint16_t port, std::uint16_t queue,
                                        const PortSpec& spec, const Setup& setup) {
  return std::make_unique<Queue>(port, queue, spec, setup);
}

}  // namespace crosstalk::etl::dpdk
