#include "etl/dpdk/queue.h"

#include <rte_errno.h>
#include <rte_ethdev.h>
#include <rte_mbuf.h>

#include <algorithm>
#include <deque>

#include "core/util/error.h"
#include "etl/dpdk/kernel_routes.h"
#include "etl/dpdk/transmit_ring.h"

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

class Queue final : public tcp::Device {
 public:
  Queue(std::uint16_t port, std::uint16_t queue, const PortSpec& spec, const Setup& setup)
      : port_(port),
        queue_(queue),
        spec_(spec),
        default_checksums_(setup.checksums),
        rx_pool_(make_pool("in", setup.rx)),
        tx_pool_(make_pool("out", setup.tx)) {
    const auto node = static_cast<unsigned>(rte_eth_dev_socket_id(port));
    check(rte_eth_rx_queue_setup(port, queue, setup.rx.descriptors, node, nullptr, rx_pool_.get()));
    if (setup.tso) {
      zeros_pool_ = make_pool(
          "zeros", {.buffers = 1, .buffer_bytes = kMaxBufferBytes - RTE_PKTMBUF_HEADROOM});
      zeros_ = rte_pktmbuf_alloc(zeros_pool_.get());
      zeros_->data_off = 0;
    }
    for (std::uint32_t ring = 0; ring < setup.transmit_rings; ++ring) {
      const auto number = static_cast<std::uint16_t>(ring * spec.queues + queue);
      check(rte_eth_tx_queue_setup(port, number, setup.tx.descriptors, node, nullptr));
      rings_.emplace_back(port, number, spec_, setup, *tx_pool_, zeros_);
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
    const std::size_t count = rte_eth_rx_burst(port_, queue_, received_.data(), tcp::kFrameBatch);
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

  tcp::TransmitQueue& transmit_queue(Dscp dscp) override {
    const auto index =
        static_cast<std::size_t>(std::ranges::find(spec_.dscps, dscp) - spec_.dscps.begin());
    return index < rings_.size() ? rings_[index] : rings_.front();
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
  void check(int status) const {
    if (status < 0) {
      fail("DPDK cannot make queue {} of {}: {}; see the agent's log", queue_, spec_.name,
           rte_strerror(-status));
    }
  }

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

  std::uint16_t port_;
  std::uint16_t queue_;
  PortSpec spec_;
  tcp::Checksums default_checksums_;
  Pool rx_pool_;
  Pool tx_pool_;
  Pool zeros_pool_;
  rte_mbuf* zeros_ = nullptr;
  std::deque<TransmitRing> rings_;  // In the order of PortSpec::dscps.
  std::unique_ptr<tcp::HostRoutes> routes_;

  std::array<rte_mbuf*, tcp::kFrameBatch> received_{};
  std::array<tcp::Frame, tcp::kFrameBatch> frames_{};
  unsigned received_count_ = 0;
  bool received_are_plain_ = true;
};

}  // namespace

std::unique_ptr<tcp::Device> open_queue(std::uint16_t port, std::uint16_t queue,
                                        const PortSpec& spec, const Setup& setup) {
  return std::make_unique<Queue>(port, queue, spec, setup);
}

}  // namespace crosstalk::etl::dpdk
