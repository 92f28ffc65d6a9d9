#include "etl/tcp/connection.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <cmath>
#include <functional>
#include <map>
#include <set>

namespace crosstalk::etl::tcp {
namespace {

using State = Connection::State;

constexpr std::uint16_t kMss = 1012;
constexpr Bytes kSegmentBytes = 1000;  // A full segment's payload, after the timestamps option.
constexpr Nanos kOneWay = 5ms;

// A client and a server connection, and the path between them, in simulated time.
class ConnectionPair {
 public:
  // Returns one delay for each copy of the segment that arrives, so none for a loss. It may also
  // modify the segment.
  using Path = std::function<std::vector<Nanos>(Segment&, bool from_client)>;

  explicit ConnectionPair(Path path, std::uint32_t client_sequence = 1000,
                          std::uint32_t server_sequence = 5000,
                          Congestion congestion = Congestion::cubic, bool ecn = false)
      : client(Connection::active_open({Sequence{client_sequence}, kMss, congestion, ecn})),
        congestion_(congestion),
        path_(std::move(path)),
        server_sequence_(server_sequence) {}

  Connection& server() { return server_.at(0); }
  bool has_server() const { return !server_.empty(); }

  // Runs until `done` is true or nothing more can happen. Returns `done()`.
  bool run_until(const std::function<bool()>& done) {
    for (int steps = 0; steps < 2'000'000; ++steps) {
      transmit(client, true);
      Time next = next_event(client);
      for (Connection& connection : server_) {
        transmit(connection, false);
        next = std::min(next, next_event(connection));
      }
      next = std::min(next, in_transit_.empty() ? kNever : in_transit_.begin()->first);
      if (done() || next == kNever) {
        break;
      }
      now = std::max(now, next);
      advance();
    }
    return done();
  }

  bool transfer(Bytes bytes) {
    expected_ += bytes;
    client.write(bytes);
    return run_until([&] { return has_server() && server().bytes_received() == expected_; });
  }

  Connection client;
  Time now{1s};
  Bytes payload_sent = 0;  // The client's total, including retransmissions.

 private:
  // A closed window leaves next_sending() in the past.
  Time next_event(const Connection& connection) const {
    const Time sending = connection.next_sending();
    return std::min(connection.next_timer(), sending > now ? sending : kNever);
  }

  void transmit(Connection& from, bool from_client) {
    // Like the stack, this asks for a segment only when the connection says that one may be due.
    while (auto segment = std::min(from.next_sending(), from.next_timer()) <= now
                              ? from.next_segment(1, now)
                              : std::nullopt) {
      payload_sent += from_client ? segment->payload_size : 0;
      for (const Nanos delay : path_(*segment, from_client)) {
        in_transit_.emplace(now + delay, std::pair{*segment, from_client});
      }
    }
  }

  void advance() {
    if (in_transit_.empty() || in_transit_.begin()->first > now) {
      client.on_timer(now);
      for (Connection& connection : server_) {
        connection.on_timer(now);
      }
      return;
    }
    const auto [segment, from_client] = in_transit_.extract(in_transit_.begin()).mapped();
    if (!from_client) {
      client.on_segment(segment, now);
    } else if (has_server()) {
      server().on_segment(segment, now);
    } else if (segment.has(kSyn)) {
      server_.push_back(
          Connection::passive_open({Sequence{server_sequence_}, kMss, congestion_}, segment));
    }
  }

  Congestion congestion_;
  Path path_;
  std::uint32_t server_sequence_;
  std::vector<Connection> server_;  // It has at most one element.
  std::multimap<Time, std::pair<Segment, bool>> in_transit_;
  Bytes expected_ = 0;
};

std::vector<Nanos> clean(Segment& /*segment*/, bool /*from_client*/) { return {kOneWay}; }

// Drops the client's data segments with these numbers, counted from zero in the order of sending.
ConnectionPair::Path dropping(const std::set<int>& numbers) {
  return [numbers, sent = 0](Segment& segment, bool from_client) mutable {
    const bool dropped = from_client && segment.payload_size > 0 && numbers.contains(sent++);
    return dropped ? std::vector<Nanos>{} : std::vector{kOneWay};
  };
}

std::uint32_t any_below(std::uint32_t bound) {
  return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(0U, bound));
}

RC_GTEST_PROP(Connection, ByteCountsStayExactUnderLossReorderingDuplicationAndSequenceWrap, ()) {
  const std::uint32_t loss = any_below(12);
  const std::uint32_t reordering = any_below(30);
  const std::uint32_t duplication = any_below(20);
  const std::uint32_t marking = any_below(60);
  const std::uint32_t refused_options = any_below(8);
  Random random(any_below(1U << 30));
  const Bytes upward = any_below(400'000);
  const Bytes downward = any_below(50'000);

  const auto path = [&](Segment& segment, bool /*from_client*/) {
    if (segment.has(kSyn)) {
      segment.sack_permitted = segment.sack_permitted && (refused_options & 1) == 0;
      segment.timestamps = (refused_options & 2) == 0 ? segment.timestamps : std::nullopt;
      segment.window_scale = (refused_options & 4) == 0 ? segment.window_scale : std::nullopt;
    }
    RC_ASSERT(segment.payload_size + (segment.timestamps ? kTimestampsBytes : 0) +
                  sack_bytes(segment.sacks.size()) <=
              kMss);
    if (segment.ecn == Ecn::capable && random.below(100) < marking) {
      segment.ecn = Ecn::congested;
    }
    std::vector<Nanos> delays;
    for (int copies = random.below(100) < duplication ? 2 : 1; copies > 0; --copies) {
      if (random.below(100) >= loss) {
        delays.push_back(kOneWay +
                         (random.below(100) < reordering ? Nanos(random.below(30'000'000)) : 0ns));
      }
    }
    return delays;
  };
  // Both directions wrap somewhere within their data.
  ConnectionPair pair(path, ~any_below(static_cast<std::uint32_t>(upward) + 1),
                      ~any_below(static_cast<std::uint32_t>(downward) + 1),
                      static_cast<Congestion>(any_below(2)), any_below(2) == 1);
  pair.now = Time{((1LL << 32) - 1 - any_below(500)) * 1ms};  // The timestamps wrap too.

  Greeting greeting{};
  std::ranges::generate(greeting, [&] { return static_cast<std::byte>(random.next()); });
  pair.client.write(greeting);
  pair.client.write(upward);
  pair.client.close();
  RC_ASSERT(pair.run_until([&] { return pair.has_server(); }));
  pair.server().write(downward);
  pair.server().close();

  RC_ASSERT(pair.run_until([&] {
    RC_ASSERT(pair.server().bytes_received() <= greeting.size() + upward);
    return pair.client.state() == State::finished && pair.server().state() == State::finished;
  }));
  RC_ASSERT(pair.server().bytes_received() == greeting.size() + upward);
  RC_ASSERT(pair.client.bytes_received() == downward);
  RC_ASSERT((pair.server().peer_greeting() == greeting));
}

TEST(Connection, SlowStartDoublesFromTenSegmentsAndIsPaced) {
  std::vector<Time> sent;
  Time* now = nullptr;
  ConnectionPair pair([&](Segment& segment, bool from_client) {
    if (from_client && segment.payload_size > 0) {
      sent.push_back(*now);
    }
    return std::vector{kOneWay};
  });
  now = &pair.now;
  ASSERT_TRUE(pair.transfer((10 + 20 + 40) * kSegmentBytes));
  ASSERT_EQ(sent.size(), 70U);
  EXPECT_EQ(sent[9], sent[0]);
  EXPECT_EQ(sent[10] - sent[0], 2 * kOneWay);
  EXPECT_GE(sent[30] - sent[10], 2 * kOneWay);
  // At twice the window's own rate, 20 segments are spread over half a round trip.
  EXPECT_NEAR(to_seconds(sent[29] - sent[10]), to_seconds(kOneWay), 0.001);
}

TEST(Connection, DctcpEchoesExactlyTheBytesThatWereMarked) {
  Random random(5);
  Bytes marked = 0;
  Bytes echoed = 0;
  std::uint32_t acknowledged = 1001;
  const auto path = [&](Segment& segment, bool from_client) {
    EXPECT_EQ(segment.ecn, Ecn::capable);
    if (from_client && random.below(4) == 0) {
      segment.ecn = Ecn::congested;
      marked += segment.payload_size;
    } else if (!from_client && !segment.has(kSyn)) {
      const auto until = static_cast<std::uint32_t>(segment.acknowledgement);
      echoed += (until - std::exchange(acknowledged, until)) * (segment.has(kEce) ? 1 : 0);
    }
    return std::vector{kOneWay};
  };
  ConnectionPair pair(path, 1000, 5000, Congestion::dctcp);
  ASSERT_TRUE(pair.transfer(300 * kSegmentBytes));
  pair.run_until([] { return false; });
  EXPECT_GT(marked, 50 * kSegmentBytes);
  EXPECT_EQ(echoed, marked);
}

TEST(Connection, OneMarkIsEchoedUntilTheSenderReducesItsWindowOnce) {
  int data = 0;
  int echoes = 0;
  int reductions = 0;
  const auto path = [&](Segment& segment, bool from_client) {
    EXPECT_EQ(segment.ecn == Ecn::capable, segment.payload_size > 0);
    segment.ecn = segment.payload_size > 0 && ++data == 40 ? Ecn::congested : segment.ecn;
    echoes += !from_client && segment.flags == (kAck | kEce) ? 1 : 0;
    reductions += segment.payload_size > 0 && segment.has(kCwr) ? 1 : 0;
    return std::vector{kOneWay};
  };
  ConnectionPair pair(path, 1000, 5000, Congestion::cubic, true);
  ASSERT_TRUE(pair.transfer(600 * kSegmentBytes));
  EXPECT_GT(echoes, 10);
  EXPECT_LT(echoes, 60);
  EXPECT_EQ(reductions, 1);
}

TEST(Connection, ScalingLetsTheWindowPassSixtyFourKibibytes) {
  ConnectionPair pair(clean);
  ASSERT_TRUE(pair.transfer(20'000 * kSegmentBytes));
  EXPECT_LT(pair.now - Time{1s}, 200ms);  // Without scaling it would take three seconds.
}

TEST(Connection, SackRetransmitsOnlyLostDataWithoutATimeout) {
  ConnectionPair pair(dropping({40, 41, 47, 60}));
  ASSERT_TRUE(pair.transfer(200 * kSegmentBytes));
  EXPECT_EQ(pair.payload_sent, 204 * kSegmentBytes);
  EXPECT_LT(pair.now - Time{1s}, RttEstimator::kMinTimeout);
}

TEST(Connection, ALostTailIsFoundByAProbe) {
  ConnectionPair pair(dropping({6, 7, 8, 9}));
  ASSERT_TRUE(pair.transfer(10 * kSegmentBytes));
  EXPECT_LT(pair.now - Time{1s}, RttEstimator::kMinTimeout);
}

TEST(Connection, ADelaySpikeDoesNotRetransmitTheWholeWindow) {
  Nanos delay = kOneWay;
  ConnectionPair pair(
      [&](Segment&, bool from_client) { return std::vector{from_client ? delay : kOneWay}; });
  ASSERT_TRUE(pair.transfer(200 * kSegmentBytes));
  delay = 900ms;
  ASSERT_TRUE(pair.transfer(200 * kSegmentBytes));
  EXPECT_LT(pair.payload_sent, 410 * kSegmentBytes);
}

TEST(Connection, AClosedWindowIsProbedUntilItOpens) {
  Time* now = nullptr;
  ConnectionPair pair([&](Segment& segment, bool from_client) {
    segment.window = !from_client && *now < Time{4s} ? 0 : segment.window;
    return std::vector{kOneWay};
  });
  now = &pair.now;
  ASSERT_TRUE(pair.transfer(5 * kSegmentBytes));
  EXPECT_GT(pair.now, Time{4s});
  EXPECT_EQ(pair.payload_sent, 5 * kSegmentBytes);
}

TEST(Connection, AnAbortResetsThePeer) {
  ConnectionPair pair(clean);
  ASSERT_TRUE(pair.transfer(kSegmentBytes));
  pair.client.abort();
  EXPECT_TRUE(pair.run_until([&] { return pair.server().state() == State::reset; }));
}

TEST(Connection, AnInexactResetInTheWindowGetsAChallengeAck) {
  ConnectionPair pair(clean);
  ASSERT_TRUE(pair.transfer(2 * kSegmentBytes));
  pair.server().on_segment({.sequence = Sequence{1001 + 2 * kSegmentBytes + 77}, .flags = kRst},
                           pair.now);
  EXPECT_EQ(pair.server().state(), State::open);
  EXPECT_EQ(pair.server().next_segment(1, pair.now).value_or(Segment{}).flags, kAck);
}

TEST(Connection, AClosedPortRefuses) {
  Connection client = Connection::active_open({Sequence{~0U}, kMss});
  client.on_segment(reset_for(client.next_segment(1, {}).value_or(Segment{})).value_or(Segment{}),
                    {});
  EXPECT_EQ(client.state(), State::refused);
}

TEST(Connection, SilenceEndsInATimeout) {
  ConnectionPair pair([](Segment&, bool) { return std::vector<Nanos>{}; });
  EXPECT_TRUE(pair.run_until([&] { return pair.client.state() == State::timed_out; }));
  EXPECT_EQ(pair.now - Time{1s}, 127s);  // As on Linux.
}

TEST(Cubic, FollowsTheCurveOfRfc9438) {
  CongestionWindow window(Congestion::cubic);
  window.grow(990, 100ms, {});
  window.on_loss();
  EXPECT_DOUBLE_EQ(window.segments(), 700);

  const double to_peak = std::cbrt(300 / 0.4);
  Time now;
  for (int round = 1; round <= 150; ++round, now += 100ms) {
    window.grow(window.segments(), 100ms, now);
    EXPECT_NEAR(window.segments(), 0.4 * std::pow(round * 0.1 - to_peak, 3) + 1000, 10) << round;
  }
}

TEST(Cubic, SlowStartEndsWhenTheRoundTripRises) {
  CongestionWindow window(Congestion::cubic);
  window.grow(20, 10ms, {});
  Time now;
  Position acknowledged = 0;
  for (const Nanos rtt : {10ms, 13ms, 15ms}) {
    EXPECT_TRUE(window.in_slow_start());
    const Position next = acknowledged + 10;
    for (; acknowledged < next; now += 3ms) {
      window.observe({++acknowledged, next, 1, false, rtt}, 10ms, now);
    }
  }
  EXPECT_FALSE(window.in_slow_start());
}

TEST(Dctcp, CutsTheWindowByHalfTheShareThatIsMarked) {
  CongestionWindow window(Congestion::dctcp);
  window.grow(990, 1ms, {});
  for (Position segment = 1; segment < 20'000; ++segment) {
    window.observe({segment, segment + 99, 1, segment % 5 == 0}, 1ms, {});
  }
  window.on_mark();
  EXPECT_NEAR(window.segments(), 1000 * (1 - 0.2 / 2), 1);
}

}  // namespace
}  // namespace crosstalk::etl::tcp
