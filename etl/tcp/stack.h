#pragma once

#include <boost/unordered/unordered_flat_map.hpp>

#include <map>
#include <memory>

#include "core/util/random.h"
#include "etl/tcp/connection.h"
#include "etl/tcp/device.h"
#include "etl/tcp/handover.h"
#include "etl/tcp/neighbours.h"
#include "etl/tcp/turns.h"

namespace crosstalk::etl::tcp {

struct Socket;

class SocketOwner {
 public:
  // The connection has received data or a FIN, or has failed.
  virtual void on_change(Socket& socket) = 0;

 protected:
  ~SocketOwner() = default;
};

// How an owner's connections behave.
struct Manner {
  Dscp dscp = 0;
  Congestion congestion = Congestion::cubic;
  bool ecn = false;
};

// A connection with its addresses. It lives as long as its stack.
struct Socket {
  Connection connection;
  Envelope envelope;
  SocketOwner* owner = nullptr;
  Turns::Number number = 0;
  std::optional<std::size_t> tag;    // The owner's.
  std::optional<Ipv4> awaited_hop;   // Until ARP has answered.
  std::optional<Dscp> arrived_dscp;  // Of the SYN, if the peer dialled.
};

// The connections of one device queue: hands frames to them, runs their timers, and lets them send
// in turn.
class Stack : NonMovable {
 public:
  Stack(Device& device, std::shared_ptr<Handover> handover, std::uint32_t queue);

  Device& device() const { return device_; }

  // Each gives false or null if the port is taken. dial throws if there is no route.
  bool listen(std::uint16_t port, const Manner& manner, SocketOwner& owner);
  Socket* dial(std::uint16_t port, Ipv4 to, std::uint16_t to_port, const Manner& manner,
               SocketOwner& owner);
  // Resets what the owner still has open, and never calls it again.
  void release(const SocketOwner& owner, Time now);

  // Call after writing to, closing or aborting a socket's connection.
  void wake(Socket& socket);
  bool poll(Time now);
  // When there will be work even if nothing arrives, other than for timers.
  Time next_work() const { return resting_ ? rest_until_ : turns_.next_paced(); }

  // What may keep connections from opening, or nothing.
  std::string trouble() const;
  std::int64_t handed_over() const { return handed_over_; }
  std::int64_t ring_drops() const { return device_.ring_drops() + lost_in_handover_; }

 private:
  struct Listener {
    Manner manner;
    SocketOwner* owner;
  };

  Socket& add(Connection connection, const Envelope& envelope, SocketOwner& owner);
  Connection::Settings new_settings(const Manner& manner);
  void resolve_hop(Socket& socket);
  void resolve_hops();

  std::size_t receive(Time now);
  // Takes the first frame and those that continue it, and gives their count.
  std::size_t take_frames(std::span<const Frame> frames, Time now);
  void on_arp(const ArpPacket& arp, const Frame& frame);
  void on_segment(Socket& socket, const Segment& segment, Time now);
  void on_stray(const TcpPacket& packet, const Frame& frame);

  void run_timers(Time now);
  std::size_t transmit(Time now);
  // Lets a socket send one segment, and gives the frames that it made.
  std::size_t serve(Socket& socket, Time now);

  Device& device_;
  const Identity identity_;
  std::shared_ptr<Handover> handover_;
  std::uint32_t queue_;
  bool from_handover_ = false;

  // Loss makes connections' records grow. They draw on this, whose pages cost nothing until then.
  std::unique_ptr<std::array<std::byte, 32 * kMiB>> reserve_;
  std::pmr::monotonic_buffer_resource memory_;

  Random sequences_;
  Neighbours neighbours_;
  std::map<std::uint16_t, Listener> listeners_;
  std::vector<std::unique_ptr<Socket>> sockets_;
  boost::unordered_flat_map<std::uint64_t, Socket*> by_address_;
  Turns turns_;
  std::vector<Time> timers_;  // By socket, and apart from them, so that a scan is quick.
  Time next_scan_;

  bool resting_ = false;
  Time rest_until_;
  std::int64_t damaged_ = 0;
  std::int64_t handed_over_ = 0;
  std::int64_t lost_in_handover_ = 0;
};

}  // namespace crosstalk::etl::tcp
