#include "bench/instant_ports.h"

#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_ethdev.h>
#include <rte_ip.h>
#include <rte_tcp.h>
#include <sched.h>

#include <algorithm>
#include <cstring>

#include "core/util/error.h"
#include "etl/dpdk/environment.h"
#include "etl/dpdk/queue.h"

namespace crosstalk::bench {
namespace {

using namespace etl;

constexpr std::uint32_t kLargestPacket = 0xffff;

// A descriptor ring. Its capacity is the most buffers that it holds.
using Ring = std::vector<rte_mbuf*>;

std::size_t room_in(const Ring& ring) { return ring.capacity() - ring.size(); }

std::uint16_t instant_receive(void* queue, rte_mbuf** buffers, std::uint16_t wanted) {
  Ring& ring = *static_cast<Ring*>(queue);
  const auto count = static_cast<std::uint16_t>(std::min<std::size_t>(wanted, ring.size()));
  std::copy_n(ring.begin(), count, buffers);
  ring.erase(ring.begin(), ring.begin() + count);
  return count;
}

std::uint16_t instant_transmit(void* queue, rte_mbuf** buffers, std::uint16_t offered) {
  Ring& ring = *static_cast<Ring*>(queue);
  const auto count = static_cast<std::uint16_t>(std::min<std::size_t>(offered, room_in(ring)));
  ring.insert(ring.end(), buffers, buffers + count);
  return count;
}

dpdk::Capabilities capabilities(bool offloads) {
  return {.max_mtu = kLargestPacket,
          .rx_tcp_checksum = true,
          .tx_tcp_checksum = offloads,
          .tx_ip_checksum = offloads,
          .tso = offloads,
          .multi_segment_tx = offloads,
          .lro = offloads,
          .max_lro_bytes = offloads ? kLargestPacket : 0};
}

void check(int status, std::string_view action) {
  if (status < 0) {
    fail("DPDK cannot {}: {}; check that its net_null driver is installed", action,
         rte_strerror(rte_errno));
  }
}

rte_ipv4_hdr& ip_of(const rte_mbuf& frame) {
  return *rte_pktmbuf_mtod_offset(&frame, rte_ipv4_hdr*, tcp::kEthernetBytes);
}

rte_tcp_hdr& tcp_of(const rte_mbuf& frame) {
  return *rte_pktmbuf_mtod_offset(&frame, rte_tcp_hdr*, tcp::kEthernetBytes + sizeof(rte_ipv4_hdr));
}

std::uint32_t payload_of(const rte_mbuf& frame) {
  if (rte_be_to_cpu_16(rte_pktmbuf_mtod(&frame, rte_ether_hdr*)->ether_type) !=
      RTE_ETHER_TYPE_IPV4) {
    return 0;
  }
  return rte_be_to_cpu_16(ip_of(frame).total_length) - rte_ipv4_hdr_len(&ip_of(frame)) -
         4U * (tcp_of(frame).data_off >> 4U);
}

}  // namespace

// It is a net_null port whose burst functions are replaced.
struct InstantPorts::Port : NonMovable {
  Port(std::uint16_t id, const dpdk::PortSpec& spec, bool offloads)
      : setup(dpdk::plan_setup(spec, capabilities(offloads))) {
    const rte_eth_conf configuration{};
    check(rte_eth_dev_configure(id, 1, 1, &configuration), "configure a port");
    device = dpdk::open_queue(id, 0, spec, setup);
    check(rte_eth_dev_start(id), "start a port");
    pool = rte_mempool_lookup(fmt::format("in{}.0", id).c_str());
    check(pool != nullptr ? 0 : -1, "find a port's receive buffers");
    received.reserve(setup.rx.descriptors);
    queued.reserve(setup.tx.descriptors);
    rte_eth_fp_ops[id].rx_pkt_burst = instant_receive;
    rte_eth_fp_ops[id].rxq.data[0] = &received;
    rte_eth_fp_ops[id].tx_pkt_burst = instant_transmit;
    rte_eth_fp_ops[id].txq.data[0] = &queued;
  }

  rte_mbuf& receive(const rte_mbuf& frame, std::uint32_t size) {
    rte_mbuf* buffer = rte_pktmbuf_alloc(pool);
    if (buffer == nullptr ||
        rte_pktmbuf_append(buffer, static_cast<std::uint16_t>(size)) == nullptr) {
      fail("no receive buffer holds a frame of {} bytes; look for a leak in the queue", size);
    }
    std::memcpy(rte_pktmbuf_mtod(buffer, void*), rte_pktmbuf_mtod(&frame, void*),
                tcp::kWrittenBytes);
    buffer->ol_flags = RTE_MBUF_F_RX_L4_CKSUM_GOOD;
    return *received.emplace_back(buffer);
  }

  // TSO cuts the segment into frames, and LRO merges as many of them as fit in a buffer.
  void receive_merged(const rte_mbuf& segment) {
    const std::uint32_t headers = segment.data_len;
    const std::uint32_t payload = segment.pkt_len - headers;
    const auto mss = static_cast<std::uint32_t>(segment.tso_segsz);
    const std::uint32_t largest = (setup.max_lro_bytes - headers) / mss * mss;
    for (std::uint32_t offset = 0; offset < payload; offset += largest) {
      const std::uint32_t size = headers + std::min(largest, payload - offset);
      const rte_mbuf& frame = receive(segment, size);
      rte_ipv4_hdr& ip = ip_of(frame);
      ip.total_length = rte_cpu_to_be_16(static_cast<std::uint16_t>(size - tcp::kEthernetBytes));
      ip.hdr_checksum = rte_ipv4_cksum(&ip);
      rte_tcp_hdr& header = tcp_of(frame);
      header.sent_seq = rte_cpu_to_be_32(rte_be_to_cpu_32(header.sent_seq) + offset);
      if (offset + largest < payload) {
        header.tcp_flags &= static_cast<tcp::Flags>(~(tcp::kPsh | tcp::kFin));
      }
    }
  }

  dpdk::Setup setup;
  std::unique_ptr<tcp::Device> device;
  rte_mempool* pool = nullptr;
  Ring received;
  Ring queued;
  Sent sent;
};

InstantPorts::InstantPorts(const std::array<tcp::Identity, 2>& identities, bool offloads) {
  std::array<dpdk::PortSpec, 2> specs;
  for (std::size_t port = 0; port < specs.size(); ++port) {
    specs[port] = {.name = fmt::format("net_null{}", port),
                   .attachment = dpdk::Attachment::virtual_device,
                   .identity = identities[port]};
  }
  std::vector<std::string> arguments = dpdk::environment_arguments(specs, ::sched_getcpu());
  std::vector<char*> pointers(arguments.size());
  std::ranges::transform(arguments, pointers.begin(),
                         [](std::string& text) { return text.data(); });
  check(rte_eal_init(static_cast<int>(pointers.size()), pointers.data()), "start");
  for (std::size_t port = 0; port < specs.size(); ++port) {
    ports_[port] = std::make_unique<Port>(static_cast<std::uint16_t>(port), specs[port], offloads);
  }
}

InstantPorts::~InstantPorts() = default;

tcp::Device& InstantPorts::device(std::size_t port) const { return *ports_[port]->device; }
InstantPorts::Sent InstantPorts::sent(std::size_t port) const { return ports_[port]->sent; }
bool InstantPorts::has_received(std::size_t port) const { return !ports_[port]->received.empty(); }

void InstantPorts::carry_from(std::size_t port) {
  Port& from = *ports_[port];
  Port& to = *ports_[1 - port];
  auto next = from.queued.begin();
  for (; next != from.queued.end() && room_in(to.received) >= tcp::kFrameBatch; ++next) {
    const rte_mbuf& frame = **next;
    const std::uint32_t payload = payload_of(frame);
    from.sent.payload += payload;
    if ((frame.ol_flags & RTE_MBUF_F_TX_TCP_SEG) != 0) {
      from.sent.data_frames += divide_up(payload, static_cast<std::uint32_t>(frame.tso_segsz));
      to.receive_merged(frame);
    } else {
      from.sent.data_frames += payload > 0 ? 1 : 0;
      to.receive(frame, frame.pkt_len);
    }
    rte_pktmbuf_free(*next);
  }
  from.queued.erase(from.queued.begin(), next);
}

}  // namespace crosstalk::bench
