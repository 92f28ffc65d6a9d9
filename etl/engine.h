#pragma once

#include <span>
#include <string>

#include "core/owned.h"
#include "core/workload.h"

namespace crosstalk::etl {

struct Arrival {
  std::size_t stream = 0;
  Bytes bytes = 0;
  bool closed = false;  // The peer will send no more.
};

struct Activity {
  bool worked = false;
  std::span<const Arrival> arrivals;  // Valid until the next poll.
};

// A rank's TCP connections, numbered as in its Pattern. After the greetings only the count of bytes
// has a meaning, so an engine neither keeps nor reads a payload. The calls mirror Workload's.
class Engine : Pinned {
 public:
  virtual ~Engine() = default;

  virtual Endpoint endpoint() const = 0;
  virtual void learn(std::span<const Endpoint> ranks) = 0;
  virtual void connect() = 0;
  virtual bool connected() const = 0;
  virtual std::string unconnected() const = 0;

  virtual void send(std::size_t stream, Bytes bytes) = 0;
  // Closes this end's half, after all that was sent.
  virtual void close(std::size_t stream) = 0;

  virtual Activity poll(Time now) = 0;
  virtual int descriptor() const = 0;

  // Packets that the port dropped because this engine read too slowly.
  virtual std::int64_t ring_drops() const { return 0; }
};

}  // namespace crosstalk::etl
