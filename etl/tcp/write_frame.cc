// Writes the headers of frames to be sent. wire.h declares these functions.

#include <algorithm>
#include <utility>

#include "etl/tcp/headers.h"

namespace crosstalk::etl::tcp {
namespace {

using namespace headers;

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
