#include "etl/tcp/stack.h"

#include "core/net/flow_hash.h"
#include "core/util/error.h"
#include "core/util/ip_address.h"
#include "etl/tcp/segmentation.h"

namespace crosstalk::etl::tcp {
namespace {

// Expired timers are found by scanning all sockets, at most this often.
constexpr Nanos kTimerTick = 1ms;
// After this many buffers have been queued, the receive queue is read again.
constexpr std::size_t kBuffersPerPoll = 128;
// Sockets are never freed, so their number must be limited against a SYN flood.
constexpr std::size_t kMaxSockets = 1 << 18;

std::uint64_t key_of(std::uint16_t own_port, Ipv4 peer, std::uint16_t peer_port) {
  return std::uint64_t{peer} << 32 | std::uint64_t{peer_port} << 16 | own_port;
}

}  // namespace

Stack::Stack(Device& device, std::shared_ptr<SoftwareSteering> steering, std::uint32_t queue)
    : device_(device),
      identity_(device.identity()),
      steering_(std::move(steering)),
      queue_(queue),
      arena_(std::make_unique_for_overwrite<decltype(arena_)::element_type>()),
      memory_(arena_->data(), arena_->size()),
      initial_sequences_(secure_random_number()),
      neighbours_(device) {
  transmitter_for(0);
}

Transmitter& Stack::transmitter_for(Dscp dscp) {
  TransmitQueue& queue = device_.transmit_queue(dscp);
  for (const auto& transmitter : transmitters_) {
    if (&transmitter->queue == &queue) {
      return *transmitter;
    }
  }
  return *transmitters_.emplace_back(std::make_unique<Transmitter>(Transmitter{queue}));
}

bool Stack::listen(std::uint16_t port, const SocketOptions& options, SocketOwner& owner) {
  return listeners_.try_emplace(port, options, &owner).second;
}

Socket* Stack::connect(std::uint16_t port, Ipv4 to, std::uint16_t to_port,
                       const SocketOptions& options, SocketOwner& owner) {
  if (by_address_.contains(key_of(port, to, to_port))) {
    return nullptr;
  }
  const Ipv4 hop = neighbours_.next_hop(to);
  Socket& socket =
      add(Connection::active_open(new_settings(options)),
          {identity_.mac, {}, identity_.address, to, port, to_port, options.dscp, identity_.vlan},
          owner);
  socket.unresolved_hop = hop;
  resolve_hop(socket);
  return &socket;
}

void Stack::release(const SocketOwner& owner, Time now) {
  std::erase_if(listeners_, [&](const auto& entry) { return entry.second.owner == &owner; });
  for (const auto& socket : sockets_) {
    if (socket->owner == &owner) {
      socket->owner = nullptr;
      socket->connection.abort();
      wake(*socket);
    }
  }
  for (const auto& transmitter : transmitters_) {
    for (std::size_t polls = divide_up(transmitter->scheduler.waiting(), kFrameBatch); polls > 0;
         --polls) {
      transmit(*transmitter, now);
      transmitter->queue.flush(now);
    }
  }
}

Connection::Settings Stack::new_settings(const SocketOptions& options) {
  return {Sequence{static_cast<std::uint32_t>(initial_sequences_.next())},
          static_cast<std::uint16_t>(identity_.mtu - kIpAndTcpBytes), options.congestion,
          options.ecn, &memory_};
}

Socket& Stack::add(Connection connection, const PacketAddresses& addresses, SocketOwner& owner) {
  Transmitter& transmitter = transmitter_for(addresses.dscp);
  const auto number = static_cast<TransmitScheduler::SocketId>(sockets_.size());
  transmitter.scheduler.add(number);
  Socket& socket = *sockets_.emplace_back(std::make_unique<Socket>(
      Socket{std::move(connection), addresses, &owner, transmitter, number}));
  by_address_[key_of(addresses.from_port, addresses.to, addresses.to_port)] = &socket;
  timers_.push_back(kNever);
  return socket;
}

void Stack::resolve_hop(Socket& socket) {
  if (const auto mac =
          socket.unresolved_hop ? neighbours_.resolve(*socket.unresolved_hop) : std::nullopt) {
    socket.addresses.to_mac = *mac;
    socket.unresolved_hop.reset();
    wake(socket);
  }
}

void Stack::resolve_hops() {
  for (const auto& socket : sockets_) {
    resolve_hop(*socket);
  }
}

void Stack::wake(Socket& socket) {
  if (!socket.unresolved_hop) {
    socket.transmitter.scheduler.enqueue(socket.number, socket.connection.has_bulk());
    moderating_ = false;
  }
}

bool Stack::poll(Time now) {
  if (moderating_ && now < next_poll_at_) {
    return false;
  }
  const std::size_t received = receive(now);
  if (now >= next_scan_) {
    run_timers(now);
  }
  if (neighbours_.retry_requests(now)) {
    resolve_hops();
  }
  std::size_t sent = 0;
  bool flushed = false;
  for (const auto& transmitter : transmitters_) {
    sent += transmit(*transmitter, now);
    flushed |= transmitter->queue.flush(now);
  }
  const bool worked = flushed || received > 0 || sent > 0;
  moderating_ = worked && received < kFrameBatch && sent < kBuffersPerPoll;
  next_poll_at_ = now + kMinPollInterval;
  return worked;
}

Time Stack::next_work() const {
  if (moderating_) {
    return next_poll_at_;
  }
  Time next = kNever;
  for (const auto& transmitter : transmitters_) {
    next = std::min(next, transmitter->scheduler.next_paced());
  }
  return next;
}

std::size_t Stack::receive(Time now) {
  const auto frames = device_.receive();
  for (auto rest = frames; !rest.empty();) {
    rest = rest.subspan(process_frames(rest, now));
  }
  std::size_t redirected = 0;
  reading_redirected_ = true;
  for (SoftwareSteering::FrameHead copy; redirected < kFrameBatch && steering_->pop(queue_, copy);
       ++redirected) {
    const Frame frame = copy.frame();
    process_frames({&frame, 1}, now);
  }
  reading_redirected_ = false;
  return std::max(frames.size(), redirected);
}

std::size_t Stack::process_frames(std::span<const Frame> frames, Time now) {
  Packet packet = parse_frame(frames.front(), identity_.address, identity_.vlan);
  auto* tcp = std::get_if<TcpPacket>(&packet);
  if (tcp == nullptr) {
    if (const auto* arp = std::get_if<ArpPacket>(&packet)) {
      on_arp(*arp, frames.front());
    }
    damaged_ += std::holds_alternative<Damaged>(packet) ? 1 : 0;
    return 1;
  }
  const PacketAddresses& addresses = tcp->addresses;
  const auto found =
      by_address_.find(key_of(addresses.to_port, addresses.from, addresses.from_port));
  if (found == by_address_.end() || found->second->connection.failed()) {
    on_unmatched(*tcp, frames.front());
    return 1;
  }
  const std::size_t merged = merge_following(frames, tcp->segment);
  on_segment(*found->second, tcp->segment, now);
  return 1 + merged;
}

void Stack::on_arp(const ArpPacket& arp, const Frame& frame) {
  if (neighbours_.on_arp(arp)) {
    resolve_hops();
  }
  for (std::uint32_t queue = 0; queue < steering_->queues(); ++queue) {
    if (!arp.request && !reading_redirected_ && queue != queue_) {
      // If the ring is full, that thread repeats its ARP request.
      steering_->push(frame, queue);
    }
  }
}

void Stack::on_segment(Socket& socket, const Segment& segment, Time now) {
  Connection& connection = socket.connection;
  connection.on_segment(segment, now);
  if (socket.owner != nullptr && (segment.length() > 0 || connection.failed())) {
    socket.owner->on_change(socket);
  }
  if (connection.must_acknowledge_now() && socket.transmitter.queue.transmit_room() > 0) {
    send_next_segment(socket, now);
  }
  timers_[socket.number] = connection.next_timer();
  if (const Time next = connection.next_sending(); next <= now) {
    wake(socket);
  } else if (next != kNever) {
    socket.transmitter.scheduler.enqueue_at(socket.number, next);
  }
}

void Stack::on_unmatched(const TcpPacket& packet, const Frame& frame) {
  const PacketAddresses& in = packet.addresses;
  const std::uint32_t owner_queue =
      queue_for_hash(flow_hash({in.from, in.to, in.from_port, in.to_port}), steering_->queues());
  if (owner_queue != queue_) {
    ++redirected_frames_;
    redirect_drops_ += steering_->push(frame, owner_queue) ? 0 : 1;
    return;
  }
  // The reply goes to the MAC address that sent the segment, so it needs neither a route nor ARP.
  PacketAddresses out{identity_.mac, in.from_mac,  in.to,   in.from,
                      in.to_port,    in.from_port, in.dscp, identity_.vlan};
  TransmitQueue& queue = transmitters_.front()->queue;
  const auto listener = listeners_.find(in.to_port);
  if (listener != listeners_.end() && (packet.segment.flags & (kSyn | kAck | kRst)) == kSyn &&
      sockets_.size() < kMaxSockets) {
    const auto& [options, owner] = listener->second;
    out.dscp = options.dscp;
    Socket& socket =
        add(Connection::passive_open(new_settings(options), packet.segment), out, *owner);
    socket.arrived_dscp = in.dscp;
    wake(socket);
  } else if (const auto reset = reset_for(packet.segment); reset && queue.transmit_room() > 0) {
    send_segment(queue, out, *reset);
  }
}

void Stack::run_timers(Time now) {
  for (std::size_t number = 0; number < timers_.size(); ++number) {
    if (timers_[number] > now) {
      continue;
    }
    Socket& socket = *sockets_[number];
    socket.connection.on_timer(now);
    if (socket.connection.failed() && socket.owner != nullptr) {
      socket.owner->on_change(socket);
    }
    timers_[number] = kNever;  // It is set again when the socket next sends.
    wake(socket);
  }
  next_scan_ = now + kTimerTick;
}

std::size_t Stack::transmit(Transmitter& transmitter, Time now) {
  auto& [queue, scheduler] = transmitter;
  scheduler.enqueue_due(now);
  std::size_t sent = 0;
  for (std::size_t attempt = 0; attempt < kBuffersPerPoll && sent < kBuffersPerPoll; ++attempt) {
    // Wait until a whole batch fits, so that batches are not cut short.
    if (scheduler.waiting() == 0 || queue.transmit_room() < kFrameBatch) {
      break;
    }
    sent += send_next_segment(*sockets_[scheduler.dequeue()], now);
  }
  return sent;
}

std::size_t Stack::send_next_segment(Socket& socket, Time now) {
  Connection& connection = socket.connection;
  const auto segment = connection.next_segment(kFrameBatch, now);
  const std::size_t buffers =
      segment ? send_segment(socket.transmitter.queue, socket.addresses, *segment) : 0;
  timers_[socket.number] = connection.next_timer();
  if (const Time next = connection.next_sending(); next > now && next != kNever) {
    socket.transmitter.scheduler.enqueue_at(socket.number, next);
  } else if (next <= now && segment) {
    wake(socket);
  }
  return buffers;
}

std::string Stack::connection_problem() const {
  if (const auto hop = neighbours_.unresolved()) {
    return fmt::format("{} does not answer ARP", IpAddress::from_ipv4(*hop).text());
  }
  if (damaged_ > 0) {
    return fmt::format("{} TCP packets arrived cut short or with a wrong checksum", damaged_);
  }
  return {};
}

}  // namespace crosstalk::etl::tcp
