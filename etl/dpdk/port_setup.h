#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/util/units.h"
#include "etl/dpdk/port_option.h"
#include "etl/tcp/device.h"

// How a port is set up, as a pure function of what it can do. It needs no DPDK to be tested.

namespace crosstalk::etl::dpdk {

// A port that the agent was given on its command line, and what the run wants of it.
struct PortSpec {
  std::string name;
  Attachment attachment = Attachment::packet_socket;
  std::string arguments;   // A virtual device's.
  tcp::Identity identity;  // Without its MAC address, which the port supplies.
  // The kernel's interface whose address is borrowed. Empty if DPDK owns the port.
  std::string shared_interface;
  std::optional<std::uint32_t> kernel_mtu;  // Where the kernel keeps an interface on the port.
  std::uint32_t queues = 1;
  bool uses_ecn = false;
};

struct Capabilities {
  std::string driver;
  std::uint32_t max_queues = 1;
  std::uint32_t largest_mtu = 1500;
  bool checks_tcp = false;  // On the way in.
  bool checks_ip = false;
  bool sums_tcp = false;  // On the way out.
  bool sums_ip = false;
  bool splits = false;   // TSO.
  bool gathers = false;  // Sends a frame from several buffers.
  bool merges = false;   // LRO.
  bool scatters = false;
  bool filters_vlans = false;
  bool hashes_tcp = false;          // RSS.
  std::uint32_t largest_merge = 0;  // Zero if it cannot be told a limit.
  std::uint32_t key_bytes = 0;
  std::uint32_t table_entries = 0;
};

struct Setup {
  std::uint32_t mtu = 0;  // To tell the driver; zero for nothing.
  bool check_tcp = false;
  bool check_ip = false;
  bool split = false;
  bool sum_ip = false;
  bool merge = false;
  bool scatter = false;
  bool filter_vlan = false;
  // It gets only the borrowed TCP ports, and leaves all else to the kernel and to RoCE.
  bool isolate = false;
  tcp::Checksums checksums = tcp::Checksums::unchecked;  // Of a frame that the NIC has not judged.
  std::uint32_t largest_merge = 0;

  std::vector<std::uint8_t> hash_key;     // Empty: the port is not steered.
  std::vector<std::uint16_t> hash_table;  // Queue numbers.

  // Of each queue.
  struct Direction {
    std::uint16_t ring = 0;
    std::uint32_t buffers = 0;
    std::uint32_t buffer_bytes = 0;
  };
  Direction incoming;
  Direction outgoing;

  // For people: "checksums", "TSO", "LRO", "RSS".
  std::vector<std::string> offloads() const;
};

// Throws if the port cannot do what is asked.
Setup plan_setup(const PortSpec& spec, const Capabilities& port);

// A frame, with room for a VLAN tag and a packet socket's header.
constexpr std::uint32_t frame_bytes(std::uint32_t mtu) { return round_up(mtu + 128, 1024U); }

// The most that any port's pools can need.
Bytes memory_bound(const PortSpec& spec);

}  // namespace crosstalk::etl::dpdk
