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

// After the stamp, which goes by itself: at least one full segment at any Ethernet MTU.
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
  TcpPathCheck(const Assignment& assignment, std::uint32_t reach)
      : PathCheck(assignment, reach),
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
        "free some"});
  }

  Endpoint endpoint() const override {
    return pack_endpoint<Listener>(std::array{Listener{origin_.address, port_, token()}});
  }

  void learn(std::span<const Endpoint> ranks) override {
    for (const std::uint32_t target : targets()) {
      undialled_.push_back(unpack_endpoint<Listener>(ranks[target]).front());
    }
  }

 private:
  struct Call {
    FileDescriptor socket;
    bool outgoing = false;
    Stamp stamp;
    Bytes received = 0;
    std::optional<Dscp> dscp;
  };

  // TCP repeats by itself.
  void try_again() override {
    for (const Listener& peer : std::exchange(undialled_, {})) {
      FileDescriptor socket = bound_socket(origin_, 0);
      const SocketAddress remote(peer.address, static_cast<std::uint16_t>(peer.port));
      if (::connect(socket.get(), remote.get(), remote.size()) == 0 || errno == EINPROGRESS) {
        add({std::move(socket), true, stamp_for(peer.token)});
      }
    }
  }

  bool exchange() override {
    const auto ready = poller_.ready();
    for (const epoll_event& event : ready) {
      if (const auto call = calls_.find(event.data.u64); call == calls_.end()) {
        accept_caller();
      } else if (call->second.outgoing) {
        send(call->second);
      } else {
        receive(call->second);
      }
    }
    return !ready.empty();
  }

  void add(Call call) {
    const int number = call.socket.get();
    poller_.watch(number, call.outgoing ? EPOLLOUT : EPOLLIN, number);
    calls_[number] = std::move(call);
  }

  void accept_caller() {
    FileDescriptor socket{
        ::accept4(listener_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC)};
    if (socket) {
      configure_socket(socket.get(), origin_);
      const auto dscp = dscp_of_syn(socket.get());
      add({.socket = std::move(socket), .dscp = dscp});
    }
  }

  // A failure shows at the other end, as nothing arriving.
  void send(const Call& call) {
    poller_.forget(call.socket.get());
    ::send(call.socket.get(), &call.stamp, sizeof call.stamp, MSG_NOSIGNAL | MSG_EOR);
    ::send(call.socket.get(), filler_.data(), filler_.size(), MSG_NOSIGNAL);
  }

  void receive(Call& call) {
    const bool stamped = call.received >= sizeof call.stamp;
    const auto room =
        stamped ? std::span<std::byte>{filler_}
                : std::as_writable_bytes(std::span{&call.stamp, 1}).subspan(call.received);
    const ssize_t size = ::recv(call.socket.get(), room.data(), room.size(), 0);
    call.received += std::max<ssize_t>(size, 0);
    const bool whole = call.received >= sizeof call.stamp + kFillerBytes;
    if (call.received >= sizeof call.stamp) {
      note(call.stamp, whole, call.dscp);
    }
    if (whole || size == 0 || (size < 0 && !would_block())) {
      poller_.forget(call.socket.get());
    }
  }

  SocketOrigin origin_;
  Poller poller_;
  std::uint16_t port_ = 0;
  FileDescriptor listener_;
  std::vector<Listener> undialled_;
  std::map<std::uint64_t, Call> calls_;  // By descriptor.
  std::array<std::byte, kFillerBytes> filler_{};
};

}  // namespace

std::unique_ptr<Workload> make_tcp_path_check(const Assignment& assignment, std::uint32_t reach) {
  return std::make_unique<TcpPathCheck>(assignment, reach);
}

}  // namespace crosstalk
