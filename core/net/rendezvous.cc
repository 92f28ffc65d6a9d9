#include "core/net/rendezvous.h"

#include <linux/tcp.h>
#include <netinet/in.h>

#include <algorithm>

#include "core/util/error.h"

namespace crosstalk {
namespace {

tcp_info tcp_info_of(const FileDescriptor& socket) {
  tcp_info info{};
  socklen_t size = sizeof info;
  ::getsockopt(socket.get(), IPPROTO_TCP, TCP_INFO, &info, &size);
  return info;
}

}  // namespace

Rendezvous::Rendezvous(const Assignment& assignment, std::span<const StreamKey> outgoing,
                       std::span<const StreamKey> incoming)
    : handshake_(assignment, outgoing, incoming),
      origin_{handshake_.own_address(), assignment.port.name, assignment.workload.dscp,
              assignment.kernel_congestion},
      sockets_(handshake_.stream_count()) {
  listening_port_ = handshake_.use_listening_port([this](std::uint16_t port) {
    listener_ = bound_socket(origin_, port);
    return listener_ && ::listen(listener_.get(), SOMAXCONN) == 0;
  });
  poller_.watch(listener_.get(), EPOLLIN, listener_.get());
}

void Rendezvous::connect() {
  for (std::size_t stream = 0; stream < handshake_.outgoing_count(); ++stream) {
    const SocketAddress peer(handshake_.peer_address(stream), handshake_.peer_port(stream));
    FileDescriptor outgoing;
    handshake_.use_source_port(stream, [&](std::uint16_t port) {
      outgoing = bound_socket(origin_, port);
      if (!outgoing) {
        return false;
      }
      if (::connect(outgoing.get(), peer.get(), peer.size()) == 0 || errno == EINPROGRESS) {
        return true;
      }
      if (errno != EADDRNOTAVAIL) {
        handshake_.fail_stream(stream, errno_text());
      }
      return false;
    });
    const int number = outgoing.get();
    poller_.watch(number, EPOLLOUT, number);
    pending_connections_[number] = {
        .socket = std::move(outgoing), .outgoing_stream = stream, .hello_due = true};
  }
}

bool Rendezvous::poll() {
  const auto events = poller_.ready();
  for (const epoll_event& event : events) {
    const auto number = static_cast<int>(event.data.u64);
    if (number == listener_.get()) {
      accept_connections();
    } else if (advance(pending_connections_.at(number))) {
      pending_connections_.erase(number);
    }
  }
  if (complete()) {
    listener_ = {};
    pending_connections_.clear();
  }
  return !events.empty();
}

void Rendezvous::accept_connections() {
  while (true) {
    FileDescriptor accepted{
        ::accept4(listener_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC)};
    if (!accepted) {
      if (errno == EMFILE || errno == ENFILE) {
        fail("cannot accept a connection: {}; raise the agent's `ulimit -n`", errno_text());
      }
      return;
    }
    const int number = accepted.get();
    configure_socket(number, origin_);
    poller_.watch(number, EPOLLIN, number);
    pending_connections_[number] = {.socket = std::move(accepted)};
  }
}

bool Rendezvous::advance(PendingConnection& pending) {
  const int socket = pending.socket.get();
  const auto stream = pending.outgoing_stream;
  if (stream && pending.hello_due) {
    pending.hello_due = false;
    send_greeting(socket, *stream, handshake_.hello(*stream));
    poller_.change(socket, EPOLLIN, socket);
    return false;
  }
  const auto rest = std::span{pending.greeting}.subspan(pending.greeting_bytes);
  const ssize_t received = ::recv(socket, rest.data(), rest.size(), 0);
  if (received < 0 && would_block()) {
    return false;
  }
  if (received <= 0) {
    if (stream) {
      handshake_.fail_stream(*stream, received == 0 ? "closed without an answer" : errno_text());
    }
    return true;
  }
  pending.greeting_bytes += received;
  if (pending.greeting_bytes < pending.greeting.size()) {
    return false;
  }
  finish_handshake(pending);
  return true;
}

void Rendezvous::finish_handshake(PendingConnection& pending) {
  poller_.forget(pending.socket.get());
  if (const auto outgoing = pending.outgoing_stream) {
    handshake_.check_answer(*outgoing, pending.greeting);
    sockets_[*outgoing] = std::move(pending.socket);
  } else if (const auto admitted = handshake_.admit(pending.greeting)) {
    send_greeting(pending.socket.get(), *admitted, handshake_.answer(*admitted));
    sockets_[*admitted] = std::move(pending.socket);
  }
}

void Rendezvous::send_greeting(int socket, std::size_t stream, const Greeting& greeting) const {
  // The send buffer is empty, so it accepts the whole greeting. A failed connect() is also reported
  // here.
  if (::send(socket, greeting.data(), greeting.size(), MSG_NOSIGNAL) != std::ssize(greeting)) {
    handshake_.fail_stream(stream, errno_text());
  }
}

std::int64_t Rendezvous::bytes_resent() const {
  std::int64_t bytes = 0;
  for (const FileDescriptor& socket : sockets_) {
    bytes += static_cast<std::int64_t>(tcp_info_of(socket).tcpi_bytes_retrans);
  }
  return bytes;
}

Bytes Rendezvous::bytes_lost() const {
  Bytes bytes = 0;
  for (const FileDescriptor& socket : sockets_) {
    const tcp_info info = tcp_info_of(socket);
    const Bytes duplicates = Bytes{info.tcpi_dsack_dups} * info.tcpi_snd_mss;
    bytes += std::max<Bytes>(info.tcpi_bytes_retrans, duplicates) - duplicates;
  }
  return bytes;
}

}  // namespace crosstalk
