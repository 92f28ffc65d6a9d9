#include "etl/tcp/wire.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <vector>

#include "etl/tcp/range_set.h"
#include "etl/tcp/segmentation.h"

namespace crosstalk::etl::tcp {
namespace {

constexpr PacketAddresses kAddresses{
    {2, 0, 0, 0, 0, 1}, {2, 0, 0, 0, 0, 2}, 0xc6120001, 0xc6120002, 21001, 20002, 8};
constexpr std::size_t kChecksumAt = 50;

std::vector<std::byte> frame_of(const Segment& segment) {
  std::vector<std::byte> frame(2048);
  frame.resize(write_frame(frame, kAddresses, segment).size);
  return frame;
}

// A simple reference for RFC 1071's sum, in network byte order.
std::uint32_t plain_sum(std::span<const std::byte> bytes, std::uint32_t sum = 0) {
  for (std::size_t index = 0; index < bytes.size(); ++index) {
    sum += std::to_integer<std::uint32_t>(bytes[index]) << (index % 2 == 0 ? 8 : 0);
    sum = (sum & 0xffff) + (sum >> 16);
  }
  return sum;
}

std::uint32_t pseudo_header_sum(std::span<const std::byte> frame) {
  return plain_sum(frame.subspan(26, 8), static_cast<std::uint32_t>(6 + frame.size() - 34));
}

RC_GTEST_PROP(Wire, ASegmentRoundTripsWithValidChecksums,
              (std::uint32_t sequence, std::uint32_t timestamp)) {
  const std::vector head(*rc::gen::inRange<std::size_t>(0, 25), std::byte{0xa7});
  Segment segment{.sequence = Sequence{sequence},
                  .flags = kAck,
                  .window = 49152,
                  .timestamps = Timestamps{timestamp, ~timestamp},
                  .payload_size = *rc::gen::inRange(24U, 1400U),
                  .payload = head};
  segment.sacks.resize(*rc::gen::inRange<std::size_t>(0, 4),
                       {Sequence{timestamp}, Sequence{sequence}});
  const auto frame = frame_of(segment);

  RC_ASSERT(plain_sum(std::span{frame}.subspan(14, 20)) == 0xffffU);
  RC_ASSERT(plain_sum(std::span{frame}.subspan(34), pseudo_header_sum(frame)) == 0xffffU);
  const auto parsed = std::get<TcpPacket>(parse_frame({frame}, kAddresses.to));
  RC_ASSERT(parsed.addresses.dscp == 8 && parsed.addresses.from_port == 21001);
  RC_ASSERT((parsed.segment.sequence == segment.sequence));
  RC_ASSERT(parsed.segment.payload_size == segment.payload_size);
  RC_ASSERT(parsed.segment.sacks.size() == segment.sacks.size());
  RC_ASSERT(parsed.segment.timestamps.value_or(Timestamps{}).echo == ~timestamp);
  RC_ASSERT(std::ranges::equal(parsed.segment.payload.first(head.size()), head));
}

TEST(Wire, NoFlippedOrShortenedPacketIsAccepted) {
  const auto whole = frame_of(
      {.flags = kSyn, .mss = 1460, .window_scale = 7, .sack_permitted = true, .payload_size = 40});
  for (std::size_t index = kEthernetBytes; index < whole.size(); ++index) {
    auto flipped = whole;
    flipped[index] ^= std::byte{0x14};
    EXPECT_FALSE(std::holds_alternative<TcpPacket>(parse_frame({flipped}, kAddresses.to))) << index;
    const std::vector shortened(whole.data(), whole.data() + index);
    EXPECT_FALSE(
        std::holds_alternative<TcpPacket>(parse_frame({shortened, Checksums::good}, kAddresses.to)))
        << index;
  }
}

RC_GTEST_PROP(Wire, AnyOptionsStayWithinTheFrame, (const std::vector<std::uint8_t>& options)) {
  auto frame = frame_of({.flags = kAck, .payload_size = 40});
  frame[46] = std::byte{0xf0};  // The payload becomes options.
  for (std::size_t index = 0; index < std::min<std::size_t>(options.size(), 40); ++index) {
    frame[54 + index] = static_cast<std::byte>(options[index] % 42);
  }
  const Packet packet = parse_frame({frame, Checksums::good}, kAddresses.to);
  if (!std::holds_alternative<Damaged>(packet)) {
    RC_ASSERT(std::get<TcpPacket>(packet).segment.payload_size == 0U);
  }
}

TEST(Wire, SegmentsThatTheKernelMergedCountInFullOnAPacketSocketOnly) {
  auto frame = frame_of({.flags = kAck, .payload_size = 1900});
  const std::uint32_t unfinished = pseudo_header_sum(frame);
  frame[kChecksumAt] = static_cast<std::byte>(unfinished >> 8);
  frame[kChecksumAt + 1] = static_cast<std::byte>(unfinished);
  frame.resize(1000);

  EXPECT_EQ(std::get<TcpPacket>(parse_frame({frame, Checksums::maybe_unfinished}, kAddresses.to))
                .segment.payload_size,
            1900U);
  EXPECT_TRUE(std::holds_alternative<Damaged>(parse_frame({frame}, kAddresses.to)));
}

// It keeps the frames that are sent.
class RecordingQueue final : public TransmitQueue {
 public:
  std::size_t transmit_room() override { return kFrameBatch; }
  std::span<std::byte> next_frame() override { return buffer_; }
  void send(std::size_t size) override { sent.emplace_back(buffer_.data(), buffer_.data() + size); }
  bool flush(Time /*now*/) override { return false; }

  std::vector<std::vector<std::byte>> sent;

 private:
  std::array<std::byte, 2048> buffer_{};
};

RC_GTEST_PROP(Wire, ALargeSegmentIsCutIntoFramesThatEqualOnesWrittenInFull,
              (std::uint32_t sequence, std::uint32_t timestamp)) {
  const Segment segment{
      .sequence = Sequence{sequence},
      .flags = *rc::gen::element(kAck, Flags{kAck | kPsh}, Flags{kAck | kFin | kEce}),
      .timestamps = Timestamps{timestamp, 1},
      .payload_size = *rc::gen::element(2001U, 2999U, 3000U),
      .gso_size = 1000};
  RecordingQueue queue;
  RC_ASSERT(send_segment(queue, kAddresses, segment) == 3U);
  RC_ASSERT(queue.sent.size() == 3U);
  for (std::uint32_t index = 0; index < 3; ++index) {
    Segment part = segment;
    part.sequence = Sequence{sequence + 1000 * index};
    part.payload_size = std::min(1000U, segment.payload_size - 1000 * index);
    part.flags &= index < 2 ? kAck | kEce : 0xff;
    RC_ASSERT((queue.sent[index] == frame_of(part)));
  }
}

TEST(Wire, ATagHasItsVlanAndTheClassOfItsDscp) {
  PacketAddresses addresses = kAddresses;
  addresses.vlan = 0x123;
  addresses.dscp = 26;
  std::vector<std::byte> frame(2048);
  frame.resize(write_frame(frame, addresses, {.flags = kAck, .payload_size = 100}).size);
  EXPECT_EQ(plain_sum(std::span{frame}.subspan(12, 2)), 0x8100U);
  EXPECT_EQ(plain_sum(std::span{frame}.subspan(14, 2)), 0x6123U);
  EXPECT_EQ(std::get<TcpPacket>(parse_frame({frame}, addresses.to, 0x123)).segment.payload_size,
            100U);
  EXPECT_TRUE(std::holds_alternative<Unrelated>(parse_frame({frame}, addresses.to, 0x124)));
  EXPECT_TRUE(std::holds_alternative<Unrelated>(parse_frame({frame}, addresses.to)));
}

TEST(Wire, OnlyConsecutiveFramesWithEqualHeadersAreMerged) {
  const auto at = [](std::uint32_t sequence) {
    return frame_of({.sequence = Sequence{sequence},
                     .flags = kAck,
                     .timestamps = Timestamps{},
                     .payload_size = 1000});
  };
  const auto first = at(~0U - 499);
  const auto merged_with = [&](const Frame& second) {
    Segment segment = std::get<TcpPacket>(parse_frame({first}, kAddresses.to)).segment;
    merge_following(std::array{Frame{first}, second}, segment);
    return segment.payload_size;
  };
  const auto second = at(500);
  EXPECT_EQ(merged_with({second, Checksums::good}), 2000U);
  EXPECT_EQ(merged_with({second, Checksums::unchecked}), 1000U);
  EXPECT_EQ(merged_with({std::span{second}.first(500), Checksums::good}), 1000U);
  EXPECT_EQ(merged_with({std::span{second}.first(500), Checksums::good, 566}), 2000U);

  // These are IP's length, identification and checksum, and TCP's checksum and urgent pointer.
  const std::set<std::size_t> free_to_differ{16, 17, 18, 19, 24, 25, 50, 51, 52, 53};
  for (std::size_t index = 12; index < 66; ++index) {
    for (int bit = 0; bit < 8 && !free_to_differ.contains(index); ++bit) {
      auto changed = second;
      changed[index] ^= std::byte{1} << bit;
      const bool push = index == 47 && 1 << bit == kPsh;
      EXPECT_EQ(merged_with({changed, Checksums::good}), push ? 2000U : 1000U) << index;
    }
  }
}

RC_GTEST_PROP(RangeSet, AgreesWithASetOfPositions, ()) {
  RangeSet ranges(std::pmr::get_default_resource());
  std::set<Position> positions;
  for (int step = 0; step < 30; ++step) {
    const Position begin = *rc::gen::inRange(0, 60);
    const Range range{begin, begin + *rc::gen::inRange(0, 12)};
    const bool adding = *rc::gen::arbitrary<bool>();
    Position removed = 0;
    for (Position position = range.begin; position < range.end; ++position) {
      removed += static_cast<Position>(positions.erase(position));
      if (adding) {
        positions.insert(position);
      }
    }
    if (adding) {
      ranges.add(range);
    } else {
      RC_ASSERT(ranges.remove(range) == removed);
    }
  }
  for (Position position = 0; position < 80; ++position) {
    const auto range = ranges.containing(position);
    RC_ASSERT(range.has_value() == positions.contains(position));
    if (range) {
      RC_ASSERT(!positions.contains(range->end) && !positions.contains(range->begin - 1));
    }
  }
}

}  // namespace
}  // namespace crosstalk::etl::tcp
