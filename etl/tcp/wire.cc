#include "etl/tcp/wire.h"

#include <boost/endian/arithmetic.hpp>
#include <boost/endian/conversion.hpp>

#include <algorithm>
#include <bit>
#include <cstring>

namespace crosstalk::etl::tcp {
namespace {

using Big16 = boost::endian::big_uint16_t;
using Big32 = boost::endian::big_uint32_t;

constexpr std::uint16_t kIpv4Type = 0x0800;
constexpr std::uint16_t kArpType = 0x0806;
constexpr std::uint16_t kVlanType = 0x8100;
constexpr std::uint16_t kVlanBits = 0x0fff;
constexpr std::uint8_t kEcnBits = 0x03;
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
  std::uint8_t version_and_ihl = 0x45;
  std::uint8_t tos;
  Big16 size;
  Big16 identification = 0;  // Unused where nothing is fragmented (RFC 6864).
  Big16 fragment = kDontFragment;
  std::uint8_t ttl = 64;
  std::uint8_t protocol = kTcpProtocol;
  std::array<std::byte, 2> checksum{};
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
  std::array<std::byte, 2> checksum{};
  Big16 urgent = 0;
};

struct PseudoHeader {
  Big32 from;
  Big32 to;
  Big16 protocol;
  Big16 size;
};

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

std::uint16_t checksum_of(std::uint64_t sum) {
  // Adding a word to itself, rotated by half, leaves the folded sum in its upper half.
  const auto folded = static_cast<std::uint32_t>((sum + std::rotl(sum, 32)) >> 32);
  return static_cast<std::uint16_t>(~((folded + std::rotl(folded, 16)) >> 16));
}

std::uint64_t pseudo_header_sum(const IpHeader& ip, std::size_t tcp_size) {
  const PseudoHeader header{ip.from, ip.to, kTcpProtocol, static_cast<std::uint16_t>(tcp_size)};
  return add_words(std::as_bytes(std::span{&header, 1}));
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

std::size_t write_options(std::span<std::byte> space, const Segment& segment) {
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
Packet parse_tcp(const EthernetHeader& ethernet, const IpHeader& ip,
                 std::span<const std::byte> bytes, std::size_t size) {
  const auto header = load<TcpHeader>(bytes);
  const std::size_t header_size = 4 * (std::size_t{header.data_offset} >> 4);
  if (header_size < sizeof header || header_size > bytes.size()) {
    return Damaged{};
  }
  TcpPacket packet{
      .addresses = {ethernet.from, ethernet.to, ip.from, ip.to, header.from_port, header.to_port,
                    static_cast<Dscp>(ip.tos >> 2)},
      .segment = {.sequence = Sequence{header.sequence.value()},
                  .acknowledgement = Sequence{header.acknowledgement.value()},
                  .flags = header.flags,
                  .window = header.window,
                  .ecn = static_cast<Ecn>(ip.tos & kEcnBits),
                  .payload_size = static_cast<std::uint32_t>(size - header_size),
                  .payload = bytes.subspan(header_size)},
  };
  if (!read_options(bytes.first(header_size).subspan(sizeof header), packet.segment)) {
    return Damaged{};
  }
  return packet;
}

bool is_intact(const IpHeader& ip, std::span<const std::byte> tcp, std::size_t size,
               const Frame& frame) {
  if (frame.checksums == Checksums::good) {
    return tcp.size() + frame.chained_bytes >= size;
  }
  const std::uint64_t pseudo_header = pseudo_header_sum(ip, size);
  // An unfinished checksum is the pseudo-header's sum alone.
  const auto unfinished = static_cast<std::uint16_t>(~checksum_of(pseudo_header));
  if (frame.checksums == Checksums::maybe_unfinished &&
      load<std::uint16_t>(tcp, offsetof(TcpHeader, checksum)) == unfinished) {
    return true;
  }
  return tcp.size() == size && checksum_of(add_words(tcp, pseudo_header)) == 0;
}

Packet parse_ip(const EthernetHeader& ethernet, std::span<const std::byte> bytes, Ipv4 own,
                const Frame& frame) {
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
      (ip.fragment & kFragmentBits) != 0 || checksum_of(add_words(bytes.first(header_size))) != 0) {
    return Damaged{};
  }
  const auto tcp = bytes.subspan(header_size);
  const std::size_t size = ip.size - header_size;
  return is_intact(ip, tcp, size, frame) ? parse_tcp(ethernet, ip, tcp, size) : Damaged{};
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

// Returns the headers as words, with the fields that differ between consecutive segments masked
// out.
auto constant_fields(std::span<const std::byte> headers) {
  using Words = std::array<std::uint32_t, sizeof(MergeableHeaders) / 4>;
  static constexpr Words kConstantBits{
      0x0000ffff, 0xffff0000, 0x0000ffff, ~0U,
      ~0U,  // IP.
      ~0U,        0,          ~0U,        ~(std::uint32_t{kPsh} << 8),
      0,          ~0U,        ~0U,        ~0U};
  auto words = load<Words>(headers);
  std::ranges::transform(words, kConstantBits, words.begin(), std::bit_and{});
  return words;
}

std::span<std::byte> begin_frame(std::span<std::byte> frame, EthernetHeader header, Vlan vlan,
                                 Dscp dscp) {
  std::ranges::fill(frame.first(kWrittenBytes), std::byte{0});
  if (vlan != kUntagged) {
    store(frame, sizeof header,
          VlanTag{static_cast<std::uint16_t>(dscp >> 3 << 13 | vlan), header.type});
    header.type = kVlanType;
  }
  store(frame, 0, header);
  return frame.subspan(sizeof header + (vlan != kUntagged ? sizeof(VlanTag) : 0));
}

}  // namespace

Packet parse_frame(const Frame& frame, Ipv4 own, Vlan vlan) {
  if (frame.bytes.size() < kEthernetBytes + kVlanTagBytes) {
    return Unrelated{};
  }
  const auto ethernet = load<EthernetHeader>(frame.bytes);
  std::uint16_t type = ethernet.type;
  // The NIC may have stripped the VLAN tag, so untagged frames are accepted too.
  if (type == kVlanType) {
    const auto tag = load<VlanTag>(frame.bytes, kEthernetBytes);
    type = (tag.tci & kVlanBits) == vlan ? tag.type.value() : 0;
  }
  const auto rest = frame.bytes.subspan(ip_offset_of(frame.bytes));
  if (type == kIpv4Type) {
    return parse_ip(ethernet, rest, own, frame);
  }
  return type == kArpType ? parse_arp(rest) : Unrelated{};
}

std::size_t merge_following(std::span<const Frame> frames, Segment& segment) {
  // A shorter payload might hold only part of a greeting.
  if (segment.payload_size < kWrittenBytes || (segment.flags & ~kEce) != kAck) {
    return 0;
  }
  const std::span<const std::byte> first = frames.front().bytes;
  const std::size_t ip_offset = ip_offset_of(first);
  if (segment.payload.data() != first.data() + ip_offset + sizeof(MergeableHeaders)) {
    return 0;
  }
  const auto constant = constant_fields(first.subspan(ip_offset));
  const auto type_and_tag = load<std::uint32_t>(first, ip_offset - 4);
  std::size_t merged = 0;
  for (const Frame& frame : frames.subspan(1)) {
    if (frame.checksums != Checksums::good ||
        frame.bytes.size() < ip_offset + sizeof(MergeableHeaders)) {
      break;
    }
    const auto headers = frame.bytes.subspan(ip_offset);
    const std::size_t size = load<Big16>(headers, offsetof(IpHeader, size));
    const Sequence sequence{
        load<Big32>(headers, sizeof(IpHeader) + offsetof(TcpHeader, sequence)).value()};
    if (sequence != SequenceSpace(segment.sequence).wrap(segment.payload_size) ||
        size <= sizeof(MergeableHeaders) || size > headers.size() + frame.chained_bytes ||
        load<std::uint32_t>(frame.bytes, ip_offset - 4) != type_and_tag ||
        constant_fields(headers) != constant) {
      break;
    }
    segment.payload_size += static_cast<std::uint32_t>(size - sizeof(MergeableHeaders));
    ++merged;
  }
  return merged;
}

Layout write_frame(std::span<std::byte> frame, const PacketAddresses& addresses,
                   const Segment& segment) {
  const auto ip_bytes = begin_frame(frame, {addresses.to_mac, addresses.from_mac, kIpv4Type},
                                    addresses.vlan, addresses.dscp);
  const auto tcp_bytes = ip_bytes.subspan(sizeof(IpHeader));
  const std::size_t header_size =
      sizeof(TcpHeader) + write_options(tcp_bytes.subspan(sizeof(TcpHeader)), segment);
  const std::size_t tcp_size = header_size + segment.payload_size;
  std::ranges::copy(segment.payload, tcp_bytes.subspan(header_size).begin());

  const IpHeader ip{.tos = static_cast<std::uint8_t>(tos_byte(addresses.dscp) |
                                                     static_cast<std::uint8_t>(segment.ecn)),
                    .size = static_cast<std::uint16_t>(sizeof(IpHeader) + tcp_size),
                    .from = addresses.from,
                    .to = addresses.to};
  store(ip_bytes, 0, ip);
  store(ip_bytes, offsetof(IpHeader, checksum), checksum_of(add_words(ip_bytes.first(sizeof ip))));

  store(tcp_bytes, 0,
        TcpHeader{.from_port = addresses.from_port,
                  .to_port = addresses.to_port,
                  .sequence = static_cast<std::uint32_t>(segment.sequence),
                  .acknowledgement = static_cast<std::uint32_t>(segment.acknowledgement),
                  .data_offset = static_cast<std::uint8_t>(header_size / 4 << 4),
                  .flags = segment.flags,
                  .window = segment.window});
  // The zeros that follow add nothing to the sum.
  const auto summed = tcp_bytes.first(header_size + segment.payload.size());
  store(tcp_bytes, offsetof(TcpHeader, checksum),
        checksum_of(add_words(summed, pseudo_header_sum(ip, tcp_size))));
  const std::size_t tcp_offset = frame.size() - tcp_bytes.size();
  return {tcp_offset - sizeof ip, tcp_offset, tcp_offset + header_size,
          std::max(tcp_offset + tcp_size, kMinFrameBytes)};
}

FrameTemplate::FrameTemplate(const PacketAddresses& addresses, Segment segment) {
  segment.sequence = {};
  layout_ = write_frame(head_, addresses, segment);
  sum_ = static_cast<std::uint16_t>(
      ~load<std::uint16_t>(head_, layout_.tcp_offset + offsetof(TcpHeader, checksum)));
}

std::size_t FrameTemplate::write(std::span<std::byte> frame, Sequence sequence) const {
  const std::uint32_t on_wire = boost::endian::native_to_big(static_cast<std::uint32_t>(sequence));
  store(frame, 0, head_);
  store(frame, layout_.tcp_offset + offsetof(TcpHeader, sequence), on_wire);
  store(frame, layout_.tcp_offset + offsetof(TcpHeader, checksum),
        checksum_of(std::uint64_t{sum_} + on_wire));
  return layout_.size;
}

std::size_t write_frame(std::span<std::byte> frame, const ArpPacket& arp, Vlan vlan) {
  store(
      begin_frame(frame, {arp.request ? kBroadcast : arp.to_mac, arp.from_mac, kArpType}, vlan, 0),
      0,
      ArpHeader{.operation = arp.request ? kArpRequest : kArpReply,
                .from_mac = arp.from_mac,
                .from = arp.from,
                .to_mac = arp.to_mac,
                .to = arp.to});
  return kMinFrameBytes;
}

}  // namespace crosstalk::etl::tcp
