#pragma once

#include <rte_errno.h>
#include <rte_ethdev.h>
#include <rte_ip.h>
#include <rte_mbuf.h>
#include <rte_tcp.h>

#include <algorithm>

#include "core/util/error.h"
#include "etl/dpdk/port_setup.h"

// One transmit queue of a DPDK port. Only sources that are compiled with DPDK's flags include this.

namespace crosstalk::etl::dpdk {

class TransmitRing final : public tcp::TransmitQueue, NonMovable {
 public:
  // `pool` holds buffers that are zero beyond their headers. `zeros` is the payload of every TSO
  // segment, or null without TSO. Both, and `spec`, must outlive this.
  TransmitRing(std::uint16_t port, std::uint16_t queue, const PortSpec& spec, const Setup& setup,
               rte_mempool& pool, rte_mbuf* zeros)
      : port_(port),
        queue_(queue),
        spec_(spec),
        tx_ip_checksum_(setup.tx_ip_checksum),
        pool_(&pool),
        zeros_(zeros) {}

  std::size_t transmit_room() override {
    if (unsent_count_ > tcp::kFrameBatch && !ring_full_) {
      transmit_pending();
    }
    if (spare_count_ < tcp::kFrameBatch &&
        rte_mempool_get_bulk(pool_, reinterpret_cast<void**>(&spares_[spare_count_]),
                             tcp::kFrameBatch) == 0) {
      spare_count_ += tcp::kFrameBatch;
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

 private:
  static std::byte* frame_in(const rte_mbuf& buffer) {
    return static_cast<std::byte*>(buffer.buf_addr) + RTE_PKTMBUF_HEADROOM;
  }

  // Transmit buffers come from the pool as rte_mbuf_raw_alloc() returns them. This sets the fields
  // that an earlier frame, or the driver, may have changed.
  static void describe_frame(rte_mbuf& buffer, std::size_t size) {
    buffer.data_off = RTE_PKTMBUF_HEADROOM;
    buffer.ol_flags = 0;
    buffer.tx_offload = 0;
    buffer.data_len = static_cast<std::uint16_t>(size);
    buffer.pkt_len = static_cast<std::uint32_t>(size);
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
  const PortSpec& spec_;
  bool tx_ip_checksum_;
  rte_mempool* pool_;
  rte_mbuf* zeros_;

  std::array<rte_mbuf*, 2 * tcp::kFrameBatch> spares_{};
  std::size_t spare_count_ = 0;
  std::array<rte_mbuf*, 2 * tcp::kFrameBatch> unsent_{};
  std::size_t unsent_count_ = 0;
  bool ring_full_ = false;
  Time kick_at_ = kNever;
};

}  // namespace crosstalk::etl::dpdk
