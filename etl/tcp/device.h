#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "core/util/clock.h"
#include "core/util/owned.h"
#include "etl/tcp/wire.h"

namespace crosstalk::etl::tcp {

// A port's place on its network.
struct Identity {
  Mac mac{};
  Ipv4 address = 0;
  int prefix_length = 32;
  std::optional<Ipv4> gateway;
  std::uint32_t mtu = 1500;
  Vlan vlan = kUntagged;
};

// The routes and neighbours of the kernel that a port is shared with.
class HostRoutes : NonMovable {
 public:
  virtual ~HostRoutes() = default;

  // Throws if there is no route by this port.
  virtual Ipv4 next_hop(Ipv4 address) = 0;
  // If the kernel does not know it yet, it is made to ask.
  virtual std::optional<Mac> look_up(Ipv4 hop) = 0;
};

// One receive queue and one transmit queue.
class Device : NonMovable {
 public:
  static constexpr std::size_t kBatch = 64;

  virtual ~Device() = default;

  virtual const Identity& identity() const = 0;
  // Null unless the port is shared, and so must leave ARP to the kernel.
  virtual HostRoutes* host_routes() { return nullptr; }

  // Called by the thread that will poll it.
  virtual void adopt_thread() {}

  // A batch at most, valid until the next call.
  virtual std::span<const Frame> receive() = 0;

  // How many frames may be sent now. None is a reason to wait, never a loss.
  virtual std::size_t room() = 0;
  // The next frame's buffer, with zeros past kWrittenBytes.
  virtual std::span<std::byte> next_frame() = 0;
  virtual void send(std::size_t size) = 0;

  // Whether the NIC cuts a large frame into pieces (TSO). The buffer then holds the headers alone.
  virtual bool can_split() const { return false; }
  virtual void send_to_split(const Layout& /*layout*/, std::uint32_t /*piece_size*/) {}

  // Hands what was sent to the NIC, and says whether it took any.
  virtual bool flush(Time now) = 0;

  // Frames lost so far because the receive queue was full.
  virtual std::int64_t ring_drops() const = 0;
};

}  // namespace crosstalk::etl::tcp
