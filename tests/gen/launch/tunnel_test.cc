#include "gen/launch/tunnel.h"

#include <gtest/gtest.h>
#include <netinet/in.h>

#include <array>
#include <csignal>

#include "core/util/ip_address.h"
#include "core/util/random.h"

namespace crosstalk::launch {
namespace {

FileDescriptor connected_to(std::uint16_t port) {
  FileDescriptor socket{::socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0)};
  const SocketAddress address(IpAddress::from_ipv4(INADDR_LOOPBACK), port);
  EXPECT_TRUE(socket && (::connect(socket.get(), address.get(), address.size()) == 0 ||
                         errno == EINPROGRESS));
  return socket;
}

// The far end is an echo server, behind a pair of pipes.
class Tunnels : public testing::Test {
 protected:
  Tunnels() {
    (void)std::signal(SIGPIPE, SIG_IGN);
    const SocketAddress any_port(IpAddress::from_ipv4(INADDR_LOOPBACK), 0);
    sockaddr_in bound{};
    socklen_t size = sizeof bound;
    EXPECT_EQ(::bind(server.get(), any_port.get(), any_port.size()), 0);
    ::listen(server.get(), 4);
    ::getsockname(server.get(), reinterpret_cast<sockaddr*>(&bound), &size);
    for (std::size_t first : {0, 2}) {
      std::array<int, 2> ends{};
      EXPECT_EQ(::pipe(ends.data()), 0);
      pipes.at(first) = FileDescriptor{ends[0]};
      pipes.at(first + 1) = FileDescriptor{ends[1]};
    }
    tunnels.emplace_back(pipes[0].get(), pipes[3].get());
    tunnels.emplace_back(pipes[2].get(), pipes[1].get(), ntohs(bound.sin_port));
  }

  static bool receive(const FileDescriptor& socket, std::string& into) {
    std::array<char, 30'000> block{};
    const ssize_t size = ::read(socket.get(), block.data(), block.size());
    into.append(block.data(), std::max<ssize_t>(size, 0));
    return size != 0;
  }

  static void transmit(const FileDescriptor& socket, std::string& from) {
    from.erase(0, std::max<ssize_t>(::write(socket.get(), from.data(), from.size()), 0));
  }

  void step() {
    tunnels[0].send_keepalive();
    for (Tunnel& tunnel : tunnels) {
      tunnel.serve();
    }
    if (FileDescriptor socket{::accept4(server.get(), nullptr, nullptr, SOCK_NONBLOCK)}) {
      echoes.emplace_back(std::move(socket), "");
    }
    for (auto& [socket, held] : echoes) {
      socket = receive(socket, held) ? std::move(socket) : FileDescriptor{};
      transmit(socket, held);
    }
  }

  void step_until(const auto& is_done) {
    for (const Time deadline = Clock::now() + 60s; !is_done(); step()) {
      ASSERT_LT(Clock::now(), deadline);
    }
  }

  FileDescriptor server{::socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0)};
  std::array<FileDescriptor, 4> pipes;
  std::vector<Tunnel> tunnels;
  std::vector<std::pair<FileDescriptor, std::string>> echoes;
};

TEST_F(Tunnels, TwoConnectionsKeepTheirBytesAndEachEndIsPassedOn) {
  Random random(1);
  std::array clients{connected_to(tunnels[0].port()), connected_to(tunnels[0].port())};
  std::array<std::string, 2> sent;
  for (std::string& bytes : sent) {
    while (bytes.size() < 1'000'000) {
      bytes += static_cast<char>(random.below(256));
    }
  }
  std::array unsent = sent;
  std::array<std::string, 2> returned;
  step_until([&] {
    for (const std::size_t index : {0, 1}) {
      transmit(clients.at(index), unsent.at(index));
      receive(clients.at(index), returned.at(index));
    }
    return returned[0].size() + returned[1].size() >= 2 * sent[0].size();
  });
  EXPECT_TRUE(returned == sent);

  clients[0] = {};
  step_until([&] { return !echoes.at(0).first; });
  EXPECT_TRUE(echoes.at(1).first);
  pipes[1] = {};
  tunnels.pop_back();
  step_until([&] { return !receive(clients[1], returned[1]); });
  EXPECT_TRUE(tunnels[0].is_closed());
}

}  // namespace
}  // namespace crosstalk::launch
