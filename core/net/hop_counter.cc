#include "core/net/hop_counter.h"

#include <netinet/in.h>
#include <poll.h>

#include <algorithm>
#include <cstring>

#include "core/net/handshake.h"
#include "core/util/error.h"

namespace crosstalk {
namespace {

constexpr int kFirstTtl = 64;

struct Call {
  std::uint64_t token = 0;
  std::uint64_t probe_source = 0;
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

std::uint16_t HopCounter::add(std::uint32_t probe_source, const SocketOrigin& origin) {
  const auto [first, last] = kDefaultPorts.listening;
  for (std::uint16_t port = first; port <= last; ++port) {
    if (FileDescriptor socket = bound_datagram_socket(origin, port, kFirstTtl)) {
      posts_.push_back({probe_source, origin.address.is_ipv4(), std::move(socket)});
      return port;
    }
  }
  throw Error(Problem{
      fmt::format("UDP ports {} to {} are all in use on {}", first, last, origin.address.text()),
      "free some"});
}

// A failure shows at the other end, as nothing arriving.
void HopCounter::send_to(const ProbeTarget& probe_target) const {
  const auto address = IpAddress::parse(probe_target.address);
  if (!address || std::ranges::count(posts_, probe_target.probe_source, &Post::probe_source) > 0) {
    return;
  }
  const SocketAddress remote(*address, probe_target.port);
  for (const Post& post : posts_) {
    if (const Call call{token_, post.probe_source}; post.ipv4 == address->is_ipv4()) {
      ::sendto(post.socket.get(), &call, sizeof call, 0, remote.get(), remote.size());
    }
  }
}

void HopCounter::listen_until(Time end, std::vector<ProbeResult>& heard) const {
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
          heard.push_back({static_cast<std::uint32_t>(call.probe_source), post.probe_source,
                           static_cast<std::uint32_t>(std::max(kFirstTtl - ttl, 0))});
        }
      }
    }
  } while (Clock::now() < end);
}

std::vector<ProbeResult> HopCounter::probe_hops(std::span<const ProbeTarget> probe_targets,
                                                Nanos span) {
  const Time began = Clock::now();
  std::vector<ProbeResult> heard;
  // Each host begins with another beacon, so that none is sent to by all at once.
  const std::size_t first = posts_.empty() ? 0 : posts_.front().probe_source;
  for (std::int64_t turn = 0; turn < std::ssize(probe_targets); ++turn) {
    send_to(probe_targets[(first + turn) % probe_targets.size()]);
    listen_until(began + span / 2 * turn / std::ssize(probe_targets), heard);
  }
  listen_until(began + span, heard);
  return heard;
}

}  // namespace crosstalk
