#pragma once

#include <boost/endian/conversion.hpp>

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <span>
#include <variant>

#include "core/plan/dscp.h"
#include "etl/tcp/segment.h"

// Parses and writes Ethernet frames that carry ARP, or TCP over IPv4. Addresses and ports are in
// host byte order.

namespace crosstalk::etl::tcp {

using Mac = std::array<std::uint8_t, 6>;
using Ipv4 = std::uint32_t;
using Vlan = std::uint16_t;

inline constexpr Vlan kUntagged = 0;
inline constexpr Mac kBroadcast{0xff, 0xff, 0xff, 0xff, 0xff, 0xff};
inline constexpr std::size_t kEthernetBytes = 14;
inline constexpr std::size_t kVlanTagBytes = 4;
inline constexpr std::uint32_t kIpAndTcpBytes = 40;
// Writing a frame touches at most this many bytes, which hold all headers and a greeting.
inline constexpr std::size_t kWrittenBytes = 128;

// A TCP packet's addressing, from the Ethernet header to the ports.
struct PacketAddresses {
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
  // Aggregate initialization would first clear the whole segment, for every received packet.
  explicit TcpPacket(const PacketAddresses& parsed) : addresses(parsed) {}

  PacketAddresses addresses;
  Segment segment;
};

struct ArpPacket {
  bool request = false;
  Mac from_mac{};
  Mac to_mac{};
  Ipv4 from = 0;
  Ipv4 to = 0;
};

// A frame that the stack ignores.
struct Unrelated {};
// A TCP packet for this host that is truncated or has a wrong checksum.
struct Damaged {};

using Packet = std::variant<Unrelated, Damaged, ArpPacket, TcpPacket>;

// What is known about a received frame's TCP checksum.
enum class Checksums : std::uint8_t {
  unchecked,
  // The NIC has verified it, or the port is shared memory, which cannot corrupt data.
  good,
  // The frame is from a packet socket. If the kernel merged it (GRO) or has not yet split it (GSO),
  // its data is valid but its checksum is unfinished, and the frame may be truncated.
  maybe_unfinished,
};

struct Frame {
  std::span<const std::byte> bytes;
  Checksums checksums = Checksums::unchecked;
  std::uint32_t chained_bytes = 0;  // Payload in further buffers, beyond `bytes`.
};

// Returns Unrelated for TCP to an address other than `own`, and for frames of another VLAN.
Packet parse_frame(const Frame& frame, Ipv4 own, Vlan vlan = kUntagged);

// `segment` was parsed from the first frame. Like Linux's GRO, this extends it by the following
// frames that continue its payload and have the same headers. Returns how many it merged.
std::size_t merge_following(std::span<const Frame> frames, Segment& segment);

// The offsets of a written frame's headers, and its total size.
struct Layout {
  std::size_t ip_offset = 0;
  std::size_t tcp_offset = 0;
  std::size_t payload_offset = 0;
  std::size_t size = 0;
};

// Beyond kWrittenBytes, `frame` must already hold zeros. A VLAN tag's priority is the top three
// bits of the DSCP.
Layout write_frame(std::span<std::byte> frame, const PacketAddresses& addresses,
                   const Segment& segment);
// Returns the frame's size.
std::size_t write_frame(std::span<std::byte> frame, const ArpPacket& arp, Vlan vlan);

// Folds and complements a sum of words (RFC 1071). The result has the byte order of those words.
constexpr std::uint16_t checksum_of(std::uint64_t sum) {
  // Adding a word to itself, rotated by half, leaves the folded sum in its upper half.
  const auto folded = static_cast<std::uint32_t>((sum + std::rotl(sum, 32)) >> 32);
  return static_cast<std::uint16_t>(~((folded + std::rotl(folded, 16)) >> 16));
}

// Writes the full frames of a large segment, by copying prebuilt headers and updating the sequence
// number and the checksum. Each has `gso_size` bytes of payload, and neither PSH nor FIN.
class FrameTemplate {
 public:
  FrameTemplate(const PacketAddresses& addresses, const Segment& segment);

  std::size_t frame_size() const { return frame_size_; }

  // Writes kWrittenBytes of the next frame.
  void write_next(std::byte* frame) {
    const std::uint32_t on_wire = boost::endian::native_to_big(sequence_);
    const std::uint16_t checksum = checksum_of(sum_ + on_wire);
    std::memcpy(frame, head_.data(), head_.size());
    std::memcpy(frame + tcp_offset_ + kSequenceOffset, &on_wire, sizeof on_wire);
    std::memcpy(frame + tcp_offset_ + kChecksumOffset, &checksum, sizeof checksum);
    sequence_ += payload_size_;
  }

 private:
  static constexpr std::size_t kSequenceOffset = 4;
  static constexpr std::size_t kChecksumOffset = 16;

  std::array<std::byte, kWrittenBytes> head_;
  std::size_t tcp_offset_;
  std::size_t frame_size_;
  std::uint64_t sum_;  // The checksum's sum for a sequence number of zero.
  std::uint32_t sequence_;
  std::uint32_t payload_size_;
};

}  // namespace crosstalk::etl::tcp
