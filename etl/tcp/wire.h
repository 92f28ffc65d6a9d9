#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <variant>

#include "core/dscp.h"
#include "etl/tcp/segment.h"

// Ethernet frames that carry ARP, or TCP over IPv4. Addresses and ports are in host order.

namespace crosstalk::etl::tcp {

using Mac = std::array<std::uint8_t, 6>;
using Ipv4 = std::uint32_t;

inline constexpr Mac kBroadcast{0xff, 0xff, 0xff, 0xff, 0xff, 0xff};
inline constexpr std::size_t kEthernetBytes = 14;
inline constexpr std::uint32_t kIpAndTcpBytes = 40;
// The writers touch no more of a frame than this: every header, and a greeting.
inline constexpr std::size_t kWrittenBytes = 128;

struct Envelope {
  Mac from_mac{};
  Mac to_mac{};
  Ipv4 from = 0;
  Ipv4 to = 0;
  std::uint16_t from_port = 0;
  std::uint16_t to_port = 0;
  Dscp dscp = 0;
};

struct TcpPacket {
  Envelope envelope;
  Segment segment;
};

struct ArpPacket {
  bool request = false;
  Mac from_mac{};
  Mac to_mac{};
  Ipv4 from = 0;
  Ipv4 to = 0;
};

struct Unrelated {};
// TCP for this host that was cut short, or whose checksum is wrong.
struct Damaged {};

using Packet = std::variant<Unrelated, Damaged, ArpPacket, TcpPacket>;

enum class Checksums : std::uint8_t {
  unchecked,
  good,  // The NIC has checked them.
  // From a packet socket. Where the kernel has merged segments, or has not yet split them, it has
  // vouched for the data and left the checksum unfinished, and the frame may be cut short.
  maybe_unfinished,
};

struct Frame {
  std::span<const std::byte> bytes;
  Checksums checksums = Checksums::unchecked;
};

// TCP for an address other than `own` is unrelated.
Packet parse_frame(const Frame& frame, Ipv4 own);

// Each gives the frame's size. Past kWrittenBytes, `frame` must already hold zeros.
std::size_t write_frame(std::span<std::byte> frame, const Envelope& envelope,
                        const Segment& segment);
std::size_t write_frame(std::span<std::byte> frame, const ArpPacket& arp);

}  // namespace crosstalk::etl::tcp
