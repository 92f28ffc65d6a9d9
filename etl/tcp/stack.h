#pragma once

#include <boost/unordered/unordered_flat_map.hpp>

#include <map>
#include <memory>

#include "core/util/random.h"
#include "etl/tcp/connection.h"
#include "etl/tcp/device.h"
#include "etl/tcp/neighbours.h"
#include "etl/tcp/software_steering.h"
#include "etl/tcp/transmit_scheduler.h"

// A user-space TCP stack for one receive queue of a NIC, polled by one thread. Its parts are:
//
//   Stack              demultiplexes frames to sockets, and runs their timers
//   TransmitScheduler  chooses the socket that sends next on a transmit queue
//   Neighbours         resolves next hops by ARP
//   SoftwareSteering   passes frames that arrived on the wrong queue to another Stack
//   Connection         is one connection's state machine, with a Sender and a Receiver
//   Sender             sends and retransmits, using a Scoreboard and a CongestionWindow
//   Receiver           tracks received data, and schedules ACKs
//   wire.h             parses and writes frames
//   Device             is the NIC's queues for this thread
//
// Like Linux with TSO and GRO, it handles segments of up to 64 KiB, and cuts and merges frames only
// at the device. Unlike a general stack, it carries only byte counts after an opening greeting.

namespace crosstalk::etl::tcp {

struct Socket;

class SocketOwner {
 public:
  // The connection has received data or a FIN, or has failed.
  virtual void on_change(Socket& socket) = 0;

 protected:
  ~SocketOwner() = default;
};

struct SocketOptions {
  Dscp dscp = 0;
  Congestion congestion = Congestion::cubic;
  bool ecn = false;
};

// A transmit queue, and the sockets that wait to send on it.
struct Transmitter {
  TransmitQueue& queue;
  TransmitScheduler scheduler;
};

// A connection with its addresses. It lives as long as its stack.
struct Socket {
  Connection connection;
  PacketAddresses addresses;
  SocketOwner* owner = nullptr;
  Transmitter& transmitter;
  TransmitScheduler::SocketId number = 0;
  std::optional<std::size_t> tag;      // The owner may use it to identify the socket.
  std::optional<Ipv4> unresolved_hop;  // Set until ARP has resolved it.
  std::optional<Dscp> arrived_dscp;    // The DSCP of the peer's SYN, on a passive open.
};

class Stack : NonMovable {
 public:
  Stack(Device& device, std::shared_ptr<SoftwareSteering> steering, std::uint32_t queue);

  Device& device() const { return device_; }

  // These return false or null if the port is in use. connect() throws if there is no route.
  bool listen(std::uint16_t port, const SocketOptions& options, SocketOwner& owner);
  Socket* connect(std::uint16_t port, Ipv4 to, std::uint16_t to_port, const SocketOptions& options,
                  SocketOwner& owner);
  // Resets the owner's open connections. The stack never calls that owner again.
  void release(const SocketOwner& owner, Time now);

  // Call after writing to, closing or aborting a socket's connection.
  void wake(Socket& socket);
  bool poll(Time now);
  // When to poll next even if nothing arrives. It does not account for the connections' timers.
  Time next_work() const;

  // Describes a likely reason why connections do not open. Empty if none is known.
  std::string connection_problem() const;
  std::int64_t redirected_frames() const { return redirected_frames_; }
  std::int64_t ring_drops() const { return device_.ring_drops() + redirect_drops_; }

 private:
  struct Listener {
    SocketOptions options;
    SocketOwner* owner;
  };

  Transmitter& transmitter_for(Dscp dscp);
  Socket& add(Connection connection, const PacketAddresses& addresses, SocketOwner& owner);
  Connection::Settings new_settings(const SocketOptions& options);
  void resolve_hop(Socket& socket);
  void resolve_hops();

  std::size_t receive(Time now);
  // Processes the first frame and any that merge with it. Returns how many frames it consumed. This
  // and send_next_segment() run for every segment, so each is compiled as one function.
  [[gnu::flatten, gnu::noinline]] std::size_t process_frames(std::span<const Frame> frames,
                                                             Time now);
  [[gnu::noinline]] void on_arp(const ArpPacket& arp, const Frame& frame);
  void on_segment(Socket& socket, const Segment& segment, Time now);
  [[gnu::noinline]] void on_unmatched(const TcpPacket& packet, const Frame& frame);

  void run_timers(Time now);
  std::size_t transmit(Transmitter& transmitter, Time now);
  // Returns the number of buffers that it queued.
  [[gnu::flatten, gnu::noinline]] std::size_t send_next_segment(Socket& socket, Time now);

  Device& device_;
  const Identity identity_;
  std::shared_ptr<SoftwareSteering> steering_;
  std::uint32_t queue_;
  bool reading_redirected_ = false;

  // The connections' range lists grow under loss. They allocate from this arena, whose pages use no
  // memory until they are touched.
  std::unique_ptr<std::array<std::byte, 32 * kMiB>> arena_;
  std::pmr::monotonic_buffer_resource memory_;

  Random initial_sequences_;
  Neighbours neighbours_;
  std::map<std::uint16_t, Listener> listeners_;
  std::vector<std::unique_ptr<Socket>> sockets_;
  boost::unordered_flat_map<std::uint64_t, Socket*> by_address_;
  // The first is for DSCP 0, and also carries ARP and the resets of unknown connections.
  std::vector<std::unique_ptr<Transmitter>> transmitters_;
  // Each socket's next timer. They are stored together so that a scan is quick.
  std::vector<Time> timers_;
  Time next_scan_;

  bool moderating_ = false;
  Time next_poll_at_;
  std::int64_t damaged_ = 0;
  std::int64_t redirected_frames_ = 0;
  std::int64_t redirect_drops_ = 0;
};

}  // namespace crosstalk::etl::tcp
