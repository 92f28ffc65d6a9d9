#pragma once

#include <boost/circular_buffer.hpp>
#include <boost/unordered/unordered_flat_map.hpp>

#include <deque>
#include <map>

#include "core/random.h"
#include "etl/tcp/connection.h"
#include "etl/tcp/device.h"
#include "etl/tcp/neighbours.h"

namespace crosstalk::etl::tcp {

struct Socket;

class SocketOwner {
 public:
  // The connection has received something, or has failed.
  virtual void on_change(Socket& socket) = 0;

 protected:
  ~SocketOwner() = default;
};

// A connection with its addresses. It lives as long as its stack.
struct Socket {
  Connection connection;
  Envelope envelope;
  SocketOwner* owner = nullptr;
  std::optional<std::size_t> tag;   // The owner's.
  std::optional<Ipv4> awaited_hop;  // Until ARP has answered.
  bool queued = false;
};

// The connections of one device queue: hands frames to them, runs their timers, and lets them send
// in turn.
class Stack : Pinned {
 public:
  Stack(Device& device, std::uint64_t seed);

  const Device& device() const { return device_; }

  // Each gives false or null if the port is taken. dial throws if there is no route.
  bool listen(std::uint16_t port, Dscp dscp, SocketOwner& owner);
  Socket* dial(std::uint16_t port, Ipv4 to, std::uint16_t to_port, Dscp dscp, SocketOwner& owner);
  // Resets what the owner still has open, and never calls it again.
  void release(const SocketOwner& owner, Time now);

  // Call after writing to, closing or aborting a socket's connection.
  void wake(Socket& socket);
  bool poll(Time now);

  // What may keep connections from opening, or nothing.
  std::string trouble() const;

 private:
  struct Listener {
    Dscp dscp;
    SocketOwner* owner;
  };

  Socket& add(Connection connection, const Envelope& envelope, SocketOwner& owner);
  Connection::Settings new_settings();
  void on_frame(const Frame& frame, Time now);
  void on_tcp(const TcpPacket& packet, Time now);
  void on_stray(const TcpPacket& packet);
  void resolve_hop(Socket& socket);
  void run_timers(Time now);
  bool transmit(Time now);

  Device& device_;
  Random sequences_;
  Neighbours neighbours_;
  std::map<std::uint16_t, Listener> listeners_;
  std::deque<Socket> sockets_;
  boost::unordered_flat_map<std::uint64_t, Socket*> by_address_;
  boost::circular_buffer<Socket*> may_send_;
  Time next_timer_ = kNever;
  std::int64_t damaged_ = 0;
};

}  // namespace crosstalk::etl::tcp
