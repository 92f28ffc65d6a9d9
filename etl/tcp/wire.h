#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <variant>

#include "core/plan/dscp.h"
#include "etl/tcp/segment.h"

// Ethernet frames that carry ARP, or TCP over IPv4. Addresses and ports are in host order.

namespace crosstalk::etl::tcp {

using Mac = std::array<std::uint8_t, 6>;
using Ipv4 = std::uint32_t;
using Vlan = std::uint16_t;

inline constexpr Vlan kUntagged = 0;
inline constexpr Mac kBroadcast{0xff, 0xff, 0xff, 0xff, 0xff, 0xff};
inline constexpr std::size_t kEthernetBytes = 14;
inline constexpr std::size_t kVlanTagBytes = 4;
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
  Vlan vlan = kUntagged;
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
  good,  // The NIC has checked TCP's, or the port is memory that no wire lies behind.
  // From a packet socket. Where the kernel has merged segments, or has not yet split them, it has
  // vouched for the data and left the checksum unfinished, and the frame may be cut short.
  maybe_unfinished,
};

struct Frame {
  std::span<const std::byte> bytes;
  Checksums checksums = Checksums::unchecked;
  std::uint32_t bytes_beyond = 0;  // Of payload, in further buffers.
};

// TCP for an address other than `own`, and anything tagged for another VLAN, is unrelated.
Packet parse_frame(const Frame& frame, Ipv4 own, Vlan vlan = kUntagged);

// `segment` is that of the first frame. Adds to it the payload of the frames that follow on from it
// and differ in nothing else, as Linux's GRO does, and gives how many there were.
std::size_t merge_following(std::span<const Frame> frames, Segment& segment);

// Where the headers of a written frame lie.
struct Layout {
  std::size_t ip_offset = 0;
  std::size_t tcp_offset = 0;
  std::size_t payload_offset = 0;
  std::size_t size = 0;
};

// Past kWrittenBytes, `frame` must already hold zeros. A tag's priority is the DSCP's class.
Layout write_frame(std::span<std::byte> frame, const Envelope& envelope, const Segment& segment);
// Gives the frame's size.
std::size_t write_frame(std::span<std::byte> frame, const ArpPacket& arp, Vlan vlan);

// Writes frames that differ only in their sequence number, for the price of a copy.
class FrameStamp {
 public:
  FrameStamp(const Envelope& envelope, Segment segment);

  std::size_t write(std::span<std::byte> frame, Sequence sequence) const;

 private:
  alignas(kWrittenBytes) std::array<std::byte, kWrittenBytes> head_;
  Layout layout_;
  std::uint16_t sum_;  // With a sequence number of zero.
};

}  // namespace crosstalk::etl::tcp
