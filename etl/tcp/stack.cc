#include "etl/tcp/stack.h"

#include "core/net/flow_hash.h"
#include "core/util/error.h"
#include "core/util/ip_address.h"
#include "etl/tcp/segmentation.h"

namespace crosstalk::etl::tcp {
namespace {

// Timers are found by a scan, so scans are spaced out.
constexpr Nanos kTimerTick = 1ms;
// After this many frames the receive queue is read again.
constexpr std::size_t kFramesPerPoll = 128;
// A poll that leaves nothing undone is followed by a rest, as under interrupt moderation. Batches
// then spread a poll's fixed cost, and the time spent working tells what is left of the core.
constexpr Nanos kMinBetweenPolls = 5us;
// Sockets are never freed, so strangers must not be able to make them without end.
constexpr std::size_t kMaxSockets = 1 << 18;

std::uint64_t key_of(std::uint16_t own_port, Ipv4 peer, std::uint16_t peer_port) {
  return std::uint64_t{peer} << 32 | std::uint64_t{peer_port} << 16 | own_port;
}

}  // namespace

Stack::Stack(Device& device, std::shared_ptr<Handover> handover, std::uint32_t queue)
    : device_(device),
      identity_(device.identity()),
      handover_(std::move(handover)),
      queue_(queue),
      reserve_(std::make_unique_for_overwrite<decltype(reserve_)::element_type>()),
      memory_(reserve_->data(), reserve_->size()),
      sequences_(unguessable_number()),
      neighbours_(device) {}

bool Stack::listen(std::uint16_t port, const Manner& manner, SocketOwner& owner) {
  return listeners_.try_emplace(port, manner, &owner).second;
}

Socket* Stack::dial(std::uint16_t port, Ipv4 to, std::uint16_t to_port, const Manner& manner,
                    SocketOwner& owner) {
  if (by_address_.contains(key_of(port, to, to_port))) {
    return nullptr;
  }
  const Ipv4 hop = neighbours_.next_hop(to);
  Socket& socket =
      add(Connection::dial(new_settings(manner)),
          {identity_.mac, {}, identity_.address, to, port, to_port, manner.dscp, identity_.vlan},
          owner);
  socket.awaited_hop = hop;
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
  for (std::size_t polls = divide_up(turns_.waiting(), Device::kBatch); polls > 0; --polls) {
    transmit(now);
    device_.flush(now);
  }
}

Connection::Settings Stack::new_settings(const Manner& manner) {
  return {Sequence{static_cast<std::uint32_t>(sequences_.next())},
          static_cast<std::uint16_t>(identity_.mtu - kIpAndTcpBytes), manner.congestion, manner.ecn,
          &memory_};
}

Socket& Stack::add(Connection connection, const Envelope& envelope, SocketOwner& owner) {
  Socket& socket = *sockets_.emplace_back(
      std::make_unique<Socket>(Socket{std::move(connection), envelope, &owner, turns_.add()}));
  by_address_[key_of(envelope.from_port, envelope.to, envelope.to_port)] = &socket;
  timers_.push_back(kNever);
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

void Stack::resolve_hops() {
  for (const auto& socket : sockets_) {
    resolve_hop(*socket);
  }
}

void Stack::wake(Socket& socket) {
  if (!socket.awaited_hop) {
    turns_.enqueue(socket.number, socket.connection.has_bulk());
    resting_ = false;
  }
}

bool Stack::poll(Time now) {
  if (resting_ && now < rest_until_) {
    return false;
  }
  const std::size_t received = receive(now);
  if (now >= next_scan_) {
    run_timers(now);
  }
  if (neighbours_.ask_again(now)) {
    resolve_hops();
  }
  const std::size_t sent = transmit(now);
  const bool worked = device_.flush(now) || received > 0 || sent > 0;
  resting_ = worked && received < Device::kBatch && sent < kFramesPerPoll;
  rest_until_ = now + kMinBetweenPolls;
  return worked;
}

std::size_t Stack::receive(Time now) {
  const auto frames = device_.receive();
  for (auto rest = frames; !rest.empty();) {
    rest = rest.subspan(take_frames(rest, now));
  }
  std::size_t parcels = 0;
  from_handover_ = true;
  for (Handover::Parcel parcel; parcels < Device::kBatch && handover_->take(queue_, parcel);
       ++parcels) {
    const Frame frame = parcel.frame();
    take_frames({&frame, 1}, now);
  }
  from_handover_ = false;
  return std::max(frames.size(), parcels);
}

std::size_t Stack::take_frames(std::span<const Frame> frames, Time now) {
  Packet packet = parse_frame(frames.front(), identity_.address, identity_.vlan);
  auto* tcp = std::get_if<TcpPacket>(&packet);
  if (tcp == nullptr) {
    if (const auto* arp = std::get_if<ArpPacket>(&packet)) {
      on_arp(*arp, frames.front());
    }
    damaged_ += std::holds_alternative<Damaged>(packet) ? 1 : 0;
    return 1;
  }
  const Envelope& envelope = tcp->envelope;
  const auto found = by_address_.find(key_of(envelope.to_port, envelope.from, envelope.from_port));
  if (found == by_address_.end() || found->second->connection.failed()) {
    on_stray(*tcp, frames.front());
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
  for (std::uint32_t queue = 0; queue < handover_->queues(); ++queue) {
    if (!arp.request && !from_handover_ && queue != queue_) {
      handover_->pass(frame, queue);  // If it is full, the question comes again.
    }
  }
}

void Stack::on_segment(Socket& socket, const Segment& segment, Time now) {
  Connection& connection = socket.connection;
  connection.on_segment(segment, now);
  if (socket.owner != nullptr && (segment.length() > 0 || connection.failed())) {
    socket.owner->on_change(socket);
  }
  if (connection.must_answer() && device_.room() > 0) {
    serve(socket, now);
  }
  timers_[socket.number] = connection.next_timer();
  if (const Time next = connection.next_sending(); next <= now) {
    wake(socket);
  } else if (next != kNever) {
    turns_.enqueue_at(socket.number, next);
  }
}

void Stack::on_stray(const TcpPacket& packet, const Frame& frame) {
  const Envelope& in = packet.envelope;
  const std::uint32_t home =
      queue_for_hash(flow_hash({in.from, in.to, in.from_port, in.to_port}), handover_->queues());
  if (home != queue_) {
    ++handed_over_;
    lost_in_handover_ += handover_->pass(frame, home) ? 0 : 1;
    return;
  }
  // Replies leave by the way that the segment came, which needs neither a route nor ARP.
  Envelope out{identity_.mac, in.from_mac,  in.to,   in.from,
               in.to_port,    in.from_port, in.dscp, identity_.vlan};
  const auto listener = listeners_.find(in.to_port);
  if (listener != listeners_.end() && (packet.segment.flags & (kSyn | kAck | kRst)) == kSyn &&
      sockets_.size() < kMaxSockets) {
    const auto& [manner, owner] = listener->second;
    out.dscp = manner.dscp;
    Socket& socket = add(Connection::answer(new_settings(manner), packet.segment), out, *owner);
    socket.arrived_dscp = in.dscp;
    wake(socket);
  } else if (const auto reset = reset_for(packet.segment); reset && device_.room() > 0) {
    send_segment(device_, out, *reset);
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
    timers_[number] = kNever;  // Until its turn.
    wake(socket);
  }
  next_scan_ = now + kTimerTick;
}

std::size_t Stack::transmit(Time now) {
  turns_.admit_paced(now);
  std::size_t sent = 0;
  for (std::size_t turn = 0; turn < kFramesPerPoll && sent < kFramesPerPoll; ++turn) {
    // Waiting for room for a whole batch keeps batches whole.
    if (turns_.waiting() == 0 || device_.room() < Device::kBatch) {
      break;
    }
    sent += serve(*sockets_[turns_.take()], now);
  }
  return sent;
}

std::size_t Stack::serve(Socket& socket, Time now) {
  Connection& connection = socket.connection;
  const auto segment = connection.next_segment(Device::kBatch, now);
  const std::size_t frames = segment ? send_segment(device_, socket.envelope, *segment) : 0;
  timers_[socket.number] = connection.next_timer();
  if (const Time next = connection.next_sending(); next > now && next != kNever) {
    turns_.enqueue_at(socket.number, next);
  } else if (next <= now && segment) {
    wake(socket);
  }
  return frames;
}

std::string Stack::trouble() const {
  if (const auto hop = neighbours_.unanswered()) {
    return fmt::format("{} does not answer ARP", IpAddress::from_ipv4(*hop).text());
  }
  if (damaged_ > 0) {
    return fmt::format("{} TCP packets arrived cut short or with a wrong checksum", damaged_);
  }
  return {};
}

}  // namespace crosstalk::etl::tcp
