#include "etl/tcp/stack.h"

#include "core/error.h"
#include "core/net/address.h"

namespace crosstalk::etl::tcp {
namespace {

// Timers are found by a scan, so scans are spaced out.
constexpr Nanos kTimerTick = 1ms;
// A connection sends this many segments before the next has its turn.
constexpr int kSegmentsPerTurn = 4;
// Then the receive queue is read again.
constexpr int kTurnsPerPoll = 16;
// Sockets are never freed, so strangers must not be able to make them without end.
constexpr std::size_t kMostSockets = 1 << 18;

std::uint64_t key_of(std::uint16_t own_port, Ipv4 peer, std::uint16_t peer_port) {
  return std::uint64_t{peer} << 32 | std::uint64_t{peer_port} << 16 | own_port;
}

std::string text_of(Ipv4 address) { return IpAddress::from_ipv4(address).text(); }

}  // namespace

Stack::Stack(Device& device, std::uint64_t seed)
    : device_(device), sequences_(seed), neighbours_(device) {}

bool Stack::listen(std::uint16_t port, Dscp dscp, SocketOwner& owner) {
  return listeners_.try_emplace(port, dscp, &owner).second;
}

Socket* Stack::dial(std::uint16_t port, Ipv4 to, std::uint16_t to_port, Dscp dscp,
                    SocketOwner& owner) {
  if (by_address_.contains(key_of(port, to, to_port))) {
    return nullptr;
  }
  const Identity& own = device_.identity();
  const auto hop = neighbours_.next_hop(to);
  if (!hop) {
    fail("{} is outside the DPDK port's network, {}/{}; start the agent with --dpdk-gateway",
         text_of(to), text_of(own.address), own.prefix_length);
  }
  Socket& socket = add(Connection::dial(new_settings()),
                       {own.mac, {}, own.address, to, port, to_port, dscp}, owner);
  socket.awaited_hop = hop;
  resolve_hop(socket);
  return &socket;
}

void Stack::release(const SocketOwner& owner, Time now) {
  std::erase_if(listeners_, [&](const auto& entry) { return entry.second.owner == &owner; });
  for (Socket& socket : sockets_) {
    if (socket.owner == &owner) {
      socket.owner = nullptr;
      socket.connection.abort();
      wake(socket);
    }
  }
  for (std::size_t polls = divide_up<std::size_t>(may_send_.size(), kTurnsPerPoll); polls > 0;
       --polls) {
    transmit(now);
  }
}

Connection::Settings Stack::new_settings() {
  return {Sequence{static_cast<std::uint32_t>(sequences_.next())},
          static_cast<std::uint16_t>(device_.identity().mtu - kIpAndTcpBytes)};
}

Socket& Stack::add(Connection connection, const Envelope& envelope, SocketOwner& owner) {
  Socket& socket = sockets_.emplace_back(Socket{std::move(connection), envelope, &owner});
  by_address_[key_of(envelope.from_port, envelope.to, envelope.to_port)] = &socket;
  if (may_send_.capacity() < sockets_.size()) {
    may_send_.set_capacity(2 * sockets_.size());
  }
  return socket;
}

void Stack::resolve_hop(Socket& socket) {
  if (const auto mac =
          socket.awaited_hop ? neighbours_.resolve(*socket.awaited_hop) : std::nullopt) {
    socket.envelope.to_mac = *mac;
    socket.awaited_hop.reset();
    wake(socket);
  }
}

void Stack::wake(Socket& socket) {
  if (!socket.queued && !socket.awaited_hop) {
    socket.queued = true;
    may_send_.push_back(&socket);
  }
}

bool Stack::poll(Time now) {
  const auto frames = device_.receive();
  for (const Frame& frame : frames) {
    on_frame(frame, now);
  }
  if (now >= next_timer_) {
    run_timers(now);
  }
  neighbours_.ask_again(now);
  return transmit(now) || !frames.empty();
}

void Stack::on_frame(const Frame& frame, Time now) {
  const Packet packet = parse_frame(frame, device_.identity().address);
  if (const auto* tcp = std::get_if<TcpPacket>(&packet)) {
    on_tcp(*tcp, now);
  } else if (const auto* arp = std::get_if<ArpPacket>(&packet);
             arp != nullptr && neighbours_.on_arp(*arp)) {
    for (Socket& socket : sockets_) {
      resolve_hop(socket);
    }
  } else if (std::holds_alternative<Damaged>(packet)) {
    ++damaged_;
  }
}

void Stack::on_tcp(const TcpPacket& packet, Time now) {
  const Envelope& envelope = packet.envelope;
  const auto found = by_address_.find(key_of(envelope.to_port, envelope.from, envelope.from_port));
  if (found == by_address_.end() || found->second->connection.failed()) {
    on_stray(packet);
    return;
  }
  Socket& socket = *found->second;
  socket.connection.on_segment(packet.segment, now);
  if (socket.owner != nullptr) {
    socket.owner->on_change(socket);
  }
  wake(socket);
}

void Stack::on_stray(const TcpPacket& packet) {
  const Envelope& in = packet.envelope;
  // Replies leave by the way that the segment came, which needs neither a route nor ARP.
  Envelope out{device_.identity().mac, in.from_mac, in.to, in.from, in.to_port,
               in.from_port,           in.dscp};
  const auto listener = listeners_.find(in.to_port);
  if (listener != listeners_.end() && (packet.segment.flags & (kSyn | kAck | kRst)) == kSyn &&
      sockets_.size() < kMostSockets) {
    out.dscp = listener->second.dscp;
    wake(add(Connection::answer(new_settings(), packet.segment), out, *listener->second.owner));
    return;
  }
  const auto reset = reset_for(packet.segment);
  if (const auto frame = device_.next_frame(); reset && !frame.empty()) {
    device_.send(write_frame(frame, out, *reset));
  }
}

void Stack::run_timers(Time now) {
  Time earliest = kNever;
  for (Socket& socket : sockets_) {
    const Time due = socket.connection.next_timer();
    if (due > now) {
      earliest = std::min(earliest, due);
      continue;
    }
    socket.connection.on_timer(now);
    if (socket.connection.failed() && socket.owner != nullptr) {
      socket.owner->on_change(socket);
    }
    wake(socket);
  }
  next_timer_ = std::max(earliest, now + kTimerTick);
}

bool Stack::transmit(Time now) {
  bool worked = false;
  for (int turn = 0; turn < kTurnsPerPoll && !may_send_.empty(); ++turn) {
    Socket& socket = *may_send_.front();
    bool exhausted = false;
    int sent = 0;
    while (sent < kSegmentsPerTurn && !exhausted && !device_.next_frame().empty()) {
      const auto segment = socket.connection.next_segment(now);
      exhausted = !segment;
      if (segment) {
        device_.send(write_frame(device_.next_frame(), socket.envelope, *segment));
        ++sent;
      }
    }
    if (sent == 0 && !exhausted) {
      break;  // The queue is full, and this socket keeps its turn.
    }
    worked = true;
    next_timer_ = std::min(next_timer_, std::max(socket.connection.next_timer(), now + kTimerTick));
    may_send_.pop_front();
    socket.queued = false;
    if (!exhausted) {
      wake(socket);
    }
  }
  device_.flush(now);
  return worked;
}

std::string Stack::trouble() const {
  if (const auto hop = neighbours_.unanswered()) {
    return fmt::format("{} does not answer ARP", text_of(*hop));
  }
  if (damaged_ > 0) {
    return fmt::format("{} TCP packets arrived cut short or with a wrong checksum", damaged_);
  }
  return {};
}

}  // namespace crosstalk::etl::tcp
