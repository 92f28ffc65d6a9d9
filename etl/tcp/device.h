#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "core/clock.h"
#include "core/owned.h"
#include "etl/tcp/wire.h"

namespace crosstalk::etl::tcp {

// A port's place on its network.
struct Identity {
  Mac mac{};
  Ipv4 address = 0;
  int prefix_length = 32;
  std::optional<Ipv4> gateway;
  std::uint32_t mtu = 1500;
};

// One receive queue and one transmit queue.
class Device : Pinned {
 public:
  virtual ~Device() = default;

  virtual const Identity& identity() const = 0;

  // Valid until the next call.
  virtual std::span<const Frame> receive() = 0;

  // Room for the next frame, with zeros past kWrittenBytes. Empty while the queue is full, which is
  // a reason to wait, never a loss.
  virtual std::span<std::byte> next_frame() = 0;
  virtual void send(std::size_t size) = 0;
  virtual void flush(Time now) = 0;

  // Frames lost so far because the receive queue was full.
  virtual std::int64_t ring_drops() const = 0;
};

}  // namespace crosstalk::etl::tcp
