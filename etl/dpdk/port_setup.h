#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/util/units.h"
#include "etl/dpdk/port_option.h"
#include "etl/tcp/device.h"

// Chooses a DPDK port's offloads, RSS settings and buffer sizes from its capabilities. The
// functions are pure, so they can be tested for any NIC without DPDK.

namespace crosstalk::etl::dpdk {

// A port from the agent's command line, with the settings that the run needs.
struct PortSpec {
  std::string name;
  Attachment attachment = Attachment::packet_socket;
  std::string arguments;   // DPDK's arguments for the device's driver.
  tcp::Identity identity;  // The MAC address is filled in when the port starts.
  // The kernel's interface whose address is borrowed. Empty if DPDK owns the port.
  std::string shared_interface;
  // Set if the kernel also has an interface on the port.
  std::optional<std::uint32_t> kernel_mtu;
  std::uint32_t queues = 1;  // One for each thread.
  bool uses_ecn = false;
  std::vector<Dscp> dscps;  // The distinct DSCPs of the shuffles on this port.
  bool allows_tso = true;
  bool allows_lro = true;
};

// What a port's driver supports.
struct Capabilities {
  std::string driver;
  std::uint32_t max_rx_queues = 1;
  std::uint32_t max_tx_queues = 1;
  std::uint32_t max_mtu = 1500;
  bool rx_tcp_checksum = false;
  bool rx_ip_checksum = false;
  bool tx_tcp_checksum = false;
  bool tx_ip_checksum = false;
  bool tso = false;
  bool multi_segment_tx = false;
  bool lro = false;
  bool rx_scatter = false;
  bool vlan_filter = false;
  bool rss = false;
  std::uint32_t max_lro_bytes = 0;  // Zero if the driver does not accept a limit.
  std::uint32_t rss_key_bytes = 0;
  std::uint32_t rss_table_entries = 0;
};

// The configuration that is chosen for a port.
struct Setup {
  std::uint32_t mtu = 0;  // Zero leaves the driver's default.
  bool rx_tcp_checksum = false;
  bool rx_ip_checksum = false;
  bool tso = false;
  bool tx_ip_checksum = false;
  bool lro = false;
  bool rx_scatter = false;
  bool vlan_filter = false;
  // If set, DPDK receives only the borrowed TCP ports. RoCE and all else goes to the kernel.
  bool isolate = false;
  // How to treat a frame whose checksum the NIC has not verified.
  tcp::Checksums checksums = tcp::Checksums::unchecked;
  std::uint32_t max_lro_bytes = 0;

  std::vector<std::uint8_t> rss_key;     // Empty if RSS is off.
  std::vector<std::uint16_t> rss_table;  // Queue numbers.

  // The sizes of one queue's descriptor ring and buffer pool.
  struct QueueSize {
    std::uint16_t descriptors = 0;
    std::uint32_t buffers = 0;
    std::uint32_t buffer_bytes = 0;
  };
  QueueSize rx;
  QueueSize tx;                      // A thread's transmit rings share one pool.
  std::uint32_t transmit_rings = 1;  // For each thread.

  // The enabled offloads, for display: "checksums", "TSO", "LRO", "RSS" and "a queue for each
  // DSCP".
  std::vector<std::string> offloads() const;
};

// Throws if the port does not support the requested queues or MTU.
Setup plan_setup(const PortSpec& spec, const Capabilities& port);

// The buffer size for one frame, with room for a VLAN tag and a packet socket's header.
constexpr std::uint32_t frame_bytes(std::uint32_t mtu) { return round_up(mtu + 128, 1024U); }

// An upper bound on the memory of the port's pools, whatever its driver.
Bytes memory_bound(const PortSpec& spec);

}  // namespace crosstalk::etl::dpdk
