#include "core/net/tcp_path_check.h"

#include <netinet/in.h>
#include <netinet/tcp.h>

#include <map>

#include "core/net/handshake.h"
#include "core/net/poller.h"
#include "core/net/socket.h"
#include "core/runtime/path_check.h"

namespace crosstalk {
namespace {

// The header is sent in a segment of its own. This much filler follows it, which makes at least one
// full segment at any Ethernet MTU.
constexpr Bytes kFillerBytes = 10'000;

struct Listener {
  IpAddress address;
  std::uint64_t port = 0;
  std::uint64_t token = 0;
};

std::optional<Dscp> dscp_of_syn(int socket) {
  std::array<std::uint8_t, 512> headers{};
  socklen_t size = headers.size();
  if (::getsockopt(socket, IPPROTO_TCP, TCP_SAVED_SYN, headers.data(), &size) != 0) {
    return std::nullopt;
  }
  return dscp_in_header(std::span{headers}.first(size));
}

class TcpPathCheck final : public PathCheck {
 public:
  TcpPathCheck(const Assignment& assignment, std::uint32_t max_targets)
      : PathCheck(assignment, max_targets),
        origin_{IpAddress::parse(assignment.port.address).value_or(IpAddress{}),
                assignment.port.name, assignment.workload.dscp} {
    const int on = 1;
    for (port_ = kDefaultPorts.listening.first; port_ <= kDefaultPorts.listening.last; ++port_) {
      listener_ = bound_socket(origin_, port_);
      if (listener_ && ::listen(listener_.get(), SOMAXCONN) == 0) {
        ::setsockopt(listener_.get(), IPPROTO_TCP, TCP_SAVE_SYN, &on, sizeof on);
        poller_.watch(listener_.get(), EPOLLIN, listener_.get());
        return;
      }
    }
    throw Error(Problem{
        fmt::format("TCP ports {} to {} are all in use on {}", kDefaultPorts.listening.first,
                    kDefaultPorts.listening.last, assignment.port.address),
        "stop the programs that use those ports"});
  }

  Endpoint endpoint() const override {
    return pack_endpoint<Listener>(std::array{Listener{origin_.address, port_, token()}});
  }

  void set_peers(std::span<const Endpoint> ranks) override {
    for (const std::uint32_t target : targets()) {
      peers_to_connect_.push_back(unpack_endpoint<Listener>(ranks[target]).front());
    }
  }

 private:
  struct CheckConnection {
    FileDescriptor socket;
    bool outgoing = false;
    PacketHeader header;
    Bytes received = 0;
    std::optional<Dscp> dscp;
  };

  // Only the first attempt does anything, because TCP retransmits by itself.
  void begin_attempt() override {
    for (const Listener& peer : std::exchange(peers_to_connect_, {})) {
      FileDescriptor socket = bound_socket(origin_, 0);
      const SocketAddress remote(peer.address, static_cast<std::uint16_t>(peer.port));
      if (::connect(socket.get(), remote.get(), remote.size()) == 0 || errno == EINPROGRESS) {
        add({std::move(socket), true, header_for(peer.token)});
      }
    }
  }

  bool exchange() override {
    const auto ready = poller_.ready();
    for (const epoll_event& event : ready) {
      if (const auto connection = connections_.find(event.data.u64);
          connection == connections_.end()) {
        accept_connection();
      } else if (connection->second.outgoing) {
        send(connection->second);
      } else {
        receive(connection->second);
      }
    }
    return !ready.empty();
  }

  void add(CheckConnection connection) {
    const int number = connection.socket.get();
    poller_.watch(number, connection.outgoing ? EPOLLOUT : EPOLLIN, number);
    connections_[number] = std::move(connection);
  }

  void accept_connection() {
    FileDescriptor socket{
        ::accept4(listener_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC)};
    if (socket) {
      configure_socket(socket.get(), origin_);
      const auto dscp = dscp_of_syn(socket.get());
      add({.socket = std::move(socket), .dscp = dscp});
    }
  }

  // Send errors are ignored, because the receiver reports the data as missing.
  void send(const CheckConnection& connection) {
    poller_.forget(connection.socket.get());
    ::send(connection.socket.get(), &connection.header, sizeof connection.header,
           MSG_NOSIGNAL | MSG_EOR);
    ::send(connection.socket.get(), filler_.data(), filler_.size(), MSG_NOSIGNAL);
  }

  void receive(CheckConnection& connection) {
    const bool has_header = connection.received >= sizeof connection.header;
    const auto buffer =
        has_header
            ? std::span<std::byte>{filler_}
            : std::as_writable_bytes(std::span{&connection.header, 1}).subspan(connection.received);
    const ssize_t size = ::recv(connection.socket.get(), buffer.data(), buffer.size(), 0);
    connection.received += std::max<ssize_t>(size, 0);
    const bool complete = connection.received >= sizeof connection.header + kFillerBytes;
    if (connection.received >= sizeof connection.header) {
      record_arrival(connection.header, complete, connection.dscp);
    }
    if (complete || size == 0 || (size < 0 && !would_block())) {
      poller_.forget(connection.socket.get());
    }
  }

  SocketOrigin origin_;
  Poller poller_;
  std::uint16_t port_ = 0;
  FileDescriptor listener_;
  std::vector<Listener> peers_to_connect_;
  std::map<std::uint64_t, CheckConnection> connections_;  // The key is the socket's descriptor.
  std::array<std::byte, kFillerBytes> filler_{};
};

}  // namespace

std::unique_ptr<Workload> make_tcp_path_check(const Assignment& assignment,
                                              std::uint32_t max_targets) {
  return std::make_unique<TcpPathCheck>(assignment, max_targets);
}

}  // namespace crosstalk
