#include "lab/switch/frame.h"

namespace crosstalk::lab {
namespace {

constexpr std::uint16_t kVlan = 0x8100;
constexpr std::uint16_t kIpv4 = 0x0800;
constexpr std::uint16_t kIpv6 = 0x86dd;
constexpr std::size_t kTagBytes = 4;
constexpr std::size_t kIpv4Bytes = 20;
constexpr std::size_t kIpv6Bytes = 40;
constexpr std::size_t kChecksumOffset = 10;
constexpr std::uint8_t kEcnBits = 3;  // Both bits set means Congestion Experienced.

}  // namespace

std::uint64_t Frame::number_at(std::size_t offset, std::size_t length) const {
  std::uint64_t number = 0;
  for (std::size_t index = offset; index < offset + length; ++index) {
    number = number << 8 | bytes_[index];
  }
  return number;
}

void Frame::put_word(std::size_t offset, std::uint64_t word) {
  bytes_[offset] = static_cast<std::uint8_t>(word >> 8);
  bytes_[offset + 1] = static_cast<std::uint8_t>(word);
}

std::size_t Frame::network_offset() const {
  const bool tagged = size() >= kHeaderBytes + kTagBytes && number_at(kHeaderBytes - 2, 2) == kVlan;
  return kHeaderBytes + (tagged ? kTagBytes : 0);
}

bool Frame::carries(std::uint16_t type, std::size_t header_bytes) const {
  return payload_size() >= header_bytes && number_at(network_offset() - 2, 2) == type;
}

std::optional<std::uint8_t> Frame::traffic_class() const {
  if (carries(kIpv4, kIpv4Bytes)) {
    return bytes_[network_offset() + 1];
  }
  if (carries(kIpv6, kIpv6Bytes)) {
    return static_cast<std::uint8_t>(number_at(network_offset(), 2) >> 4);
  }
  return std::nullopt;
}

void Frame::set_traffic_class(std::uint8_t value) {
  const std::size_t header = network_offset();
  const std::uint64_t before = number_at(header, 2);
  if (carries(kIpv6, kIpv6Bytes)) {
    put_word(header, (before & 0xf00f) | std::uint64_t{value} << 4);
    return;
  }
  const std::uint64_t after = (before & 0xff00) | value;
  put_word(header, after);
  // Update the checksum incrementally (RFC 1624, equation 3).
  std::uint64_t sum =
      (~number_at(header + kChecksumOffset, 2) & 0xffff) + (~before & 0xffff) + after;
  while (sum > 0xffff) {
    sum = (sum & 0xffff) + (sum >> 16);
  }
  put_word(header + kChecksumOffset, ~sum);
}

std::optional<Dscp> Frame::dscp() const {
  const auto value = traffic_class();
  return value ? std::optional(static_cast<Dscp>(*value >> 2)) : std::nullopt;
}

void Frame::clear_dscp() {
  if (const auto value = traffic_class()) {
    set_traffic_class(*value & kEcnBits);
  }
}

bool Frame::mark_congestion() {
  const std::uint8_t value = traffic_class().value_or(0);
  if ((value & kEcnBits) == 0 || (value & kEcnBits) == kEcnBits) {
    return false;
  }
  set_traffic_class(value | kEcnBits);
  return true;
}

}  // namespace crosstalk::lab
