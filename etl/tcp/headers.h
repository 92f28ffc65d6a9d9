#pragma once

#include <boost/endian/arithmetic.hpp>

#include <cstring>

#include "etl/tcp/wire.h"

// The layout of the headers on the wire, and the sums of their checksums. Only the two sources that
// implement wire.h include this.

namespace crosstalk::etl::tcp::headers {

using Big16 = boost::endian::big_uint16_t;
using Big32 = boost::endian::big_uint32_t;

inline constexpr std::uint16_t kIpv4Type = 0x0800;
inline constexpr std::uint16_t kArpType = 0x0806;
inline constexpr std::uint16_t kVlanType = 0x8100;
inline constexpr std::uint16_t kVlanBits = 0x0fff;
inline constexpr std::uint8_t kEcnBits = 0x03;
inline constexpr std::size_t kVersionAndIhl = 0x45;
inline constexpr std::size_t kTtl = 64;
inline constexpr std::uint8_t kTcpProtocol = 6;
inline constexpr std::uint16_t kDontFragment = 0x4000;
inline constexpr std::uint16_t kFragmentBits = 0x3fff;
inline constexpr std::uint16_t kArpRequest = 1;
inline constexpr std::uint16_t kArpReply = 2;
inline constexpr std::size_t kMinFrameBytes = 60;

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
inline constexpr std::uint32_t kTimestampsPrefix = 0x0101080a;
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
inline std::uint64_t add_words(std::span<const std::byte> bytes, std::uint64_t sum = 0) {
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
inline std::uint64_t pseudo_header_sum(Ipv4 from, Ipv4 to, std::size_t tcp_size) {
  return std::uint64_t{from} + to + kTcpProtocol + tcp_size;
}

inline std::uint16_t sum_of_numbers(std::span<const std::byte> bytes) {
  return boost::endian::big_to_native(static_cast<std::uint16_t>(~checksum_of(add_words(bytes))));
}

}  // namespace crosstalk::etl::tcp::headers
