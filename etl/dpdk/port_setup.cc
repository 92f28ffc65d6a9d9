#include "etl/dpdk/port_setup.h"

#include <algorithm>

#include "core/model/nic_drivers.h"
#include "core/net/flow_hash.h"
#include "core/util/error.h"
#include "core/util/text.h"

namespace crosstalk::etl::dpdk {
namespace {

// Drivers round a buffer's size down, and it must still hold a standard frame.
constexpr std::uint32_t kMinBufferBytes = 2048;
constexpr std::uint32_t kLroBufferBytes = 16 * kKiB;
constexpr std::uint32_t kDefaultKeyBytes = 40;
// Allows for buffers in batches and in per-thread caches. A DPDK pool is most efficient when its
// size is one less than a power of two.
constexpr std::uint32_t kSpareBuffers = 1023;

constexpr Setup::QueueSize queue_size(std::uint16_t entries, std::uint32_t buffer_bytes) {
  return {entries, entries + kSpareBuffers, std::max(buffer_bytes, kMinBufferBytes)};
}

constexpr Setup::QueueSize kSingleBufferLro = queue_size(1024, kLroBufferBytes);

// bnxt also fills an aggregation ring four times as long, and takes 1,024 buffers for aggregations
// in progress. One poll may return the whole aggregation ring, and DPDK 22.11 crashes if the pool
// is then empty. A frame whose checksum the NIC has not verified must still fit one buffer.
Setup::QueueSize chained_lro(const PortSpec& spec) {
  return {512, spec.attachment == Attachment::pci ? 8191U : 4095U,
          std::max(frame_bytes(spec.identity.mtu), kMinBufferBytes)};
}

constexpr Setup::QueueSize rx_without_lro(std::uint32_t mtu) {
  return queue_size(2048, frame_bytes(mtu));
}

// ACKs wait behind all that the ring holds, so it is shorter when a descriptor holds more: a jumbo
// frame, or with TSO up to 64 KiB.
constexpr Setup::QueueSize tx_queue_size(std::uint32_t mtu, bool tso, std::uint32_t rings) {
  const std::uint16_t without_tso = mtu > 4096 ? 256 : 1024;
  Setup::QueueSize size = queue_size(tso ? 128 : without_tso, frame_bytes(mtu));
  size.buffers *= rings;
  return size;
}

std::uint32_t class_count(const PortSpec& spec) {
  return std::max(static_cast<std::uint32_t>(spec.dscps.size()), 1U);
}

// Virtual ports have queues only in pairs, and would receive on one that no thread polls. They have
// no classes of service either.
std::uint32_t transmit_rings_for(const PortSpec& spec, const Capabilities& port) {
  return spec.attachment == Attachment::pci && port.driver != "net_virtio" ? class_count(spec) : 1;
}

bool is_shared_memory(const std::string& driver) {
  return driver == "net_memif" || driver == "net_vhost";
}

// These drivers carry any frame that fits their buffers, but reject a jumbo MTU setting.
bool ignores_mtu(const std::string& driver) {
  return driver == "net_memif" || driver == "net_af_packet";
}

void check_limits(const PortSpec& spec, const Capabilities& port) {
  const std::uint32_t rings = transmit_rings_for(spec, port);
  if (rings > port.max_tx_queues) {
    fail(
        R"({} has {}, and each of the shuffles' {} DSCPs needs its own; give the port more queues, or set engine = "kernel")",
        spec.name, count_of(port.max_tx_queues, "transmit queue"), rings);
  }
  if (const std::uint32_t max_threads = std::min(port.max_rx_queues, port.max_tx_queues / rings);
      spec.queues > max_threads) {
    fail("{} has queues for {}{}, and the shuffle wants {}; run with `--set shuffle.threads={}`",
         spec.name, count_of(max_threads, "thread"),
         rings > 1 ? fmt::format(" with {} DSCPs", rings) : "", spec.queues, max_threads);
  }
  if (spec.identity.mtu > port.max_mtu && !ignores_mtu(port.driver)) {
    fail("{0} has a maximum MTU of {1}; start the agent with --dpdk-mtu {1}", spec.name,
         port.max_mtu);
  }
}

void plan_rss(const PortSpec& spec, const Capabilities& port, Setup& setup) {
  if (spec.queues == 1 || !port.rss) {
    return;
  }
  setup.rss_key.resize(port.rss_key_bytes > 0 ? port.rss_key_bytes : kDefaultKeyBytes);
  for (std::size_t index = 0; index < setup.rss_key.size(); ++index) {
    setup.rss_key[index] = kFlowKeyPattern[index % kFlowKeyPattern.size()];
  }
  // An isolated port uses the table in its flow rule, not the NIC's own.
  const std::uint32_t entries = setup.isolate ? kFlowTablePeriod : port.rss_table_entries;
  for (std::uint32_t hash = 0; hash < entries; ++hash) {
    setup.rss_table.push_back(static_cast<std::uint16_t>(queue_for_hash(hash, spec.queues)));
  }
}

void plan_receiving(const PortSpec& spec, const Capabilities& port, Setup& setup) {
  setup.rx_tcp_checksum = port.rx_tcp_checksum;
  setup.rx_ip_checksum = port.rx_ip_checksum;
  if (spec.attachment == Attachment::packet_socket) {
    setup.checksums = tcp::Checksums::maybe_unfinished;
  } else if (is_shared_memory(port.driver)) {
    setup.checksums = tcp::Checksums::good;
  }
  // LRO is off with ECN, because a NIC might merge marked and unmarked segments.
  setup.lro = spec.allows_lro && port.lro && port.rx_tcp_checksum && !spec.uses_ecn;
  setup.rx = rx_without_lro(spec.kernel_mtu.value_or(spec.identity.mtu));
  if (setup.lro && port.max_lro_bytes >= kLroBufferBytes) {
    setup.max_lro_bytes = kLroBufferBytes;
    setup.rx = kSingleBufferLro;
  } else if (setup.lro && port.rx_scatter) {
    setup.rx_scatter = true;
    setup.rx = chained_lro(spec);
  } else {
    setup.lro = false;
  }
}

}  // namespace

std::vector<std::string> Setup::offloads() const {
  std::vector<std::string> names;
  for (const auto& [used, name] : {std::pair{rx_tcp_checksum, "checksums"},
                                   {tso, "TSO"},
                                   {lro, "LRO"},
                                   {!rss_key.empty(), "RSS"},
                                   {transmit_rings > 1, "a queue for each DSCP"}}) {
    if (used) {
      names.emplace_back(name);
    }
  }
  return names;
}

Setup plan_setup(const PortSpec& spec, const Capabilities& port) {
  check_limits(spec, port);
  // On mlx5 this is the kernel's MTU too, and zero would set it to 1500.
  Setup setup{.mtu = ignores_mtu(port.driver) ? 0 : spec.kernel_mtu.value_or(spec.identity.mtu)};
  setup.isolate = !spec.shared_interface.empty();
  setup.vlan_filter = spec.identity.vlan != tcp::kUntagged && port.vlan_filter && !setup.isolate;
  // The NIC computes checksums only for TSO frames. Other checksums cover only the headers, since
  // the payload is zeros, so computing them in software is cheaper than requesting the offload.
  setup.tso = spec.allows_tso && port.tso && port.tx_tcp_checksum && port.multi_segment_tx &&
              !has_limit(port.driver, DriverLimit::dpdk_corrupts_large_segments);
  setup.tx_ip_checksum = setup.tso && port.tx_ip_checksum;
  setup.transmit_rings = transmit_rings_for(spec, port);
  setup.tx = tx_queue_size(spec.identity.mtu, setup.tso, setup.transmit_rings);
  plan_receiving(spec, port, setup);
  plan_rss(spec, port, setup);
  return setup;
}

Bytes memory_bound(const PortSpec& spec) {
  // Without hugepages, a buffer that does not fit in the rest of a page starts on the next page.
  const Bytes overhead = spec.attachment == Attachment::pci ? 512 : 3 * kKiB;
  const auto bytes_of = [&](const Setup::QueueSize& size) {
    return size.buffers * (size.buffer_bytes + overhead);
  };
  Bytes rx = bytes_of(rx_without_lro(spec.kernel_mtu.value_or(spec.identity.mtu)));
  if (spec.attachment != Attachment::packet_socket) {
    rx = std::max({rx, bytes_of(kSingleBufferLro), bytes_of(chained_lro(spec))});
  }
  return spec.queues *
         (rx + bytes_of(tx_queue_size(spec.identity.mtu, false, class_count(spec))) + 2 * kMiB);
}

}  // namespace crosstalk::etl::dpdk
