#include "core/net/sounder.h"

#include <netinet/in.h>
#include <poll.h>

#include <algorithm>
#include <cstring>

#include "core/error.h"
#include "core/net/introductions.h"

namespace crosstalk {
namespace {

constexpr int kFirstTtl = 64;

struct Call {
  std::uint64_t token = 0;
  std::uint64_t station = 0;
};

// False once nothing is left. Without a TTL, `ttl` is left alone.
bool receive(int socket, Call& call, int& ttl) {
  iovec payload{&call, sizeof call};
  alignas(cmsghdr) std::array<std::byte, CMSG_SPACE(sizeof ttl)> control{};
  msghdr message{.msg_iov = &payload,
                 .msg_iovlen = 1,
                 .msg_control = control.data(),
                 .msg_controllen = control.size()};
  call = {};
  if (::recvmsg(socket, &message, 0) < 0) {
    return false;
  }
  if (const cmsghdr* header = CMSG_FIRSTHDR(&message)) {
    std::memcpy(&ttl, CMSG_DATA(header), sizeof ttl);
  }
  return true;
}

}  // namespace

std::uint16_t Sounder::add(std::uint32_t station, const SocketOrigin& origin) {
  const auto [first, last] = kUsualPorts.listening;
  for (std::uint16_t port = first; port <= last; ++port) {
    if (FileDescriptor socket = bound_datagram_socket(origin, port, kFirstTtl)) {
      posts_.push_back({station, origin.address.is_ipv4(), std::move(socket)});
      return port;
    }
  }
  throw Error(Problem{
      fmt::format("UDP ports {} to {} are all in use on {}", first, last, origin.address.text()),
      "free some"});
}

// A failure shows at the other end, as nothing arriving.
void Sounder::send_to(const Beacon& beacon) const {
  const auto address = IpAddress::parse(beacon.address);
  if (!address || std::ranges::count(posts_, beacon.station, &Post::station) > 0) {
    return;
  }
  const SocketAddress remote(*address, beacon.port);
  for (const Post& post : posts_) {
    if (const Call call{token_, post.station}; post.ipv4 == address->is_ipv4()) {
      ::sendto(post.socket.get(), &call, sizeof call, 0, remote.get(), remote.size());
    }
  }
}

void Sounder::listen_until(Time end, std::vector<Hearing>& heard) const {
  std::vector<pollfd> sockets;
  sockets.reserve(posts_.size());
  for (const Post& post : posts_) {
    sockets.push_back({.fd = post.socket.get(), .events = POLLIN});
  }
  do {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(end - Clock::now());
    ::poll(sockets.data(), sockets.size(), std::max(static_cast<int>(left.count()), 0));
    for (const Post& post : posts_) {
      Call call;
      for (int ttl = kFirstTtl; receive(post.socket.get(), call, ttl);) {
        if (call.token == token_) {
          heard.push_back({static_cast<std::uint32_t>(call.station), post.station,
                           static_cast<std::uint32_t>(std::max(kFirstTtl - ttl, 0))});
        }
      }
    }
  } while (Clock::now() < end);
}

std::vector<Hearing> Sounder::sound(std::span<const Beacon> beacons, Nanos span) {
  const Time began = Clock::now();
  std::vector<Hearing> heard;
  // Each host begins with another beacon, so that none is sent to by all at once.
  const std::size_t first = posts_.empty() ? 0 : posts_.front().station;
  for (std::int64_t turn = 0; turn < std::ssize(beacons); ++turn) {
    send_to(beacons[(first + turn) % beacons.size()]);
    listen_until(began + span / 2 * turn / std::ssize(beacons), heard);
  }
  listen_until(began + span, heard);
  return heard;
}

}  // namespace crosstalk
