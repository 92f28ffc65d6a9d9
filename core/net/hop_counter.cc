#include "core/net/hop_counter.h"

#include <netinet/in.h>
#include <poll.h>

#include <algorithm>
#include <cstring>

#include "core/net/handshake.h"
#include "core/util/error.h"

namespace crosstalk {
namespace {

constexpr int kInitialTtl = 64;

struct HopPacket {
  std::uint64_t token = 0;
  std::uint64_t probe_source = 0;
};

// Returns false if no packet is waiting. `ttl` is unchanged if the kernel does not report one.
bool receive_hop_packet(int socket, HopPacket& packet, int& ttl) {
  iovec payload{&packet, sizeof packet};
  alignas(cmsghdr) std::array<std::byte, CMSG_SPACE(sizeof ttl)> control{};
  msghdr message{.msg_iov = &payload,
                 .msg_iovlen = 1,
                 .msg_control = control.data(),
                 .msg_controllen = control.size()};
  packet = {};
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
    if (FileDescriptor socket = bound_datagram_socket(origin, port, kInitialTtl)) {
      nics_.push_back({probe_source, origin.address.is_ipv4(), std::move(socket)});
      return port;
    }
  }
  throw Error(Problem{
      fmt::format("UDP ports {} to {} are all in use on {}", first, last, origin.address.text()),
      "stop the programs that use those ports"});
}

// Send errors are ignored, because the receiver reports the packet as missing.
void HopCounter::send_to(const ProbeTarget& target) const {
  const auto address = IpAddress::parse(target.address);
  if (!address || std::ranges::count(nics_, target.probe_source, &LocalNic::probe_source) > 0) {
    return;
  }
  const SocketAddress remote(*address, target.port);
  for (const LocalNic& nic : nics_) {
    if (const HopPacket packet{token_, nic.probe_source}; nic.ipv4 == address->is_ipv4()) {
      ::sendto(nic.socket.get(), &packet, sizeof packet, 0, remote.get(), remote.size());
    }
  }
}

void HopCounter::listen_until(Time end, std::vector<ProbeResult>& results) const {
  std::vector<pollfd> sockets;
  sockets.reserve(nics_.size());
  for (const LocalNic& nic : nics_) {
    sockets.push_back({.fd = nic.socket.get(), .events = POLLIN});
  }
  do {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(end - Clock::now());
    ::poll(sockets.data(), sockets.size(), std::max(static_cast<int>(left.count()), 0));
    for (const LocalNic& nic : nics_) {
      HopPacket packet;
      for (int ttl = kInitialTtl; receive_hop_packet(nic.socket.get(), packet, ttl);) {
        if (packet.token == token_) {
          results.push_back({static_cast<std::uint32_t>(packet.probe_source), nic.probe_source,
                             static_cast<std::uint32_t>(std::max(kInitialTtl - ttl, 0))});
        }
      }
    }
  } while (Clock::now() < end);
}

std::vector<ProbeResult> HopCounter::probe_hops(std::span<const ProbeTarget> targets,
                                                Nanos duration) {
  const Time began = Clock::now();
  std::vector<ProbeResult> results;
  // Each host starts with a different target, so that no target receives from all hosts at once.
  // Sending is spread over the first half of the duration.
  const std::size_t first = nics_.empty() ? 0 : nics_.front().probe_source;
  for (std::int64_t turn = 0; turn < std::ssize(targets); ++turn) {
    send_to(targets[(first + turn) % targets.size()]);
    listen_until(began + duration / 2 * turn / std::ssize(targets), results);
  }
  listen_until(began + duration, results);
  return results;
}

}  // namespace crosstalk
