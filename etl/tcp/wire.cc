#include "etl/tcp/wire.h"

#include <boost/endian/arithmetic.hpp>

#include <algorithm>
#include <cstring>
#include <utility>

namespace crosstalk::etl::tcp {
namespace {

using Big16 = boost::endian::big_uint16_t;
using Big32 = boost::endian::big_uint32_t;

constexpr std::uint16_t kIpv4Type = 0x0800;
constexpr std::uint16_t kArpType = 0x0806;
constexpr std::uint16_t kVlanType = 0x8100;
constexpr std::uint16_t kVlanBits = 0x0fff;
constexpr std::uint8_t kEcnBits = 0x03;
constexpr std::size_t kVersionAndIhl = 0x45;
constexpr std::size_t kTtl = 64;
constexpr std::uint8_t kTcpProtocol = 6;
constexpr std::uint16_t kDontFragment = 0x4000;
constexpr std::uint16_t kFragmentBits = 0x3fff;
constexpr std::uint16_t kArpRequest = 1;
constexpr std::uint16_t kArpReply = 2;
constexpr std::size_t kMinFrameBytes = 60;

enum OptionKind : std::uint8_t {
  kEndOfOptions = 0,
  kNoOperation = 1,
  kMssOption = 2,
  kWindowScaleOption = 3,
  kSackPermittedOption = 4,
  kSackOption = 5,
  kTimestampsOption = 8,
};

struct EthernetHeader {
  Mac to;
  Mac from;
  Big16 type;
};

struct VlanTag {
  Big16 tci;
  Big16 type;
};

struct ArpHeader {
  Big16 hardware = 1;
  Big16 protocol = kIpv4Type;
  std::uint8_t hardware_size = 6;
  std::uint8_t protocol_size = 4;
  Big16 operation;
  Mac from_mac;
  Big32 from;
  Mac to_mac;
  Big32 to;
};

struct IpHeader {
  std::uint8_t version_and_ihl;
  std::uint8_t tos;
  Big16 size;
  Big16 identification;
  Big16 fragment;
  std::uint8_t ttl;
  std::uint8_t protocol;
  std::array<std::byte, 2> checksum;
  Big32 from;
  Big32 to;
};

struct TcpHeader {
  Big16 from_port;
  Big16 to_port;
  Big32 sequence;
  Big32 acknowledgement;
  std::uint8_t data_offset;
  Flags flags;
  Big16 window;
  std::array<std::byte, 2> checksum;
  Big16 urgent;
};

// The options of nearly every segment: two NOPs and the timestamps (RFC 7323, appendix A).
constexpr std::uint32_t kTimestampsPrefix = 0x0101080a;
struct TimestampsOption {
  Big32 prefix;
  Big32 value;
  Big32 echo;
};

// The compiler keeps this in one vector register.
using Block [[gnu::vector_size(16)]] = std::uint64_t;

static_assert(sizeof(EthernetHeader) == kEthernetBytes);
static_assert(sizeof(IpHeader) + sizeof(TcpHeader) == kIpAndTcpBytes);

template <typename T>
T load(std::span<const std::byte> bytes, std::size_t offset = 0) {
  T value{};
  std::memcpy(static_cast<void*>(&value), bytes.subspan(offset, sizeof value).data(), sizeof value);
  return value;
}

template <typename T>
void store(std::span<std::byte> bytes, std::size_t offset, const T& value) {
  std::memcpy(bytes.subspan(offset, sizeof value).data(), &value, sizeof value);
}

// The Internet checksum (RFC 1071) works in either byte order, so words are added without swapping.
std::uint64_t add_words(std::span<const std::byte> bytes, std::uint64_t sum = 0) {
  std::size_t offset = 0;
  for (; offset + 4 <= bytes.size(); offset += 4) {
    sum += load<std::uint32_t>(bytes, offset);
  }
  for (; offset < bytes.size(); ++offset) {
    sum += std::to_integer<std::uint32_t>(bytes[offset]) << (offset % 2 * 8);
  }
  return sum;
}

// These two add numbers, so their sums have the opposite byte order to add_words().
std::uint64_t pseudo_header_sum(Ipv4 from, Ipv4 to, std::size_t tcp_size) {
  return std::uint64_t{from} + to + kTcpProtocol + tcp_size;
}

std::uint16_t sum_of_numbers(std::span<const std::byte> bytes) {
  return boost::endian::big_to_native(static_cast<std::uint16_t>(~checksum_of(add_words(bytes))));
}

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

// Writes TCP options, with NOPs before each to make it a whole number of words.
class OptionWriter {
 public:
  explicit OptionWriter(std::span<std::byte> space) : space_(space) {}

  void begin(OptionKind kind, std::size_t value_size) {
    for (std::size_t padded = 2 + value_size; padded % 4 != 0; ++padded) {
      put(kNoOperation);
    }
    put(kind);
    put(static_cast<std::uint8_t>(2 + value_size));
  }

  template <typename T>
  void put(const T& value) {
    store(space_, size_, value);
    size_ += sizeof value;
  }

  std::size_t size() const { return size_; }

 private:
  std::span<std::byte> space_;
  std::size_t size_ = 0;
};

[[gnu::noinline]] std::size_t write_any_options(std::span<std::byte> space,
                                                const Segment& segment) {
  OptionWriter out(space);
  if (segment.mss) {
    out.begin(kMssOption, 2);
    out.put(Big16{*segment.mss});
  }
  if (segment.window_scale) {
    out.begin(kWindowScaleOption, 1);
    out.put(*segment.window_scale);
  }
  if (segment.sack_permitted) {
    out.begin(kSackPermittedOption, 0);
  }
  if (segment.timestamps) {
    out.begin(kTimestampsOption, 8);
    out.put(Big32{segment.timestamps->value});
    out.put(Big32{segment.timestamps->echo});
  }
  if (!segment.sacks.empty()) {
    out.begin(kSackOption, 8 * segment.sacks.size());
    for (const SackBlock& block : segment.sacks) {
      out.put(Big32{static_cast<std::uint32_t>(block.begin)});
      out.put(Big32{static_cast<std::uint32_t>(block.end)});
    }
  }
  return out.size();
}

struct WrittenOptions {
  std::size_t size;
  std::uint64_t sum;
};

WrittenOptions write_options(std::span<std::byte> space, const Segment& segment) {
  if (segment.timestamps && segment.sacks.empty() && !segment.mss && !segment.window_scale &&
      !segment.sack_permitted) {
    const auto [value, echo] = *segment.timestamps;
    store(space, 0, TimestampsOption{kTimestampsPrefix, value, echo});
    return {kTimestampsBytes, std::uint64_t{kTimestampsPrefix} + value + echo};
  }
  const std::size_t size = write_any_options(space, segment);
  return {size, sum_of_numbers(space.first(size))};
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

std::span<std::byte> begin_frame(std::span<std::byte> frame, const Mac& to, const Mac& from,
                                 std::uint16_t type, Vlan vlan, Dscp dscp) {
  // For a single memset() GCC emits `rep stos`, which is slow to start.
#pragma GCC unroll 8
  for (std::size_t offset = 0; offset < kWrittenBytes; offset += sizeof(Block)) {
    store(frame, offset, Block{});
  }
  store(frame, offsetof(EthernetHeader, to), to);
  store(frame, offsetof(EthernetHeader, from), from);
  if (vlan == kUntagged) {
    store(frame, offsetof(EthernetHeader, type), Big16{type});
    return frame.subspan(kEthernetBytes);
  }
  store(frame, offsetof(EthernetHeader, type), Big16{kVlanType});
  store(frame, kEthernetBytes, VlanTag{static_cast<std::uint16_t>(dscp >> 3 << 13 | vlan), type});
  return frame.subspan(kEthernetBytes + kVlanTagBytes);
}

// Writes the words of a header in network byte order, and returns their sum.
template <typename... Words>
std::uint64_t store_words(std::span<std::byte> header, Words... words) {
  std::size_t offset = 0;
  (store(header, std::exchange(offset, offset + 4), Big32{words}), ...);
  return (std::uint64_t{words} + ...);
}

constexpr std::uint32_t word_of(std::size_t high, std::size_t low) {
  return static_cast<std::uint32_t>(high << 16 | low);
}

// Writes one frame of `segment`, which has its own sequence number, flags and size.
Layout write_part(std::span<std::byte> frame, const PacketAddresses& addresses,
                  const Segment& segment, Sequence sequence, Flags flags,
                  std::uint32_t payload_size) {
  const auto ip_bytes = begin_frame(frame, addresses.to_mac, addresses.from_mac, kIpv4Type,
                                    addresses.vlan, addresses.dscp);
  const auto tcp_bytes = ip_bytes.subspan(sizeof(IpHeader));
  const WrittenOptions options = write_options(tcp_bytes.subspan(sizeof(TcpHeader)), segment);
  const std::size_t header_size = sizeof(TcpHeader) + options.size;
  const std::size_t tcp_size = header_size + payload_size;

  // The identification is unused where nothing is fragmented (RFC 6864).
  const std::size_t tos = tos_byte(addresses.dscp) | static_cast<std::uint8_t>(segment.ecn);
  const std::uint64_t ip_sum =
      store_words(ip_bytes, word_of(kVersionAndIhl << 8 | tos, sizeof(IpHeader) + tcp_size),
                  word_of(0, kDontFragment), word_of(kTtl << 8 | kTcpProtocol, 0), addresses.from,
                  addresses.to);
  store(ip_bytes, offsetof(IpHeader, checksum), Big16{checksum_of(ip_sum)});

  std::uint64_t tcp_sum = pseudo_header_sum(addresses.from, addresses.to, tcp_size) + options.sum;
  tcp_sum += store_words(tcp_bytes, word_of(addresses.from_port, addresses.to_port),
                         static_cast<std::uint32_t>(sequence),
                         static_cast<std::uint32_t>(segment.acknowledgement),
                         word_of(header_size / 4 << 12 | flags, segment.window));
  // The zeros that follow the payload's first bytes add nothing to the sum.
  if (!segment.payload.empty()) {
    std::ranges::copy(segment.payload, tcp_bytes.subspan(header_size).begin());
    tcp_sum += sum_of_numbers(segment.payload);
  }
  store(tcp_bytes, offsetof(TcpHeader, checksum), Big16{checksum_of(tcp_sum)});
  const std::size_t tcp_offset = frame.size() - tcp_bytes.size();
  return {tcp_offset - sizeof(IpHeader), tcp_offset, tcp_offset + header_size,
          std::max(tcp_offset + tcp_size, kMinFrameBytes)};
}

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

[[gnu::flatten]] Layout write_frame(std::span<std::byte> frame, const PacketAddresses& addresses,
                                    const Segment& segment) {
  return write_part(frame, addresses, segment, segment.sequence, segment.flags,
                    segment.payload_size);
}

[[gnu::flatten]] FrameTemplate::FrameTemplate(const PacketAddresses& addresses,
                                              const Segment& segment)
    : sequence_(static_cast<std::uint32_t>(segment.sequence)), payload_size_(segment.gso_size) {
  static_assert(kSequenceOffset == offsetof(TcpHeader, sequence) &&
                kChecksumOffset == offsetof(TcpHeader, checksum));
  const Layout layout =
      write_part(head_, addresses, segment, Sequence{},
                 segment.flags & static_cast<Flags>(~(kPsh | kFin)), payload_size_);
  tcp_offset_ = layout.tcp_offset;
  frame_size_ = layout.size;
  sum_ = static_cast<std::uint16_t>(~load<std::uint16_t>(head_, tcp_offset_ + kChecksumOffset));
}

std::size_t write_frame(std::span<std::byte> frame, const ArpPacket& arp, Vlan vlan) {
  store(begin_frame(frame, arp.request ? kBroadcast : arp.to_mac, arp.from_mac, kArpType, vlan, 0),
        0,
        ArpHeader{.operation = arp.request ? kArpRequest : kArpReply,
                  .from_mac = arp.from_mac,
                  .from = arp.from,
                  .to_mac = arp.to_mac,
                  .to = arp.to});
  return kMinFrameBytes;
}

}  // namespace crosstalk::etl::tcp
