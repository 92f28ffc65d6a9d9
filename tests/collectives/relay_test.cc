#include <gmock/gmock.h>
#include <netinet/in.h>

#include "collectives/collective.h"
#include "collectives/tcp_link.h"
#include "collectives/tcp_transport.h"
#include "core/net/socket.h"
#include "support/plans.h"
#include "support/ranks.h"

// Runs rings over real loopback sockets, with a relay that can corrupt the link into rank 1.

namespace crosstalk::collectives {
namespace {

class Relay {
 public:
  // Flips the bits of `mask` in the byte at `offset` of what the connecting end sends. Redirects
  // `listener_info` to the relay.
  Relay(ListenerInfo& listener_info, Bytes offset, std::uint8_t mask)
      : target_(listener_info.address, static_cast<std::uint16_t>(listener_info.port)),
        offset_(offset),
        mask_(mask),
        listener_(bound_socket({listener_info.address, "lo"}, 0)) {
    sockaddr_in bound{};
    socklen_t size = sizeof bound;
    EXPECT_EQ(::listen(listener_.get(), 1), 0);
    EXPECT_EQ(::getsockname(listener_.get(), reinterpret_cast<sockaddr*>(&bound), &size), 0);
    listener_info.port = ntohs(bound.sin_port);
  }

  void poll() {
    if (!client_) {
      client_ = FileDescriptor{::accept(listener_.get(), nullptr, nullptr)};
    } else if (!server_) {
      const int socket = ::socket(AF_INET, SOCK_STREAM, 0);
      server_ = FileDescriptor{socket};
      EXPECT_TRUE(socket >= 0 && ::connect(socket, target_.get(), target_.size()) == 0);
    } else {
      forwarded_ += forward(client_, server_, offset_ - forwarded_);
      forward(server_, client_, kGiB);
    }
  }

 private:
  Bytes forward(const FileDescriptor& from, const FileDescriptor& to, Bytes flip_at) const {
    std::array<std::uint8_t, 4096> bytes{};
    const ssize_t got = ::recv(from.get(), bytes.data(), bytes.size(), MSG_DONTWAIT);
    if (got == 0) {
      ::shutdown(to.get(), SHUT_WR);
    }
    const auto size = static_cast<Bytes>(std::max<ssize_t>(0, got));
    if (flip_at < size) {
      bytes[flip_at] ^= mask_;
    }
    if (size > 0) {
      ::send(to.get(), bytes.data(), size, MSG_NOSIGNAL);
    }
    return size;
  }

  SocketAddress target_;
  Bytes offset_;
  std::uint8_t mask_;
  FileDescriptor listener_;
  FileDescriptor client_;
  FileDescriptor server_;
  Bytes forwarded_ = 0;
};

// Each chunk is sent as a 400-byte message and an empty one, each with a header. An iteration sends
// four chunks.
constexpr Bytes kChunkOnWire = 400 + 2 * sizeof(TcpHeader);
// The window has already ended, so iteration 0 is measured, 1 is the closing one, and 2 verifies.
// This is the offset in the stream at which iteration 2 starts.
constexpr Bytes kVerifyingIteration = sizeof(Greeting) + kChunkOnWire * 4 * 2;

std::int64_t wrong_after_flip(Bytes offset, std::uint8_t mask) {
  const WorkloadPlan workload = test::workload_of(
      "ring", CollectiveSpec{.size = 1200, .transport = TransportKind::kernel}, 3);
  test::Ranks ranks;
  for (std::uint32_t rank = 0; rank < 3; ++rank) {
    const Assignment assignment = test::assignment_of(workload, rank);
    const Schedule schedule = schedule_of(assignment.workload, assignment.rank, assignment.thread);
    ranks.all.push_back(make_collective(assignment, schedule,
                                        make_tcp_transport(assignment, schedule),
                                        std::make_shared<ThreadBarrier>(1)));
  }
  std::vector<Endpoint> endpoints = ranks.endpoints();
  std::vector<ListenerInfo> listener_info = unpack_endpoint<ListenerInfo>(endpoints[1]);
  Relay relay(listener_info[0], offset, mask);
  endpoints[1] = pack_endpoint<ListenerInfo>(listener_info);

  const auto run_until = [&, deadline = Clock::now() + 20s](WorkloadState state) {
    while (!ranks.reached(state) && Clock::now() < deadline) {
      ranks.poll(Clock::now());
      relay.poll();
    }
    EXPECT_TRUE(ranks.reached(state));
  };
  ranks.connect(endpoints);
  run_until(WorkloadState::connected);
  ranks.start({});
  run_until(WorkloadState::settled);
  EXPECT_EQ(ranks.total(&Counters::verified), 3);
  return ranks.total(&Counters::wrong);
}

TEST(Relay, WithoutCorruptionTheSumsAreCorrect) { EXPECT_EQ(wrong_after_flip(0, 0), 0); }

TEST(Relay, AnyFlippedBitOfAnElementIsFoundOnEitherLap) {
  for (const Bytes hop : {0, 3}) {
    for (Bytes bit = 0; bit < 32; ++bit) {
      const Bytes element =
          kVerifyingIteration + hop * kChunkOnWire + sizeof(TcpHeader) + 17 * sizeof(float);
      EXPECT_GT(wrong_after_flip(element + bit / 8, static_cast<std::uint8_t>(1 << bit % 8)), 0)
          << "hop " << hop << ", bit " << bit;
    }
  }
}

TEST(Relay, ACorruptHeaderEndsTheRun) {
  EXPECT_THAT(test::error_of([] { wrong_after_flip(kVerifyingIteration, 0x10); }),
              testing::HasSubstr("damages data"));
}

TEST(Relay, AConnectionWithTheWrongTokenIsRejected) {
  EXPECT_THAT(test::error_of([] { wrong_after_flip(sizeof(Greeting) - 1, 1); }),
              testing::HasSubstr("the connection to h2"));
}

}  // namespace
}  // namespace crosstalk::collectives
