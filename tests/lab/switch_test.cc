#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "lab/switch/fabric.h"

namespace crosstalk::lab {
namespace {

using testing::ElementsAre;

// With its framing, a frame takes 1 ms on a link, and 0.1 ms between switches.
constexpr Bytes kFrameBytes = 1000 - Fabric::kFramingBytes;
constexpr BitRate kLink{8e6};
constexpr Dscp kRoce = 26;
constexpr std::size_t kLossless = 3;
constexpr std::size_t kIpOffset = Frame::kHeaderBytes;

unsigned header_sum(const std::vector<std::uint8_t>& bytes) {
  unsigned sum = 0;
  for (std::size_t at = kIpOffset; at < kIpOffset + 20; at += 2) {
    sum += bytes[at] << 8 | bytes[at + 1];
  }
  return sum % 0xffff;
}

Frame frame_of(std::size_t from, std::size_t to, Dscp dscp, std::uint8_t ecn = 0) {
  std::vector<std::uint8_t> bytes(kFrameBytes);
  bytes[5] = static_cast<std::uint8_t>(to);
  bytes[11] = static_cast<std::uint8_t>(from);
  bytes[12] = 0x08;
  bytes[kIpOffset] = 0x45;
  bytes[kIpOffset + 1] = tos_byte(dscp) | ecn;
  const unsigned checksum = 0xffff - header_sum(bytes);
  bytes[kIpOffset + 10] = static_cast<std::uint8_t>(checksum >> 8);
  bytes[kIpOffset + 11] = static_cast<std::uint8_t>(checksum);
  return Frame(bytes);
}

struct Arrival {
  Frame frame;
  Nanos at;
};

// Hosts 0 to 2 are on one switch, and 3 and 4 on the next. PFC pauses at four frames and resumes at
// two.
class TestFabric {
 public:
  TestFabric() {
    Policy& policy = layout.policy;
    policy.priority_of_dscp[kRoce] = kLossless;
    policy.lossless[kLossless] = true;
    policy.pause_at = 4 * kFrameBytes;
    policy.resume_at = 2 * kFrameBytes;
    policy.mark_at = 3 * kFrameBytes;
    policy.drop_at = 10 * kFrameBytes;
    for (std::size_t host = 0; host < 5; ++host) {
      layout.cables.push_back({.switch_index = host / 3, .rate = kLink, .mtu = 1500});
    }
  }

  void send(std::size_t from, std::size_t to, int frames, Dscp dscp = kRoce, std::uint8_t ecn = 0) {
    for (int frame = 0; frame < frames; ++frame) {
      fabric().send(from, frame_of(from, to, dscp, ecn), now_);
    }
  }
  void wait(Nanos span) { fabric().advance(now_ += span); }
  PortCounts port(std::size_t index) { return fabric().counts().at(index); }

  Layout layout{.switches = 2, .uplink_rate = {80e6}, .uplink_mtu = 1500};
  std::map<std::size_t, std::vector<Arrival>> arrivals;

 private:
  // Each host first sends a non-IP frame, so that the switches learn its MAC address.
  Fabric& fabric() {
    if (!fabric_) {
      fabric_ = std::make_unique<Fabric>(layout, now_ - 1s,
                                         [this](std::size_t host, const Frame& frame, Time at) {
                                           if (frame.dscp()) {
                                             arrivals[host].push_back({frame, at - Time{}});
                                           }
                                         });
      for (std::uint8_t host = 0; host < 5; ++host) {
        fabric_->send(host, Frame({255, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, host, 8, 6}), now_ - 1s);
      }
    }
    return *fabric_;
  }

  Time now_;
  std::unique_ptr<Fabric> fabric_;
};

struct Switch : testing::Test, TestFabric {
  std::ptrdiff_t count_at(std::size_t host, Dscp dscp) {
    return std::ranges::count(arrivals[host], dscp,
                              [](const Arrival& each) { return each.frame.dscp(); });
  }
};

TEST_F(Switch, AFrameIsStoredAndForwardedAtEachHop) {
  send(0, 1, 2);
  send(2, 4, 1);
  wait(1s);
  EXPECT_EQ(arrivals[1].at(0).at, 2ms);
  EXPECT_EQ(arrivals[1].at(1).at, 3ms);
  EXPECT_EQ(arrivals[4].at(0).at, 2100us);
  EXPECT_EQ(arrivals.size(), 2U);
}

TEST_F(Switch, ALosslessIncastPausesEachSenderForHalfTheTimeAndKeepsTheLinkFull) {
  send(0, 2, 500);
  send(1, 2, 500);
  wait(2s);
  ASSERT_EQ(arrivals[2].size(), 1000U);
  EXPECT_EQ(arrivals[2].back().at, 1001ms);
  for (const std::size_t sender : {0, 1}) {
    EXPECT_NEAR(to_seconds(port(sender).priorities[kLossless].pausing), 0.5, 0.1);
  }
  EXPECT_EQ(port(2).priorities[kLossless].pauses_sent, 0U);
}

TEST_F(Switch, ALossyIncastDropsWhatItsQueueCannotHold) {
  send(0, 2, 100, 0);
  send(1, 2, 100, 0);
  wait(1s);
  // One frame leaves in each of the 100 ms, and ten are still queued at the end.
  EXPECT_NEAR(static_cast<double>(arrivals[2].size()), 110, 1);
  EXPECT_EQ(arrivals[2].size() + port(2).priorities[0].discards, 200U);
  EXPECT_EQ(port(0).priorities[0].pauses_sent, 0U);
}

TEST_F(Switch, PausesSpreadHopByHopAndOnlyInTheirOwnPriority) {
  send(0, 4, 100);
  send(1, 4, 100);
  wait(50ms);
  send(2, 3, 1, 0);
  send(2, 3, 1);
  wait(1s);
  ASSERT_EQ(arrivals[3].size(), 2U);
  EXPECT_LE(arrivals[3][0].at, 50ms + 2200us);
  EXPECT_GT(arrivals[3][1].at, 50ms + 6ms);
  const PortCounts uplink = port(3);
  EXPECT_EQ(uplink.peer, "s2");
  EXPECT_GT(uplink.priorities[kLossless].paused, 150ms);
  EXPECT_EQ(uplink.priorities[kLossless].paused, port(6).priorities[kLossless].pausing);
}

TEST_F(Switch, StrictPriorityGoesFirst) {
  send(0, 1, 10, 0);
  send(0, 1, 10);
  wait(12ms);
  EXPECT_EQ(count_at(1, kRoce), 10);
  EXPECT_EQ(count_at(1, 0), 1);  // That frame was already in transmission.
}

TEST_F(Switch, WeightsDivideALinkAndIdlenessEarnsNoCredit) {
  layout.policy.weight[kLossless] = 75;
  layout.policy.weight[0] = 25;
  send(0, 1, 1000, 0);
  wait(100ms);
  arrivals.clear();
  send(0, 1, 1000);
  wait(400ms);
  EXPECT_NEAR(static_cast<double>(count_at(1, kRoce)), 300, 2);
  EXPECT_NEAR(static_cast<double>(count_at(1, 0)), 100, 2);
}

TEST_F(Switch, OnlyCapablePacketsAreMarkedAndTheirChecksumsHold) {
  send(0, 2, 50, kRoce, 2);
  send(1, 2, 50, kRoce, 0);
  wait(1s);
  std::uint64_t marked = 0;
  for (const auto& [frame, at] : arrivals[2]) {
    const bool has_mark = (frame.bytes()[kIpOffset + 1] & 3) == 3;
    EXPECT_FALSE(has_mark && frame.source() == 1);
    EXPECT_EQ(header_sum(frame.bytes()), 0U);
    marked += has_mark ? 1 : 0;
  }
  EXPECT_GT(marked, 25U);
  EXPECT_EQ(marked, port(2).priorities[kLossless].marks);
}

TEST_F(Switch, EachFaultShowsInItsOwnCounter) {
  layout.cables[0].loss = 0.1;
  layout.cables[1].trusts_dscp = false;
  layout.cables[2].mtu = 576;
  layout.cables[3].storm = 0.9;
  send(0, 4, 1000);
  wait(2s);
  EXPECT_NEAR(static_cast<double>(port(0).crc_errors), 100, 30);
  EXPECT_NEAR(static_cast<double>(arrivals[4].size() + port(0).crc_errors), 1000, 1);
  EXPECT_EQ(port(4).priorities[kLossless].paused, 2700ms);
  arrivals.clear();
  send(1, 4, 1);
  send(4, 2, 1);
  wait(1s);
  EXPECT_EQ(count_at(4, 0), 1);
  EXPECT_EQ(header_sum(arrivals[4].at(0).frame.bytes()), 0U);
  EXPECT_EQ(port(2).oversize, 1U);
  EXPECT_TRUE(arrivals[2].empty());
}

TEST(SwitchFrames, TheClassIsFoundBehindAVlanTagAndInIpv6) {
  std::vector<std::uint8_t> bytes(100);
  std::ranges::copy(std::array<std::uint8_t, 8>{0x81, 0, 0, 5, 0x86, 0xdd, 0x66, 0xaf},
                    bytes.begin() + 12);
  Frame frame(bytes);
  EXPECT_EQ(frame.dscp(), kRoce);
  EXPECT_TRUE(frame.mark_congestion());
  frame.clear_dscp();
  EXPECT_THAT(std::span{frame.bytes()}.subspan(18, 2), ElementsAre(0x60, 0x3f));
}

RC_GTEST_PROP(SwitchProperty, ALosslessClassDeliversEverythingWithinItsBuffer, ()) {
  TestFabric fabric;
  std::map<std::size_t, std::size_t> sent;
  for (int bursts = *rc::gen::inRange(1, 20); bursts > 0; --bursts) {
    const auto from = *rc::gen::inRange<std::size_t>(0, 5);
    const std::size_t to = (from + *rc::gen::inRange<std::size_t>(1, 5)) % 5;
    const int frames = *rc::gen::inRange(1, 40);
    fabric.send(from, to, frames);
    sent[to] += frames;
    fabric.wait(*rc::gen::inRange(0, 9) * 1ms);
    // Each of a switch's three other ports may hold its threshold, and one frame more.
    RC_ASSERT(fabric.port(to < 3 ? to : to + 1).priorities[kLossless].queue_bytes <=
              3 * 5 * kFrameBytes);
  }
  fabric.wait(2s);
  for (const auto& [host, frames] : sent) {
    RC_ASSERT(fabric.arrivals[host].size() == frames);
  }
}

}  // namespace
}  // namespace crosstalk::lab
