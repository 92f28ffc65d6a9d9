#include "etl/dpdk/port_setup.h"

#include <algorithm>

#include "core/net/flow_hash.h"
#include "core/util/error.h"
#include "core/util/text.h"

namespace crosstalk::etl::dpdk {
namespace {

constexpr std::uint32_t kMinBuffer = 2048;  // Drivers round down, and must fit a plain frame.
constexpr std::uint32_t kMergedBuffer = 16 * kKiB;
constexpr std::uint32_t kDefaultKeyBytes = 40;
// Buffers in batches and in threads' caches. A pool is best one short of a power of two.
constexpr std::uint32_t kSpareBuffers = 1023;

constexpr Setup::Direction ring_of(std::uint16_t entries, std::uint32_t buffer_bytes) {
  return {entries, entries + kSpareBuffers, std::max(buffer_bytes, kMinBuffer)};
}

constexpr Setup::Direction kMergingInPlace = ring_of(1024, kMergedBuffer);

// bnxt fills a second ring, four times as long, and a buffer for each merge under way. A frame that
// the NIC has not checked must still fit one buffer.
constexpr Setup::Direction merging_in_chains(std::uint32_t mtu) {
  constexpr std::uint16_t kRing = 512;
  return {kRing, 6 * kRing + kSpareBuffers, std::max(frame_bytes(mtu), kMinBuffer)};
}

constexpr Setup::Direction plain_incoming(std::uint32_t mtu) {
  return ring_of(2048, frame_bytes(mtu));
}

// Each entry may hold 64 KiB under TSO, and acknowledgements wait behind them all.
constexpr Setup::Direction outgoing(std::uint32_t mtu, bool split) {
  return ring_of(split ? 256 : 1024, frame_bytes(mtu));
}

bool is_shared_memory(const std::string& driver) {
  return driver == "net_memif" || driver == "net_vhost";
}

// These carry whatever fits their buffers, and refuse to be told of jumbo frames.
bool ignores_mtu(const std::string& driver) {
  return driver == "net_memif" || driver == "net_af_packet";
}

void check_limits(const PortSpec& spec, const Capabilities& port) {
  if (spec.queues > port.max_queues) {
    fail("{} has {}, and the shuffle wants {}; run with `--set shuffle.threads={}`", spec.name,
         count_of(port.max_queues, "queue"), count_of(spec.queues, "thread"), port.max_queues);
  }
  if (spec.identity.mtu > port.largest_mtu && !ignores_mtu(port.driver)) {
    fail("{0} takes an MTU of {1} at most; start the agent with --dpdk-mtu {1}", spec.name,
         port.largest_mtu);
  }
}

void plan_steering(const PortSpec& spec, const Capabilities& port, Setup& setup) {
  if (spec.queues == 1 || !port.hashes_tcp) {
    return;
  }
  setup.hash_key.resize(port.key_bytes > 0 ? port.key_bytes : kDefaultKeyBytes);
  for (std::size_t index = 0; index < setup.hash_key.size(); ++index) {
    setup.hash_key[index] = kFlowKeyPattern[index % kFlowKeyPattern.size()];
  }
  // A flow rule brings its own table.
  const std::uint32_t entries = setup.isolate ? kFlowTablePeriod : port.table_entries;
  for (std::uint32_t hash = 0; hash < entries; ++hash) {
    setup.hash_table.push_back(static_cast<std::uint16_t>(queue_for_hash(hash, spec.queues)));
  }
}

void plan_receiving(const PortSpec& spec, const Capabilities& port, Setup& setup) {
  setup.check_tcp = port.checks_tcp;
  setup.check_ip = port.checks_ip;
  if (spec.attachment == Attachment::packet_socket) {
    setup.checksums = tcp::Checksums::maybe_unfinished;
  } else if (is_shared_memory(port.driver)) {
    setup.checksums = tcp::Checksums::good;
  }
  // Nothing promises that a NIC keeps marked and unmarked segments apart.
  setup.merge = port.merges && port.checks_tcp && !spec.uses_ecn;
  setup.incoming = plain_incoming(spec.kernel_mtu.value_or(spec.identity.mtu));
  if (setup.merge && port.largest_merge >= kMergedBuffer) {
    setup.largest_merge = kMergedBuffer;
    setup.incoming = kMergingInPlace;
  } else if (setup.merge && port.scatters) {
    setup.scatter = true;
    setup.incoming = merging_in_chains(spec.identity.mtu);
  } else {
    setup.merge = false;
  }
}

}  // namespace

std::vector<std::string> Setup::offloads() const {
  std::vector<std::string> names;
  for (const auto& [used, name] : {std::pair{check_tcp, "checksums"},
                                   {split, "TSO"},
                                   {merge, "LRO"},
                                   {!hash_key.empty(), "RSS"}}) {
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
  setup.filter_vlan = spec.identity.vlan != tcp::kUntagged && port.filters_vlans && !setup.isolate;
  // The NIC sums the frames that it splits. The others' sums cover only headers, as the payload is
  // zeros, and cost less than asking for them would.
  setup.split = port.splits && port.sums_tcp && port.gathers;
  setup.sum_ip = setup.split && port.sums_ip;
  setup.outgoing = outgoing(spec.identity.mtu, setup.split);
  plan_receiving(spec, port, setup);
  plan_steering(spec, port, setup);
  return setup;
}

Bytes memory_bound(const PortSpec& spec) {
  // Without hugepages, a buffer that does not fit the rest of a page starts another.
  const Bytes waste = spec.attachment == Attachment::pci ? 512 : 3 * kKiB;
  const auto bytes_of = [&](const Setup::Direction& direction) {
    return direction.buffers * (direction.buffer_bytes + waste);
  };
  Bytes incoming = bytes_of(plain_incoming(spec.kernel_mtu.value_or(spec.identity.mtu)));
  if (spec.attachment != Attachment::packet_socket) {
    incoming = std::max(
        {incoming, bytes_of(kMergingInPlace), bytes_of(merging_in_chains(spec.identity.mtu))});
  }
  return spec.queues * (incoming + bytes_of(outgoing(spec.identity.mtu, false)) + 2 * kMiB);
}

}  // namespace crosstalk::etl::dpdk
