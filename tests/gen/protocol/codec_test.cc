#include "gen/protocol/codec.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "gen/commands/starter.h"
#include "gen/protocol/control_transport.h"
#include "gen/scenario/scenario.h"
#include "support/plans.h"

namespace crosstalk::protocol {
namespace {

SetPlan starter_message() {
  return {scenario::resolve({"s.toml",
                             std::string(scenario::starter_scenario()),
                             {"host.gpu02.gid_index=3", "training.adaptive_routing=true"}})};
}

TEST(Codec, APlanArrivesWhole) {
  const auto arrived = std::get<SetPlan>(decode(encode(starter_message())));
  EXPECT_TRUE(arrived.plan == starter_message().plan);
}

TEST(Codec, AFailureKeepsItsCauseRemedyAndCodeApart) {
  const Problem problem{"one; two", "three; four"};
  const SafetyAbort safety_abort(problem);
  const auto arrived =
      std::get<Failure>(decode(encode(Failure{safety_abort.problem(), safety_abort.code()})));
  EXPECT_EQ(arrived.problem, problem);
  EXPECT_EQ(arrived.code, Error::Code::safety_abort);
}

RC_GTEST_PROP(Codec, AMessageCutShortIsAnError, ()) {
  Frame frame = encode(starter_message());
  frame.resize(*rc::gen::inRange<std::size_t>(0, frame.size()));
  RC_ASSERT(!test::error_of([&] { decode(frame); }).empty());
}

TEST(Codec, AMessageThatNestsWithoutEndIsAnError) {
  constexpr std::uint8_t kListOfOne = 0x91;
  EXPECT_NE(test::error_of([&] { decode(Frame(kMiB, kListOfOne)); }), "");
}

class ControlTransports : public testing::Test {
 protected:
  ControlTransports() {
    server.use_key(Key{std::byte{1}});
    port = server.listen("127.0.0.1", 0);
  }

  static Event next(ControlTransport& transport) {
    return transport.next(Clock::now() + 20s).value_or(Event{.kind = Event::Kind::signal});
  }

  ControlTransport server;
  ControlTransport client;
  std::uint16_t port = 0;
};

TEST_F(ControlTransports, LargeFramesAndFramesBeforeAHangUpArriveInOrder) {
  client.use_key(Key{std::byte{1}});
  const PeerId peer = client.dial("127.0.0.1", port);
  const Frame large(3 * kMiB, 7);
  client.send(peer, large);

  const Event accepted = next(server);
  ASSERT_EQ(accepted.kind, Event::Kind::accepted);
  EXPECT_EQ(accepted.local_address, "127.0.0.1");
  EXPECT_TRUE(next(server).frame == large);
  server.send(accepted.peer, {1, 2});
  server.hang_up(accepted.peer);
  EXPECT_EQ(next(client).frame, (Frame{1, 2}));
  EXPECT_EQ(next(client).kind, Event::Kind::closed);
}

TEST_F(ControlTransports, AWrongKeyIsToldApartAndDeliversNothing) {
  client.use_key(Key{std::byte{2}});
  client.send(client.dial("127.0.0.1", port), {1});
  EXPECT_EQ(next(client).close_reason, CloseReason::wrong_key);
  const Event refused = next(server);
  EXPECT_EQ(refused.kind, Event::Kind::closed);
  EXPECT_EQ(refused.close_reason, CloseReason::wrong_key);
}

TEST_F(ControlTransports, AnotherVersionIsToldApart) {
  std::array<int, 2> ends{};
  ASSERT_EQ(::socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()), 0);
  const FileDescriptor future_peer{ends[1]};
  client.adopt(FileDescriptor{ends[0]});
  const Frame heartbeat{0, 0, 0, 99, 0, 0, 0, 0};
  ASSERT_EQ(::write(future_peer.get(), heartbeat.data(), heartbeat.size()), 8);
  const Event closed = next(client);
  EXPECT_EQ(closed.close_reason, CloseReason::other_version);
  EXPECT_NE(closed.detail.find("protocol 99"), std::string::npos);
}

}  // namespace
}  // namespace crosstalk::protocol
