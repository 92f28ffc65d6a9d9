#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "core/util/clock.h"
#include "core/util/owned.h"
#include "etl/tcp/wire.h"

// The TCP stack's interface to a NIC queue. DPDK implements it (etl/dpdk/queue.cc), and so does the
// tests' simulated network.

namespace crosstalk::etl::tcp {

// A port's addresses and link settings.
struct Identity {
  Mac mac{};
  Ipv4 address = 0;
  int prefix_length = 32;
  std::optional<Ipv4> gateway;
  std::uint32_t mtu = 1500;
  Vlan vlan = kUntagged;
};

// The kernel's routing and ARP tables, for a port that is shared with the kernel.
class HostRoutes : NonMovable {
 public:
  virtual ~HostRoutes() = default;

  // Throws if there is no route through this port.
  virtual Ipv4 next_hop(Ipv4 address) = 0;
  // If the kernel has no entry yet, this starts its ARP resolution and returns nothing.
  virtual std::optional<Mac> look_up(Ipv4 hop) = 0;
};

// The most frames that are received, or cut from one segment, at a time.
inline constexpr std::size_t kFrameBatch = 64;

class TransmitQueue {
 public:
  // How many frames may be sent now. At zero the caller waits; no frame is dropped.
  virtual std::size_t transmit_room() = 0;
  // The buffer in which to write the next frame. It holds zeros beyond kWrittenBytes.
  virtual std::span<std::byte> next_frame() = 0;
  virtual void send(std::size_t size) = 0;
  // Sends the template's first `count` frames. A queue overrides this to avoid two calls for each.
  virtual void send_frames(const FrameTemplate& frames, std::size_t count) {
    for (FrameTemplate next = frames; count > 0; --count) {
      next.write_next(next_frame().data());
      send(frames.frame_size());
    }
  }

  // With TSO the NIC cuts a large segment into frames, and the buffer holds only the headers.
  virtual bool supports_tso() const { return false; }
  virtual void send_with_tso(const Layout& /*layout*/, std::uint32_t /*gso_size*/) {}

  // Passes the queued frames to the NIC. Returns whether it accepted any.
  virtual bool flush(Time now) = 0;

 protected:
  ~TransmitQueue() = default;
};

// The queues of a port that one thread polls: a receive queue, and one or more transmit queues.
class Device : NonMovable {
 public:
  virtual ~Device() = default;

  virtual const Identity& identity() const = 0;
  // Null unless the port is shared with the kernel, which then handles ARP.
  virtual HostRoutes* host_routes() { return nullptr; }

  // The thread that will poll the device calls this first.
  virtual void register_thread() {}

  // Returns at most kFrameBatch frames, which stay valid until the next call.
  virtual std::span<const Frame> receive() = 0;

  // A NIC schedules and pauses whole queues. If two classes shared one, the class that it holds
  // back would also hold back the other, so each DSCP of the run has its own where that is
  // possible.
  virtual TransmitQueue& transmit_queue(Dscp dscp) = 0;

  // Frames lost so far because the receive queue was full.
  virtual std::int64_t ring_drops() const = 0;
};

}  // namespace crosstalk::etl::tcp
