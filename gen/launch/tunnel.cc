#include "gen/launch/tunnel.h"

#include <boost/endian/arithmetic.hpp>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "core/util/error.h"
#include "core/util/ip_address.h"

namespace crosstalk::launch {
namespace {

constexpr std::size_t kMaxPayload = 65536;
// Beyond this, nothing more is read for a destination until it has caught up.
constexpr std::size_t kMaxQueued = 4 * kMaxPayload;

struct Header {
  boost::endian::big_uint32_t connection;
  boost::endian::big_uint32_t size;
};

SocketAddress loopback(std::uint16_t port) { return {IpAddress::from_ipv4(INADDR_LOOPBACK), port}; }

void stop_blocking(int file) { ::fcntl(file, F_SETFL, ::fcntl(file, F_GETFL) | O_NONBLOCK); }

// Both return false if the stream has ended.
bool read_some(int file, std::string& into) {
  std::array<char, kMaxPayload> block{};
  const ssize_t size = ::read(file, block.data(), block.size());
  into.append(block.data(), std::max<ssize_t>(size, 0));
  return size > 0 || (size < 0 && (errno == EAGAIN || errno == EINTR));
}

bool write_some(int file, std::string& from) {
  const ssize_t size = from.empty() ? 0 : ::write(file, from.data(), from.size());
  from.erase(0, std::max<ssize_t>(size, 0));
  return size >= 0 || errno == EAGAIN || errno == EINTR;
}

}  // namespace

Tunnel::Tunnel(int input, int output, std::uint16_t agent_port)
    : input_(input), output_(output), port_(agent_port) {
  stop_blocking(input);
  stop_blocking(output);
}

Tunnel::Tunnel(int input, int output) : Tunnel(input, output, 0) {
  listener_ = FileDescriptor{::socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)};
  const SocketAddress any_port = loopback(0);
  sockaddr_in bound{};
  socklen_t size = sizeof bound;
  if (!listener_ || ::bind(listener_.get(), any_port.get(), any_port.size()) != 0 ||
      ::listen(listener_.get(), SOMAXCONN) != 0 ||
      ::getsockname(listener_.get(), reinterpret_cast<sockaddr*>(&bound), &size) != 0) {
    fail("cannot listen on loopback: {}; raise `ulimit -n` to eight times the number of hosts",
         errno_text());
  }
  port_ = ntohs(bound.sin_port);
}

bool Tunnel::has_room_for_input() const {
  return std::ranges::all_of(
      connections_, [](const auto& each) { return each.second.unwritten.size() < kMaxQueued; });
}

void Tunnel::add_wanted(std::vector<pollfd>& wanted) const {
  const auto add = [&](int file, bool reads, bool writes) {
    if ((reads || writes) && !is_closed_) {
      wanted.push_back({file, static_cast<short>((reads ? POLLIN : 0) | (writes ? POLLOUT : 0))});
    }
  };
  add(input_, has_room_for_input(), false);
  add(output_, false, !unwritten_.empty());
  add(listener_.get(), true, false);
  for (const auto& [number, connection] : connections_) {
    add(connection.socket.get(), unwritten_.size() < kMaxQueued, !connection.unwritten.empty());
  }
}

void Tunnel::serve() {
  if (FileDescriptor socket{::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC)}) {
    queue(Kind::open, next_connection_);
    add_connection(next_connection_++, std::move(socket));
  }
  if (!is_closed_ && has_room_for_input()) {
    read_input();
  }
  for (auto each = connections_.begin(); each != connections_.end();) {
    each = serve_connection(each->first, each->second) ? std::next(each) : connections_.erase(each);
  }
  if (!write_some(output_, unwritten_)) {
    close();
  }
}

void Tunnel::send_keepalive() {
  if (unwritten_.empty() && !is_closed_) {
    unwritten_ += static_cast<char>(Kind::keepalive);
  }
}

void Tunnel::queue(Kind kind, std::uint32_t connection, std::string_view payload) {
  const Header header{connection, static_cast<std::uint32_t>(payload.size())};
  unwritten_ += static_cast<char>(kind);
  unwritten_.append(reinterpret_cast<const char*>(&header), sizeof header).append(payload);
}

void Tunnel::read_input() {
  const std::size_t before = unread_.size();
  if (!read_some(input_, unread_)) {
    close();
    return;
  }
  last_input_ = unread_.size() > before ? Clock::now() : last_input_;
  std::string_view rest = unread_;
  while (!rest.empty()) {
    const Kind kind{rest.front()};
    if (kind == Kind::keepalive) {
      rest.remove_prefix(1);
      continue;
    }
    Header header{};
    constexpr std::size_t kPayloadStart = 1 + sizeof header;
    if (rest.size() < kPayloadStart) {
      break;
    }
    std::memcpy(&header, &rest[1], sizeof header);
    if (header.size > kMaxPayload) {
      close();
      return;
    }
    if (rest.size() < kPayloadStart + header.size) {
      break;
    }
    handle(kind, header.connection, rest.substr(kPayloadStart, header.size));
    rest.remove_prefix(kPayloadStart + header.size);
  }
  unread_.erase(0, unread_.size() - rest.size());
}

void Tunnel::handle(Kind kind, std::uint32_t connection, std::string_view payload) {
  if (kind == Kind::open && !listener_) {
    FileDescriptor socket{::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)};
    if (const SocketAddress agent = loopback(port_);
        socket && ::connect(socket.get(), agent.get(), agent.size()) == 0) {
      add_connection(connection, std::move(socket));
    } else {
      queue(Kind::close, connection);
    }
  } else if (const auto found = connections_.find(connection); found != connections_.end()) {
    found->second.unwritten += payload;
    found->second.is_ending |= kind != Kind::data;
  }
}

void Tunnel::add_connection(std::uint32_t number, FileDescriptor socket) {
  const int on = 1;
  ::setsockopt(socket.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  stop_blocking(socket.get());
  connections_[number] = {std::move(socket)};
}

bool Tunnel::serve_connection(std::uint32_t number, Connection& connection) {
  // After a failed write, the socket may still hold the peer's last frames.
  if (!write_some(connection.socket.get(), connection.unwritten)) {
    connection.unwritten.clear();
  }
  std::string received;
  if (unwritten_.size() < kMaxQueued && !read_some(connection.socket.get(), received)) {
    queue(Kind::close, number);
    return false;
  }
  if (!received.empty()) {
    queue(Kind::data, number, received);
  }
  return !connection.is_ending || !connection.unwritten.empty();
}

void Tunnel::close() {
  is_closed_ = true;
  listener_ = {};
  connections_.clear();
  unwritten_.clear();
}

}  // namespace crosstalk::launch
