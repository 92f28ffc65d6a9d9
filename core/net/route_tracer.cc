#include "core/net/route_tracer.h"

#include <linux/errqueue.h>
#include <netinet/icmp6.h>
#include <netinet/in.h>
#include <netinet/ip_icmp.h>
#include <poll.h>

#include <algorithm>
#include <cstring>
#include <deque>

#include "core/model/flows.h"
#include "core/util/random.h"

namespace crosstalk {
namespace {

// A switch generates ICMP replies on its CPU, which can be slow.
constexpr Nanos kReplyTimeout = 400ms;
// This is IPV6_FLOWINFO_SEND. The kernel header that defines it conflicts with the C library's.
constexpr int kSendFlowLabel = 33;

// Returns a RoCE acknowledgement: the base transport header (BTH), the AETH and room for the ICRC.
std::array<std::uint8_t, 20> roce_payload() {
  constexpr std::uint8_t kAcknowledge = 0x11;
  constexpr std::size_t kQueuePairOffset = 5;
  std::array<std::uint8_t, 20> payload{kAcknowledge, 0, 0xff, 0xff};
  fill_secure_random(std::as_writable_bytes(std::span{payload}.subspan(kQueuePairOffset, 3)));
  return payload;
}

void queue_icmp_errors(const FileDescriptor& socket, const IpAddress& destination) {
  const int on = 1;
  const bool ipv4 = destination.is_ipv4();
  ::setsockopt(socket.get(), ipv4 ? int{IPPROTO_IP} : int{IPPROTO_IPV6},
               ipv4 ? IP_RECVERR : IPV6_RECVERR, &on, sizeof on);
}

// Like send_probe(), for a TCP flow.
FileDescriptor send_syn(const TtlProbe& packet, TcpPorts ports) {
  FileDescriptor socket = bound_socket(packet.origin, ports.source);
  if (!socket) {
    return {};
  }
  set_ttl(socket.get(), packet.origin, packet.ttl);
  queue_icmp_errors(socket, packet.destination);
  const SocketAddress remote(packet.destination, ports.listening);
  const bool sent =
      ::connect(socket.get(), remote.get(), remote.size()) == 0 || errno == EINPROGRESS;
  return sent ? std::move(socket) : FileDescriptor{};
}

// Returns the socket on which the reply will arrive. It is empty if the probe could not be sent,
// for example because its source port is in use.
FileDescriptor send_probe(const TtlProbe& packet) {
  FileDescriptor socket =
      bound_datagram_socket(packet.origin, udp_port_of(packet.flow_label), packet.ttl);
  const SocketAddress remote(packet.destination, kRoceUdpPort);
  sockaddr_in6 address{};
  std::memcpy(&address, remote.get(), remote.size());
  queue_icmp_errors(socket, packet.destination);
  if (!packet.destination.is_ipv4()) {
    const int on = 1;
    ::setsockopt(socket.get(), IPPROTO_IPV6, kSendFlowLabel, &on, sizeof on);
    address.sin6_flowinfo = htonl(packet.flow_label);
  }
  const auto payload = roce_payload();
  const bool sent =
      ::connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), remote.size()) == 0 &&
      ::send(socket.get(), payload.data(), payload.size(), 0) >= 0;
  return sent ? std::move(socket) : FileDescriptor{};
}

std::string router_that_answered(int socket) {
  alignas(cmsghdr) std::array<std::byte, 256> control{};
  msghdr message{.msg_control = control.data(), .msg_controllen = control.size()};
  if (::recvmsg(socket, &message, MSG_ERRQUEUE) < 0) {
    return {};
  }
  for (cmsghdr* header = CMSG_FIRSTHDR(&message); header != nullptr;
       header = CMSG_NXTHDR(&message, header)) {
    const bool ipv4 = header->cmsg_level == IPPROTO_IP;
    auto* error = reinterpret_cast<sock_extended_err*>(CMSG_DATA(header));
    if (header->cmsg_type == (ipv4 ? IP_RECVERR : IPV6_RECVERR) &&
        error->ee_origin == (ipv4 ? SO_EE_ORIGIN_ICMP : SO_EE_ORIGIN_ICMP6) &&
        error->ee_type == (ipv4 ? ICMP_TIME_EXCEEDED : ICMP6_TIME_EXCEEDED)) {
      return IpAddress::from_socket(SO_EE_OFFENDER(error)).value_or(IpAddress{}).text();
    }
  }
  return {};
}

struct PendingProbe {
  std::size_t packet = 0;
  FileDescriptor socket;
  Time deadline;
};

// Returns at `end`, or earlier if a probe is answered or times out.
void await_answers(std::deque<PendingProbe>& pending, Time end, std::vector<std::string>& answers) {
  std::vector<pollfd> sockets;
  for (const PendingProbe& each : pending) {
    sockets.push_back({.fd = each.socket.get()});  // poll() always reports POLLERR.
    end = std::min(end, each.deadline);
  }
  const Nanos left = std::max<Nanos>(end - Clock::now(), 0ns);
  const timespec span{.tv_sec = left / 1s, .tv_nsec = (left % 1s).count()};
  ::ppoll(sockets.data(), sockets.size(), &span, nullptr);
  const Time now = Clock::now();
  for (std::size_t index = 0; index < sockets.size(); ++index) {
    if (sockets[index].revents != 0) {
      answers[pending[index].packet] = router_that_answered(sockets[index].fd);
      pending[index].deadline = now;
    }
  }
  std::erase_if(pending, [&](const PendingProbe& each) { return each.deadline <= now; });
}

}  // namespace

std::vector<std::string> trace_routes(std::span<const TtlProbe> packets, Nanos gap) {
  std::vector<std::string> answers(packets.size());
  std::deque<PendingProbe> pending;
  Time due = Clock::now();
  for (std::size_t next = 0; next < packets.size() || !pending.empty();) {
    await_answers(pending, next < packets.size() ? due : kNever, answers);
    if (const Time now = Clock::now(); next < packets.size() && now >= due) {
      const TtlProbe& packet = packets[next];
      if (FileDescriptor socket =
              packet.tcp_ports ? send_syn(packet, *packet.tcp_ports) : send_probe(packet)) {
        pending.push_back({next, std::move(socket), now + kReplyTimeout});
      }
      ++next;
      due += gap;
    }
  }
  return answers;
}

}  // namespace crosstalk
