#pragma once

#include <boost/container/static_vector.hpp>

#include <cstdint>
#include <optional>
#include <span>

// A TCP segment in parsed form, and the 64-bit positions that the stack uses instead of sequence
// numbers.

namespace crosstalk::etl::tcp {

// An offset in one direction of a connection. The SYN is at 0, the data follows, and the FIN is
// last. Positions never wrap, so only SequenceSpace deals with wrapping.
using Position = std::int64_t;

struct Range {
  Position begin = 0;
  Position end = 0;

  Position size() const { return end - begin; }
  bool empty() const { return end <= begin; }
  bool operator==(const Range&) const = default;
};

// A sequence number as it appears on the wire.
enum class Sequence : std::uint32_t {};

// Converts between positions and sequence numbers, for one direction of a connection.
class SequenceSpace {
 public:
  explicit SequenceSpace(Sequence initial = {}) : initial_(static_cast<std::uint32_t>(initial)) {}

  Sequence wrap(Position position) const {
    return Sequence{initial_ + static_cast<std::uint32_t>(position)};
  }
  // The position with this sequence number that is nearest to `near`.
  Position unwrap(Sequence sequence, Position near) const {
    const auto distance =
        static_cast<std::uint32_t>(sequence) - static_cast<std::uint32_t>(wrap(near));
    return near + static_cast<std::int32_t>(distance);
  }

 private:
  std::uint32_t initial_;
};

using Flags = std::uint8_t;
inline constexpr Flags kFin = 0x01;
inline constexpr Flags kSyn = 0x02;
inline constexpr Flags kRst = 0x04;
inline constexpr Flags kPsh = 0x08;
inline constexpr Flags kAck = 0x10;
inline constexpr Flags kEce = 0x40;
inline constexpr Flags kCwr = 0x80;

// The ECN field of the IP header (RFC 3168).
enum class Ecn : std::uint8_t { not_capable = 0, capable = 2, congested = 3 };

struct Timestamps {
  std::uint32_t value = 0;
  std::uint32_t echo = 0;
};

struct SackBlock {
  Sequence begin{};
  Sequence end{};
};

struct Segment {
  Sequence sequence{};
  Sequence acknowledgement{};
  Flags flags = 0;
  std::uint16_t window = 0;
  Ecn ecn = Ecn::not_capable;

  std::optional<std::uint16_t> mss;
  std::optional<std::uint8_t> window_scale;
  bool sack_permitted = false;
  std::optional<Timestamps> timestamps;
  boost::container::static_vector<SackBlock, 4> sacks;

  std::uint32_t payload_size = 0;
  // The first bytes of the payload. The remaining bytes are zero.
  std::span<const std::byte> payload;
  // The maximum payload of one frame. Only outgoing segments set it.
  std::uint32_t gso_size = 0;

  bool has(Flags flag) const { return (flags & flag) != 0; }
  std::uint32_t length() const { return payload_size + (has(kSyn) ? 1 : 0) + (has(kFin) ? 1 : 0); }
};

inline constexpr std::uint32_t kTimestampsBytes = 12;
constexpr std::uint32_t sack_bytes(std::size_t blocks) {
  return blocks == 0 ? 0 : static_cast<std::uint32_t>(4 + 8 * blocks);
}

}  // namespace crosstalk::etl::tcp
