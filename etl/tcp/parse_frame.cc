// Parses received frames, and merges consecutive ones. wire.h declares these functions.

#include <algorithm>
#include <utility>

#include "etl/tcp/headers.h"

namespace crosstalk::etl::tcp {
namespace {

using namespace headers;

bool has_valid_checksum(std::span<const std::byte> ip_header) {
  std::uint64_t sum = 0;
#pragma GCC unroll 5
  for (std::size_t offset = 0; offset < sizeof(IpHeader); offset += 4) {
    sum += load<std::uint32_t>(ip_header, offset);
  }
  return checksum_of(ip_header.size() == sizeof(IpHeader) ? sum : add_words(ip_header)) == 0;
}

void read_option(std::uint8_t kind, std::span<const std::byte> value, Segment& segment) {
  if (kind == kMssOption && value.size() == 2) {
    segment.mss = load<Big16>(value);
  } else if (kind == kWindowScaleOption && value.size() == 1) {
    segment.window_scale = load<std::uint8_t>(value);
  } else if (kind == kSackPermittedOption) {
    segment.sack_permitted = true;
  } else if (kind == kTimestampsOption && value.size() == 8) {
    segment.timestamps = {load<Big32>(value), load<Big32>(value, 4)};
  } else if (kind == kSackOption) {
    // The 40 bytes of options hold at most four blocks, which is the capacity of `sacks`.
    for (; value.size() >= 8; value = value.subspan(8)) {
      segment.sacks.push_back(
          {Sequence{load<Big32>(value).value()}, Sequence{load<Big32>(value, 4).value()}});
    }
  }
}

bool read_options(std::span<const std::byte> options, Segment& segment) {
  if (options.size() == kTimestampsBytes && load<Big32>(options) == kTimestampsPrefix) {
    segment.timestamps = {load<Big32>(options, 4), load<Big32>(options, 8)};
    return true;
  }
  while (!options.empty() && load<std::uint8_t>(options) != kEndOfOptions) {
    const auto kind = load<std::uint8_t>(options);
    if (kind == kNoOperation) {
      options = options.subspan(1);
      continue;
    }
    const std::size_t size = options.size() >= 2 ? load<std::uint8_t>(options, 1) : 0;
    if (size < 2 || size > options.size()) {
      return false;
    }
    read_option(kind, options.subspan(2, size - 2), segment);
    options = options.subspan(size);
  }
  return true;
}

Packet parse_arp(std::span<const std::byte> bytes) {
  if (bytes.size() < sizeof(ArpHeader)) {
    return Unrelated{};
  }
  const auto arp = load<ArpHeader>(bytes);
  if (arp.protocol != kIpv4Type || arp.hardware_size != 6 || arp.protocol_size != 4) {
    return Unrelated{};
  }
  return ArpPacket{arp.operation == kArpRequest, arp.from_mac, arp.to_mac, arp.from, arp.to};
}

// `size` is the segment's length. `bytes` may hold only its start.
Packet parse_tcp(std::span<const std::byte> frame, const IpHeader& ip,
                 std::span<const std::byte> bytes, std::size_t size) {
  const auto header = load<TcpHeader>(bytes);
  Packet packet(std::in_place_type<TcpPacket>,
                PacketAddresses{load<Mac>(frame, offsetof(EthernetHeader, from)),
                                load<Mac>(frame, offsetof(EthernetHeader, to)), ip.from, ip.to,
                                header.from_port, header.to_port, static_cast<Dscp>(ip.tos >> 2)});
  Segment& segment = std::get<TcpPacket>(packet).segment;
  const std::size_t header_size = 4 * (std::size_t{header.data_offset} >> 4);
  if (header_size >= sizeof header && header_size <= bytes.size() &&
      read_options(bytes.first(header_size).subspan(sizeof header), segment)) {
    segment.sequence = Sequence{header.sequence.value()};
    segment.acknowledgement = Sequence{header.acknowledgement.value()};
    segment.flags = header.flags;
    segment.window = header.window;
    segment.ecn = static_cast<Ecn>(ip.tos & kEcnBits);
    segment.payload_size = static_cast<std::uint32_t>(size - header_size);
    segment.payload = bytes.subspan(header_size);
  } else {
    packet.emplace<Damaged>();
  }
  return packet;
}

bool is_intact(const IpHeader& ip, std::span<const std::byte> tcp, std::size_t size,
               const Frame& frame) {
  if (frame.checksums == Checksums::good) {
    return tcp.size() + frame.chained_bytes >= size;
  }
  const std::uint64_t pseudo_header = pseudo_header_sum(ip.from, ip.to, size);
  // An unfinished checksum is the pseudo-header's sum alone.
  const auto unfinished = static_cast<std::uint16_t>(~checksum_of(pseudo_header));
  if (frame.checksums == Checksums::maybe_unfinished &&
      load<Big16>(tcp, offsetof(TcpHeader, checksum)) == unfinished) {
    return true;
  }
  return tcp.size() == size && checksum_of(pseudo_header + sum_of_numbers(tcp)) == 0;
}

Packet parse_ip(std::span<const std::byte> bytes, Ipv4 own, const Frame& frame) {
  if (bytes.size() < sizeof(IpHeader)) {
    return Unrelated{};
  }
  const auto ip = load<IpHeader>(bytes);
  if (ip.version_and_ihl >> 4 != 4 || ip.protocol != kTcpProtocol || ip.to != own) {
    return Unrelated{};
  }
  const std::size_t header_size = 4 * (std::size_t{ip.version_and_ihl} & 0xf);
  bytes = bytes.first(std::min<std::size_t>(bytes.size(), ip.size));
  if (header_size < sizeof ip || bytes.size() < header_size + sizeof(TcpHeader) ||
      (ip.fragment & kFragmentBits) != 0 || !has_valid_checksum(bytes.first(header_size))) {
    return Damaged{};
  }
  const auto tcp = bytes.subspan(header_size);
  const std::size_t size = ip.size - header_size;
  return is_intact(ip, tcp, size, frame) ? parse_tcp(frame.bytes, ip, tcp, size) : Damaged{};
}

std::size_t ip_offset_of(std::span<const std::byte> frame) {
  const bool tagged = load<Big16>(frame, offsetof(EthernetHeader, type)) == kVlanType;
  return kEthernetBytes + (tagged ? kVlanTagBytes : 0);
}

// Only frames with exactly these headers are merged: the only option is timestamps.
struct MergeableHeaders {
  IpHeader ip;
  TcpHeader tcp;
  std::array<std::byte, kTimestampsBytes> options;
};

// The bytes that must be equal in frames that are merged. The offsets count from four bytes before
// the IP header, so that the EtherType and a VLAN tag are included.
class ConstantFields {
 public:
  static constexpr std::size_t kBeforeIp = 4;

  explicit ConstantFields(std::span<const std::byte> headers)
      : blocks_{load<Block>(headers, 0), load<Block>(headers, 16), load<Block>(headers, 32),
                load<Block>(headers, kLast)} {}

  bool operator==(const ConstantFields& other) const {
    // The masks leave out IP's length, identification and checksum; the sequence number; and PSH,
    // TCP's checksum and the urgent pointer. They are little-endian.
    const Block differing =
        ((blocks_[0] ^ other.blocks_[0]) & Block{0x0000ffff'ffffffff, 0x0000ffff'ffff0000}) |
        ((blocks_[1] ^ other.blocks_[1]) & Block{~0ULL, 0x00000000'ffffffff}) |
        ((blocks_[2] ^ other.blocks_[2]) & Block{~(std::uint64_t{kPsh} << 40), 0}) |
        ((blocks_[3] ^ other.blocks_[3]) & Block{0xffffffff'00000000, ~0ULL});
    return (differing[0] | differing[1]) == 0;
  }

 private:
  static constexpr std::size_t kLast = kBeforeIp + sizeof(MergeableHeaders) - sizeof(Block);

  std::array<Block, 4> blocks_;
};

}  // namespace

[[gnu::flatten]] Packet parse_frame(const Frame& frame, Ipv4 own, Vlan vlan) {
  if (frame.bytes.size() < kEthernetBytes + kVlanTagBytes) {
    return Unrelated{};
  }
  std::uint16_t type = load<Big16>(frame.bytes, offsetof(EthernetHeader, type));
  // The NIC may have stripped the VLAN tag, so untagged frames are accepted too.
  if (type == kVlanType) {
    const auto tag = load<VlanTag>(frame.bytes, kEthernetBytes);
    type = (tag.tci & kVlanBits) == vlan ? tag.type.value() : 0;
  }
  const auto rest = frame.bytes.subspan(ip_offset_of(frame.bytes));
  if (type == kIpv4Type) {
    return parse_ip(rest, own, frame);
  }
  return type == kArpType ? parse_arp(rest) : Unrelated{};
}

std::size_t merge_following(std::span<const Frame> frames, Segment& segment) {
  // A shorter payload might hold only part of a greeting.
  if (frames.size() < 2 || segment.payload_size < kWrittenBytes ||
      (segment.flags & ~kEce) != kAck) {
    return 0;
  }
  const std::span<const std::byte> first = frames.front().bytes;
  const std::size_t ip_offset = ip_offset_of(first);
  if (segment.payload.data() != first.data() + ip_offset + sizeof(MergeableHeaders)) {
    return 0;
  }
  const std::size_t compared_from = ip_offset - ConstantFields::kBeforeIp;
  const ConstantFields constant(first.subspan(compared_from));
  const auto begin = static_cast<std::uint32_t>(segment.sequence);
  std::uint32_t end = begin + segment.payload_size;
  auto frame = frames.begin() + 1;
  for (; frame != frames.end(); ++frame) {
    if (frame->checksums != Checksums::good ||
        frame->bytes.size() < ip_offset + sizeof(MergeableHeaders)) {
      break;
    }
    const auto headers = frame->bytes.subspan(ip_offset);
    const std::size_t size = load<Big16>(headers, offsetof(IpHeader, size));
    if (load<Big32>(headers, sizeof(IpHeader) + offsetof(TcpHeader, sequence)) != end ||
        size <= sizeof(MergeableHeaders) || size > headers.size() + frame->chained_bytes ||
        ConstantFields(frame->bytes.subspan(compared_from)) != constant) {
      break;
    }
    end += static_cast<std::uint32_t>(size - sizeof(MergeableHeaders));
  }
  segment.payload_size = end - begin;
  return static_cast<std::size_t>(frame - frames.begin()) - 1;
}

}  // namespace crosstalk::etl::tcp
